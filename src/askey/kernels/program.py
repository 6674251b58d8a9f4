"""Translate a formula into a program for the compiled tile evaluator."""

from typing import Any, NamedTuple

import numpy as np

from ..native import evaluator
from .formula import Formula, Pairwise, leaves

METRIC_CODES = {
    "inner": evaluator.INNER,
    "sqeuclidean": evaluator.SQUARED_DISTANCE,
    "manhattan": evaluator.MANHATTAN,
}
_OPERATION_CODES: dict[Any, int] = {
    np.exp: evaluator.EXP,
    np.log: evaluator.LOG,
    np.sqrt: evaluator.SQRT,
    np.tanh: evaluator.TANH,
    np.absolute: evaluator.ABSOLUTE,
    np.add: evaluator.ADD,
    np.multiply: evaluator.MULTIPLY,
    np.divide: evaluator.DIVIDE,
    np.maximum: evaluator.MAXIMUM,
}


class _Value(NamedTuple):
    """scale * register + shift. Instructions read operands so, which makes constants free."""

    register: int
    scale: float = 1.0
    shift: float = 0.0

    def times(self, factor: float) -> "_Value":
        return _Value(self.register, self.scale * factor, self.shift * factor)


class _Unsupported(Exception):
    pass


def translate(formula: Formula, widths: list[int]) -> np.ndarray | None:
    """The program, or None if the evaluator lacks one of the formula's operations.

    `widths` holds each leaf's feature count; the features lie side by side in that order.
    """
    lines: list[tuple[float, ...]] = []
    registers, column = {}, 0
    for leaf, width in zip(leaves(formula), widths, strict=True):
        registers[leaf.key] = _Value(len(lines))
        lines.append((METRIC_CODES[leaf.metric], column, width, 0, 0, 0, 0))
        column += width

    def emit(code: int, a: _Value, b: _Value | None = None) -> _Value:
        b = b or a
        lines.append((code, a.register, b.register, a.scale, a.shift, b.scale, b.shift))
        return _Value(len(lines) - 1)

    values: dict[int, _Value] = {}
    for node in formula.nodes():
        if isinstance(node, Pairwise):
            values[id(node)] = registers[node.key]
            continue
        operands = [
            values[id(x)] if isinstance(x, Formula) else _Value(0, 0.0, x) for x in node.operands
        ]
        try:
            values[id(node)] = _apply(node.function, operands, emit)
        except _Unsupported:
            return None
    if values[id(formula)] != _Value(len(lines) - 1):
        emit(evaluator.COPY, values[id(formula)])
    return np.array(lines, dtype=np.float64)


def _apply(function: Any, operands: list[_Value], emit: Any) -> _Value:
    """One operation, folded into its operands where it is affine."""
    a, b = operands[0], operands[-1]
    if function is np.negative:
        return a.times(-1)
    if function is np.subtract:
        function, b = np.add, b.times(-1)
    if function is np.divide and b.scale == 0 and b.shift:
        return a.times(1 / b.shift)
    if function in (np.add, np.multiply) and a.scale == 0:
        a, b = b, a
    if function is np.add and b.scale == 0:
        return a._replace(shift=a.shift + b.shift)
    if function is np.multiply and b.scale == 0:
        return a.times(b.shift)
    if function is np.minimum:
        return emit(evaluator.MAXIMUM, a.times(-1), b.times(-1)).times(-1)
    if function is np.log1p:
        return emit(evaluator.LOG, a._replace(shift=a.shift + 1))
    if function is np.power and b.scale == 0 and b.shift % 1:
        return emit(evaluator.EXP, emit(evaluator.LOG, a).times(b.shift))
    if not isinstance(function, np.ufunc) or function not in _OPERATION_CODES:
        raise _Unsupported
    return emit(_OPERATION_CODES[function], a, b)
