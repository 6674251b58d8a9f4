"""Support vector classifiers."""

from functools import partial
from typing import Any, NamedTuple, Self

import numpy as np

from ..arrays import Array, placed_like, spans, to_host
from ..kernels import Kernel
from ..solvers.svm import multiclass, problems
from ..solvers.svm.dual import Settings
from ..solvers.svm.gram import Gram
from ._base import all_or_nothing
from ._classes import encode_classes, labels_like
from ._dask import blockwise
from ._scores import Classifier
from ._svm import DEFAULT_CACHE_MEGABYTES, SupportVectorModel

_VOTED_VALUES = 2**21  # decision values held at a time while voting


class Pair(NamedTuple):
    """The rows of two classes."""

    signs: np.ndarray
    counts: np.ndarray  # their sample weights
    weights: np.ndarray  # those times their class weights
    rows: np.ndarray
    kernel: Kernel


class PairwiseClassifier(Classifier, SupportVectorModel):
    """One machine for each pair of classes; a subclass says how a pair is solved."""

    class_weight: Any
    decision_function_shape: str
    break_ties: bool

    def _solve_pair(self, gram: Gram, pair: Pair, settings: Settings) -> problems.Machine:
        raise NotImplementedError

    def _plain_bounds(self, kernel: Kernel, weights: np.ndarray) -> np.ndarray | None:
        """Each row's bound, if `_solve_pair` is plain C-classification under those."""
        return None

    def _check_size(self, labels: np.ndarray) -> None:
        """Refuse a problem that is too large, before anything is allocated for it."""

    @all_or_nothing
    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Fit on rows X, or on their kernel matrix if the kernel is "precomputed".

        A weight of 0 drops a row, and a weight of 2 repeats it.
        """
        self._check_parameters()
        X, y, weights = self._validate_training(X, y, sample_weight)
        classes, labels, class_weights = encode_classes(y, weights, self.class_weight)
        weights = np.where(labels < 0, 0, weights)
        labels, counts = labels[weights > 0], weights[weights > 0]
        self._check_size(labels)
        training = self._prepare(X, weights)
        weights = counts * class_weights[labels]

        def solve(gram: Gram, rows: np.ndarray, signs: np.ndarray, settings: Settings) -> Any:
            pair = Pair(signs, counts[rows], weights[rows], rows, training.kernel)
            return self._solve_pair(gram, pair, settings)

        bounds = self._plain_bounds(training.kernel, weights)
        fitted = multiclass.fit_pairs(training.gram, labels, solve, training.settings, bounds)
        summary = fitted.summary
        self.classes_, self.class_weight_ = classes, class_weights
        self.n_support_ = fitted.n_support
        self.n_iter_ = np.minimum(summary.iterations, 2**31 - 1).astype(np.int32)
        with np.errstate(all="ignore"):
            self.margin_ = 1 / np.sqrt(summary.squared_norm)
        # With two classes, scikit-learn's positive side is the second.
        sign = -1 if len(classes) == 2 else 1
        summary = summary._replace(intercept=sign * summary.intercept)
        self._store(training, summary, fitted.support, sign * fitted.dual_coef)
        return self

    def _coefficient_matrix(self, dual_coef: np.ndarray) -> Array:
        if len(self.classes_) == 2:
            return dual_coef.T
        return multiclass.pair_coefficients(dual_coef, self.n_support_)

    @blockwise
    def decision_function(self, X: Any) -> Array:
        """(rows,) for two classes; otherwise a column a class ("ovr") or a pair ("ovo")."""
        X = self._validate_rows(X)
        if len(self.classes_) == 2:
            return self._decision_values(X)[:, 0]
        if self.decision_function_shape == "ovo":
            return self._decision_values(X)
        return placed_like(self._tally(X, multiclass.ranked_votes), X)

    @blockwise
    def predict(self, X: Any) -> Array:
        """The class with the most votes."""
        if self.break_ties and self.decision_function_shape == "ovo":
            raise ValueError("break_ties must be False when decision_function_shape is 'ovo'")
        X = self._validate_rows(X)
        if len(self.classes_) == 2:
            winners = (to_host(self._decision_values(X))[:, 0] >= 0).view(np.int8)
        else:
            count = multiclass.ranked_votes if self.break_ties else multiclass.votes
            winners = self._tally(X, count).argmax(1)
        return labels_like(self.classes_[winners], X)

    def _tally(self, X: Array, count: Any) -> np.ndarray:
        chunks = spans(X.shape[0], _VOTED_VALUES / len(self.intercept_))
        parts = [count(to_host(self._decision_values(X[at])), len(self.classes_)) for at in chunks]
        return np.concatenate(parts)


class SVC(PairwiseClassifier):
    """C-support vector classification on any symmetric kernel.

    The parameters and fitted attributes are those of `sklearn.svm.SVC`, without `probability`.

    Parameters
    ----------
    kernel : a kernel object, a name, a function f(X, Z) that returns a matrix, or "precomputed".
        An indefinite kernel ends at a KKT point; an asymmetric one is refused.
    tol : without a ConvergenceWarning, the KKT gap in float64 is at most 2 * tol.
    cache_size : the most megabytes spent on keeping kernel values.
    max_iter : -1 sets no limit, but a hopeless fit still ends, with a warning.
    random_state : unused, since the solver is deterministic.

    Attributes
    ----------
    kernel_ : the fitted copy of the kernel.
    margin_ : 1 / |w| for each pair of classes, the distance from boundary to margin in the
        kernel's space. NaN where an indefinite kernel makes |w|^2 negative.
    """

    C: float

    def __init__(
        self,
        *,
        C: float = 1.0,
        kernel: Any = "rbf",
        degree: int = 3,
        gamma: float | str = "scale",
        coef0: float = 0.0,
        shrinking: bool = True,
        tol: float = 1e-3,
        cache_size: float = DEFAULT_CACHE_MEGABYTES,
        class_weight: Any = None,
        verbose: bool = False,
        max_iter: int = -1,
        decision_function_shape: str = "ovr",
        break_ties: bool = False,
        random_state: Any = None,
    ) -> None:
        self._keep_parameters(locals())

    def _plain_bounds(self, kernel: Kernel, weights: np.ndarray) -> np.ndarray:
        return self._bounds(self.C, weights)

    def _solve_pair(self, gram: Gram, pair: Pair, settings: Settings) -> problems.Machine:
        bounds = self._bounds(self.C, pair.weights)
        solve = partial(problems.c_classification, gram, pair.signs, bounds, settings)
        return self._warm_started(pair.rows.tobytes(), bounds, solve)


class NuSVC(PairwiseClassifier):
    """Support vector classification in which `nu` takes the place of C.

    `nu` is at least the share of margin errors and at most the share of support vectors. It can
    be no more than twice the smaller class's share of any pair. Otherwise as `SVC`.
    """

    nu: float

    def __init__(
        self,
        *,
        nu: float = 0.5,
        kernel: Any = "rbf",
        degree: int = 3,
        gamma: float | str = "scale",
        coef0: float = 0.0,
        shrinking: bool = True,
        tol: float = 1e-3,
        cache_size: float = DEFAULT_CACHE_MEGABYTES,
        class_weight: Any = None,
        verbose: bool = False,
        max_iter: int = -1,
        decision_function_shape: str = "ovr",
        break_ties: bool = False,
        random_state: Any = None,
    ) -> None:
        self._keep_parameters(locals())

    def _solve_pair(self, gram: Gram, pair: Pair, settings: Settings) -> problems.Machine:
        return problems.nu_classification(gram, pair.signs, pair.weights, self.nu, settings)
