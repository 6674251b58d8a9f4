"""Blocks and products shared among threads from inside compiled code.

The solver asks for one every few hundred microseconds, which is as long as it takes to wake a
sleeping thread. So helpers stay in `assist` for the whole call, and watch a board on which the
leader posts each job in chunks. The leader takes chunks too, and never waits for a helper that
has not taken one. No result depends on who computed it.

The board holds addresses, that of the function for a chunk among them. Calling it by address
keeps Numba from compiling the tile evaluator again inside each caller.
"""

from functools import cache
from typing import Any

import numpy as np
from numba import carray

from .jit import address_of, compiled, inlined
from .memory import (
    atomic_add,
    atomic_exchange,
    atomic_load,
    call,
    keep_alive,
    pointer,
    yield_processor,
)
from .stored import gather_block, gather_product
from .tiles import Coefficients, Operands, fill_block, fill_product

# Places on the board. The two counters have a cache line each.
_UNCLAIMED, _DISMISSED, _FINISHED, _FAILED = 0, 1, 8, 9
_CHUNK, _ROWS, _N_ROWS, _COLUMNS, _N_COLUMNS, _COEF, _OUT = range(16, 23)
_FUNCTION, _THREADS, _PROGRAM, _LINES, _LEFT, _RIGHT, _HEIGHT, _WIDTH, _SIZE = range(23, 32)
_PANEL = 64
_CHUNK_ENTRIES = 32_768
_SPINS = 2_000  # a microsecond or so between offers of the core
_OFFERS = 50_000


def new_board(matrix: Operands, threads: int) -> np.ndarray:
    """A board for a square matrix, which the caller must keep alive while it is in use."""
    program, _, right = matrix
    board = np.zeros(_SIZE, np.int64)
    function = _chunk_function(right.dtype, stored=not len(program))
    where = [array.__array_interface__["data"][0] for array in matrix]
    board[_FUNCTION:] = function, threads, where[0], len(program), *where[1:], *right.shape
    return board


def dismiss(board: np.ndarray) -> None:
    board[_DISMISSED] = 1


@cache
def _chunk_function(precision: np.dtype, stored: bool) -> int:
    dtype: Any = precision.type

    def chunk(address: Any, start: int) -> int:
        board = carray(address, _SIZE)
        count, width = min(board[_CHUNK], board[_N_ROWS] - start), board[_N_COLUMNS]
        rows = carray(pointer(board[_ROWS] + 8 * start), count, np.int64)
        columns = carray(pointer(board[_COLUMNS]), width, np.int64)
        left = carray(pointer(board[_LEFT]), (board[_HEIGHT], board[_WIDTH]), dtype)
        right = carray(pointer(board[_RIGHT]), (board[_HEIGHT], board[_WIDTH]), dtype)
        matrix = Operands(
            carray(pointer(board[_PROGRAM]), (board[_LINES], 7), np.float64), left, right
        )
        if not board[_COEF]:
            block = carray(pointer(board[_OUT]), (width, width), dtype)
            if stored:
                gather_block(right, rows, columns, rows[:0], block[start:])
                return 1
            return fill_block(matrix, columns, rows, block, start)
        coef = carray(pointer(board[_COEF]), width, np.float64)
        out = carray(pointer(board[_OUT] + 8 * start), (count, 1), np.float64)
        if stored:
            gather_product(right, rows, columns, coef, out)
        else:
            fill_product(matrix, rows, columns, Coefficients(rows[:0], rows[:0], coef), out)
        return 1

    return address_of(chunk, "int64(CPointer(int64), int64)")


@inlined
def _work(board: Any) -> None:
    """Compute chunks of the posted job until none is left."""
    while atomic_load(board, _UNCLAIMED) > 0:
        number = atomic_add(board, _UNCLAIMED, -1) - 1
        if number >= 0:
            if not call(board[_FUNCTION], board.ctypes.data, number * board[_CHUNK]):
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


def lead(host: Any, rows: Any, columns: Any, coef: Any, out: Any, block: Any) -> bool:
    """Have the crew fill `block`, which is symmetric, or if that is empty write a product to `out`.

    Returns False once a block has held a non-finite value. For compiled callers only.
    """
    board = host
    chunk = max(_CHUNK_ENTRIES // (len(columns) + 1), len(rows) // (16 * board[_THREADS]))
    board[_CHUNK] = (chunk // _PANEL + 1) * _PANEL
    board[_ROWS], board[_N_ROWS] = rows.ctypes.data, len(rows)
    board[_COLUMNS], board[_N_COLUMNS] = columns.ctypes.data, len(columns)
    board[_COEF] = 0 if len(block) else np.int64(coef.ctypes.data)
    board[_OUT] = block.ctypes.data if len(block) else out.ctypes.data
    board[_FINISHED] = 0
    chunks = -(-len(rows) // board[_CHUNK])
    atomic_exchange(board, _UNCLAIMED, chunks)
    _work(board)
    spins = 0
    while atomic_load(board, _FINISHED) < chunks:
        spins += 1
        if spins % _SPINS == 0:
            yield_processor()
    keep_alive((rows, columns, coef, out, block))
    return not board[_FAILED]
