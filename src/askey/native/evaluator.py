"""The compiled evaluator: it runs a small program over one tile of pairs of rows.

A program is a table with one instruction a row, each of which fills the register of its own
number. The first ones are metrics over a span of feature columns, the rest are lane-wise
operations, and the last is the kernel's value. The rows of one side are transposed into a
panel, a row to a lane; the other side's are broadcast. A tile never leaves the first-level cache.

A program is data, so a new kernel compiles nothing.
"""

from functools import cache
from typing import Any

import numpy as np

from .elementary import exp, log, tanh
from .jit import c_function, inlined, whole
from .lanes import absolute, element, filled, lane_count, load, maximum, sqrt, store, total, where
from .memory import array_at

INNER, SQUARED_DISTANCE, MANHATTAN = range(3)  # (code, first column, width)
COPY, EXP, LOG, SQRT, TANH, ABSOLUTE = range(3, 9)  # (code, a, _, a's scale, a's shift)
ADD, MULTIPLY, DIVIDE, MAXIMUM = range(9, 13)  # (code, a, b, a's scale and shift, b's)
LINE_LENGTH = 7

_GROUP = 6  # broadcast rows whose sums stay in registers together
TILE = 2 * _GROUP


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
    code: int, start: int, span: int, sides: Any, first: int, registers: Any, out: int
) -> None:
    """One metric between the panel and _GROUP rows."""
    panel, features, rows = sides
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


@cache
def evaluator(precision: np.dtype) -> int:
    """The address of `run` for features of this dtype."""
    dtype: Any = precision.type

    def run(
        program_at: int,
        lines: int,
        panel_at: int,
        lone_at: int,
        features_at: int,
        width: int,
        rows_at: int,
        count: int,
        registers_at: int,
    ) -> int:
        """Run the program for the panel against TILE rows, of which the last pads `count`.

        If the panel only repeats one row, `lone_at` is that row, and else 0. The lanes then run
        along its features for as far as they can, since across rows they would all do the same.
        """
        program = array_at(program_at, (lines, LINE_LENGTH), np.float64)
        panel, lone = array_at(panel_at, width, dtype), array_at(lone_at, width, dtype)
        features = array_at(features_at, (count, width), dtype)
        rows, registers = array_at(rows_at, count, np.int64), array_at(registers_at, lines, dtype)
        sides = panel, features, rows
        lanes = lane_count(panel)
        size = TILE * lanes
        for line in range(len(program)):
            code, a, b = int(program[line, 0]), int(program[line, 1]), int(program[line, 2])
            out = line * size
            if code <= MANHATTAN:
                along = b // lanes * lanes if lone_at else 0
                a, b = a + along, b - along
                for j in range(0, TILE, _GROUP):
                    # A constant code gives each metric a loop of its own.
                    if code == INNER:
                        _metric(whole(INNER), a, b, sides, j, registers, out)
                    elif code == SQUARED_DISTANCE:
                        _metric(whole(SQUARED_DISTANCE), a, b, sides, j, registers, out)
                    else:
                        _metric(whole(MANHATTAN), a, b, sides, j, registers, out)
                    out += _GROUP * lanes
                for j in range(TILE if along else 0):
                    z = features.shape[1] * element(rows, min(j, len(rows) - 1))
                    running, at = filled(panel, 0), line * size + j * lanes
                    for k in range(a - along, a, lanes):
                        running = _add_term(code, running, load(lone, k), load(features, z + k))
                    store(registers, at, load(registers, at) + total(running))
                continue
            a_scale, a_shift = program[line, 3], program[line, 4]
            b_scale, b_shift = program[line, 5], program[line, 6]
            if code == EXP:
                for i in range(0, size, lanes):
                    store(
                        registers, out + i, exp(load(registers, a * size + i) * a_scale + a_shift)
                    )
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
        return (lines - 1) * size  # where the result lies

    return c_function(run, precision.name)
