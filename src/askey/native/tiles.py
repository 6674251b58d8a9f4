"""Blocks and products of a kernel matrix, from the evaluator's tiles."""

from typing import Any, NamedTuple

import numpy as np

from .evaluator import TILE
from .jit import compiled, inlined
from .lanes import SQUARE, accumulate, element, filled, lane_count, load, store, total, transpose
from .memory import address, call, empty, keep_alive


class Operands(NamedTuple):
    """A kernel matrix as compiled code sees it.

    Row widths are multiples of SQUARE. With an empty program, `right` is the matrix itself,
    transposed.
    """

    program: np.ndarray
    left: np.ndarray
    right: np.ndarray
    evaluator: int = 0  # its address, for the features' dtype


class Coefficients(NamedTuple):
    """A compressed sparse row matrix with a row for each kernel column, or `values` alone."""

    starts: np.ndarray
    outputs: np.ndarray
    values: np.ndarray


@inlined
def _pack(features: np.ndarray, rows: np.ndarray, first: int, starts: Any, panel: Any) -> int:
    """Transpose the rows from `rows[first]` on into the panel; the last one pads it.

    Returns the address of the only row of a one-row matrix, and otherwise 0.
    """
    width = features.shape[1]
    for lane in range(0, lane_count(panel), SQUARE):
        for i in range(SQUARE):
            starts[i] = width * element(rows, min(first + lane + i, len(rows) - 1))
        for k in range(0, width, SQUARE):
            transpose(panel, k * lane_count(panel) + lane, features, starts, k)
    return address(features) if len(features) == 1 else 0


@inlined
def _tile(
    matrix: Any, panel: Any, lone: int, features: Any, rows: Any, first: int, out: Any
) -> int:
    """Evaluate the panel against TILE rows from `rows[first]` on; return the offset in `out`."""
    program, _, _, evaluator = matrix
    arguments = (
        address(program),
        len(program),
        address(panel),
        lone,
        address(features),
        features.shape[1],
        address(rows[first:]),
        len(rows) - first,
        address(out),
    )
    return call(evaluator, arguments)


@compiled
def fill_block(matrix: Operands, rows: Any, columns: Any, out: Any, corner: int) -> bool:
    """out[:, corner:][i, j] = K[rows[i], columns[j]]. Returns whether all of it is finite."""
    program, left, right, _ = matrix
    lanes = lane_count(left)
    check = filled(left, 0)
    panel = empty(lanes * left.shape[1], left)
    registers = empty(lanes * TILE * len(program), left)
    starts = empty(SQUARE, np.int64)
    for j in range(0, len(columns), lanes):
        lone = _pack(right, columns, j, starts, panel)
        for first in range(0, len(rows), TILE):
            result = _tile(matrix, panel, lone, left, rows, first, registers)
            for i in range(first, min(first + TILE, len(rows))):
                values = load(registers, result)
                check = check + values * 0
                if j + lanes <= len(columns):
                    store(out, i * out.shape[1] + corner + j, values)
                else:
                    for lane in range(len(columns) - j):
                        out[i, corner + j + lane] = element(registers, result + lane)
                result += lanes
    keep_alive((panel, registers))
    return total(check) == 0


@compiled
def fill_product(matrix: Operands, rows: Any, columns: Any, coef: Coefficients, out: Any) -> None:
    """out = K[rows][:, columns] @ coef, summed in float64."""
    program, left, right, _ = matrix
    coef_starts, outputs, values = coef
    lanes = lane_count(left)
    panel = empty(lanes * left.shape[1], left)
    registers = empty(lanes * TILE * len(program), left)
    sums = empty(lanes * out.shape[1], out)
    starts = empty(SQUARE, np.int64)
    for i in range(0, len(rows), lanes):
        lone = _pack(left, rows, i, starts, panel)
        for k in range(len(sums)):
            sums[k] = 0
        for first in range(0, len(columns), TILE):
            result = _tile(matrix, panel, lone, right, columns, first, registers)
            partial = filled(left, 0)
            for j in range(first, min(first + TILE, len(columns))):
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
    keep_alive((panel, registers))
