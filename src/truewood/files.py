"""Write files so that a failure leaves the earlier file whole."""

import os
import secrets
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO, TypeAlias

from truewood.errors import InputError

FilePath: TypeAlias = str | os.PathLike[str]
STANDARD_INPUT = "-"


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
        # Unless it is about another file, which the block was reading.
        if error.filename is None or Path(error.filename) == draft:
            error.filename = os.fspath(path)
        raise
    finally:
        draft.unlink(missing_ok=True)


def _is_same(target: Path, source: FilePath) -> bool:
    with suppress(OSError):
        is_piped = os.fspath(source) == STANDARD_INPUT
        return os.path.samestat(target.stat(), os.fstat(0) if is_piped else Path(source).stat())
    return False


def check_destination(path: FilePath, *inputs: FilePath) -> None:
    """Refuse, before any work is done, a path that cannot be written or that is also read."""
    target = Path(path)
    if target.is_file() and any(_is_same(target, source) for source in inputs):
        raise InputError(f"{path} is also an input, and would be overwritten. Choose another name.")
    if target.is_dir():
        raise InputError(f"{path} is a folder. Give the name of a file.")
    folder = target.resolve().parent
    if not (target.exists() or folder.is_dir()):
        raise InputError(f"{path} cannot be written: there is no folder {target.parent}.")
    # A file is replaced by one that is made beside it, so its folder must be writable too.
    needed = [folder] * (target.is_file() or not target.exists()) + [target] * target.exists()
    if not all(os.access(place, os.W_OK) for place in needed):
        raise InputError(f"{path} cannot be written: permission denied.")
