"""Which solver a fit takes, and on how many rows, given the work that it may do.

Work is counted in flops or their equivalent in time, so that choices do not depend on a clock.
"""

from collections.abc import Callable
from typing import NamedTuple

from ..solvers.least_squares.conjugate import LANDMARKS

_FACTORED_ROWS = 5000  # up to here an exact solve is quick, and sure at any penalty
_EXACT_ROWS = {"ridge": 60_000, "coefficient": 4000, "huber": 4000}  # half a gigabyte or so
_MOST_CENTERS = {"ridge": 3000, "coefficient": 3000, "huber": 2000}
_CUBES = {"ridge": 1 / 3, "coefficient": 10, "huber": 25}  # work of an exact fit, over n^3
_PASSES = {"ridge": 1, "coefficient": 1.5, "huber": 4}  # work on centres, over n m^2
_ROWS_PER_CENTER = 300  # past this, more centres help more than more rows do
_STREAMING_GAIN = 2.5  # in rows, that makes up for having only some of them as centres
_CONJUGATE_PASSES, _SVM_PASSES = 10, 3
_FEWEST_ROWS = 100


class Size(NamedTuple):
    rows: int
    work: float
    centers: int | None = None  # None for a fit on all its rows
    iterative: bool = False  # ridge by conjugate gradients


def size_within(learner: str, rows: int, entry: float, support: float, work: float) -> Size:
    """The most accurate fit on at most `rows` rows that takes at most `work`, or else a tiny one.

    `entry` is the work of one kernel value, and `support` an SVM's share of support vectors.
    """

    def exact(n: int) -> Size:
        if learner == "svm":
            return Size(n, _SVM_PASSES * entry * support * n**2)
        if learner == "ridge" and n > _FACTORED_ROWS:
            return Size(n, 3 * n * LANDMARKS**2 + _CONJUGATE_PASSES * entry * n**2, iterative=True)
        return Size(n, _CUBES[learner] * n**3 + entry * n**2)

    def on_centers(m: int) -> Size:
        n = min(rows, _ROWS_PER_CENTER * m)
        return Size(n, (_PASSES[learner] * m + entry) * n * m + 6 * m**3, m)

    best = _largest(exact, min(rows, _EXACT_ROWS.get(learner, rows)), work)
    if learner != "svm" and rows > _STREAMING_GAIN * best.rows:
        streamed = _largest(on_centers, min(_MOST_CENTERS[learner], best.rows), work)
        if streamed.work <= work and streamed.rows > _STREAMING_GAIN * best.rows:
            return streamed
    return best


def _largest(size: Callable[[int], Size], most: int, work: float) -> Size:
    while most > _FEWEST_ROWS and size(most).work > work:
        most = int(0.95 * most)
    return size(most)
