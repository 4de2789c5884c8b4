"""Fixed-width vectors for kernels. LLVM lowers them to whatever the CPU has.

Vectors take Python's arithmetic, bitwise and comparison operators, lane by lane; a scalar operand
stands for that value in every lane. Comparisons give vectors of flags.
"""

import operator
from collections.abc import Callable, Sequence
from typing import Any, TypeAlias

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import lower_builtin, models, register_model, type_callable

from truewood.kernels.memory import INT32, Definition, address, call_llvm, intrinsic

Vector: TypeAlias = Any
"""A vector value in a kernel's annotations."""

LANES = 16


class VectorType(types.Type):
    """Numba's type for `width` values of one `dtype`."""

    def __init__(self, dtype: Any, width: int) -> None:
        self.dtype, self.width = types.unliteral(dtype), width
        super().__init__(f"Vector({self.dtype}x{width})")


@register_model(VectorType)
class _VectorModel(models.PrimitiveModel):
    def __init__(self, manager: Any, kind: VectorType) -> None:
        element = manager.lookup(kind.dtype).get_value_type()
        super().__init__(manager, kind, ir.VectorType(element, kind.width))


def _shuffle(builder: Any, first: Any, second: Any, lanes: Sequence[int]) -> Any:
    order = ir.Constant(ir.VectorType(INT32, len(lanes)), list(lanes))
    return builder.shuffle_vector(first, second, order)


def _widen(context: Any, builder: Any, value: Any, kind: Any, wanted: VectorType) -> Any:
    """Emit `value` as a vector, if it is not one already."""
    if isinstance(kind, VectorType):
        return value
    empty = ir.Constant(context.get_value_type(wanted), None)
    scalar = context.cast(builder, value, kind, wanted.dtype)
    single = builder.insert_element(empty, scalar, INT32(0))
    return _shuffle(builder, single, single, [0] * wanted.width)


def _vector_among(*kinds: Any) -> Any:
    vectors = {kind for kind in kinds if isinstance(kind, VectorType)}
    return vectors.pop() if len(vectors) == 1 else None


def _operation(on_float: str, on_integer: str) -> Callable[[Any, Any, Any, Any], Any]:
    """The emitter of an instruction, of a comparison, or of a choice made by a comparison."""

    def emit(builder: Any, kind: VectorType, left: Any, right: Any) -> Any:
        is_float = isinstance(kind.dtype, types.Float)
        name = on_float if is_float else on_integer
        unsigned = isinstance(kind.dtype, types.Integer) and not kind.dtype.signed
        if name[0].isalpha():
            return getattr(builder, "lshr" if unsigned and name == "ashr" else name)(left, right)
        on_integers = builder.icmp_unsigned if unsigned else builder.icmp_signed
        compare = builder.fcmp_ordered if is_float else on_integers
        flags = compare(name.rstrip("?"), left, right)
        return builder.select(flags, left, right) if name.endswith("?") else flags

    return emit


def _define(function: Any, operation: Callable[..., Any], *, gives_flags: bool = False) -> None:
    def infer(left: Any, right: Any) -> Any:
        kind = _vector_among(left, right)
        return VectorType(types.boolean, kind.width) if kind and gives_flags else kind

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        kind = _vector_among(*signature.args)
        operands = zip(arguments, signature.args, strict=True)
        return operation(builder, kind, *(_widen(context, builder, *o, kind) for o in operands))

    type_callable(function)(lambda _: infer)
    for operands in (
        (VectorType, VectorType),
        (VectorType, types.Number),
        (types.Number, VectorType),
    ):
        lower_builtin(function, *operands)(emit)


_ADD, _SMALLER, _LARGER = _operation("fadd", "add"), _operation("<?", "<?"), _operation(">?", ">?")

for _name, _emit in {
    "add": _ADD,
    "sub": _operation("fsub", "sub"),
    "mul": _operation("fmul", "mul"),
    "truediv": _operation("fdiv", "sdiv"),
    "and": _operation("", "and_"),
    "or": _operation("", "or_"),
    "xor": _operation("", "xor"),
    "lshift": _operation("", "shl"),
    "rshift": _operation("", "ashr"),
}.items():
    _define(getattr(operator, f"__{_name}__"), _emit)
    _define(getattr(operator, f"__i{_name}__"), _emit)
for _name, _symbol in {
    "lt": "<",
    "le": "<=",
    "gt": ">",
    "ge": ">=",
    "eq": "==",
    "ne": "!=",
}.items():
    _define(getattr(operator, _name), _operation(_symbol, _symbol), gives_flags=True)


def _lanewise(operation: Callable[..., Any]) -> Callable[..., Any]:
    def definition(_: Any, vector: Any, other: Any) -> Definition:
        def emit(context: Any, builder: Any, _: Any, arguments: Any) -> Any:
            widened = _widen(context, builder, arguments[1], other, vector)
            return operation(builder, vector, arguments[0], widened)

        return vector(vector, other), emit

    return intrinsic(definition)


def _reduction(operation: Callable[..., Any]) -> Callable[..., Any]:
    def definition(_: Any, vector: Any) -> Definition:
        def emit(_: Any, builder: Any, __: Any, arguments: Any) -> Any:
            # Halving fixes the order of a floating-point sum on every CPU.
            value, width = arguments[0], vector.width
            while width := width // 2:
                halves = (_shuffle(builder, value, value, range(s, s + width)) for s in (0, width))
                value = operation(builder, vector, *halves)
            return builder.extract_element(value, INT32(0))

        return vector.dtype(vector), emit

    return intrinsic(definition)


minimum, maximum = _lanewise(_SMALLER), _lanewise(_LARGER)
total, smallest, largest = _reduction(_ADD), _reduction(_SMALLER), _reduction(_LARGER)


def shuffler(lanes: Sequence[int]) -> Callable[..., Any]:
    """Make a function that picks `lanes` from its vector. A lane past the end gives zero."""

    def definition(_: Any, vector: Any) -> Definition:
        def emit(_: Any, builder: Any, __: Any, arguments: Any) -> Any:
            return _shuffle(builder, arguments[0], ir.Constant(arguments[0].type, None), lanes)

        return VectorType(vector.dtype, len(lanes))(vector), emit

    return intrinsic(definition)


@intrinsic
def load(_: Any, array: Any, index: Any, width: Any) -> Definition:
    """`array[index : index + width]`."""
    kind = VectorType(array.dtype, width.literal_value)

    def emit(context: Any, builder: Any, _: Any, arguments: Any) -> Any:
        source = address(context, builder, array, arguments[0], arguments[1], kind.width)
        return builder.load(
            builder.bitcast(source, context.get_value_type(kind).as_pointer()), align=1
        )

    return kind(array, types.intp, width), emit


def _store(context: Any, builder: Any, kind: Any, data: Any, index: Any, vector: Any) -> None:
    target = address(context, builder, kind, data, index, vector.type.count)
    builder.store(vector, builder.bitcast(target, vector.type.as_pointer()), align=1)


@intrinsic
def store(_: Any, array: Any, index: Any, vector: Any) -> Definition:
    """`array[index : index + width] = vector`."""
    if vector.dtype != array.dtype:
        raise TypeError(f"cannot store {vector} in {array}")
    return types.void(array, types.intp, vector), lambda c, b, _, a: _store(c, b, array, *a)


@intrinsic
def splat(_: Any, scalar: Any, width: Any) -> Definition:
    """`scalar` in each of `width` lanes."""
    kind = VectorType(scalar, width.literal_value)
    return kind(scalar, width), lambda c, b, _, arguments: _widen(c, b, arguments[0], scalar, kind)


@intrinsic
def lane_numbers(_: Any) -> Definition:
    """0, 1, ... LANES - 1."""
    kind = VectorType(types.int32, LANES)
    return kind(), lambda c, *_: ir.Constant(c.get_value_type(kind), list(range(LANES)))


def _vector_of(builder: Any, values: Sequence[Any]) -> Any:
    vector = ir.Constant(ir.VectorType(values[0].type, len(values)), None)
    for at, value in enumerate(values):
        vector = builder.insert_element(vector, value, INT32(at))
    return vector


@intrinsic
def assemble(_: Any, values: Any) -> Definition:
    """The vector that holds a tuple's values."""
    kind = VectorType(values.dtype, values.count)
    return kind(values), lambda _, b, __, a: _vector_of(b, cgutils.unpack_tuple(b, a[0]))


@intrinsic
def gather(_: Any, array: Any, indices: Any) -> Definition:
    """`array[indices]`."""
    kind = VectorType(array.dtype, indices.width)

    def emit(context: Any, builder: Any, _: Any, arguments: Any) -> Any:
        wide = builder.sext(arguments[1], ir.VectorType(ir.IntType(64), kind.width))
        places = (builder.extract_element(wide, INT32(at)) for at in range(kind.width))
        values = [builder.load(address(context, builder, array, arguments[0], at)) for at in places]
        return _vector_of(builder, values)

    return kind(array, indices), emit


@intrinsic
def lane(_: Any, vector: Any, index: Any) -> Definition:
    """`vector[index]`."""
    return vector.dtype(vector, types.intp), lambda _, b, __, arguments: b.extract_element(
        *arguments
    )


@intrinsic
def where(_: Any, flags: Any, then: Any, otherwise: Any) -> Definition:
    """`then` in the flagged lanes and `otherwise` in the rest; one of the two may be a scalar."""
    kind = _vector_among(then, otherwise)

    def emit(context: Any, builder: Any, _: Any, arguments: Any) -> Any:
        choices = zip(arguments[1:], (then, otherwise), strict=True)
        return builder.select(arguments[0], *(_widen(context, builder, *c, kind) for c in choices))

    return kind(flags, then, otherwise), emit


def _with_dtype(vector: VectorType, like: Any) -> VectorType:
    dtype = like.instance_type if isinstance(like, types.NumberClass) else like.dtype
    return VectorType(dtype, vector.width)


@intrinsic
def convert(_: Any, vector: Any, like: Any) -> Definition:
    """Convert each lane to a NumPy scalar type, or to the type of another vector's lanes."""
    kind = _with_dtype(vector, like)
    source, target = vector.dtype, kind.dtype
    widens = target.bitwidth > source.bitwidth
    if isinstance(source, types.Float):
        resize = "fpext" if widens else "fptrunc"
        name = resize if isinstance(target, types.Float) else "fptosi"
    else:
        resize = ("sext" if source.signed else "zext") if widens else "trunc"
        name = "sitofp" if isinstance(target, types.Float) else resize

    def emit(context: Any, builder: Any, _: Any, arguments: Any) -> Any:
        return getattr(builder, name)(arguments[0], context.get_value_type(kind))

    return kind(vector, like), emit


@intrinsic
def reinterpret(_: Any, vector: Any, like: Any) -> Definition:
    """The same bits as lanes of another type of the same size."""
    kind = _with_dtype(vector, like)
    return kind(vector, like), lambda c, b, _, a: b.bitcast(a[0], c.get_value_type(kind))


def _suffix(vector: VectorType) -> str:
    letter = "f" if isinstance(vector.dtype, types.Float) else "i"
    return f"v{vector.width}{letter}{vector.dtype.bitwidth}"


@intrinsic
def nearest(_: Any, vector: Any) -> Definition:
    """Round each lane to a whole number."""
    name = f"llvm.rint.{_suffix(vector)}"
    return vector(vector), lambda _, b, __, a: call_llvm(b, name, a[0].type, list(a))


def _bits(builder: Any, flags: Any) -> Any:
    return builder.zext(builder.bitcast(flags, ir.IntType(flags.type.count)), ir.IntType(64))


def _compress(builder: Any, values: Any, flags: Any, piece: VectorType) -> Any:
    if piece.width == 1:
        return values
    name = f"llvm.experimental.vector.compress.{_suffix(piece)}"
    return call_llvm(builder, name, values.type, [values, flags, ir.Constant(values.type, None)])


def _can_compress(context: Any, dtype: Any) -> bool:
    _, _, features = context.codegen().magic_tuple()
    return ("+avx512f" if dtype.bitwidth >= 32 else "+avx512vbmi2") in features.split(",")


@intrinsic
def compresses_bytes(_: Any) -> Definition:
    """Whether `flagged_lanes` is one instruction on this CPU. If not, it must not be used."""
    return types.boolean(), lambda c, *_: ir.IntType(1)(int(_can_compress(c, types.uint8)))


@intrinsic
def flagged_lanes(_: Any, bits: Any) -> Definition:
    """The positions of the bits that are set, side by side in 64 bytes."""
    kind = VectorType(types.uint8, 64)

    def emit(context: Any, builder: Any, _: Any, arguments: Any) -> Any:
        numbers = ir.Constant(context.get_value_type(kind), list(range(kind.width)))
        flags = builder.bitcast(arguments[0], ir.VectorType(ir.IntType(1), kind.width))
        return (
            _compress(builder, numbers, flags, kind)
            if _can_compress(context, kind.dtype)
            else numbers
        )

    return kind(types.int64), emit


@intrinsic
def store_flagged(_: Any, array: Any, index: Any, vector: Any, flags: Any) -> Definition:
    """Store the flagged lanes side by side. Up to a whole vector's room may be overwritten."""

    def emit(context: Any, builder: Any, _: Any, arguments: Any) -> None:
        # LLVM 22 compresses rightly only one AVX-512 register at a time. Elsewhere its code is
        # slow or fails to compile, and storing every lane but advancing by its flag does better.
        lanes = 512 // vector.dtype.bitwidth if _can_compress(context, vector.dtype) else 1
        piece, (data, at, *whole) = VectorType(vector.dtype, lanes), arguments
        for first in range(0, vector.width, lanes):
            values, kept = (_shuffle(builder, v, v, range(first, first + lanes)) for v in whole)
            _store(context, builder, array, data, at, _compress(builder, values, kept, piece))
            at = builder.add(at, builder.ctpop(_bits(builder, kept)))

    return types.void(array, types.intp, vector, flags), emit


@intrinsic
def flag_bits(_: Any, flags: Any) -> Definition:
    """Up to 64 flags as the bits of a number, the first lane lowest."""
    return types.int64(flags), lambda _, b, __, arguments: _bits(b, arguments[0])


@intrinsic
def bit_flags(_: Any, bits: Any) -> Definition:
    """The inverse of `flag_bits`, for the lowest LANES bits."""

    def emit(_: Any, builder: Any, __: Any, arguments: Any) -> Any:
        lowest = builder.trunc(arguments[0], ir.IntType(LANES))
        return builder.bitcast(lowest, ir.VectorType(ir.IntType(1), LANES))

    return VectorType(types.boolean, LANES)(types.int64), emit


@intrinsic
def count_flags(_: Any, flags: Any) -> Definition:
    """How many lanes are flagged."""
    return types.int64(flags), lambda _, b, __, arguments: b.ctpop(_bits(b, arguments[0]))
