"""Four components at a time, in one SIMD register, for use in kernels.

The compiler's own vector loops begin with checks that cost more than a few components do.
"""

import operator
from collections.abc import Callable
from typing import Any

import numpy as np
from llvmlite import ir
from numba import extending, types
from numba.core import cgutils

from eventscope.compiled import step
from eventscope.cubescope.cube import Table

LANES = 4
Lanes = Any  # They add, subtract, multiply and divide with each other.

_VECTOR = ir.VectorType(ir.DoubleType(), LANES)
_TABLE = types.float64[:, ::1]


def widened(table: Table, filler: float = 0.0) -> Table:
    """With further columns, if it takes them to fill its last lanes. Kernels rely on that."""
    lines, columns = table.shape
    if not columns % LANES:
        return table
    wide = np.empty((lines, columns + -columns % LANES))
    wide[:, :columns], wide[:, columns:] = table, filler
    return wide


class _Type(types.Type):  # type: ignore[misc]
    pass


@extending.register_model(_Type)
class _Model(extending.models.PrimitiveModel):  # type: ignore[misc]
    def __init__(self, manager: Any, kind: _Type) -> None:
        super().__init__(manager, kind, _VECTOR)


_LANES = _Type("Lanes")


def _define(operation: Callable[..., Any], instruction: str) -> None:
    extending.type_callable(operation)(lambda _: lambda a, b: _LANES if a == b == _LANES else None)
    extending.lower_builtin(operation, _Type, _Type)(
        lambda _, builder, __, pair: getattr(builder, instruction)(*pair)
    )


_define(operator.add, "fadd")
_define(operator.sub, "fsub")
_define(operator.mul, "fmul")
_define(operator.truediv, "fdiv")


def _address(context: Any, builder: Any, table: Any, line: Any, column: Any) -> Any:
    array = context.make_array(_TABLE)(context, builder, table)
    lines, columns = cgutils.unpack_tuple(builder, array.shape)
    if context.enable_boundscheck:
        last = builder.add(column, column.type(LANES - 1))
        for index, size in ((line, lines), (column, columns), (last, columns)):
            cgutils.do_boundscheck(context, builder, index, size)
    at = builder.add(builder.mul(line, columns), column)
    return builder.bitcast(builder.gep(array.data, [at]), _VECTOR.as_pointer())


@extending.intrinsic  # type: ignore[untyped-decorator]
def load(_: Any, table: Any, line: Any, column: Any) -> Any:
    """`table[line, column : column + LANES]`. Indexes do not count from the end."""
    return _LANES(_TABLE, types.intp, types.intp), (
        lambda context, builder, _, given: builder.load(_address(context, builder, *given), align=8)
    )


@extending.intrinsic  # type: ignore[untyped-decorator]
def store(_: Any, table: Any, line: Any, column: Any, lanes: Any) -> Any:
    def generate(context: Any, builder: Any, _: Any, given: Any) -> None:
        builder.store(given[3], _address(context, builder, *given[:3]), align=8)

    return types.void(_TABLE, types.intp, types.intp, _LANES), generate


@extending.intrinsic  # type: ignore[untyped-decorator]
def spread(_: Any, number: Any) -> Any:
    """One number in every lane."""

    def generate(_: Any, builder: Any, __: Any, given: Any) -> Any:
        lanes = _VECTOR(None)
        for lane in range(LANES):
            lanes = builder.insert_element(lanes, given[0], ir.IntType(32)(lane))
        return lanes

    return _LANES(types.float64), generate


@extending.intrinsic  # type: ignore[untyped-decorator]
def positive(_: Any, lanes: Any) -> Any:
    """Zero in the place of what is below it."""

    def generate(_: Any, builder: Any, __: Any, given: Any) -> Any:
        zeros = _VECTOR(None)
        return builder.select(builder.fcmp_ordered(">", given[0], zeros), given[0], zeros)

    return _LANES(_LANES), generate


@extending.intrinsic  # type: ignore[untyped-decorator]
def _lane(_: Any, lanes: Any, lane: Any) -> Any:
    return types.float64(_LANES, types.intp), (
        lambda _, builder, __, given: builder.extract_element(*given)
    )


@step
def total(lanes: Lanes) -> float:
    return float((_lane(lanes, 0) + _lane(lanes, 2)) + (_lane(lanes, 1) + _lane(lanes, 3)))
