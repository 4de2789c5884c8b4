"""`python -m truewood`."""

from truewood.cli.commands import main

main()
