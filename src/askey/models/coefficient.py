"""Coefficient-regularized least squares, which asks nothing of the kernel."""

import warnings
from functools import partial
from typing import Any, Self

import numpy as np
from sklearn.utils.metaestimators import available_if

from ..arrays import Array, to_host
from ..kernels.validation import checked_number
from ..solvers.least_squares.factors import moments_of
from ..solvers.least_squares.sampling import RowSample
from ..solvers.least_squares.second_pass import SecondPass
from ._base import all_or_nothing
from ._classes import encode_classes, labels_like
from ._dask import blockwise, is_lazy
from ._least_squares import AUTO_CENTERS, LeastSquaresModel, LeastSquaresRegressor
from ._scores import Classifier
from ._stream import Stream, StreamUpdate, fading, sample_size
from ._training import Objective, Trained, require_room, train_from_moments

_STREAM_CENTERS = 1000  # fewer than `fit` takes, since every batch costs m^3
_KEPT_SUMS_CENTERS = 500  # past this, sums that `fit` kept for `partial_fit` would dwarf the model


def _can_stream(model: "_CoefficientModel") -> bool:
    unbounded = isinstance(model.centers, str) and model.centers == "all"
    if unbounded or model._is_precomputed() or getattr(model, "loss", None) == "huber":
        raise AttributeError('centers="all", loss="huber" and precomputed kernels need fit.')
    return True


class _CoefficientModel(LeastSquaresModel):
    lam: Any
    theta: float
    half_life: float | None
    _stream: Stream | None

    def _objective(self, seed: int) -> Objective:
        if not isinstance(self.lam, str):
            checked_number("lam", self.lam, above=0)
        elif self.lam not in ("auto", "schedule"):
            raise ValueError(f'lam must be "auto", "schedule" or a number, got {self.lam!r}.')
        elif self.lam == "schedule" and checked_number("theta", self.theta, above=0) >= 1 / 3:
            raise ValueError(f"The schedule needs 0 < theta < 1/3, got {self.theta!r}.")
        if self.half_life is not None:
            checked_number("half_life", self.half_life, above=0)
        self._seed = seed
        return Objective(self._penalties, self._has_intercept(), seed)

    def _penalties(self, weight: float, size: float) -> np.ndarray | None:
        if self.lam == "auto":
            return None
        lam = weight**-self.theta if self.lam == "schedule" else self.lam
        return np.array([lam * weight * size], dtype=float)

    def _row_weights(self, weights: np.ndarray) -> np.ndarray:
        weights = weights * fading(len(weights), self.half_life)[0]
        if not weights.any():
            raise ValueError("Every row of positive weight has faded: raise half_life.")
        return weights

    def _store(self, trained: Trained) -> None:
        super()._store(trained)
        fit, unit = trained.fit, trained.weight * trained.size
        self.lam_grid_, self.lam_scores_ = fit.penalties / unit, fit.scores
        self.lam_ = fit.penalty / unit
        if not isinstance(self.lam, str) and np.isclose(self.lam_, self.lam, 1e-12, 0):
            self.lam_ = float(self.lam)

    def _remember(self, trained: Trained, rows: RowSample, seen: int) -> None:
        self._stream = None
        if hasattr(self, "partial_fit"):
            size = trained.basis.Z.shape[0]
            sample = rows.at_most(sample_size(rows.X, size))
            wanted = size <= _KEPT_SUMS_CENTERS or self._center_count(size) is None
            kept = trained.sums if wanted and sample.threshold > 0 else None
            self._stream = Stream(sample, None, seen, fit_sums=kept)

    def _partial_fit(self, X: Any, y: Any, sample_weight: Any) -> Self:
        if is_lazy(X):
            raise ValueError("partial_fit takes rows in memory. Give Dask collections to fit.")
        first = not self.__sklearn_is_fitted__()
        objective = self._objective(self._new_seed() if first else self._seed)
        X, y, weights = self._validate_batch(X, y, sample_weight, reset=first)
        y = self._batch_targets(y, first)
        stream = None if first else self._stream_for(y)
        seed = [objective.seed, 0 if stream is None else stream.rows_seen]
        batch = RowSample.of(X, y, self._row_weights(weights), seed)
        held = 0 if first else self.centers_.shape[0]
        count = self._center_count(min(max(held, _STREAM_CENTERS), AUTO_CENTERS))
        centers = self._given_centers(X) if count is None else count
        require_room(X, count or centers.shape[0], exact=False)
        update = StreamUpdate(centers, self._fitted_kernel, objective.seed)
        if stream is None:
            stream, basis = update.start(batch)
        else:
            fade = fading(len(weights), self.half_life)[1]
            stream, basis = update.advance(stream, self._basis, batch, fade, self._decide)
        assert stream.folds is not None
        moments = partial(moments_of, stream.folds)
        again = SecondPass(moments, stream.floor, np.inf if first else self.lam_)
        self._store(train_from_moments(objective, basis, moments(), stream.sample, again))
        self._stream = stream
        return self

    def _batch_targets(self, y: np.ndarray, first: bool) -> np.ndarray:
        if first:
            self._learn_targets(y)
        return self._encoded(y)

    def _stream_for(self, y: np.ndarray) -> Stream:
        """The stream that these targets continue."""
        if self._stream is None:
            raise ValueError(
                "This model was fitted with settings that partial_fit cannot go on from."
            )
        sample, folds, rows_seen, *_ = self._stream
        if y.shape[1] != sample.y.shape[1]:
            raise ValueError(f"y has {y.shape[1]} targets, but the model has {sample.y.shape[1]}.")
        if folds is None and self._stream.fit_sums is None and sample.threshold > 0:
            warnings.warn(
                f"fit kept {len(sample.y):,} of its {rows_seen:,} rows, and partial_fit goes on "
                "from those and the fitted function. To keep the sums over all rows, start with "
                "partial_fit.",
                stacklevel=4,
            )
        return self._stream


class CoefficientRegressor(_CoefficientModel, LeastSquaresRegressor):
    """Kernel regression with a penalty on the coefficients, so any kernel will do.

    For T rows and m centres, f(x) = sum_j alpha_j K(x, c_j) + b minimises

        (1 / T) sum_t (f(x_t) - y_t)^2 + lam m sum_j alpha_j^2.

    K may be indefinite or asymmetric. An exact fit has every row as a centre and costs O(T^3);
    otherwise the rows are streamed, in O(T m^2) time and O(m^2) memory.

    Parameters
    ----------
    kernel : a kernel object, a name, a function f(X, Z) or "precomputed".
    lam : "auto" (exact leave-one-out, or 4-fold on centres), a positive number, or "schedule".
    theta : the schedule is lam = T^-theta, for 0 < theta < 1/3. It suits proofs, not use.
    loss : "squared", or "huber" for targets with outliers, which needs `fit`.
    fit_intercept : whether to fit b, which is not penalised.
    centers : "auto" (exact up to 5,000 distinct rows, then 2,000 centres; 1,000 in a new stream),
        "all", a count, or an array of rows.
    half_life : the number of later rows after which a row's weight has halved, or None.
    random_state : decides the centres and the folds.

    Attributes
    ----------
    kernel_, centers_, dual_coef_, intercept_ : the terms of f. Identical rows share a centre.
    lam_ : the penalty used.
    lam_grid_, lam_scores_ : the values tried, and their out-of-sample squared error as a share of
        the target's variance.
    delta_ : with the Huber loss, the size of residual beyond which it is linear.
    """

    def __init__(
        self,
        kernel: Any = "gaussian",
        lam: float | str = "auto",
        *,
        theta: float = 0.2,
        loss: str = "squared",
        fit_intercept: bool = True,
        centers: Any = "auto",
        half_life: float | None = None,
        random_state: Any = 0,
    ) -> None:
        self.kernel, self.lam, self.theta, self.loss = kernel, lam, theta, loss
        self.fit_intercept, self.centers = fit_intercept, centers
        self.half_life, self.random_state = half_life, random_state

    @available_if(_can_stream)
    @all_or_nothing
    def partial_fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Add a batch of rows, in bounded memory, and choose lam again."""
        return self._partial_fit(X, y, sample_weight)

    def _objective(self, seed: int) -> Objective:
        if self.loss not in ("squared", "huber"):
            raise ValueError(f'loss must be "squared" or "huber", got {self.loss!r}.')
        return super()._objective(seed)._replace(huber=self.loss == "huber")

    def _store(self, trained: Trained) -> None:
        super()._store(trained)
        self.__dict__.pop("delta_", None)
        if trained.delta is not None:
            self.delta_ = float(trained.delta[0]) if self._single_target else trained.delta
            self._stream = None


class CoefficientClassifier(Classifier, _CoefficientModel):
    """`CoefficientRegressor` on targets of +1 for a row's class and -1 for the others.

    It takes any kernel, and all classes share one factorisation. Parameters and attributes are the
    regressor's, without `loss` and with `classes_`.
    """

    def __init__(
        self,
        kernel: Any = "gaussian",
        lam: float | str = "auto",
        *,
        theta: float = 0.2,
        fit_intercept: bool = True,
        centers: Any = "auto",
        half_life: float | None = None,
        random_state: Any = 0,
    ) -> None:
        self.kernel, self.lam, self.theta = kernel, lam, theta
        self.fit_intercept, self.centers = fit_intercept, centers
        self.half_life, self.random_state = half_life, random_state

    @available_if(_can_stream)
    @all_or_nothing
    def partial_fit(self, X: Any, y: Any, classes: Any = None, sample_weight: Any = None) -> Self:
        """Add a batch of rows. The first call needs `classes`: every label that may come."""
        if not self.__sklearn_is_fitted__():
            if classes is None:
                raise ValueError("classes must be passed on the first call to partial_fit.")
            self._learn_targets(np.asarray(to_host(classes)))
        elif classes is not None and not np.array_equal(np.unique(to_host(classes)), self.classes_):
            raise ValueError(f"classes={classes!r} differs from the earlier {self.classes_!r}.")
        return self._partial_fit(X, y, sample_weight)

    @blockwise
    def decision_function(self, X: Any) -> Array:
        """(rows, classes); for two classes (rows,), positive for the second."""
        return self._decide(self._validate_rows(X))

    @blockwise
    def predict(self, X: Any) -> Array:
        values = self._decide(self._validate_rows(X))
        winners = (values > 0) * 1 if self._single_target else values.argmax(1)
        return labels_like(self.classes_[to_host(winners)], values)

    def _batch_targets(self, y: np.ndarray, first: bool) -> np.ndarray:
        if unknown := set(np.unique(y).tolist()) - set(self.classes_.tolist()):
            raise ValueError(f"y has labels that are not among the classes: {sorted(unknown)}.")
        return self._encoded(y)

    def _learn_targets(self, y: np.ndarray) -> None:
        self.classes_ = encode_classes(y, np.ones(len(y)))[0]
        self._single_target = len(self.classes_) == 2

    def _encoded(self, y: np.ndarray) -> np.ndarray:
        members = y[:, None] == self.classes_
        return 2.0 * (members[:, 1:] if self._single_target else members) - 1
