"""Plain pointers and single machine instructions that Numba has no syntax for."""

from collections.abc import Callable
from typing import Any

import numba
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic as numba_intrinsic

Definition = tuple[Any, Callable[..., Any]]
"""What an intrinsic returns: its signature, and the function that emits its LLVM code."""

INT32 = ir.IntType(32)
_CHECKED = bool(numba.config.BOUNDSCHECK)


def intrinsic(definition: Callable[..., Definition]) -> Callable[..., Any]:
    """Define an operation by the code that it emits. Constant arguments arrive as literals."""
    defined: Callable[..., Any] = numba_intrinsic(prefer_literal=True)(definition)
    return defined


def call_llvm(builder: Any, name: str, result: Any, arguments: list[Any]) -> Any:
    """Emit a call of one of LLVM's own intrinsics."""
    signature = ir.FunctionType(result, [argument.type for argument in arguments])
    return builder.call(cgutils.get_or_insert_function(builder.module, signature, name), arguments)


def address(context: Any, builder: Any, kind: Any, data: Any, index: Any, count: int = 1) -> Any:
    """Emit the address of `count` elements of a pointer or of a flat array."""
    if isinstance(kind, types.Array):
        array = context.make_array(kind)(context, builder, data)
        if _CHECKED and count:
            for edge in (index, builder.add(index, index.type(count - 1))):
                cgutils.do_boundscheck(context, builder, edge, array.nitems)
        data = array.data
    return builder.gep(data, [index])


def _as_pointers(kind: Any) -> Any:
    if isinstance(kind, types.Array) and isinstance(kind.dtype, types.Number) and not _CHECKED:
        return types.CPointer(kind.dtype)
    if isinstance(kind, types.BaseNamedTuple):
        return types.NamedTuple([_as_pointers(field) for field in kind], kind.instance_class)
    return kind


@intrinsic
def unchecked(_: Any, value: Any) -> Definition:
    """Turn an array of numbers, or each one in a named tuple, into a bare pointer.

    A pointer is indexed like an array, but skips the test for a negative index and takes one
    register instead of seven. Under NUMBA_BOUNDSCHECK=1 arrays stay arrays, and are checked.
    """

    def convert(context: Any, builder: Any, kind: Any, data: Any) -> Any:
        wanted = _as_pointers(kind)
        if wanted == kind:
            return data
        if isinstance(kind, types.Array):
            return context.make_array(kind)(context, builder, data).data
        fields = zip(kind, cgutils.unpack_tuple(builder, data), strict=True)
        return context.make_tuple(builder, wanted, [convert(context, builder, *f) for f in fields])

    def emit(context: Any, builder: Any, _: Any, arguments: Any) -> Any:
        return convert(context, builder, value, arguments[0])

    return _as_pointers(value)(value), emit


@intrinsic
def prefetch(_: Any, array: Any, index: Any) -> Definition:
    """Start bringing `array[index]` into the cache."""

    def emit(context: Any, builder: Any, _: Any, arguments: Any) -> None:
        target = address(context, builder, array, arguments[0], arguments[1], count=0)
        target = builder.bitcast(target, ir.IntType(8).as_pointer())
        call_llvm(builder, "llvm.prefetch.p0", ir.VoidType(), [target, *map(INT32, (0, 3, 1))])

    return types.void(array, types.intp), emit


@intrinsic
def registers(_: Any, count: Any) -> Definition:
    """A few int64 variables, indexed like an array. In loops of fixed length they cost no
    memory."""

    def emit(_: Any, builder: Any, *__: Any) -> Any:
        return cgutils.alloca_once(builder, ir.IntType(64), size=count.literal_value)

    return types.CPointer(types.int64)(count), emit


@intrinsic
def bit_length(_: Any, value: Any) -> Definition:
    """`int.bit_length` for a value that is not negative."""

    def emit(_: Any, builder: Any, __: Any, arguments: Any) -> Any:
        return builder.sub(arguments[0].type(64), builder.ctlz(arguments[0], cgutils.false_bit))

    return types.int64(types.int64), emit


@intrinsic
def bit_count(_: Any, value: Any) -> Definition:
    """How many bits are set."""
    return types.int64(types.int64), lambda _, b, __, arguments: b.ctpop(arguments[0])


@intrinsic
def lowest_bit(_: Any, value: Any) -> Definition:
    """The position of the lowest bit that is set, or 64."""
    return types.int64(types.int64), lambda _, b, __, a: b.cttz(a[0], cgutils.false_bit)
