"""One-against-one classification: a machine for each pair of classes, and their vote."""

from collections.abc import Callable
from dataclasses import replace
from functools import cache
from itertools import combinations
from typing import NamedTuple

import numpy as np
from scipy import sparse

from ..parallel import thread_count, thread_map
from .dual import Settings
from .gram import Gram
from .svm import Machine

# (the pair's matrix, its rows, their signs, settings) -> its machine
PairSolver = Callable[[Gram, np.ndarray, np.ndarray, Settings], Machine]


class OneVsOne(NamedTuple):
    """Pairs are in the order of `pairs`, and a positive value favours a pair's first class."""

    support: np.ndarray  # the rows with any coefficient, grouped by class
    n_support: np.ndarray
    dual_coef: np.ndarray  # (classes - 1, support): against each other class in order
    machines: list[Machine]


@cache
def pairs(n_classes: int) -> np.ndarray:
    """The first and the second class of every pair, in LIBSVM's order."""
    return np.array(list(combinations(range(n_classes), 2))).T


def fit_pairs(gram: Gram, labels: np.ndarray, solver: PairSolver, settings: Settings) -> OneVsOne:
    """`labels` run from 0, and each occurs."""
    n_classes = labels.max() + 1
    members = [np.flatnonzero(labels == label) for label in range(n_classes)]
    dual_coef = np.zeros((n_classes - 1, len(labels)))
    # A few large problems share their threads better than they share them out.
    together = n_classes > 2 and (n_classes > 4 or len(labels) < 5000) and len(labels) > 300
    if together:
        settings = replace(settings, memory=settings.memory / thread_count())

    def fit_pair(pair: np.ndarray) -> Machine:
        first, second = pair
        rows = np.sort(np.concatenate([members[first], members[second]]), kind="stable")
        in_first = labels[rows] == first
        machine = solver(gram.restricted(rows), rows, np.where(in_first, 1.0, -1.0), settings)
        dual_coef[np.where(in_first, second - 1, first), rows] = machine.coef
        return machine

    run: Callable = thread_map if together else map
    machines = list(run(fit_pair, pairs(n_classes).T))
    used = np.count_nonzero(dual_coef, axis=0) > 0
    support = [rows[used[rows]] for rows in members]
    n_support = np.array([len(rows) for rows in support], dtype=np.int32)
    order = np.concatenate(support)
    return OneVsOne(order, n_support, dual_coef[:, order], machines)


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
    summed = _net(values, n_classes, np.float64)
    return _wins(values >= 0, n_classes) + summed / (3 * (np.abs(summed) + 1))


def _wins(first_won: np.ndarray, n_classes: int) -> np.ndarray:
    return _net(first_won.view(np.int8), n_classes, np.int32) + np.arange(n_classes)


def _net(values: np.ndarray, n_classes: int, dtype: type) -> np.ndarray:
    """For each class, the sum over its pairs as the first class less that as the second."""
    by_pair = np.ascontiguousarray(values.T)
    net: np.ndarray = np.zeros((n_classes, len(values)), dtype)
    start = 0
    for first in range(n_classes - 1):
        own = by_pair[start : start + n_classes - 1 - first]
        net[first] += own.sum(0, dtype)
        net[first + 1 :] -= own
        start += len(own)
    return net.T
