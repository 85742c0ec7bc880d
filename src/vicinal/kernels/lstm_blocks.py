"""A block of the LSTM's gates as one vector. Its size and order follow from the class of the `Layout`."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.extending import intrinsic

from vicinal.kernels.lstm_arrays import Layout
from vicinal.kernels.simd import LANES, REGISTER, Vector, helper, llvm_function, locate

_UNITS = Vector(LANES)


def _constant(value: int, layout: Any) -> Any:
    return types.literal(value)(layout), lambda context, *_: context.get_constant(types.intp, value)


@intrinsic
def block_width(_: Any, layout: Any) -> Any:
    """Return `layout.block()`, as the constant that `load` and `store` need."""
    return _constant(layout.instance_class.block(), layout)


@intrinsic
def block_units(_: Any, layout: Any) -> Any:
    return _constant(layout.instance_class.units(), layout)


@helper
def block_count(layout: Layout, matrix: np.ndarray) -> int:
    return 1 if block_units(layout) < LANES else matrix.shape[1] // block_width(layout)


def _shuffled(builder: Any, first: Any, second: Any, lanes: Sequence[int]) -> Any:
    return builder.shuffle_vector(first, second, ir.VectorType(ir.IntType(32), len(lanes))(list(lanes)))


def _picked(builder: Any, parts: list[Any], lanes: Sequence[int]) -> Any:
    """Return those lanes of the `parts`, laid end to end. Lane -1 is zero."""
    while len(parts) > 1:
        pairs = zip(parts[::2], [*parts[1::2], parts[0].type(None)], strict=False)
        parts = [_shuffled(builder, *pair, range(2 * parts[0].type.count)) for pair in pairs]
    [whole] = parts
    return _shuffled(builder, whole, whole.type(None), [lane % (whole.type.count + 1) for lane in lanes])


def _columns(layout: Any) -> list[int]:
    """Return the block's column for each lane of the four gates' vectors, or -1."""
    kind, (gate, unit) = layout.instance_class, np.divmod(np.arange(4 * LANES), LANES)
    return np.where(unit < kind.units(), kind.column(gate, unit), -1).tolist()


@intrinsic
def parted(_: Any, layout: Any, block: Any) -> Any:
    """Return the block's four gates, each with a lane a unit."""
    columns, four = _columns(layout), types.UniTuple(_UNITS, 4)

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        parts = block.split(builder, values[1])
        gates = [_picked(builder, parts, columns[at : at + LANES]) for at in range(0, len(columns), LANES)]
        return context.make_tuple(builder, four, gates)

    return four(layout, block), generate


@intrinsic
def joined(_: Any, layout: Any, admit: Any, keep: Any, offer: Any, emit: Any) -> Any:
    """Undo `parted`."""
    columns, block = _columns(layout), Vector(layout.instance_class.block())
    lanes = [columns.index(column) if column in columns else -1 for column in range(block.width)]

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        parts = np.reshape(lanes, (block.count, -1)).tolist()
        return block.join(builder, [_picked(builder, list(values[1:]), part) for part in parts])

    return block(layout, admit, keep, offer, emit), generate


@intrinsic
def row_products(_: Any, layout: Any, weights: Any, row: Any, column: Any, block: Any) -> Any:
    """Return weights[row + unit, column : column + width] @ block, in a lane for each unit of a block."""
    register = ir.VectorType(ir.FloatType(), REGISTER)

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        start, _ = locate(context, builder, types.none(weights, row, column), values[1:])
        stride = builder.extract_value(context.make_array(weights)(context, builder, values[1]).shape, 1)
        parts = block.split(builder, values[4])
        factors = [
            _picked(builder, parts, range(at, at + REGISTER)) for at in range(0, block.width, REGISTER)
        ]
        sums = [register(None)] * LANES
        for unit in range(layout.instance_class.units()):
            first = builder.bitcast(
                builder.gep(start, [builder.mul(stride, stride.type(unit))]), register.as_pointer()
            )
            for at, factor in enumerate(factors):
                terms = builder.load(builder.gep(first, [stride.type(at)]), align=4), factor
                sums[unit] = (
                    llvm_function("fmuladd")(builder, *terms, sums[unit]) if at else builder.fmul(*terms)
                )
        return _picked(builder, _totals(builder, sums), range(LANES))

    return _UNITS(layout, weights, row, column, block), generate


def _totals(builder: Any, vectors: list[Any]) -> list[Any]:
    """Return the sum of each vector's lanes, in order, in as few vectors as hold them."""
    lanes = np.arange(REGISTER)
    for level in range(REGISTER.bit_length() - 1):
        # A pair becomes one vector: lanes with this bit clear sum the first, and the others the second.
        bit = 1 << level
        straight = lanes + REGISTER * (lanes & bit > 0)
        vectors = [
            builder.fadd(*(_shuffled(builder, *pair, each.tolist()) for each in (straight, straight ^ bit)))
            for pair in zip(vectors[::2], vectors[1::2], strict=True)
        ]
    return vectors
