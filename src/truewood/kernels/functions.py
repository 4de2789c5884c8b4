"""Mathematical functions. Those of vectors are plain arithmetic, the same on every CPU."""

import math

import numpy as np

from truewood.kernels.compiling import inlined, kernel
from truewood.kernels.records import Floats
from truewood.kernels.vectors import (
    Vector,
    convert,
    maximum,
    minimum,
    nearest,
    reinterpret,
)

_ROOT_HALF_BITS = int(np.float64(math.sqrt(0.5)).view(np.int64))
_LOG_SERIES = tuple(2.0 / odd for odd in range(19, 0, -2))
_SHORT_LOG_SERIES = _LOG_SERIES[-6:]
_EXP_SERIES = tuple(math.log(2) ** power / math.factorial(power) for power in range(7, -1, -1))
_WIDEST_EXPONENT = 80.0


@inlined
def magnitude(values: Vector) -> Vector:
    """The absolute value of each lane."""
    return maximum(values, 0 - values)


@inlined
def clipped(values: Vector, lowest: float, highest: float) -> Vector:
    """Each lane, brought within the bounds."""
    return minimum(maximum(values, lowest), highest)


@inlined
def _polynomial(values: Vector, coefficients: tuple[float, ...]) -> Vector:
    """An even number of coefficients, highest first. They are taken in twos, which halves the
    chain of operations that wait for each other."""
    squares, series = values * values, values * coefficients[0] + coefficients[1]
    for at in range(2, len(coefficients), 2):
        series = series * squares + (values * coefficients[at] + coefficients[at + 1])
    return series


@inlined
def _twice_atanh(ratios: Vector, coefficients: tuple[float, ...]) -> Vector:
    # Powers of a ratio that is already too small to matter could be slow subnormals.
    bounded = maximum(magnitude(ratios), 1e-8)
    return _polynomial(bounded * bounded, coefficients) * ratios


@inlined
def log(values: Vector) -> Vector:
    """The natural logarithm of positive float64 lanes, by the series of atanh."""
    bits = reinterpret(values, np.int64)
    exponents = (bits - _ROOT_HALF_BITS) >> 52
    mantissas = reinterpret(bits - (exponents << 52), np.float64)
    rest = _twice_atanh((mantissas - 1.0) / (mantissas + 1.0), _LOG_SERIES)
    return convert(convert(exponents, np.int32), np.float64) * math.log(2) + rest


@inlined
def log1p(values: Vector) -> Vector:
    """log(1 + x) of float32 lanes from 0 to 1."""
    return _twice_atanh(values / (values + 2.0), _SHORT_LOG_SERIES)


@inlined
def exp(values: Vector) -> Vector:
    """The exponential as float32, kept within 2 ** ±80: far from overflow and slow subnormals."""
    powers = clipped(
        convert(values, np.float32) * (1 / math.log(2)), -_WIDEST_EXPONENT, _WIDEST_EXPONENT
    )
    whole = nearest(powers)
    return _polynomial(powers - whole, _EXP_SERIES) * reinterpret(
        (convert(whole, np.int32) + 127) << 23, np.float32
    )


@kernel
def softmax_rows(scores: Floats) -> None:
    """Turn each row into probabilities, in place. NumPy is slow along so short an axis."""
    for row in scores:
        highest, total = -np.inf, 0.0
        for score in row:
            highest = max(highest, score)
        for at in range(len(row)):
            row[at] = math.exp(row[at] - highest)
            total += row[at]
        for at in range(len(row)):
            row[at] /= total
