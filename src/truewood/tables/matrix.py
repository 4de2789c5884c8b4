"""Feature matrices: one row of numbers per row of the table, dense or sparse, with NaN for
blanks."""

from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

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
