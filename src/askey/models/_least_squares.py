"""What the least-squares estimators share: choosing a route, the fitted model, intervals."""

from functools import partial
from numbers import Integral
from typing import Any, Self

import numpy as np
from sklearn.base import MultiOutputMixin
from sklearn.utils import check_random_state

from ..arrays import Array, namespace, placed_like, spans, to_host
from ..kernels import Kernel
from ..kernels.tiles import Basis
from ..kernels.validation import as_rows
from ..solvers.least_squares.centers import CANDIDATES_PER_CENTER, spread_centers
from ..solvers.least_squares.intervals import fit_intervals, landmark_count
from ..solvers.least_squares.moments import FoldedRows
from ..solvers.least_squares.sampling import RowSample, fold_keys, lowest_distinct, row_hashes
from ..solvers.least_squares.second_pass import SecondPass
from ._base import KernelModel, all_or_nothing
from ._dask import blockwise, is_lazy
from ._scores import Regressor
from ._stream import sample_size
from ._training import (
    Objective,
    Trained,
    center_gram,
    require_room,
    train_exact,
    train_from_moments,
    train_huber_on_centers,
)

EXACT_ROWS = 5000  # distinct ones, up to which centers="auto" is exact
AUTO_CENTERS = 2000
_INTERVAL_ROWS = 2**15
_LARGEST_TARGET = 1e140


class LeastSquaresModel(KernelModel):
    """f(x) = sum_j dual_coef_[j] kernel_(x, centers_[j]) + intercept_."""

    centers: Any
    fit_intercept: bool
    random_state: Any
    _single_target: bool

    def _objective(self, seed: int) -> Objective:
        """The parameters, checked."""
        raise NotImplementedError

    def _learn_targets(self, y: np.ndarray) -> None:
        """Note the form of the targets, from the rows of positive weight."""
        raise NotImplementedError

    def _encoded(self, y: np.ndarray) -> np.ndarray:
        """The float64 targets (rows, t) of the least-squares problem."""
        raise NotImplementedError

    def _row_weights(self, weights: np.ndarray) -> np.ndarray:
        return weights

    def _remember(self, trained: Trained, rows: RowSample, seen: int) -> None:
        """Keep what is needed to go on from this fit to `seen` rows."""

    @all_or_nothing
    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Fit afresh. X may also be sparse, memory-mapped, a tensor or a Dask collection."""
        objective = self._objective(self._new_seed())
        if is_lazy(X):
            from ._distributed import train_distributed  # which imports Dask

            self._store(train_distributed(self, objective, X, y, sample_weight))
            return self
        X, y, weights = self._validate_batch(X, y, sample_weight, reset=True)
        self._learn_targets(y if weights.all() else y[weights > 0])
        rows = RowSample.of(X, self._encoded(y), self._row_weights(weights), [objective.seed])
        self._store(self._train(objective, rows))
        return self

    def _train(self, objective: Objective, rows: RowSample) -> Trained:
        kernel = self._fitted_kernel(rows.X, rows.weights)
        hashes = row_hashes(rows.X, objective.seed)
        Z = self._choose_centers(kernel, rows, hashes)
        if Z is None:
            trained = train_exact(objective, kernel, rows, hashes)
            self._remember(trained, rows, len(hashes))
            return trained
        size = Z.shape[0]
        basis = Basis(kernel, Z)
        folded = FoldedRows(basis, rows.X, rows.weights, fold_keys(rows.X, Z, objective.seed))
        if objective.huber:
            return train_huber_on_centers(objective, folded, rows)
        folds = folded.moments(rows.y)
        sample = rows.at_most(sample_size(rows.X, size))
        again = SecondPass(partial(folded.moments, rows.y))
        metric = center_gram(objective, basis, rows.X)
        trained = train_from_moments(objective, basis, folds, sample, again, metric)
        self._remember(trained, sample, len(hashes))
        return trained

    def _choose_centers(self, kernel: Kernel, rows: RowSample, hashes: np.ndarray) -> Array:
        """The user's centres, some of the distinct rows, or None for an exact fit."""
        count = self._center_count(AUTO_CENTERS)
        if count is None:
            return self._given_centers(rows.X)
        most_exact = EXACT_ROWS if self.centers == "auto" else count
        used = np.flatnonzero(rows.weights)
        if len(used) <= most_exact:
            return None
        lowest = lowest_distinct(hashes[used], max(most_exact + 1, CANDIDATES_PER_CENTER * count))
        if len(lowest) <= most_exact:
            return None
        require_room(rows.X, count, exact=False)
        return spread_centers(kernel, rows.X, used[lowest[: CANDIDATES_PER_CENTER * count]], count)

    def _center_count(self, automatic: int) -> Any:
        """How many centres to choose: infinity for "all", and None if the user gave them."""
        centers = self.centers
        if isinstance(centers, str) and centers in ("auto", "all"):
            return automatic if centers == "auto" else np.inf
        if isinstance(centers, Integral) and not isinstance(centers, bool) and int(centers) > 0:
            return int(centers)
        if isinstance(centers, list | tuple) or len(getattr(centers, "shape", ())):
            return None
        raise ValueError(
            f'centers must be "auto", "all", a positive count or an array of rows, got {centers!r}.'
        )

    def _given_centers(self, X: Array) -> Array:
        if self._is_precomputed():
            indices = np.array(to_host(self.centers))
            whole = indices.ndim == 1 and indices.dtype.kind in "iu" and len(indices)
            if not whole or indices.min() < 0 or indices.max() >= X.shape[1]:
                raise ValueError("With a precomputed kernel, centers are training rows' indices.")
            require_room(X, len(indices), exact=False)
            return indices
        names, given = getattr(self, "feature_names_in_", None), self.centers
        if names is not None and set(getattr(given, "columns", ())) == set(names):
            given = given[names]
        try:
            Z = as_rows(given, self._new_kernel().needs_numbers)
        except ValueError as error:
            raise ValueError(f"centers is not a valid array of rows: {error}") from None
        if Z.shape[1:] != X.shape[1:]:
            raise ValueError(f"centers has shape {Z.shape}, but X has shape {X.shape}.")
        require_room(X, Z.shape[0], exact=False)
        return placed_like(Z[placed_like(np.arange(Z.shape[0]), Z)], X)

    def _has_intercept(self) -> bool:
        if self.fit_intercept not in (True, False):
            raise ValueError(f"fit_intercept must be True or False, got {self.fit_intercept!r}.")
        return bool(self.fit_intercept)

    def _new_seed(self) -> int:
        if isinstance(self.random_state, Integral) and 0 <= int(self.random_state) < 2**32:
            return int(self.random_state)
        return int(check_random_state(self.random_state).randint(2**31))

    def _validate_batch(self, X: Any, y: Any, weights: Any, reset: bool) -> tuple[Array, Any, Any]:
        multi_output = isinstance(self, MultiOutputMixin)
        return self._validate_training(X, y, weights, multi_output=multi_output, reset=reset)

    def _store(self, trained: Trained) -> None:
        coef, intercept = trained.fit.coef, trained.fit.intercept
        if not (np.isfinite(coef).all() and np.isfinite(intercept).all()):
            raise ValueError("The fit overflowed: scale the features or the targets.")
        self._basis, self.centers_ = trained.basis, trained.basis.Z
        coef = np.ascontiguousarray(coef[:, 0] if self._single_target else coef)
        self.dual_coef_ = placed_like(coef, self.centers_)
        self.intercept_ = (
            float(intercept[0]) if self._single_target else placed_like(intercept, self.centers_)
        )
        self.kernel_ = trained.basis.kernel

    def _decide(self, X: Array) -> Array:
        """f at validated rows."""
        values = self._basis.product(X, placed_like(self.dual_coef_, X))
        values += self.intercept_ if self._single_target else placed_like(self.intercept_, X)
        return values


class LeastSquaresRegressor(MultiOutputMixin, Regressor, LeastSquaresModel):
    @blockwise
    def predict(self, X: Any) -> Array:
        """(rows,), or (rows, targets) if y had columns."""
        return self._decide(self._validate_rows(X))

    @blockwise
    def predict_interval(self, X: Any, coverage: float = 0.9) -> Array:
        """Lower and upper bounds for new targets: (rows, 2), or (rows, targets, 2).

        They come from out-of-sample residuals, follow the local noise, and leave half of
        1 - coverage in each tail. They assume that new rows resemble the training rows.
        """
        X = self._validate_rows(X)
        parts = []
        for span in spans(X.shape[0], _INTERVAL_ROWS):
            predictions = to_host(self._decide(X[span])).reshape(span.stop - span.start, -1)
            features = to_host(self._landmarks.block(X[span]))
            parts.append(placed_like(self._intervals.bounds(features, predictions, coverage), X))
        bounds = namespace(X).concat(parts)
        return bounds[:, 0] if self._single_target else bounds

    def _learn_targets(self, y: np.ndarray) -> None:
        self._single_target = y.ndim == 1

    def _encoded(self, y: np.ndarray) -> np.ndarray:
        if max(y.max(), -y.min()) > _LARGEST_TARGET:
            raise ValueError("y has values too large to square: scale the targets.")
        return y.reshape(len(y), -1)

    def _store(self, trained: Trained) -> None:
        X, weights, predictions, residuals, groups = trained.calibration()
        Z = trained.basis.Z
        # The noise level is learned from kernel values against a few centres, for any kind of row.
        count = landmark_count(len(weights))
        picks = np.unique(np.linspace(0, Z.shape[0] - 1, count).astype(int))
        landmarks = Basis(trained.basis.kernel, Z[placed_like(picks, Z)])
        features = to_host(landmarks.block(X))
        intervals = fit_intervals(features, predictions, residuals, weights, groups)
        super()._store(trained)
        self._landmarks, self._intervals = landmarks, intervals
