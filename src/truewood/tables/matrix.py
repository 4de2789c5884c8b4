"""Feature matrices: one row of numbers per row of the table, dense or sparse, with NaN for
blanks."""

from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

Matrix: TypeAlias = Any
"""A two-dimensional NumPy array of numbers, or a SciPy CSR matrix."""


def dense(matrix: Matrix) -> NDArray[Any]:
    """The matrix as a NumPy array. Callers slice first, so a sparse one is never dense as a
    whole."""
    return matrix if isinstance(matrix, np.ndarray) else np.asarray(matrix.toarray())


def kernel_rows(matrix: Matrix, rows: slice) -> NDArray[np.float64]:
    """Some rows in the one form that kernels are compiled for: flat, writable and float64."""
    return np.array(dense(matrix[rows]), np.float64, order="C").reshape(-1)
