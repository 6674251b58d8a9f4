"""Optimise one working set: by SMO, and by pivoting where SMO crawls."""

from typing import Any

import numpy as np
from numba import float64

from .jit import compiled, overload, whole
from .memory import aligned
from .pivoting import pivot
from .smo import Block, smo
from .working_set import Active, State, describe_row

SMO_NANOSECONDS = 0.1  # for each variable of the block in each step


def _pivot_in_float64(block: Block, tol: float, most: int) -> int:
    raise NotImplementedError("for compiled code only")


@overload(_pivot_in_float64)
def _by_precision(block: Any, tol: Any, most: Any) -> Any:
    if block[0].dtype == float64:
        return lambda block, tol, most: pivot(block, tol, most)
    return lambda block, tol, most: 0


@compiled
def improve(
    state: State,
    active: Active,
    variables: Any,
    K: Any,
    tol: float,
    most: int,
    patience: int,
    rows: Any,
    steps: Any,
) -> tuple[int, int, int, float, bool]:
    """Bring the variables' own gap within `tol`, in at most `most` iterations.

    The changed variables' rows and steps go into `rows` and `steps`. Returns their number, the
    change in the number of free variables, the iterations, the estimated nanoseconds, and whether
    SMO crawled: took `patience` steps, and about the cost of a solve by pivoting.
    """
    size, n = len(K), len(state.output)
    beta, lower, upper = np.empty(size), np.empty(size), np.empty(size)
    score, group = aligned(size, K), np.empty(size, np.int8)
    for k in range(size):
        v = variables[min(k, len(variables) - 1)]
        g = group[k] = state.group[v]
        beta[k] = lower[k] = upper[k] = state.beta[v]
        if k < len(variables):
            lower[k], upper[k] = state.lower[v], state.upper[v]
        middle = (active.ends[2 * g] - active.ends[2 * g + 1]) / 2  # scores near 0 keep digits
        score[k] = state.target[v] - state.output[v % n] - (middle if abs(middle) < np.inf else 0.0)
        state.diagonal[v % n] = abs(K[k, k])
    block = Block(K, beta, score, lower, upper, group, state.n_groups)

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
    nanoseconds = iterations * (size * SMO_NANOSECONDS + 30)
    if crawled:
        pivots = _pivot_in_float64(block, tol, min(most - iterations, 4 * size))
        iterations += pivots
        nanoseconds += pivots * size * (free + 10) * SMO_NANOSECONDS * 3

    count = freed = 0
    for k in range(len(variables)):
        v = variables[k]
        if beta[k] != state.beta[v]:
            freed += lower[k] < beta[k] < upper[k]
            freed -= lower[k] < state.beta[v] < upper[k]
            rows[count], steps[count] = v % n, beta[k] - state.beta[v]
            state.beta[v] = beta[k]
            describe_row(state, active, v % n)
            count += 1
    return count, freed, iterations, nanoseconds, crawled
