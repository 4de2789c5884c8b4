"""Feature matrices: one row of numbers per row of the table, dense or sparse, with NaN for
blanks."""

from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from truewood.kernels.records import SLACK

_CACHE_LINE = 64

Matrix: TypeAlias = Any
"""A two-dimensional NumPy array of numbers, or a SciPy CSR matrix."""
Positions: TypeAlias = NDArray[np.intp]


def dense(matrix: Matrix) -> NDArray[Any]:
    """The matrix as a NumPy array. Callers slice first, so a sparse one is never dense as a
    whole."""
    return matrix if isinstance(matrix, np.ndarray) else np.asarray(matrix.toarray())


def narrowed(values: NDArray[Any]) -> NDArray[Any]:
    """A copy of float64 values, as float32 if that loses nothing."""
    with np.errstate(over="ignore"):
        narrow = values.astype(np.float32)
    return narrow if (narrow == values).all() else values.copy()


def aligned_zeros(count: int, dtype: Any) -> Any:
    """`count` + SLACK zeros that start on a cache line, so that no vector straddles two."""
    size = (count + SLACK) * np.dtype(dtype).itemsize
    memory = np.zeros(size + _CACHE_LINE, np.uint8)
    return memory[-memory.ctypes.data % _CACHE_LINE :][:size].view(dtype)
