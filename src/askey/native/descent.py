"""The outer loop of the dual solver: working sets, and shrinking in nested rounds.

A round keeps the rows that can still violate, cuts their gap, and then brings the rows that it
left behind up to date in one product.

`descend` is written once and runs in two ways. Compiled, on a crew's board, it has no interpreter
in the loop. As plain Python it takes any object with the methods of `Host`, which brings caches,
callables, tensors and progress reports, and lets Ctrl-C through.
"""

from typing import Any, NamedTuple, Protocol

import numpy as np

from .crew import lead
from .jit import compiled, overload, whole
from .subproblem import SMO_NANOSECONDS, improve
from .working_set import PADDING, State, activate, assemble, mark_contenders, survey

SETTLED, EXHAUSTED, STUCK, NOT_FINITE = range(4)

_DEEPEST = 12
LARGEST_BLOCK = 1024
_SMALLEST_SHRUNK = 256
_SHRINK_BELOW = 0.8  # of the active rows
_ROUND_REDUCTION = 0.01  # of the gap, by the end of a round
_BLOCK_REDUCTION = 0.15


class Host(Protocol):
    def evaluate(self, rows: Any, columns: Any, coef: Any, out: Any, block: Any) -> bool:
        """What `crew.lead` does."""

    def report(self, gap: float, active: int, iterations: int) -> None: ...


class Limits(NamedTuple):
    tol: float
    iterations: int
    nanoseconds: float  # of estimated work, so that where a run stops is reproducible
    entry_cost: float
    eps: float  # of the kernel's entries
    shrinking: bool


def _evaluate(host: Host, rows: Any, columns: Any, coef: Any, out: Any, block: Any) -> bool:
    return host.evaluate(rows, columns, coef, out, block)


def _report(host: Host, gap: float, active: int, iterations: int) -> None:
    host.report(gap, active, iterations)


@overload(_evaluate)
def _evaluate_by_crew(host: Any, rows: Any, columns: Any, coef: Any, out: Any, block: Any) -> Any:
    return lead


@overload(_report)
def _report_nothing(host: Any, gap: Any, active: Any, iterations: Any) -> Any:
    return lambda host, gap, active, iterations: None


@compiled
def _add(output: Any, rows: Any, change: Any, compact: Any) -> bool:
    """output[rows] += change, copied to `compact`. Returns whether all of it is finite."""
    finite = True
    for k in range(len(rows)):
        row = np.uint64(rows[k])
        compact[k] = output[row] = output[row] + change[k]
        finite &= abs(compact[k]) < np.inf
    return finite


@compiled
def _enter_round(state: State, rows: Any, marks: Any, depth: Any, before: Any) -> None:
    for k in range(len(rows)):
        depth[rows[k]] += marks[k]
    for v in range(len(before)):
        before[v] = state.beta[v]


@compiled
def _leave_round(state: State, depth: Any, level: int, before: Any) -> tuple[Any, Any, Any]:
    """Go back up to `level`: (the rows that were left behind, the changed rows, their steps)."""
    n, n_behind, n_changed = len(depth), 0, 0
    behind, changed, steps = np.empty(n, np.int64), np.empty(n, np.int64), np.empty(n)
    for row in range(n):
        behind[n_behind] = row
        n_behind += depth[row] == level
        if depth[row] > level:
            depth[row], changed[n_changed], steps[n_changed] = level, row, 0.0
            for v in range(row, len(before), n):
                steps[n_changed] += state.beta[v] - before[v]
            n_changed += steps[n_changed] != 0
    return behind[:n_behind], changed[:n_changed], steps[:n_changed]


@compiled
def rounding_noise(state: State, eps: float) -> float:
    """The usual error of an output when the kernel's entries have relative error `eps`."""
    squares = largest = 0.0
    for first in range(0, len(state.beta), len(state.output)):
        for row in range(len(state.output)):
            squares += state.beta[first + row] ** 2 * state.diagonal[row]
            largest = max(largest, state.diagonal[row])
    return eps * np.sqrt(squares * largest)


@compiled
def descend(host: Any, room: Any, state: State, limits: Limits) -> tuple[int, float, int, float]:
    """Improve `state` within `limits`: (status, gap, iterations, estimated nanoseconds).

    `room` is an array of the kernel's dtype for the largest block. Every output is up to date on
    return. SETTLED means that the gap is within `tol` or within the rounding noise; STUCK, that
    more digits are needed.
    """
    n, single = len(state.output), room.itemsize == 4
    depth, marks = np.empty(n, np.int8), np.empty(n, np.int8)
    for row in range(n):
        depth[row] = 0
    before, goals = np.empty((_DEEPEST, len(state.beta))), np.empty(_DEEPEST + 1)
    ends, change, no_block = np.empty(2 * state.n_groups), np.empty(n), room[:0].reshape((0, 0))
    level = iterations = passes = free = whole(0)
    for v in range(len(state.beta)):
        free += state.lower[v] < state.beta[v] < state.upper[v]
    active = activate(state, depth, level)
    variables = active.rows[:0]
    status, spent = SETTLED, 0.0
    floor = goals[0] = limits.tol

    while True:
        rows = active.rows
        # Room for the free variables, and for enough new ones to repay a pass over the rows.
        size = max(4 * np.sqrt(len(rows)), 2.0 * free, float(PADDING))
        size = min(int(size / PADDING + 1) * PADDING, LARGEST_BLOCK)
        gap, picks = survey(active, min(max(size - free, size // 4), size // 2), ends)
        if passes % 8 == 7:
            floor = max(limits.tol, rounding_noise(state, limits.eps))
        if status == SETTLED and (iterations >= limits.iterations or spent >= limits.nanoseconds):
            status = EXHAUSTED
        goal = max(goals[level], floor)

        if status != SETTLED or not gap > goal:
            if level == 0:
                return status, gap, iterations, spent
            level -= 1
            behind, changed, steps = _leave_round(state, depth, level, before[level])
            _evaluate(host, behind, changed, steps, change, no_block)
            if not _add(state.output, behind, change, change):
                status = NOT_FINITE
            spent += len(behind) * len(changed) * limits.entry_cost
            active = activate(state, depth, level)
            continue

        may_shrink = limits.shrinking and level < _DEEPEST and len(rows) > _SMALLEST_SHRUNK
        if may_shrink and mark_contenders(active, ends, 0.0, marks) < _SHRINK_BELOW * len(rows):
            _enter_round(state, rows, marks, depth, before[level])
            level += 1
            goals[level] = max(goal, gap * _ROUND_REDUCTION)
            active = activate(state, depth, level)
            continue

        variables, block_rows = assemble(state, active, picks, variables, size)
        K = room[: len(block_rows) ** 2].reshape((len(block_rows), len(block_rows)))
        if not _evaluate(host, block_rows, block_rows, change, change, K):
            status = NOT_FINITE
            continue
        complete = len(variables) * n == len(rows) * len(state.beta)
        block_tol = max(0.9 * goal, gap * (1e-3 if complete else _BLOCK_REDUCTION))
        # Giving up on float32 doubles the cost of every later pass, so it has to be worth that.
        patience = int(2 * len(rows) * limits.entry_cost / SMO_NANOSECONDS) if single else whole(0)
        move = improve(
            state, active, variables, K, ends, block_tol, limits.iterations - iterations, patience
        )
        if len(move.rows) == 0 or (move.crawled and single):
            status = STUCK
        _evaluate(host, rows, move.rows, move.steps, change, no_block)
        if not _add(state.output, rows, change, active.output):
            status = NOT_FINITE
        free, passes = free + move.freed, passes + 1
        iterations += move.iterations
        spent += (
            (K.size + len(rows) * len(move.rows)) * limits.entry_cost
            + move.nanoseconds
            + 3 * len(rows)
            + 5000
        )
        _report(host, gap, len(rows), iterations)
