"""Write files so that a failure leaves the earlier file whole."""

import os
import secrets
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO, TypeAlias

from truewood.errors import InputError

FilePath: TypeAlias = str | os.PathLike[str]


@contextmanager
def replacing(path: FilePath) -> Iterator[BinaryIO]:
    """Yield a new file that takes the place of `path` once the block has finished."""
    if Path(path).exists() and not Path(path).is_file():
        # A device or a pipe is written to, never replaced.
        with Path(path).open("wb") as device:
            yield device
        return
    target = Path(path).resolve()
    draft = target.with_name(f".truewood-{secrets.token_hex(4)}.part")
    try:
        with draft.open("xb") as file:
            if target.exists():
                draft.chmod(target.stat().st_mode)
            yield file
            file.flush()
            os.fsync(file.fileno())
        draft.replace(target)
    except OSError as error:
        error.filename = os.fspath(path)
        raise
    finally:
        draft.unlink(missing_ok=True)


def check_destination(path: FilePath, *inputs: FilePath) -> None:
    """Refuse, before any work is done, a path that cannot be written or that is also read."""
    target = Path(path)
    if target.is_file() and any(
        Path(source).exists() and target.samefile(source) for source in inputs
    ):
        raise InputError(f"{path} is also an input, and would be overwritten. Choose another name.")
    if target.is_dir():
        raise InputError(f"{path} is a folder. Give the name of a file.")
    folder = target.resolve().parent
    if not (target.exists() or folder.is_dir()):
        raise InputError(f"{path} cannot be written: there is no folder {target.parent}.")
    if not os.access(target if target.exists() else folder, os.W_OK):
        raise InputError(f"{path} cannot be written: permission denied.")
