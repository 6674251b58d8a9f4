"""The classes that a model file may hold, and what it keeps of each.

The names in quotes here are the format, and must stay as they are for old files to load. Classes
may move, and attributes may be renamed on the right-hand side of a `fitted` or `parameters` entry.
"""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from inspect import signature
from typing import Any

from sklearn import model_selection, preprocessing
from sklearn.pipeline import Pipeline

from .. import kernels
from ..kernels.rescaling import Rescaling
from ..kernels.tiles import Basis
from ..models._stream import Stream
from ..models.coefficient import CoefficientClassifier, CoefficientRegressor
from ..models.kernel_ridge import KernelRidgeCV
from ..models.krein import KreinSVC
from ..models.one_class import OneClassSVM
from ..models.svc import SVC, NuSVC
from ..models.svr import SVR, NuSVR
from ..selection.auto import AutoClassifier, AutoRegressor
from ..selection.blend import Member
from ..selection.calibration import Calibration
from ..selection.columns import Encoding
from ..selection.learners import Expansion
from ..selection.search import KernelSearchCV
from ..selection.views import FeatureMap
from ..solvers.least_squares.factors import Factor
from ..solvers.least_squares.intervals import Intervals, _Spread
from ..solvers.least_squares.moments import Moments, Sums
from ..solvers.least_squares.sampling import RowSample
from ..tables.model import TableModel
from ..tables.schema import Column, Schema
from . import restoring


@dataclass(frozen=True)
class Layout:
    """How one class is stored. Both mappings go from a name in the file to an attribute.

    `parameters` are given to the constructor, and by default are all that it takes. `fitted` are
    set afterwards, as far as the object had them. `restore` then checks a fitted object and works
    out the attributes in `rebuilt`.
    """

    cls: type
    fitted: Mapping[str, str] = field(default_factory=dict)
    restore: Callable[[Any], None] | None = None
    rebuilt: tuple[str, ...] = ()
    parameters: Mapping[str, str] | None = None

    def parameter_names(self) -> Mapping[str, str]:
        return self.parameters or {name: name for name in signature(self.cls).parameters}

    def split(self, value: Any) -> tuple[dict[str, Any], dict[str, Any]]:
        """The object's parameters and fitted state, by their names in the file."""
        state = getattr(value, "__dict__", {})
        passed_on = state.get("cvargs", {})  # a repeated splitter keeps n_splits there
        parameters = {
            name: passed_on[key] if key in passed_on else getattr(value, key)
            for name, key in self.parameter_names().items()
        }
        if not self.cls.__module__.startswith("askey"):
            # Another version of scikit-learn may lack a parameter, which matters only if it is set.
            usual = signature(self.cls).parameters
            parameters = {k: v for k, v in parameters.items() if v is not usual[k].default}
        return parameters, {name: state[key] for name, key in self.fitted.items() if key in state}

    def join(self, parameters: dict[str, Any], fitted: dict[str, Any]) -> Any:
        """The inverse of `split`."""
        names = self.parameter_names()
        if unknown := (parameters.keys() - names) | (fitted.keys() - self.fitted):
            raise ValueError(f"unknown fields {sorted(unknown)}, perhaps from a newer askey")
        value = self.cls(**{names[name]: given for name, given in parameters.items()})
        for name, learned in fitted.items():
            setattr(value, self.fitted[name], learned)
        if self.restore and (fitted or not self.fitted):
            self.restore(value)
        return value


def _public(names: str) -> dict[str, str]:
    """Public fitted attributes, which are stored without their last underscore."""
    return {name: f"{name}_" for name in names.split()}


def _same(names: str) -> dict[str, str]:
    return {name: name for name in names.split()}


def _record(cls: type, names: str, **renamed: str) -> Layout:
    """A class that its constructor's arguments describe in full."""
    return Layout(cls, parameters=_same(names) | renamed)


def _kernel(cls: type, learned: str = "") -> Layout:
    return Layout(cls, _public(f"{_COLUMNS} {learned}"))


_COLUMNS = "n_features_in feature_names_in"
_ORTHOGONAL = "rescaling width mean_diagonal"
_KERNELS = {
    "AskeyWilson": _kernel(kernels.AskeyWilson, _ORTHOGONAL),
    "Chebyshev": _kernel(kernels.Chebyshev, _ORTHOGONAL),
    "Gegenbauer": _kernel(kernels.Gegenbauer, _ORTHOGONAL),
    "Hermite": _kernel(kernels.Hermite, _ORTHOGONAL),
    "Legendre": _kernel(kernels.Legendre, _ORTHOGONAL),
    "Gaussian": _kernel(kernels.Gaussian, "gamma"),
    "Exponential": _kernel(kernels.Exponential, "gamma"),
    "Laplacian": _kernel(kernels.Laplacian, "gamma"),
    "Matern": _kernel(kernels.Matern, "length_scale"),
    "Triangular": _kernel(kernels.Triangular, "width"),
    "TL1": _kernel(kernels.TL1, "rho"),
    "Linear": _kernel(kernels.Linear),
    "Polynomial": _kernel(kernels.Polynomial, "gamma"),
    "Sigmoid": _kernel(kernels.Sigmoid, "gamma"),
    "Constant": _kernel(kernels.Constant),
    "Sum": _kernel(kernels.Sum, "terms"),
    "Product": _kernel(kernels.Product, "terms"),
    "OnColumns": _kernel(kernels.OnColumns, "kernel columns"),
    "Weighted": _kernel(kernels.Weighted, "kernel"),
    "Frozen": _kernel(kernels.Frozen),
    "Precomputed": _kernel(kernels.Precomputed),
    "Rescaling": _record(Rescaling, "method columns knots levels"),
}


def _svm(cls: type, learned: str = "") -> Layout:
    solution = "kernel support support_vectors n_support dual_coef intercept"
    fitted = _public(f"{_COLUMNS} {solution} shape_fit fit_status n_iter {learned}")
    fitted["float32_suffices"] = "_float32_suffices"
    return Layout(cls, fitted, restoring.svm, ("_basis", "_coefficients"))


_PAIRWISE = "classes class_weight margin"
_SVMS = {
    "SVC": _svm(SVC, _PAIRWISE),
    "NuSVC": _svm(NuSVC, _PAIRWISE),
    "KreinSVC": _svm(KreinSVC, _PAIRWISE),
    "SVR": _svm(SVR),
    "NuSVR": _svm(NuSVR),
    "OneClassSVM": _svm(OneClassSVM, "offset"),
}


def _least_squares(cls: type, learned: str, **private: str) -> Layout:
    fitted = _public(f"{_COLUMNS} kernel centers dual_coef intercept {learned}") | private
    return Layout(cls, fitted, restoring.least_squares, ("_basis", "_single_target"))


_LAM = "lam lam_grid lam_scores"
_INTERVALS = {"intervals": "_intervals", "landmarks": "_landmarks"}
_STREAM = {"stream": "_stream", "seed": "_seed"}
_LEAST_SQUARES = {
    "CoefficientRegressor": _least_squares(
        CoefficientRegressor, f"{_LAM} delta", **_INTERVALS, **_STREAM
    ),
    "CoefficientClassifier": _least_squares(CoefficientClassifier, f"{_LAM} classes", **_STREAM),
    "KernelRidgeCV": _least_squares(KernelRidgeCV, "alpha alpha_grid alpha_scores", **_INTERVALS),
    "Basis": _record(Basis, "kernel", centers="Z"),
    "Intervals": _record(Intervals, "spreads rows_per_band"),
    "Spread": _record(_Spread, "knots coef intercept limits bands quantiles"),
    "Stream": _record(Stream, "sample folds rows_seen reach evidence fit_sums floor"),
    "RowSample": _record(RowSample, "X y weights draws threshold"),
    "Factor": _record(Factor, "rows weight mean root"),
    "Sums": _record(Sums, "folds rotation floor"),
    "Moments": _record(Moments, "rows weight mean scatter"),
}

_AUTO = f"{_COLUMNS} encoding members leaderboard feature_weights best_params selection_score"
_BEST = "best_estimator best_index best_params best_score"
_SELECTION = {
    "KernelSearchCV": Layout(
        KernelSearchCV,
        _public(f"feature_names_in cv_results n_splits multimetric refit_time {_BEST}"),
        restoring.search,
        ("scorer_",),
    ),
    "AutoClassifier": Layout(
        AutoClassifier, _public(f"{_AUTO} classes calibration"), restoring.auto
    ),
    "AutoRegressor": Layout(
        AutoRegressor,
        _public(f"{_AUTO} target_centre target_scale")
        | _INTERVALS
        | {"landmark_kernel": "_landmark_kernel", "single_target": "_single_target"},
        restoring.auto,
    ),
    "Encoding": _record(Encoding, "categories gaps owners numeric stays_sparse"),
    "Member": _record(Member, "feature_map model calibration weight"),
    "FeatureMap": _record(FeatureMap, "fill rescaling centre scale metric"),
    "Expansion": Layout(Expansion, rebuilt=("_basis",)),
    "Calibration": _record(Calibration, "sharpness bias"),
}

_TABLES = {
    "TableModel": Layout(
        TableModel,
        restore=restoring.table_model,
        parameters=_same("estimator schema profile summary"),
    ),
    "Schema": _record(Schema, "task features targets layout has_header sparse_range from_file"),
    "Column": _record(Column, "name kind unit day_first levels has_words"),
}


def _scaler(cls: type, learned: str) -> Layout:
    return Layout(cls, _public(f"{_COLUMNS} n_samples_seen scale {learned}"))


_SPLITTERS = """KFold StratifiedKFold GroupKFold StratifiedGroupKFold RepeatedKFold
    RepeatedStratifiedKFold ShuffleSplit StratifiedShuffleSplit GroupShuffleSplit TimeSeriesSplit
    LeaveOneOut LeaveOneGroupOut PredefinedSplit"""
# Of scikit-learn's classes, only documented parameters and attributes are kept.
_SCIKIT_LEARN = {
    "Pipeline": _record(Pipeline, "steps"),
    "StandardScaler": _scaler(preprocessing.StandardScaler, "mean var"),
    "MinMaxScaler": _scaler(preprocessing.MinMaxScaler, "min data_min data_max data_range"),
    "MaxAbsScaler": _scaler(preprocessing.MaxAbsScaler, "max_abs"),
    **{name: Layout(getattr(model_selection, name)) for name in _SPLITTERS.split()},
}

LAYOUTS = _KERNELS | _SVMS | _LEAST_SQUARES | _SELECTION | _TABLES | _SCIKIT_LEARN
