"""Optimise one working set: by SMO, and by pivoting where SMO crawls."""

from functools import cache
from typing import Any, NamedTuple

import numpy as np

from .jit import c_function, compiled, whole
from .memory import address, array_at, call, empty, keep_alive
from .pivoting import pivot
from .smo import Block, smo
from .working_set import Active, State, describe_row

SMO_NANOSECONDS = 0.1  # for each variable of the block in each step

_BETA, _SCORE, _LOWER, _UPPER, _DIAGONAL, _FIELDS = range(6)  # the rows of a block's table
_TOL, _NANOSECONDS, _CRAWLED, _FIGURES = range(4)  # the numbers that go with it


class Workbench(NamedTuple):
    """Two addresses, so that only the code behind them compiles anew for each precision."""

    block: int  # where the working set's kernel block lies
    solver: int


def new_workbench(room: np.ndarray) -> Workbench:
    """The caller must keep `room` alive."""
    return Workbench(room.ctypes.data, _block_solver(room.dtype))


@cache
def _block_solver(precision: np.dtype) -> int:
    dtype: Any = precision.type
    may_pivot = precision == np.float64

    def solve(
        K_at: int,
        size: int,
        table_at: int,
        group_at: int,
        n_groups: int,
        most: int,
        patience: int,
        figures_at: int,
    ) -> int:
        """Update the table's beta and diagonal, and the figures; return the iterations."""
        K, group = array_at(K_at, (size, size), dtype), array_at(group_at, size, np.int8)
        table = array_at(table_at, (_FIELDS, size), np.float64)
        figures, score = array_at(figures_at, _FIGURES, np.float64), empty(size, dtype)
        beta, lower, upper, tol = table[_BETA], table[_LOWER], table[_UPPER], figures[_TOL]
        for k in range(size):
            score[k], table[_DIAGONAL, k] = table[_SCORE, k], K[k, k]
        block = Block(K, beta, score, lower, upper, group, n_groups)

        iterations, free, crawled = whole(0), 0, False
        while iterations < most and not crawled:
            allowed = min(most - iterations, 4 * size)
            taken = smo(block, tol, allowed)
            iterations += taken
            if taken < allowed:
                break
            free = 0
            for k in range(size):
                free += lower[k] < beta[k] < upper[k]
            crawled = iterations > max(free * free // 4, patience)
        figures[_NANOSECONDS] = iterations * (size * SMO_NANOSECONDS + 30)
        figures[_CRAWLED] = crawled
        if may_pivot and crawled:
            pivots = pivot(block, tol, min(most - iterations, 4 * size))
            iterations += pivots
            figures[_NANOSECONDS] += pivots * size * (free + 10) * SMO_NANOSECONDS * 3
        return iterations

    return c_function(solve, precision.name)


@compiled
def improve(
    state: State,
    active: Active,
    variables: Any,
    bench: Workbench,
    size: int,
    tol: float,
    most: int,
    patience: int,
    rows: Any,
    steps: Any,
) -> tuple[int, int, int, float, bool]:
    """Bring the variables' own gap within `tol`, in at most `most` iterations.

    Their block, padded to `size`, is on the bench. The changed variables' rows and steps go into
    `rows` and `steps`. Returns their number, the change in the number of free variables, the
    iterations, the estimated nanoseconds, and whether SMO crawled: took `patience` steps, and
    about the cost of a solve by pivoting.
    """
    n, table = len(state.output), empty((_FIELDS, size), np.float64)
    group, figures = empty(size, np.int8), empty(_FIGURES, np.float64)
    beta, score, lower, upper = table[_BETA], table[_SCORE], table[_LOWER], table[_UPPER]
    for k in range(size):
        v = variables[min(k, len(variables) - 1)]
        g = group[k] = state.group[v]
        beta[k] = lower[k] = upper[k] = state.beta[v]
        if k < len(variables):
            lower[k], upper[k] = state.lower[v], state.upper[v]
        middle = (active.ends[2 * g] - active.ends[2 * g + 1]) / 2  # scores near 0 keep digits
        score[k] = state.target[v] - state.output[v % n] - (middle if abs(middle) < np.inf else 0.0)
    figures[_TOL] = tol
    iterations = call(
        bench.solver,
        (
            bench.block,
            size,
            address(table),
            address(group),
            state.n_groups,
            most,
            patience,
            address(figures),
        ),
    )
    keep_alive(group)

    count = freed = 0
    for k in range(len(variables)):
        v = variables[k]
        state.diagonal[v % n] = abs(table[_DIAGONAL, k])
        if beta[k] != state.beta[v]:
            freed += lower[k] < beta[k] < upper[k]
            freed -= lower[k] < state.beta[v] < upper[k]
            rows[count], steps[count] = v % n, beta[k] - state.beta[v]
            state.beta[v] = beta[k]
            describe_row(state, active, v % n)
            count += 1
    return count, freed, iterations, figures[_NANOSECONDS], figures[_CRAWLED] > 0
