"""Store arrays in few bytes, without losing a bit. docs/model-format.md describes the forms."""

from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from truewood.kernels.records import Longs

Tensors: TypeAlias = dict[str, NDArray[Any]]

_ESCAPE = 255


def _narrowest(whole: NDArray[Any]) -> NDArray[Any]:
    return whole.astype(np.min_scalar_type(whole.max(initial=0)))


def _smallest(*forms: Tensors) -> Tensors:
    return min(forms, key=lambda form: sum(tensor.nbytes for tensor in form.values()))


def pack_whole(name: str, values: NDArray[np.integer[Any]]) -> Tensors:
    """Numbers from 0 up: one if all are equal, or a byte for each and a list of the large ones."""
    if len(values) and values.min() == values.max():
        return {f"{name}.all": _narrowest(values[:1])}
    escaped = {
        name: np.minimum(values, _ESCAPE).astype(np.uint8),
        f"{name}.large": _narrowest(values[values >= _ESCAPE]),
    }
    return _smallest({name: _narrowest(values)}, escaped)


def unpack_whole(name: str, tensors: Tensors, count: int) -> Longs:
    """The inverse of `pack_whole`."""
    if f"{name}.all" in tensors:
        return np.full(count, tensors[f"{name}.all"].item(), np.int64)
    values = tensors[name].astype(np.int64).reshape(count)
    if f"{name}.large" in tensors:
        values[values == _ESCAPE] = tensors[f"{name}.large"]
    return values


def pack_words(name: str, values: NDArray[Any]) -> Tensors:
    """Any 64-bit values, by their bits: as they are, or as positions in a table of distinct
    ones."""
    words = values.view(np.uint64)
    if 2 * np.count_nonzero(np.diff(np.sort(words))) >= len(words):
        return {name: words}
    table, positions, counts = np.unique(words, return_inverse=True, return_counts=True)
    # Commonest first, so that most positions fit in a byte.
    order = np.argsort(-counts, kind="stable")
    return {f"{name}.table": table[order], **pack_whole(f"{name}.at", order.argsort()[positions])}


def unpack_words(name: str, tensors: Tensors, count: int) -> NDArray[np.uint64]:
    """The bits that `pack_words` was given."""
    if name in tensors:
        return tensors[name].astype(np.uint64).reshape(count)
    table = tensors[f"{name}.table"].astype(np.uint64).reshape(-1)
    return table[unpack_whole(f"{name}.at", tensors, count)]
