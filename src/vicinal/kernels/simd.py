"""Explicit float32 vectors for Numba, whose short loops do not vectorise by themselves.

These are LLVM's portable vector types: it splits each into the registers that the processor has.
Loads and stores address a C-ordered 2-D array by row and column, and check no bounds.
"""

import operator
from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import njit, types
from numba.core import cgutils
from numba.core.registry import cpu_target
from numba.extending import intrinsic, models, overload, register_model

from vicinal.kernels.compiling import cached_jit

LANES = 16
EDGE = -LANES  # the width of a load or store that stops at the end of its row
# The lanes of one register, or of a pair with SSE or NEON.
REGISTER = 16 if "+avx512f" in cpu_target.target_context.codegen().magic_tuple()[2] else 8

# A function that only other kernels call: no Python wrapper to compile, and LLVM inlines it.
helper = njit(no_cpython_wrapper=True, no_cfunc_wrapper=True, forceinline=True, error_model="numpy")
kernel = cached_jit(no_cfunc_wrapper=True)
# This one cannot allocate, and counts no references to arrays: threads would contend for the counts.
borrowing_kernel = cached_jit(no_cfunc_wrapper=True, _nrt=False)
# LLVM may reorder this one's sums, to vectorise them. The order is fixed once it is compiled.
summing_kernel = cached_jit(no_cfunc_wrapper=True, fastmath=True)

_INT32 = ir.IntType(32)


class Vector(types.Type):
    """A width that is no power of two comes in parts: LLVM would break it into single numbers."""

    def __init__(self, width: int) -> None:
        super().__init__(name=f"Vector{width}")
        self.width = width
        self.part = ir.VectorType(ir.FloatType(), width & -width)
        self.count = width // self.part.count
        self.llvm = self.part if self.count == 1 else ir.ArrayType(self.part, self.count)

    def split(self, builder: Any, value: Any) -> list[Any]:
        return [value] if self.count == 1 else cgutils.unpack_tuple(builder, value)

    def join(self, builder: Any, parts: list[Any]) -> Any:
        return parts[0] if self.count == 1 else cgutils.pack_array(builder, parts)

    def addresses(self, builder: Any, start: Any) -> list[Any]:
        first = builder.bitcast(start, self.part.as_pointer())
        return [builder.gep(first, [_INT32(part)]) for part in range(self.count)]


@register_model(Vector)
class _VectorModel(models.PrimitiveModel):
    def __init__(self, manager: Any, vector: Vector) -> None:
        super().__init__(manager, vector, vector.llvm)


def _call(builder: Any, name: str, returns: Any, arguments: list[Any]) -> Any:
    signature = ir.FunctionType(returns, [argument.type for argument in arguments])
    return builder.call(cgutils.get_or_insert_function(builder.module, signature, name), arguments)


def _repeat(builder: Any, scalar: Any, width: int) -> Any:
    single = builder.insert_element(ir.VectorType(scalar.type, width)(ir.Undefined), scalar, _INT32(0))
    return builder.shuffle_vector(single, single, ir.VectorType(_INT32, width)(None))


def locate(context: Any, builder: Any, signature: Any, values: Any) -> tuple[Any, Any]:
    """Return the address of array[row, column], and how many columns are left in that row."""
    array = context.make_array(signature.args[0])(context, builder, values[0])
    row, column = (context.cast(builder, values[at], signature.args[at], types.intp) for at in (1, 2))
    columns = builder.extract_value(array.shape, 1)
    address = builder.gep(array.data, [builder.add(builder.mul(row, columns), column)])
    return address, builder.sub(columns, column)


def _lanes_below(builder: Any, count: Any, width: int) -> Any:
    lanes = ir.VectorType(_INT32, width)(list(range(width)))
    return builder.icmp_signed("<", lanes, _repeat(builder, builder.trunc(count, _INT32), width))


def _is_matrix(array: Any) -> bool:
    return isinstance(array, types.Array) and (array.dtype, array.ndim, array.layout) == (
        types.float32,
        2,
        "C",
    )


@intrinsic(prefer_literal=True)
def load(_: Any, array: Any, row: Any, column: Any, width: Any) -> Any:
    """Return array[row, column : column + width]. A negative `width` stops at the row's end, with zeros."""
    if not _is_matrix(array) or not isinstance(width, types.IntegerLiteral):
        return None
    vector = Vector(abs(width.literal_value))

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        address, left = locate(context, builder, signature, values)
        addresses = vector.addresses(builder, address)
        if width.literal_value > 0:
            return vector.join(builder, [builder.load(each, align=4) for each in addresses])
        arguments = [*addresses, _INT32(4), _lanes_below(builder, left, vector.width), vector.llvm(None)]
        return _call(builder, f"llvm.masked.load.v{vector.width}f32.p0", vector.llvm, arguments)

    return vector(array, row, column, width), generate


@intrinsic(prefer_literal=True)
def store(_: Any, array: Any, row: Any, column: Any, width: Any, vector: Any) -> Any:
    """Write what `load` would read."""
    if not _is_matrix(array) or not isinstance(width, types.IntegerLiteral):
        return None

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> None:
        address, left = locate(context, builder, signature, values)
        addresses = vector.addresses(builder, address)
        if width.literal_value > 0:
            for part, each in zip(vector.split(builder, values[4]), addresses, strict=True):
                builder.store(part, each, align=4)
        else:
            arguments = [values[4], *addresses, _INT32(4), _lanes_below(builder, left, vector.width)]
            _call(builder, f"llvm.masked.store.v{vector.width}f32.p0", ir.VoidType(), arguments)

    return types.none(array, row, column, width, vector), generate


@intrinsic
def prefetch(_: Any, array: Any, at: Any) -> Any:
    """Start to bring array.flat[at] into the cache. It is harmless past the end."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> None:
        start = context.make_array(array)(context, builder, values[0]).data
        address = builder.gep(start, [context.cast(builder, values[1], at, types.intp)])
        arguments = [builder.bitcast(address, cgutils.voidptr_t), _INT32(0), _INT32(3), _INT32(1)]
        _call(builder, "llvm.prefetch.p0", ir.VoidType(), arguments)

    return types.none(array, at), generate


@intrinsic
def assume(_: Any, condition: Any) -> Any:
    """Let LLVM rely on `condition`, which is not checked."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> None:
        builder.assume(values[0])

    return types.none(types.boolean), generate


@intrinsic(prefer_literal=True)
def zeros(_: Any, width: Any) -> Any:
    if not isinstance(width, types.IntegerLiteral):
        return None
    vector = Vector(abs(width.literal_value))
    return vector(width), lambda *_: vector.llvm(None)


@intrinsic
def total(_: Any, vector: Any) -> Any:
    """Return the sum of the lanes."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        sums, half = values[0], vector.width
        while half := half // 2:
            partners = ir.VectorType(_INT32, vector.width)([lane ^ half for lane in range(vector.width)])
            sums = builder.fadd(sums, builder.shuffle_vector(sums, sums, partners))
        return builder.extract_element(sums, _INT32(0))

    return types.float32(vector), generate


def _lanewise(operands: tuple[Any, ...], emit: Callable[..., Any]) -> Any:
    """Type an operation on vectors, among which a number stands for itself in every lane."""
    vector = next(operand for operand in operands if isinstance(operand, Vector))

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        def parts(value: Any, kind: Any) -> list[Any]:
            if isinstance(kind, Vector):
                return kind.split(builder, value)
            number = context.cast(builder, value, kind, types.float32)
            return [_repeat(builder, number, vector.part.count)] * vector.count

        aligned = zip(*map(parts, values, signature.args), strict=True)
        return vector.join(builder, [emit(builder, *each) for each in aligned])

    return vector(*operands), generate


def llvm_function(name: str) -> Callable[..., Any]:
    return lambda builder, *values: _call(
        builder, f"llvm.{name}.v{values[0].type.count}f32", values[0].type, list(values)
    )


@intrinsic
def fma(_: Any, first: Any, second: Any, addend: Any) -> Any:
    """Return first * second + addend, in one instruction where the processor has it."""
    return _lanewise((first, second, addend), llvm_function("fmuladd"))


@intrinsic
def sqrt(_: Any, vector: Any) -> Any:
    return _lanewise((vector,), llvm_function("sqrt"))


@intrinsic
def flush(_: Any, vector: Any, floor: Any) -> Any:
    """Zero the lanes whose size is under `floor`. Arithmetic on subnormal numbers is very slow."""

    def emit(builder: Any, values: Any, floors: Any) -> Any:
        tiny = builder.fcmp_ordered("<", llvm_function("fabs")(builder, values), floors)
        return builder.select(tiny, values.type(None), values)

    return _lanewise((vector, floor), emit)


@intrinsic
def keep_where(_: Any, vector: Any, gate: Any) -> Any:
    """Zero the lanes in which `gate` is not positive."""

    def emit(builder: Any, values: Any, gates: Any) -> Any:
        return builder.select(builder.fcmp_ordered(">", gates, gates.type(None)), values, values.type(None))

    return _lanewise((vector, gate), emit)


def _tanh(builder: Any, x: Any) -> Any:
    # Lambert's continued fraction, cut at degree 11 over 10. It reaches 1 at the limit; the error is
    # under 1e-6 everywhere.
    numerator = (1, 2145, 675675, 64324260, 1964187225, 13749310575)
    denominator = (66, 45045, 7567560, 413513100, 6547290750, 13749310575)
    for comparison, limit in ((">", 7.6), ("<", -7.6)):
        x = builder.select(builder.fcmp_ordered(comparison, x, x.type(limit)), x.type(limit), x)
    square = builder.fmul(x, x)

    def polynomial(coefficients: tuple[int, ...]) -> Any:
        value = x.type(float(coefficients[0]))
        for coefficient in coefficients[1:]:
            value = llvm_function("fmuladd")(builder, value, square, x.type(float(coefficient)))
        return value

    return builder.fdiv(builder.fmul(x, polynomial(numerator)), polynomial(denominator))


@intrinsic
def tanh(_: Any, vector: Any) -> Any:
    return _lanewise((vector,), _tanh)


@intrinsic
def sigmoid(_: Any, vector: Any) -> Any:
    def emit(builder: Any, x: Any) -> Any:
        half = x.type(0.5)
        return llvm_function("fmuladd")(builder, _tanh(builder, builder.fmul(x, half)), half, half)

    return _lanewise((vector,), emit)


def _define(symbol: Callable[..., Any], instruction: str) -> None:
    @intrinsic
    def operation(_: Any, left: Any, right: Any) -> Any:
        return _lanewise((left, right), lambda builder, a, b: getattr(builder, instruction)(a, b))

    @overload(symbol, strict=False, jit_options={"no_cpython_wrapper": True, "no_cfunc_wrapper": True})
    def _(left: Any, right: Any) -> Any:
        if isinstance(left, Vector) or isinstance(right, Vector):
            return lambda left, right: operation(left, right)
        return None


_define(operator.add, "fadd")
_define(operator.sub, "fsub")
_define(operator.mul, "fmul")
_define(operator.truediv, "fdiv")
