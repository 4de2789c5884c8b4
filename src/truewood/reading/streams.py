"""A path or standard input as bytes, and those bytes as UTF-8."""

import codecs
import gzip
import io
import itertools
import os
import re
import shutil
import sys
import tempfile
import zlib
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import IO, cast

import chardet

from truewood.errors import InputError
from truewood.files import STANDARD_INPUT, FilePath
from truewood.reading.formats import START_BYTES

BLOCK_BYTES = 1 << 23
_ENCODINGS = [
    *("ascii", "utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be"),
    *("cp1250", "cp1251", "cp1252", "cp1253", "cp1254", "cp1255", "cp1256", "cp1257", "cp874"),
    *("cp932", "gb18030", "big5", "cp949"),
]
"""What spreadsheets save. Left to choose among all its encodings, chardet errs far more often."""
_OPENING_BYTES, _SAMPLE_LINES = 400, 2000


def name_of(path: FilePath) -> str:
    """What messages call a file."""
    return "standard input" if os.fspath(path) == STANDARD_INPUT else os.fspath(path)


def starts_with(file: IO[bytes], *signatures: bytes) -> bool:
    """Look at a file's first bytes, and go back to them."""
    file.seek(0)
    start = file.read(8)
    file.seek(0)
    return start.startswith(signatures)


@contextmanager
def opened(path: FilePath) -> Iterator[IO[bytes]]:
    """Yield a file that can be read more than once, unpacked if it was gzipped."""
    with ExitStack() as stack:
        is_piped = os.fspath(path) == STANDARD_INPUT
        file: IO[bytes] = (
            sys.stdin.buffer if is_piped else stack.enter_context(Path(path).open("rb"))
        )
        if is_piped or not file.seekable():
            pipe, file = file, stack.enter_context(tempfile.TemporaryFile())
            shutil.copyfileobj(pipe, file)
        if starts_with(file, b"\x1f\x8b"):
            file = cast(IO[bytes], stack.enter_context(gzip.GzipFile(fileobj=file, mode="rb")))
        try:
            yield file
        except (gzip.BadGzipFile, EOFError, zlib.error) as error:
            raise InputError(f"{name_of(path)} is a damaged gzip file: {error}.") from None


def undecodable(source: str, error: UnicodeError) -> InputError:
    """The error for bytes that are not text in the encoding that was given or detected."""
    return InputError(f"{source} cannot be read as text: {error}. Give its --encoding.")


def _sample_of(block: bytes) -> bytes:
    """What shows a block's encoding: its first lines, then each field with foreign letters, once.

    chardet is tuned for prose, and is misled by thousands of digits or of repeats of two labels.
    """
    if b"\0" in block[:START_BYTES]:
        return block  # UTF-16, which cannot be split before it is decoded
    opening = block[:_OPENING_BYTES].splitlines()[:-1]
    latin = [line for line in opening if not re.search(rb"[\x80-\xff]{2}", line)]
    lines = itertools.filterfalse(bytes.isascii, io.BytesIO(block))
    text = b"".join(itertools.islice(lines, _SAMPLE_LINES))
    fields = dict.fromkeys(re.split(rb'[,;\t"\r\n]', text))
    return b"\n".join([*latin, b" ".join(field for field in fields if not field.isascii())])


def utf8_blocks(
    file: IO[bytes], encoding: str | None, source: str, notes: list[str]
) -> Iterator[bytes]:
    """Some megabytes at a time. ASCII says nothing of an encoding, so the first block that has any
    other byte is the sample for detecting it."""
    decoder = None
    while block := file.read(BLOCK_BYTES):
        if decoder is None and (encoding or not block.isascii() or b"\0" in block[:2]):
            block += file.readline(BLOCK_BYTES)
            if encoding is None:
                found = chardet.detect(
                    _sample_of(block), prefer_superset=True, include_encodings=_ENCODINGS
                )
                if (encoding := found["encoding"]) is None:
                    raise InputError(f"{source} is not a CSV, Parquet, Excel or JSON file.")
                if not encoding.lower().startswith("utf-8"):
                    notes.append(f"Read {source} as {encoding}. If that is wrong, give --encoding.")
            decoder = codecs.getincrementaldecoder(encoding)()
        is_utf8 = codecs.lookup(encoding or "utf-8").name.startswith("utf-8")
        yield block if is_utf8 or decoder is None else decoder.decode(block).encode()
    if decoder:
        decoder.decode(b"", final=True)
