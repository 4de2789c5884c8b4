"""SciPy's matrix product, for kernels. Numba's own `np.dot` needs the runtime that they lack."""

from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import get_cython_function_address

from truewood.kernels.compiling import inlined
from truewood.kernels.memory import INT32, Definition, address, intrinsic
from truewood.kernels.records import Singles


def sgemm_address() -> int:
    """It differs from process to process, so cached kernels take it as an argument."""
    return int(get_cython_function_address("scipy.linalg.cython_blas", "sgemm"))


@intrinsic
def _sgemm(_: Any, function: Any, flags: Any, sizes: Any, matrices: Any) -> Definition:
    def emit(context: Any, builder: Any, _: Any, arguments: Any) -> None:
        def by_reference(values: Any, kind: Any) -> list[Any]:
            own = cgutils.unpack_tuple(builder, values)
            return [cgutils.alloca_once_value(builder, builder.trunc(v, kind)) for v in own]

        *shape, a_pitch, b_pitch, c_pitch = by_reference(arguments[2], INT32)
        one, zero = (cgutils.alloca_once_value(builder, ir.FloatType()(v)) for v in (1.0, 0.0))
        a, b, c = (
            address(context, builder, matrices.dtype, matrix, INT32(0), count=0)
            for matrix in cgutils.unpack_tuple(builder, arguments[3])
        )
        given = [
            *by_reference(arguments[1], ir.IntType(8)),
            *shape,
            one,
            a,
            a_pitch,
            b,
            b_pitch,
            zero,
            c,
            c_pitch,
        ]
        signature = ir.FunctionType(ir.VoidType(), [value.type for value in given])
        builder.call(builder.inttoptr(arguments[0], signature.as_pointer()), given)

    return types.void(types.int64, flags, sizes, matrices), emit


_AS_IT_IS, _TURNED = b"NT"


@inlined
def multiply(
    sgemm: int,
    matrices: tuple[Singles, Singles, Singles],
    shape: tuple[int, int, int],
    turned: tuple[bool, bool],
) -> None:
    """Set the third of some flat matrices to the product of the others, which may be stored
    `turned`. The `shape` is the product's rows and columns, and then the terms of each sum."""
    (left, right, product), (rows, columns, terms) = matrices, shape
    # BLAS goes by columns, so it is asked for the transposed product.
    flags = _TURNED if turned[1] else _AS_IT_IS, _TURNED if turned[0] else _AS_IT_IS
    pitches = terms if turned[1] else columns, rows if turned[0] else terms
    sizes = columns, rows, terms, max(1, pitches[0]), max(1, pitches[1]), columns
    _sgemm(sgemm, flags, sizes, (right, left, product))
