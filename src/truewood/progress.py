"""Progress bars, on standard error."""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from truewood.errors import escape_controls


@contextmanager
def progress_bar(label: str, total: int, *, shown: bool | None) -> Iterator[Callable[..., None]]:
    """Yield a function, safe on any thread, that advances the bar by some steps and may add a note
    to its label. With `shown` as None there is a bar if a person is there to see it, and it is gone
    when the work is."""
    is_transient = shown is None
    if shown is None:
        # Without a console, as under pythonw, there is no standard error.
        shown = "ipykernel" in sys.modules or (sys.stderr is not None and sys.stderr.isatty())
    if not shown:
        yield lambda *_: None
        return
    # Importing Rich takes longer than a small fit.
    from rich.console import Console
    from rich.progress import MofNCompleteColumn, Progress, TextColumn

    # A note may hold a name of the user's, which Rich's own first column would read as markup.
    _, *meters = Progress.get_default_columns()
    with Progress(
        TextColumn("{task.description}", style="progress.description", markup=False),
        *meters,
        MofNCompleteColumn(),
        console=Console(stderr=True),
        transient=is_transient,
    ) as bar:
        task = bar.add_task(escape_controls(label), total=total)

        def advance(steps: int, note: str = "") -> None:
            bar.update(task, advance=steps, description=escape_controls(label + note))

        yield advance
