"""One-against-one classification: a machine for each pair of classes, and their vote."""

from collections.abc import Callable
from dataclasses import replace
from functools import cache, partial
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
_FEW_SUPPORT, _TRIAL_PAIRS = 48, 2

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

    Give `bounds` if `solver` is C-classification under them: easy pairs then take a shortcut.
    """
    work = _Pairs(gram, labels, solver)
    if bounds is not None and settings.max_iter < 0 and gram.double.operands and not gram.unproven:
        work.fit_the_quick_ones(bounds, settings)

    # A few large problems share their threads better than they share them out.
    left = np.flatnonzero(~work.done)
    together = len(left) > 1 and (len(left) > 6 or len(labels) < 5000) and len(labels) > 300
    if together:
        settings = replace(settings, memory=settings.memory / thread_count())
    run: Callable = thread_map if together else map
    list(run(partial(work.fit_one, settings), left))

    support = work.members[np.any(work.dual_coef, axis=0)[work.members]]
    n_support = np.bincount(labels[support], minlength=len(work.sizes)).astype(np.int32)
    return OneVsOne(support, n_support, work.dual_coef[:, support], Summary(*work.table.T))


class _Pairs:
    """The pairs' results as they come in. A row of `table` holds a pair's `Summary`."""

    def __init__(self, gram: Gram, labels: np.ndarray, solver: PairSolver) -> None:
        self.gram, self.labels, self.solver = gram, labels, solver
        self.sizes, self.members = np.bincount(labels), np.argsort(labels, kind="stable")
        self.starts = np.concatenate([[0], np.cumsum(self.sizes)])
        self.classes = pairs(len(self.sizes)).T
        self.dual_coef = np.zeros((len(self.sizes) - 1, len(labels)))
        self.table = np.zeros((len(self.classes), len(Summary._fields)))
        self.done = np.zeros(len(self.classes), bool)

    def fit_one(self, settings: Settings, number: int) -> int:
        """By the general solver. Returns the number of support vectors."""
        first, second = self.classes[number]
        parts = [self.members[self.starts[c] : self.starts[c + 1]] for c in (first, second)]
        rows = np.sort(np.concatenate(parts), kind="stable")
        in_first = self.labels[rows] == first
        signs = np.where(in_first, 1.0, -1.0)
        machine = self.solver(self.gram.restricted(rows), rows, signs, settings)
        self.dual_coef[np.where(in_first, second - 1, first), rows] = machine.coef
        self.table[number], self.done[number] = machine.summary(), True
        return int(np.count_nonzero(machine.coef))

    def fit_the_quick_ones(self, bounds: np.ndarray, settings: Settings) -> None:
        """Pairs with few rows and, if a trial shows that the classes lie apart, the others too."""
        rows = self.sizes[self.classes].sum(1)
        entries = _PAIR_NANOSECONDS / self.gram.double.entry_cost if len(rows) > 1 else 0
        small = rows <= np.clip(sqrt(entries), FLOAT64_ROWS, _MOST_SMALL_ROWS)
        self._fit_batch(np.flatnonzero(small), bounds, settings.tol, None)
        hopeful = np.flatnonzero(~small & (rows * _FEW_SUPPORT < entries))
        if len(hopeful) > 2 * _TRIAL_PAIRS:
            trial = hopeful[:: len(hopeful) // _TRIAL_PAIRS][:_TRIAL_PAIRS]
            if all(self.fit_one(settings, number) <= _FEW_SUPPORT for number in trial):
                rest = hopeful[~self.done[hopeful]]
                self._fit_batch(rest, bounds, settings.tol, 2 * _FEW_SUPPORT)

    def _fit_batch(
        self, numbers: np.ndarray, bounds: np.ndarray, tol: float, most_support: int | None
    ) -> None:
        problem = self.gram.double.operands, self.members, self.starts, bounds, float(tol)

        def fit_some(some: np.ndarray) -> None:
            classes, part = writable(self.classes[some], np.int64), self.table[some]
            solve_small_pairs(*problem, classes, most_support, self.dual_coef, part)
            self.table[some], self.done[some] = part, Summary(*part.T).converged

        each = _TASK_ROWS // min(self.sizes.max() * 2, _MOST_SMALL_ROWS)
        thread_map(fit_some, [numbers[span] for span in spans(len(numbers), each)])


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
