"""The file itself: safetensors, with a version and a checksum in its header."""

import json
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
import safetensors
import safetensors.numpy

from truewood.errors import InputError
from truewood.files import FilePath, replacing
from truewood.storage.packing import Tensors

FORMAT_VERSION = 4
_KEY = "truewood"
_DESCRIPTION = "description"
"""The tensor that holds the JSON. Up to format 3 that was in the header, which takes 100 MB."""


def _checksum(body: str, tensors: Tensors) -> int:
    """Compute a CRC-32 of the header's last part and of the tensors."""
    checksum = zlib.crc32(body.encode())
    for name, tensor in sorted(tensors.items()):
        checksum = zlib.crc32(f"{name} {tensor.dtype.name} {tensor.shape}".encode(), checksum)
        checksum = zlib.crc32(tensor.reshape(-1).data, checksum)
    return checksum


def write_container(path: FilePath, description: dict[str, Any], tensors: Tensors) -> None:
    """Write a model file. If that fails, an earlier file at `path` is left as it was."""
    tensors = {name: np.require(tensor, requirements="C") for name, tensor in tensors.items()}
    text = json.dumps(description, separators=(",", ":"))
    tensors[_DESCRIPTION] = np.frombuffer(text.encode(), np.uint8)
    # One key, because safetensors writes several in an order that changes from run to run.
    # Earlier releases need three words in it before they ask for an upgrade.
    header = {_KEY: f"{FORMAT_VERSION} {_checksum(_DESCRIPTION, tensors)} {_DESCRIPTION}"}
    with replacing(path) as file:
        file.write(safetensors.numpy.save(tensors, header))


@contextmanager
def open_container(path: FilePath) -> Iterator[tuple[dict[str, Any], Tensors]]:
    """Yield a model file's description and tensors. Whatever goes wrong in making sense of them
    is reported as damage to the file."""
    # For the operating system's own error, which names the path, if it cannot be read.
    Path(path).open("rb").close()
    try:
        with safetensors.safe_open(path, "numpy") as file:
            version, checksum, body = (file.metadata() or {})[_KEY].split(" ", 2)
            tensors = {name: file.get_tensor(name) for name in file.keys()}  # noqa: SIM118
    except (safetensors.SafetensorError, KeyError, ValueError, TypeError, OSError):
        raise InputError(f"{path} is not a truewood model file, or has been cut short.") from None
    if version not in map(str, range(1, FORMAT_VERSION + 1)):
        raise InputError(
            f"{path} has format {version}, and this truewood reads up to {FORMAT_VERSION}. "
            "Upgrade it."
        )
    if checksum != str(_checksum(body, tensors)):
        raise InputError(f"{path} is damaged: its contents do not match its checksum.")
    try:
        text = tensors.pop(body).tobytes() if int(version) >= 4 else body
        yield json.loads(text), tensors
    except (
        ValueError,
        LookupError,
        TypeError,
        AttributeError,
        OverflowError,
        MemoryError,
        RecursionError,
    ) as error:
        raise InputError(f"{path} is damaged: {error}.") from None
