"""Store arrays in few bytes, without losing a bit. docs/model-format.md describes the forms."""

from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from truewood.kernels.records import Floats, Longs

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


def pack_real(name: str, values: Floats) -> Tensors:
    """Any float64 values: as they are, or as positions in a table of the distinct ones."""
    # By their bits, because a set of categories is stored in what may look like a NaN.
    bits = values.view(np.int64)
    if 2 * np.count_nonzero(np.diff(np.sort(bits))) >= len(values):
        return {name: values}
    table, positions, counts = np.unique(bits, return_inverse=True, return_counts=True)
    # Commonest first, so that most positions fit in a byte.
    order = np.argsort(-counts, kind="stable")
    return {
        f"{name}.table": table[order].view(np.float64),
        **pack_whole(f"{name}.at", order.argsort()[positions]),
    }


def unpack_real(name: str, tensors: Tensors, count: int) -> Floats:
    """The inverse of `pack_real`."""
    if name in tensors:
        return tensors[name].astype(np.float64).reshape(count)
    return np.asarray(
        tensors[f"{name}.table"].reshape(-1)[unpack_whole(f"{name}.at", tensors, count)], np.float64
    )
