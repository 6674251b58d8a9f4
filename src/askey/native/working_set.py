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
from .memory import empty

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
    """The rows still in play, laid out for scanning. Only the first `count` places are in use."""

    rows: np.ndarray
    position: np.ndarray  # of each row in `rows`
    output: np.ndarray
    targets: np.ndarray  # (sides, places): the best signed target that can move, or -inf
    variables: np.ndarray  # (sides, places): whose target that is
    ends: np.ndarray  # each side's worst score at the last survey


def new_active(n: int, n_groups: int) -> Active:
    shape = (2 * n_groups, (n // PADDING + 1) * PADDING)
    rows, position, variables = (np.empty(size, np.int64) for size in (n, n, shape))
    ends = np.full(2 * n_groups, np.inf)
    return Active(rows, position, np.empty(shape[1]), np.empty(shape), variables, ends)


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
def activate(state: State, active: Active, depth: Any, level: int) -> int:
    """Lay out the rows whose depth is at least `level`, and return their count."""
    count = 0
    for row in range(len(depth)):
        active.rows[count], active.position[row] = row, count
        count += depth[row] >= level
    for at in range(count):
        active.output[at] = state.output[active.rows[at]]
        describe_row(state, active, active.rows[at])
    for at in range(count, (count // PADDING + 1) * PADDING):
        active.output[at] = 0.0
        for side in range(len(active.ends)):
            active.targets[side, at] = -np.inf
    return count


@compiled
def survey(active: Active, count: int, wanted: int, picks: Any) -> tuple[float, int]:
    """In one pass, write about `wanted` violating variables to `picks`: (the gap, their number).

    The rows are dealt into as many hands as a side may pick, and each hand gives its worst. That
    includes the worst of all, needs no sorting, and spreads the picks over the data.
    """
    ends, (sides, stride) = active.ends, active.targets.shape
    lanes, length = lane_count(ends), (count // PADDING + 1) * PADDING
    hands = min(max(wanted // (sides * lanes), 1) * lanes, length)
    scores, places = empty(sides * hands, ends), empty(sides * hands, ends)
    for side in range(sides):
        sign = 1.0 if side % 2 else -1.0
        ends[side] = -np.inf
        for first in range(0, hands, lanes):
            best, place = filled(ends, -np.inf), filled(ends, 0)
            for at in range(first, length, hands):
                score = load(active.targets, side * stride + at) + load(active.output, at) * sign
                place = where(best < score, at, place)
                best = maximum(score, best)
            store(scores, side * hands + first, best)
            store(places, side * hands + first, place)
        for k in range(side * hands, (side + 1) * hands):
            ends[side] = max(ends[side], scores[k])
    gap, n_picks = -np.inf, 0
    for side in range(sides):
        gap = max(gap, ends[side] + ends[side ^ 1])
        for k in range(side * hands, (side + 1) * hands):
            picks[n_picks] = active.variables[side, int(places[k]) + k % lanes]
            n_picks += scores[k] + ends[side ^ 1] > 0
    return gap, n_picks


@compiled
def mark_contenders(active: Active, count: int, slack: float, marks: Any) -> int:
    """Mark, by position, the rows within `slack` of violating or of bounding the intercept."""
    ends = active.ends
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
def assemble(
    state: State, rows: Any, picks: Any, n_picks: int, working: Any, n_working: int, size: int
) -> int:
    """Replace the `working` set by one of at most `size` variables, and return their number.

    It holds the picks, then the old set's free variables, the most recently picked first. If all
    the variables of `rows` fit, it holds those.
    """
    n, count = len(state.output), 0
    if len(rows) * (len(state.beta) // n) <= size:
        for row in rows:
            for v in range(row, len(state.beta), n):
                working[count] = v
                count += 1
        return count
    for v in working[:n_working]:
        picks[n_picks] = v
        n_picks += state.lower[v] < state.beta[v] < state.upper[v]
    taken = empty(len(state.beta), np.int8)
    for v in picks[:n_picks]:
        taken[v] = 0
    for v in picks[:n_picks]:
        if count < size and not taken[v]:
            working[count], taken[v] = v, 1
            count += 1
    return count
