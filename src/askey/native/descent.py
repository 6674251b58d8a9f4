"""The outer loop of the dual solver: working sets, and shrinking in nested rounds.

A round keeps the rows that can still violate, cuts their gap, and then brings the rows that it
left behind up to date in one product.

`descend` is written once and runs in two ways. Compiled, on a crew's board, it has no interpreter
in the loop. As plain Python it takes any object with the methods of `Host`, which brings caches,
callables, tensors and progress reports, and lets Ctrl-C through.
"""

from typing import Any, NamedTuple, Protocol

import numpy as np

from .crew import lead_block, lead_product
from .jit import compiled, overload, whole
from .subproblem import SMO_NANOSECONDS, Workbench, improve
from .working_set import PADDING, Active, State, activate, assemble, mark_contenders, survey

SETTLED, EXHAUSTED, STUCK, NOT_FINITE = range(4)

_DEEPEST = 12
_LARGEST_BLOCK = 1024
_SMALLEST_SHRUNK = 256
_SHRINK_BELOW = 0.8  # of the active rows
_ROUND_REDUCTION = 0.01  # of the gap, by the end of a round
_BLOCK_REDUCTION = 0.15
_ROW_NANOSECONDS, _PASS_NANOSECONDS = 3, 5000  # what a pass costs beside its kernel entries


class Host(Protocol):
    def block(self, rows: Any) -> bool:
        """Put these rows' kernel block on the workbench; return whether it is finite."""

    def product(self, rows: Any, columns: Any, coef: Any, out: Any) -> None: ...

    def report(self, gap: float, active: int, iterations: int) -> None: ...


class Limits(NamedTuple):
    tol: float
    iterations: int
    nanoseconds: float  # of estimated work, so that where a run stops is reproducible
    entry_cost: float
    eps: float  # of the kernel's entries
    shrinking: bool
    smallest_block: int


class Scratch(NamedTuple):
    """Room that `descend` works in."""

    depth: np.ndarray  # the deepest round that each row is in
    marks: np.ndarray
    before: np.ndarray  # beta at the start of each round
    indices: np.ndarray  # five lists of rows or variables
    values: np.ndarray  # three lists of numbers


def new_room(state: State, dtype: np.dtype) -> np.ndarray:
    """For the largest block, from the start of a cache line."""
    room = np.empty(min(_LARGEST_BLOCK, len(state.beta) + PADDING) ** 2 + PADDING, dtype)
    return room[-room.ctypes.data % 64 // room.itemsize :]


def new_scratch(state: State) -> Scratch:
    n, m = len(state.output), len(state.beta)
    length = max(n, 2 * _LARGEST_BLOCK)
    indices, values = np.empty((5, length), np.int64), np.empty((3, length))
    depth, marks = np.zeros((2, n), np.int8)
    return Scratch(depth, marks, np.empty((_DEEPEST, m)), indices, values)


def _block(host: Host, rows: Any) -> bool:
    return host.block(rows)


def _product(host: Host, rows: Any, columns: Any, coef: Any, out: Any) -> None:
    host.product(rows, columns, coef, out)


def _report(host: Host, gap: float, active: int, iterations: int) -> None:
    host.report(gap, active, iterations)


@overload(_block)
def _block_by_crew(host: Any, rows: Any) -> Any:
    return lead_block


@overload(_product)
def _product_by_crew(host: Any, rows: Any, columns: Any, coef: Any, out: Any) -> Any:
    return lead_product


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
def _leave_round(
    state: State, depth: Any, level: int, before: Any, behind: Any, changed: Any, steps: Any
) -> tuple[int, int]:
    """Go up to `level`. List the rows left `behind`, and those `changed`; return how many."""
    n, n_behind, n_changed = len(depth), 0, 0
    for row in range(n):
        behind[n_behind] = row
        n_behind += depth[row] == level
        if depth[row] > level:
            depth[row], changed[n_changed], steps[n_changed] = level, row, 0.0
            for v in range(row, len(before), n):
                steps[n_changed] += state.beta[v] - before[v]
            n_changed += steps[n_changed] != 0
    return n_behind, n_changed


@compiled
def _block_rows(variables: Any, n: int, rows: Any) -> int:
    """List the variables' kernel rows, padded with the last to a whole block; return its size."""
    size = -(-len(variables) // PADDING) * PADDING
    for k in range(size):
        rows[k] = variables[min(k, len(variables) - 1)] % n
    return size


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
def descend(
    host: Any, state: State, active: Active, scratch: Scratch, bench: Workbench, limits: Limits
) -> tuple[int, float, int, float]:
    """Improve `state` within `limits`: (status, gap, iterations, estimated nanoseconds).

    Every output is up to date on return. SETTLED means that the gap is within `tol` or within the
    rounding noise; STUCK, that more digits are needed.
    """
    depth, marks, before, indices, values = scratch
    picks, working, listed, changed, behind = (
        indices[0],
        indices[1],
        indices[2],
        indices[3],
        indices[4],
    )
    steps, change, goals = values[0], values[1], values[2]
    n, single = len(depth), limits.eps > 1e-10
    level = iterations = passes = free = n_working = whole(0)
    for v in range(len(state.beta)):
        free += state.lower[v] < state.beta[v] < state.upper[v]
    count = activate(state, active, depth, level)
    status, spent = SETTLED, 0.0
    floor = goals[0] = limits.tol

    while True:
        rows = active.rows[:count]
        # Room for the free variables, and for enough new ones to repay a pass over the rows.
        size = max(4 * np.sqrt(count), 2.0 * free, float(limits.smallest_block))
        size = min(int(size / PADDING + 1) * PADDING, _LARGEST_BLOCK)
        gap, n_picks = survey(active, count, min(max(size - free, size // 4), size // 2), picks)
        if passes % 8 == 7:
            floor = max(limits.tol, rounding_noise(state, limits.eps))
        if status == SETTLED and (iterations >= limits.iterations or spent >= limits.nanoseconds):
            status = EXHAUSTED
        goal = max(goals[level], floor)

        if status != SETTLED or not gap > goal:
            if level == 0:
                return status, gap, iterations, spent
            level -= 1
            count, moved = _leave_round(state, depth, level, before[level], behind, changed, steps)
            _product(host, behind[:count], changed[:moved], steps[:moved], change)
            if not _add(state.output, behind[:count], change, change):
                status = NOT_FINITE
            spent += count * moved * limits.entry_cost
            count = activate(state, active, depth, level)
            continue

        may_shrink = limits.shrinking and level < _DEEPEST and count > _SMALLEST_SHRUNK
        if may_shrink and mark_contenders(active, count, 0.0, marks) < _SHRINK_BELOW * count:
            _enter_round(state, rows, marks, depth, before[level])
            level += 1
            goals[level] = max(goal, gap * _ROUND_REDUCTION)
            count = activate(state, active, depth, level)
            continue

        n_working = assemble(state, rows, picks, n_picks, working, n_working, size)
        size = _block_rows(working[:n_working], n, listed)
        if not _block(host, listed[:size]):
            status = NOT_FINITE
            continue
        complete = n_working * n == count * len(state.beta)
        block_tol = max(0.9 * goal, gap * (1e-3 if complete else _BLOCK_REDUCTION))
        # Giving up on float32 doubles the cost of every later pass, so it has to be worth that.
        patience = int(2 * count * limits.entry_cost / SMO_NANOSECONDS) if single else whole(0)
        most = limits.iterations - iterations
        moved, freed, taken, nanoseconds, crawled = improve(
            state,
            active,
            working[:n_working],
            bench,
            size,
            block_tol,
            most,
            patience,
            changed,
            steps,
        )
        if moved == 0 or (crawled and single):
            status = STUCK
        _product(host, rows, changed[:moved], steps[:moved], change)
        if not _add(state.output, rows, change, active.output):
            status = NOT_FINITE
        free, passes, iterations = free + freed, passes + 1, iterations + taken
        spent += (size * size + count * moved) * limits.entry_cost + nanoseconds
        spent += _ROW_NANOSECONDS * count + _PASS_NANOSECONDS
        _report(host, gap, count, iterations)
