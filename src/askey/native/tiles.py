"""The compiled tile evaluator: it runs a small program over pairs of rows.

A program is a table with one instruction a row, each of which fills the register of its own
number. The first ones are metrics over a span of feature columns, the rest are lane-wise
operations, and the last is the kernel's value. The rows of one side are transposed into a
panel, a row to a lane; the other side's are broadcast. A tile never leaves the first-level cache.

A program is data, so a new kernel compiles nothing.
"""

from typing import Any, NamedTuple

import numpy as np

from .elementary import exp, log, tanh
from .jit import compiled, inlined, whole
from .lanes import (
    SQUARE,
    absolute,
    accumulate,
    element,
    filled,
    lane_count,
    load,
    maximum,
    sqrt,
    store,
    total,
    transpose,
    where,
)
from .memory import aligned

INNER, SQUARED_DISTANCE, MANHATTAN = range(3)  # (code, first column, width)
COPY, EXP, LOG, SQRT, TANH, ABSOLUTE = range(3, 9)  # (code, a, _, a's scale, a's shift)
ADD, MULTIPLY, DIVIDE, MAXIMUM = range(9, 13)  # (code, a, b, a's scale and shift, b's)

_GROUP = 6  # broadcast rows whose sums stay in registers together
_TILE = 2 * _GROUP


class Operands(NamedTuple):
    """A kernel matrix as compiled code sees it.

    Row widths are multiples of SQUARE. With an empty program, `right` is the matrix itself,
    transposed.
    """

    program: np.ndarray
    left: np.ndarray
    right: np.ndarray


class Coefficients(NamedTuple):
    """A compressed sparse row matrix with a row for each kernel column, or `values` alone."""

    starts: np.ndarray
    outputs: np.ndarray
    values: np.ndarray


@inlined
def _pack(features: np.ndarray, rows: np.ndarray, first: int, starts: Any, panel: Any) -> Any:
    """Transpose the rows from `rows[first]` on into the panel; the last one pads it.

    Returns the features of the only row of a one-row matrix, and otherwise nothing.
    """
    width = features.shape[1]
    for lane in range(0, lane_count(panel), SQUARE):
        for i in range(SQUARE):
            starts[i] = width * element(rows, min(first + lane + i, len(rows) - 1))
        for k in range(0, width, SQUARE):
            transpose(panel, k * lane_count(panel) + lane, features, starts, k)
    return features[rows[first], : width if len(features) == 1 else 0]


@inlined
def _add_term(code: int, running: Any, x: Any, z: Any) -> Any:
    if code == INNER:
        return running + x * z
    difference = x - z
    if code == SQUARED_DISTANCE:
        return running + difference * difference
    return running + absolute(difference)


@inlined
def _metric(
    code: int,
    start: int,
    span: int,
    panel: Any,
    features: Any,
    rows: Any,
    first: int,
    registers: Any,
    out: int,
) -> None:
    """One metric between the panel and _GROUP rows."""
    lanes, width, last = lane_count(panel), features.shape[1], len(rows) - 1
    z0 = width * element(rows, min(first, last))
    z1 = width * element(rows, min(first + 1, last))
    z2 = width * element(rows, min(first + 2, last))
    z3 = width * element(rows, min(first + 3, last))
    z4 = width * element(rows, min(first + 4, last))
    z5 = width * element(rows, min(first + 5, last))
    s0 = s1 = s2 = s3 = s4 = s5 = filled(panel, 0)
    for k in range(start, start + span):
        x = load(panel, k * lanes)
        s0 = _add_term(code, s0, x, element(features, z0 + k))
        s1 = _add_term(code, s1, x, element(features, z1 + k))
        s2 = _add_term(code, s2, x, element(features, z2 + k))
        s3 = _add_term(code, s3, x, element(features, z3 + k))
        s4 = _add_term(code, s4, x, element(features, z4 + k))
        s5 = _add_term(code, s5, x, element(features, z5 + k))
    store(registers, out, s0)
    store(registers, out + lanes, s1)
    store(registers, out + 2 * lanes, s2)
    store(registers, out + 3 * lanes, s3)
    store(registers, out + 4 * lanes, s4)
    store(registers, out + 5 * lanes, s5)


@inlined
def _tile(
    program: Any, panel: Any, lone: Any, features: Any, rows: Any, first: int, registers: Any
) -> int:
    """Run the program for the panel against _TILE rows; return the offset of the result.

    If the panel only repeats one row, `lone` is that row. The lanes then run along its features
    for as far as they can, since across rows they would all do the same work.
    """
    lanes = lane_count(panel)
    size = _TILE * lanes
    for line in range(len(program)):
        code, a, b = int(program[line, 0]), int(program[line, 1]), int(program[line, 2])
        out = line * size
        if code <= MANHATTAN:
            along = b // lanes * lanes if len(lone) else 0
            a, b = a + along, b - along
            for j in range(first, first + _TILE, _GROUP):
                # A constant code gives each metric a loop of its own.
                if code == INNER:
                    _metric(whole(INNER), a, b, panel, features, rows, j, registers, out)
                elif code == SQUARED_DISTANCE:
                    _metric(whole(SQUARED_DISTANCE), a, b, panel, features, rows, j, registers, out)
                else:
                    _metric(whole(MANHATTAN), a, b, panel, features, rows, j, registers, out)
                out += _GROUP * lanes
            for j in range(_TILE if along else 0):
                z = features.shape[1] * element(rows, min(first + j, len(rows) - 1))
                running, at = filled(panel, 0), line * size + j * lanes
                for k in range(a - along, a, lanes):
                    running = _add_term(code, running, load(lone, k), load(features, z + k))
                store(registers, at, load(registers, at) + total(running))
            continue
        a_scale, a_shift = program[line, 3], program[line, 4]
        b_scale, b_shift = program[line, 5], program[line, 6]
        if code == EXP:
            for i in range(0, size, lanes):
                store(registers, out + i, exp(load(registers, a * size + i) * a_scale + a_shift))
            continue
        for i in range(0, size, lanes):
            x = load(registers, a * size + i) * a_scale + a_shift
            if code >= ADD:
                y = load(registers, b * size + i) * b_scale + b_shift
                if code == ADD:
                    x = x + y
                elif code == MULTIPLY:
                    x = x * y
                elif code == DIVIDE:
                    x = x / y
                else:
                    x = where(x < np.inf, maximum(x, y), x)  # NaN must survive on either side
            elif code == SQRT:
                x = sqrt(x)
            elif code == LOG:
                x = log(x)
            elif code == TANH:
                x = tanh(x)
            elif code == ABSOLUTE:
                x = absolute(x)
            store(registers, out + i, x)
    return (len(program) - 1) * size


@inlined
def _collapse(features: Any, columns: Any, values: Any) -> tuple[Any, Any, Any]:
    """For a plain inner product: one weighted sum of rows, with its index and coefficient."""
    width = features.shape[1]
    summed, index, one = np.empty((1, width), features.dtype), np.empty(1, np.int64), np.empty(1)
    index[0], one[0] = 0, 1.0
    for k in range(width):
        summed[0, k] = 0
    for j in range(len(columns)):
        for k in range(width):
            summed[0, k] += values[j] * element(features, columns[j] * width + k)
    return summed, index, one


@compiled
def fill_block(matrix: Operands, rows: Any, columns: Any, out: Any, corner: int) -> bool:
    """out[:, corner:][i, j] = K[rows[i], columns[j]]. Returns whether all of it is finite."""
    program, left, right = matrix
    lanes = lane_count(left)
    check = filled(left, 0)
    panel = aligned(lanes * left.shape[1], left)
    registers = aligned(lanes * _TILE * len(program), left)
    starts = np.empty(SQUARE, np.int64)
    for j in range(0, len(columns), lanes):
        lone = _pack(right, columns, j, starts, panel)
        for first in range(0, len(rows), _TILE):
            result = _tile(program, panel, lone, left, rows, first, registers)
            for i in range(first, min(first + _TILE, len(rows))):
                values = load(registers, result)
                check = check + values * 0
                if j + lanes <= len(columns):
                    store(out, i * out.shape[1] + corner + j, values)
                else:
                    for lane in range(len(columns) - j):
                        out[i, corner + j + lane] = element(registers, result + lane)
                result += lanes
    return total(check) == 0


@compiled
def fill_product(matrix: Operands, rows: Any, columns: Any, coef: Coefficients, out: Any) -> None:
    """out = K[rows][:, columns] @ coef, summed in float64."""
    program, left, right = matrix
    coef_starts, outputs, values = coef
    lanes = lane_count(left)
    panel = aligned(lanes * left.shape[1], left)
    registers = aligned(lanes * _TILE * len(program), left)
    sums = aligned(lanes * out.shape[1], out)
    starts = np.empty(SQUARE, np.int64)
    if len(program) == 1 and program[0, 0] == INNER and len(coef_starts) == 0:
        right, columns, values = _collapse(right, columns, values)
    for i in range(0, len(rows), lanes):
        lone = _pack(left, rows, i, starts, panel)
        for k in range(len(sums)):
            sums[k] = 0
        for first in range(0, len(columns), _TILE):
            result = _tile(program, panel, lone, right, columns, first, registers)
            partial = filled(left, 0)
            for j in range(first, min(first + _TILE, len(columns))):
                entries = load(registers, result)
                result += lanes
                if len(coef_starts) == 0:
                    partial = partial + entries * element(values, j)
                else:
                    for k in range(element(coef_starts, j), element(coef_starts, j + 1)):
                        accumulate(sums, element(outputs, k) * lanes, entries * element(values, k))
            accumulate(sums, 0, partial)
        for lane in range(min(lanes, len(rows) - i)):
            for output in range(out.shape[1]):
                out[i + lane, output] = element(sums, output * lanes + lane)
