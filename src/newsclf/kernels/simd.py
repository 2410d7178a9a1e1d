"""Vectors of `LANES` numbers that stay in registers, for the loops that numba does not vectorise well by itself.

They are plain LLVM vectors, which LLVM splits to suit any CPU. Arrays must be C-contiguous; indices are flat and
unchecked. Arithmetic operators work between vectors, and with a number on either side.
"""

import operator
from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import types
from numba.extending import intrinsic, lower_builtin, models, register_model, type_callable

LANES = 32
NARROW = 4  # the lanes of a vector that holds one number for each of a few labels
INT32 = ir.IntType(32)
Typed = tuple[Any, Callable[..., Any]] | None  # an intrinsic's signature and code generator


def padded(size: int) -> int:
    """The next size that whole vectors fill."""
    return -(-size // LANES) * LANES


class Vector(types.Type):
    def __init__(self, dtype: types.Number, lanes: int = LANES) -> None:
        self.dtype, self.lanes = dtype, lanes
        super().__init__(f"Vector({dtype}, {lanes})")


@register_model(Vector)
class VectorModel(models.PrimitiveModel):
    def __init__(self, manager: Any, vector: Vector) -> None:
        super().__init__(manager, vector, ir.VectorType(manager.lookup(vector.dtype).get_value_type(), vector.lanes))


def _address(context: Any, builder: Any, signature: Any, args: Any, pointee: Any = None) -> Any:
    array = context.make_array(signature.args[0])(context, builder, args[0])
    element = builder.gep(array.data, [context.cast(builder, args[1], signature.args[1], types.intp)])
    return builder.bitcast(element, (pointee or context.get_value_type(Vector(signature.args[0].dtype))).as_pointer())


@intrinsic
def load_eight(_: Any, array: Any, index: Any) -> Typed:
    """Eight bytes as one number, the first byte lowest, as on x86 and Arm."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.load(_address(context, builder, signature, args, ir.IntType(64)), align=1)

    return types.uint64(array, index), generate


@intrinsic
def store_eight(_: Any, array: Any, index: Any, number: Any) -> Typed:
    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        builder.store(args[2], _address(context, builder, signature, args, ir.IntType(64)), align=1)

    return types.void(array, index, types.uint64), generate


@intrinsic
def folded_product(_: Any, left: Any, right: Any) -> Typed:
    """The two halves of a 128-bit product, joined by xor: a quick hash of two numbers, as in wyhash."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        product = builder.mul(*(builder.zext(factor, ir.IntType(128)) for factor in args))
        return builder.trunc(builder.xor(product, builder.lshr(product, product.type(64))), ir.IntType(64))

    return types.uint64(types.uint64, types.uint64), generate


@intrinsic
def prefetch(_: Any, array: Any, index: Any) -> Typed:
    """Start to bring an element into the cache. Any index is safe."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        address = _address(context, builder, signature, args, ir.IntType(8))
        shape = ir.FunctionType(ir.VoidType(), [address.type, INT32, INT32, INT32])
        function = builder.module.declare_intrinsic("llvm.prefetch", [address.type], shape)
        builder.call(function, [address, INT32(0), INT32(3), INT32(1)])  # for reading, into every level, as data

    return types.void(array, index), generate


def _as_vector(context: Any, builder: Any, value: Any, given: Any, wanted: Vector) -> Any:
    if isinstance(given, Vector):
        return value
    empty = ir.Constant(context.get_value_type(wanted), None)
    single = builder.insert_element(empty, context.cast(builder, value, given, wanted.dtype), INT32(0))
    return builder.shuffle_vector(single, empty, ir.Constant(ir.VectorType(INT32, wanted.lanes), None))


@intrinsic
def load(_: Any, array: Any, index: Any) -> Typed:
    """The vector that starts at an index. NumPy has no bfloat16, so uint16 stands for it and loads as float32."""
    widen = array.dtype == types.uint16

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        vector = builder.load(_address(context, builder, signature, args), align=1)
        if not widen:
            return vector
        words = ir.VectorType(INT32, LANES)
        shifted = builder.shl(builder.zext(vector, words), ir.Constant(words, [16] * LANES))
        return builder.bitcast(shifted, context.get_value_type(signature.return_type))

    return (Vector(types.float32 if widen else array.dtype)(array, index), generate) if array.is_c_contig else None


@intrinsic
def load_narrow(_: Any, array: Any, index: Any) -> Typed:
    vector = Vector(array.dtype, NARROW)

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.load(_address(context, builder, signature, args, context.get_value_type(vector)), align=1)

    return (vector(array, index), generate) if array.is_c_contig else None


@intrinsic
def as_floats(_: Any, vector: Any) -> Typed:
    """Signed integers as float32."""
    floats = Vector(types.float32, vector.lanes)
    return floats(vector), lambda context, builder, _, args: builder.sitofp(args[0], context.get_value_type(floats))


@intrinsic
def lane_of(_: Any, vector: Any, lane: Any) -> Typed:
    return vector.dtype(vector, lane), lambda context, builder, signature, args: builder.extract_element(*args)


@intrinsic
def store(_: Any, array: Any, index: Any, vector: Any) -> Typed:
    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        builder.store(args[2], _address(context, builder, signature, args, args[2].type), align=1)

    return (types.void(array, index, vector), generate) if array.is_c_contig and array.dtype == vector.dtype else None


@intrinsic
def filled(_: Any, array: Any, number: Any) -> Typed:
    """A vector of one number, of the type that loading from `array` gives."""
    vector = Vector(types.float32 if array.dtype == types.uint16 else array.dtype)

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return _as_vector(context, builder, args[1], signature.args[1], vector)

    return vector(array, number), generate


@intrinsic
def if_greater(_: Any, left: Any, right: Any, then: Any, otherwise: Any) -> Typed:
    """Lane by lane, `then if left > right else otherwise`. `right` and `then` may be numbers."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        compare = builder.fcmp_ordered if isinstance(left.dtype, types.Float) else builder.icmp_signed
        greater = compare(">", args[0], _as_vector(context, builder, args[1], signature.args[1], left))
        return builder.select(greater, _as_vector(context, builder, args[2], signature.args[2], otherwise), args[3])

    return otherwise(left, right, then, otherwise), generate


@intrinsic
def greater_bits(_: Any, left: Any, right: Any) -> Typed:
    """A bit for each lane, the first lowest, where `left > right` as signed integers. One side may be a number."""
    vector = left if isinstance(left, Vector) else right

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        operands = [_as_vector(context, builder, *pair, vector) for pair in zip(args, signature.args, strict=True)]
        return builder.zext(builder.bitcast(builder.icmp_signed(">", *operands), ir.IntType(LANES)), ir.IntType(64))

    return types.uint64(left, right), generate


def _define_arithmetic(symbols: list[Any], float_instruction: str, integer_instruction: str) -> None:
    def result_type(left: Any, right: Any) -> Vector | None:
        return next((side for side in (left, right) if isinstance(side, Vector)), None)

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        vector = signature.return_type
        operands = [_as_vector(context, builder, *pair, vector) for pair in zip(args, signature.args, strict=True)]
        if isinstance(vector.dtype, types.Float):
            return getattr(builder, float_instruction)(*operands, flags=["contract"])
        return getattr(builder, integer_instruction)(*operands)

    for symbol in symbols:
        type_callable(symbol)(lambda _: result_type)
        for sides in ((Vector, Vector), (Vector, types.Number), (types.Number, Vector)):
            lower_builtin(symbol, *sides)(generate)


_define_arithmetic([operator.add, operator.iadd], "fadd", "add")
_define_arithmetic([operator.sub], "fsub", "sub")
_define_arithmetic([operator.mul], "fmul", "mul")
_define_arithmetic([operator.truediv], "fdiv", "sdiv")
