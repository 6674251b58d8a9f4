"""One-against-one classification: a machine for each pair of classes, and their vote."""

from collections.abc import Callable
from dataclasses import replace
from functools import cache
from itertools import combinations
from math import sqrt
from typing import NamedTuple

import numpy as np
from scipy import sparse

from ...arrays import spans
from ...native.jit import writable
from ...native.small_pairs import solve_small_pairs
from ...parallel import thread_count, thread_map
from .dual import Settings
from .gram import FLOAT64_ROWS, Gram
from .problems import Machine, Summary

_PAIR_NANOSECONDS = 0.45e6  # a whole block that costs less beats the general solver's overhead
_MOST_SMALL_ROWS, _TASK_ROWS = 768, 2500

# (the pair's matrix, its rows, their signs, settings) -> its machine
PairSolver = Callable[[Gram, np.ndarray, np.ndarray, Settings], Machine]


class OneVsOne(NamedTuple):
    """Pairs are in the order of `pairs`, and a positive value favours a pair's first class."""

    support: np.ndarray  # the rows with any coefficient, grouped by class
    n_support: np.ndarray
    dual_coef: np.ndarray  # (classes - 1, support): against each other class in order
    summary: Summary


@cache
def pairs(n_classes: int) -> np.ndarray:
    """The first and the second class of every pair, in LIBSVM's order."""
    return np.array(list(combinations(range(n_classes), 2))).T


def fit_pairs(
    gram: Gram,
    labels: np.ndarray,
    solver: PairSolver,
    settings: Settings,
    bounds: np.ndarray | None = None,
) -> OneVsOne:
    """`labels` run from 0, and each occurs.

    Give `bounds` if `solver` is C-classification under them: small pairs then take a shortcut.
    """
    sizes = np.bincount(labels)
    members, starts = np.argsort(labels, kind="stable"), np.concatenate([[0], np.cumsum(sizes)])
    both = pairs(len(sizes)).T
    dual_coef = np.zeros((len(sizes) - 1, len(labels)))
    table = np.zeros((len(both), len(Summary._fields)))
    summary = Summary(*table.T)

    def fit_small_pairs(numbers: np.ndarray) -> None:
        part, tol = table[numbers], float(settings.tol)
        matrix, chosen = gram.double.operands, writable(both[numbers], np.int64)
        solve_small_pairs(matrix, members, starts, chosen, bounds, tol, dual_coef, part)
        table[numbers] = part

    if bounds is not None and settings.max_iter < 0 and gram.double.operands and not gram.unproven:
        most = sqrt(_PAIR_NANOSECONDS / gram.double.entry_cost) if len(both) > 1 else 0
        small = np.flatnonzero(sizes[both].sum(1) <= np.clip(most, FLOAT64_ROWS, _MOST_SMALL_ROWS))
        each = _TASK_ROWS // min(sizes.max() * 2, _MOST_SMALL_ROWS)
        thread_map(fit_small_pairs, [small[span] for span in spans(len(small), each)])

    # A few large problems share their threads better than they share them out.
    left = np.flatnonzero(summary.converged == 0)
    together = len(left) > 1 and (len(left) > 6 or len(labels) < 5000) and len(labels) > 300
    if together:
        settings = replace(settings, memory=settings.memory / thread_count())

    def fit_pair(number: int) -> None:
        first, second = both[number]
        rows = np.concatenate([members[starts[c] : starts[c + 1]] for c in (first, second)])
        rows.sort(kind="stable")
        in_first = labels[rows] == first
        machine = solver(gram.restricted(rows), rows, np.where(in_first, 1.0, -1.0), settings)
        dual_coef[np.where(in_first, second - 1, first), rows] = machine.coef
        table[number] = machine.summary()

    run: Callable = thread_map if together else map
    list(run(fit_pair, left))
    support = members[np.any(dual_coef, axis=0)[members]]
    n_support = np.bincount(labels[support], minlength=len(sizes)).astype(np.int32)
    return OneVsOne(support, n_support, dual_coef[:, support], summary)


def pair_coefficients(dual_coef: np.ndarray, n_support: np.ndarray) -> sparse.csr_array:
    """LIBSVM's packed coefficients as a (support, pairs) matrix."""
    n_classes = len(n_support)
    first, second = pairs(n_classes)
    pair_of = np.empty((n_classes, n_classes - 1), dtype=np.int64)
    pair_of[first, second - 1] = pair_of[second, first] = np.arange(len(first))
    rows, others = np.nonzero(dual_coef.T)
    columns = pair_of[np.repeat(np.arange(n_classes), n_support)[rows], others]
    starts = np.searchsorted(rows, np.arange(dual_coef.shape[1] + 1))
    shape = (dual_coef.shape[1], len(first))
    return sparse.csr_array((dual_coef[others, rows], columns, starts), shape=shape)


def votes(values: np.ndarray, n_classes: int) -> np.ndarray:
    """(rows, classes): how many of its pairs each class wins. A value of 0 goes to the second."""
    return _wins(values > 0, n_classes)


def ranked_votes(values: np.ndarray, n_classes: int) -> np.ndarray:
    """The votes, plus the summed decision values squeezed into (-1/3, 1/3) to break ties.

    Here a value of 0 goes to the first class, as in scikit-learn.
    """
    summed = (_incidence(n_classes) @ values.T).T
    return _wins(values >= 0, n_classes) + summed / (3 * (np.abs(summed) + 1))


def _wins(first_won: np.ndarray, n_classes: int) -> np.ndarray:
    return (_incidence(n_classes) @ first_won.T).T + np.arange(n_classes)


@cache
def _incidence(n_classes: int) -> sparse.csr_array:
    """(classes, pairs): +1 where the class is the pair's first, and -1 where it is the second."""
    classes = pairs(n_classes)
    count = classes.shape[1]
    signs = np.repeat(np.array([1, -1], np.int32), count)
    return sparse.csr_array((signs, (classes.ravel(), np.tile(np.arange(count), 2))))
