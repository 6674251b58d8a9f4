"""The steps of the decomposition method for the SVM dual:

    minimise  beta'K beta / 2 - target'beta   with   lower <= beta <= upper,

and a fixed sum in each group of variables. Variable v belongs to kernel row v mod n, and its score
is target[v] - output[v mod n], where output = K beta. The KKT gap of a group is the highest score
among variables that can rise, less the lowest among those that can fall.

A group has two sides, rising and falling. Falling scores are negated, so that on either side the
worst violator is the largest, and the gap is the sum of the two.
"""

from typing import Any, NamedTuple

import numpy as np

from .jit import compiled, inlined
from .lanes import filled, lane_count, load, maximum, store, where
from .memory import aligned

PADDING = 64  # a multiple of every lane count


class State(NamedTuple):
    """The problem and the current point. `beta`, `output` and `diagonal` change in place."""

    target: np.ndarray
    lower: np.ndarray
    upper: np.ndarray
    group: np.ndarray
    n_groups: int
    beta: np.ndarray
    output: np.ndarray
    diagonal: np.ndarray  # |K_ii| for the rows that have been in a block, else 0


class Active(NamedTuple):
    """The rows still in play, with what a scan reads laid out contiguously and padded."""

    rows: np.ndarray
    position: np.ndarray  # of each row in `rows`
    output: np.ndarray
    targets: np.ndarray  # (sides, rows): the best signed target that can move, or -inf
    variables: np.ndarray  # (sides, rows): whose target that is


@inlined
def describe_row(state: State, active: Active, row: int) -> None:
    """Bring a row's `targets` and `variables` up to date with its bounds."""
    at = active.position[row]
    for side in range(2 * state.n_groups):
        active.targets[side, at] = -np.inf
    for v in range(row, len(state.beta), len(state.output)):
        side, target = 2 * state.group[v], state.target[v]
        if state.beta[v] < state.upper[v] and target > active.targets[side, at]:
            active.targets[side, at], active.variables[side, at] = target, v
        if state.beta[v] > state.lower[v] and -target > active.targets[side + 1, at]:
            active.targets[side + 1, at], active.variables[side + 1, at] = -target, v


@compiled
def activate(state: State, depth: Any, level: int) -> Active:
    """Lay out the rows whose depth is at least `level`."""
    n, count = len(depth), 0
    rows, position = np.empty(n, np.int64), np.empty(n, np.int64)
    for row in range(n):
        rows[count], position[row] = row, count
        count += depth[row] >= level
    shape = (2 * state.n_groups, (count // PADDING + 1) * PADDING)
    targets = np.empty(shape)
    active = Active(rows[:count], position, np.empty(shape[1]), targets, np.empty(shape, np.int64))
    for at in range(count):
        active.output[at] = state.output[rows[at]]
        describe_row(state, active, rows[at])
    for at in range(count, shape[1]):
        active.output[at] = 0.0
        for side in range(shape[0]):
            targets[side, at] = -np.inf
    return active


@compiled
def survey(active: Active, wanted: int, ends: Any) -> tuple[float, Any]:
    """(the gap, about `wanted` violating variables), in one pass; `ends` gets each side's worst.

    The rows are dealt into as many hands as a side may pick, and each hand gives its worst. That
    includes the worst of all, needs no sorting, and spreads the picks over the data.
    """
    sides, length = active.targets.shape
    lanes = lane_count(ends)
    hands = min(max(wanted // (sides * lanes), 1) * lanes, length)
    scores, places = aligned(sides * hands, ends), aligned(sides * hands, ends)
    for side in range(sides):
        sign = 1.0 if side % 2 else -1.0
        ends[side] = -np.inf
        for first in range(0, hands, lanes):
            best, place = filled(ends, -np.inf), filled(ends, 0)
            for at in range(first, length, hands):
                score = load(active.targets, side * length + at) + load(active.output, at) * sign
                place = where(best < score, at, place)
                best = maximum(score, best)
            store(scores, side * hands + first, best)
            store(places, side * hands + first, place)
        for k in range(side * hands, (side + 1) * hands):
            ends[side] = max(ends[side], scores[k])
    gap, picks, count = -np.inf, np.empty(sides * hands, np.int64), 0
    for side in range(sides):
        gap = max(gap, ends[side] + ends[side ^ 1])
        for k in range(side * hands, (side + 1) * hands):
            picks[count] = active.variables[side, int(places[k]) + k % lanes]
            count += scores[k] + ends[side ^ 1] > 0
    return gap, picks[:count]


@compiled
def mark_contenders(active: Active, ends: Any, slack: float, marks: Any) -> int:
    """Mark, by position, the rows within `slack` of violating or of bounding the intercept."""
    count = len(active.rows)
    for at in range(count):
        marks[at] = 0
    for side in range(len(ends)):
        sign, least = 1.0 if side % 2 else -1.0, min(ends[side], -ends[side ^ 1]) - slack
        targets, output = active.targets[side], active.output
        for at in range(count):
            marks[at] |= targets[at] + sign * output[at] >= least
    marked = 0
    for at in range(count):
        marked += marks[at]
    return marked


@compiled
def assemble(state: State, active: Active, picks: Any, previous: Any, size: int) -> tuple[Any, Any]:
    """A working set of at most `size` variables, and their kernel rows padded to a whole block.

    It holds the picks, then the previous set's free variables, the most recently picked first.
    Everything is taken if it fits.
    """
    n, count = len(state.output), 0
    variables, rows = np.empty(size, np.int64), np.empty(size + PADDING, np.int64)
    if len(active.rows) * (len(state.beta) // n) <= size:
        for row in active.rows:
            for v in range(row, len(state.beta), n):
                variables[count] = v
                count += 1
    else:
        taken = np.empty(len(state.beta), np.bool_)
        for k in range(len(picks) + len(previous)):
            taken[picks[k] if k < len(picks) else previous[k - len(picks)]] = False
        for k in range(len(picks) + len(previous)):
            v = picks[k] if k < len(picks) else previous[k - len(picks)]
            wanted = k < len(picks) or state.lower[v] < state.beta[v] < state.upper[v]
            if wanted and count < size and not taken[v]:
                variables[count], taken[v] = v, True
                count += 1
    padded = -(-count // PADDING) * PADDING
    for k in range(padded):
        rows[k] = variables[min(k, count - 1)] % n
    return variables[:count], rows[:padded]
