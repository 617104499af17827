"""The processor's vector instructions, for kernels to call.

Numba vectorises a plain loop by itself, but keeps its sums in memory, where a matrix product needs them in
registers. Each function here returns the types of a call, and how LLVM builds it. Arrays are C-contiguous.
"""

from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic as _intrinsic
from numba.extending import models, register_model

# The bytes that `nonzero_bits` reads.
BYTES = 64

_INT, _BYTES = ir.IntType(32), ir.VectorType(ir.IntType(8), BYTES)


class _Vector(types.Type):
    def __init__(self, lanes: int) -> None:
        self.lanes, self.floats = lanes, ir.VectorType(ir.FloatType(), lanes)
        super().__init__(f"vector{lanes}")


register_model(_Vector)(lambda manager, kind: models.PrimitiveModel(manager, kind, kind.floats))

type _Call = tuple[Any, Callable[..., Any]]
# Numba's own annotations give callers the first parameter too, which is its context.
intrinsic: Callable[[Callable[..., _Call]], Callable[..., Any]] = _intrinsic(prefer_literal=True)


@intrinsic
def matrix_at(_: Any, array: Any, start: Any, rows: Any, columns: Any) -> _Call:
    """`array.ravel()[start:]` as a matrix. Unlike a slice it is free, and does not keep the array alive."""
    kind = types.Array(array.dtype, 2, "C")

    def build(context: Any, builder: Any, _: Any, given: Any) -> Any:
        whole = context.make_array(array)(context, builder, given[0])
        view, size = context.make_array(kind)(context, builder), whole.itemsize
        data, strides = builder.gep(whole.data, [given[1]]), [builder.mul(given[3], size), size]
        context.populate_array(view, data=data, shape=given[2:], strides=strides, itemsize=size, meminfo=None)
        return view._getvalue()

    return kind(array, types.intp, types.intp, types.intp), build


@intrinsic
def load(_: Any, matrix: Any, row: Any, column: Any, lanes: Any) -> _Call:
    """`matrix[row, column : column + lanes]`, with zeros where the row ends. `lanes` is a constant."""
    kind = _Vector(lanes.literal_value)

    def build(context: Any, builder: Any, _: Any, given: Any) -> Any:
        array = context.make_array(matrix)(context, builder, given[0])
        place, room = _locate(builder, array, *given[1:3])
        return _read(builder, kind.floats, builder.gep(array.data, [place]), room)

    return kind(matrix, types.intp, types.intp, lanes), build


@intrinsic
def store(_: Any, matrix: Any, row: Any, column: Any, vector: Any) -> _Call:
    """Writes where `load` reads."""

    def build(context: Any, builder: Any, _: Any, given: Any) -> None:
        array = context.make_array(matrix)(context, builder, given[0])
        place, room = _locate(builder, array, *given[1:3])
        address, lanes = builder.gep(array.data, [place]), vector.lanes
        with _if_room(builder, room, lanes) as (whole, part):
            with whole:
                builder.store(given[3], builder.bitcast(address, vector.floats.as_pointer()), align=1)
            with part:
                mask = _mask(builder, room, lanes)
                _call(builder, f"llvm.masked.store.v{lanes}", ir.VoidType(), given[3], address, mask)

    return types.none(matrix, types.intp, types.intp, vector), build


@intrinsic
def multiply_add(_: Any, factor: Any, vector: Any, total: Any) -> _Call:
    """`factor * vector + total`."""

    def build(context: Any, builder: Any, _: Any, given: Any) -> Any:
        factors = _repeat(builder, given[0], vector.lanes)
        return _call(builder, f"llvm.fmuladd.v{vector.lanes}", vector.floats, factors, *given[1:])

    return vector(types.float32, vector, total), build


@intrinsic
def nonzero_bits(_: Any, matrix: Any, row: Any, column: Any) -> _Call:
    """A bit for each byte from `matrix[row, column]` on, into the next rows: whether it is not zero."""

    def build(context: Any, builder: Any, _: Any, given: Any) -> Any:
        array = context.make_array(matrix)(context, builder, given[0])
        place, _ = _locate(builder, array, *given[1:])
        found = _read(builder, _BYTES, builder.gep(array.data, [place]), builder.sub(array.nitems, place))
        return builder.bitcast(builder.icmp_unsigned("!=", found, _BYTES(None)), ir.IntType(BYTES))

    return types.int64(matrix, types.intp, types.intp), build


@intrinsic
def trailing_zeros(_: Any, bits: Any) -> _Call:
    """Of a number that is not zero."""
    return bits(bits), lambda _context, builder, _, given: builder.cttz(given[0], cgutils.true_bit)


def _locate(builder: Any, matrix: Any, row: Any, column: Any) -> tuple[Any, Any]:
    """An entry's place in the flat matrix, and how many entries its row has from there on."""
    width = builder.extract_value(matrix.shape, 1)
    return builder.add(builder.mul(row, width), column), builder.sub(width, column)


def _read(builder: Any, kind: Any, address: Any, room: Any) -> Any:
    found = cgutils.alloca_once(builder, kind)
    with _if_room(builder, room, kind.count) as (whole, part):
        with whole:
            builder.store(builder.load(builder.bitcast(address, kind.as_pointer()), align=1), found)
        with part:
            name, mask = (
                f"llvm.masked.load.v{kind.count}{kind.element.intrinsic_name}",
                _mask(builder, room, kind.count),
            )
            builder.store(_call(builder, name, kind, address, mask, kind(None)), found)
    return builder.load(found)


def _if_room(builder: Any, room: Any, lanes: int) -> Any:
    """Some processors must imitate a mask, which is slow, so a whole vector goes without one."""
    return builder.if_else(builder.icmp_signed(">=", room, room.type(lanes)), likely=True)


def _mask(builder: Any, room: Any, lanes: int) -> Any:
    """True in the first `room` lanes."""
    limits = _repeat(builder, builder.trunc(room, _INT), lanes)
    return builder.icmp_signed("<", limits.type(list(range(lanes))), limits)


def _repeat(builder: Any, value: Any, lanes: int) -> Any:
    first = builder.insert_element(ir.VectorType(value.type, lanes)(None), value, _INT(0))
    return builder.shuffle_vector(first, first, ir.VectorType(_INT, lanes)(None))


def _call(builder: Any, name: str, returns: Any, *arguments: Any) -> Any:
    kind = ir.FunctionType(returns, [argument.type for argument in arguments])
    return builder.call(cgutils.get_or_insert_function(builder.module, kind, name), arguments)
