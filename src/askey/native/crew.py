"""Blocks and products shared among threads from inside compiled code.

The solver asks for one every few hundred microseconds, which is as long as it takes to wake a
sleeping thread. So helpers stay in `assist` for the whole call, and watch a board on which the
leader posts each job in chunks. The leader takes chunks too, and never waits for a helper that
has not taken one. No result depends on who computed it.

The board holds addresses, that of the function for a chunk among them.
"""

from functools import cache
from typing import Any

import numpy as np

from .evaluator import INNER, LINE_LENGTH
from .jit import c_function, compiled, inlined, subroutine, whole
from .lanes import element
from .memory import (
    address,
    array_at,
    atomic_add,
    atomic_exchange,
    atomic_load,
    call,
    empty,
    yield_processor,
)
from .stored import gather_block, gather_product
from .tiles import Coefficients, Operands, fill_block, fill_product

# Places on the board. The two counters have a cache line each.
_UNCLAIMED, _DISMISSED, _FINISHED, _FAILED = 0, 1, 8, 9
_CHUNK, _ROWS, _N_ROWS, _COLUMNS, _N_COLUMNS, _COEF, _OUT = range(16, 23)
_FUNCTION, _THREADS, _BLOCK, _RUN, _PROGRAM, _LEFT, _RIGHT = range(23, 30)
_LINES, _HEIGHT, _WIDTH, _SIZE = range(30, 34)
_PANEL = 64
_CHUNK_ENTRIES = 32_768
_SPINS = 2_000  # a microsecond or so between offers of the core
_OFFERS = 50_000


def new_board(matrix: Operands, block: int, threads: int) -> np.ndarray:
    """A board for a square matrix, which the caller keeps alive, and the address for its blocks."""
    program, left, right, run = matrix
    board = np.zeros(_SIZE, np.int64)
    function = _chunk_function(right.dtype, stored=not len(program))
    where = [array.ctypes.data for array in (program, left, right)]
    board[_FUNCTION:] = function, threads, block, run, *where, len(program), *right.shape
    return board


def dismiss(board: np.ndarray) -> None:
    board[_DISMISSED] = 1


@inlined
def _collapse(features: Any, columns: Any, coef: Any) -> tuple[Any, Any, Any]:
    """For a plain inner product: one weighted sum of rows, with its index and coefficient."""
    width = features.shape[1]
    summed, index, one = empty((1, width), features), empty(1, columns), empty(1, coef)
    index[0], one[0] = 0, 1.0
    for k in range(width):
        summed[0, k] = 0
    for j in range(len(columns)):
        for k in range(width):
            summed[0, k] += coef[j] * element(features, columns[j] * width + k)
    return summed, index, one


@cache
def _chunk_function(precision: np.dtype, stored: bool) -> int:
    dtype: Any = precision.type

    def chunk(board_address: int, start: int) -> int:
        board = array_at(board_address, _SIZE, np.int64)
        count, width = min(board[_CHUNK], board[_N_ROWS] - start), board[_N_COLUMNS]
        rows = array_at(board[_ROWS] + 8 * start, count, np.int64)
        columns = array_at(board[_COLUMNS], width, np.int64)
        left = array_at(board[_LEFT], (board[_HEIGHT], board[_WIDTH]), dtype)
        right = array_at(board[_RIGHT], (board[_HEIGHT], board[_WIDTH]), dtype)
        program = array_at(board[_PROGRAM], (board[_LINES], LINE_LENGTH), np.float64)
        if not board[_COEF]:
            block = array_at(board[_OUT], (width, width), dtype)
            if stored:
                gather_block(right, rows, columns, rows[:0], block[start:])
                return 1
            matrix = Operands(program, left, right, board[_RUN])
            return fill_block(matrix, columns, rows, block, start)
        coef = array_at(board[_COEF], width, np.float64)
        out = array_at(board[_OUT] + 8 * start, (count, 1), np.float64)
        if stored:
            gather_product(right, rows, columns, coef, out)
            return 1
        if len(program) == 1 and program[0, 0] == INNER:
            right, columns, coef = _collapse(right, columns, coef)
        matrix = Operands(program, left, right, board[_RUN])
        fill_product(matrix, rows, columns, Coefficients(rows[:0], rows[:0], coef), out)
        return 1

    return c_function(chunk, precision.name + "_stored" * stored)


@inlined
def _work(board: Any) -> None:
    """Compute chunks of the posted job until none is left."""
    while atomic_load(board, _UNCLAIMED) > 0:
        number = atomic_add(board, _UNCLAIMED, -1) - 1
        if number >= 0:
            if not call(board[_FUNCTION], (address(board), number * board[_CHUNK])):
                board[_FAILED] = 1
            atomic_add(board, _FINISHED, 1)


@compiled
def assist(board: Any) -> bool:
    """Serve the leader for a while; return whether it has dismissed the crew."""
    for _ in range(_OFFERS):
        if atomic_load(board, _DISMISSED):
            return True
        for _ in range(_SPINS):
            _work(board)
        yield_processor()
    return False


@subroutine
def _lead(board: Any, rows: Any, columns: Any, coef_at: int, out_at: int) -> None:
    chunk = max(_CHUNK_ENTRIES // (len(columns) + 1), len(rows) // (16 * board[_THREADS]))
    board[_CHUNK] = (chunk // _PANEL + 1) * _PANEL
    board[_ROWS], board[_N_ROWS] = address(rows), len(rows)
    board[_COLUMNS], board[_N_COLUMNS] = address(columns), len(columns)
    board[_COEF], board[_OUT], board[_FINISHED] = coef_at, out_at, 0
    chunks = -(-len(rows) // board[_CHUNK])
    atomic_exchange(board, _UNCLAIMED, chunks)
    _work(board)
    spins = 0
    while atomic_load(board, _FINISHED) < chunks:
        spins += 1
        if spins % _SPINS == 0:
            yield_processor()


def lead_block(host: Any, rows: Any) -> bool:
    """`Host.block` for compiled callers, whose host is a board."""
    _lead(host, rows, rows, whole(0), host[_BLOCK])
    return not host[_FAILED]


def lead_product(host: Any, rows: Any, columns: Any, coef: Any, out: Any) -> None:
    """`Host.product` likewise."""
    _lead(host, rows, columns, address(coef), address(out))
