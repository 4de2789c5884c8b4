"""Progress bars, on standard error."""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager


@contextmanager
def progress_bar(label: str, total: int, *, shown: bool | None) -> Iterator[Callable[..., None]]:
    """Yield a function, safe on any thread, that advances the bar by some steps and may add a note
    to its label. With `shown` as None there is a bar if a person is there to see it, and it is gone
    when the work is."""
    if not (sys.stderr.isatty() or "ipykernel" in sys.modules if shown is None else shown):
        yield lambda *_: None
        return
    # Importing Rich takes longer than a small fit.
    from rich.console import Console
    from rich.progress import MofNCompleteColumn, Progress

    with Progress(
        *Progress.get_default_columns(),
        MofNCompleteColumn(),
        console=Console(stderr=True),
        transient=shown is None,
    ) as bar:
        task = bar.add_task(label, total=total)
        yield lambda steps, note="": bar.update(task, advance=steps, description=label + note)
