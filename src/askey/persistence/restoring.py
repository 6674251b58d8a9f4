"""Checking a loaded model, and rebuilding what a file leaves out because it can be derived.

Compiled code checks no bounds, so every shape is compared here before anything computes with it.
"""

import warnings
from contextlib import suppress
from math import comb
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.base import is_classifier
from sklearn.metrics import check_scoring

from ..arrays import Array, all_finite, to_dense
from ..kernels import Precomputed
from ..kernels.matrix import NonFiniteKernelError
from ..kernels.tiles import Basis
from ..selection.learners import Expansion
from ..solvers.least_squares.moments import FOLDS


def svm(model: Any) -> None:
    size, n_classes = len(model.support_), len(model.classes_) if is_classifier(model) else 2
    _expect("dual_coef", model.dual_coef_, n_classes - 1, size)
    _expect("intercept", model.intercept_, comb(n_classes, 2))
    _expect("n_support", model.n_support_, n_classes if is_classifier(model) else 1)
    if model.n_support_.sum() != size or model.n_support_.min() < 0:
        raise ValueError("n_support does not count the support vectors")
    centers = model.support_ if isinstance(model.kernel_, Precomputed) else model.support_vectors_
    model._basis = _basis(model, centers, size)
    model._coefficients = model._coefficient_matrix(to_dense(model.dual_coef_))
    _try_out(model, model._decision_values)


def least_squares(model: Any) -> None:
    size, *outputs = model.dual_coef_.shape
    model._basis, model._single_target = _basis(model, model.centers_, size), not outputs
    n_outputs = outputs[0] if outputs else 1
    _expect("dual_coef", model.dual_coef_, size, *outputs[:1])
    _expect("intercept", model.intercept_, *outputs)
    if hasattr(model, "classes_") and len(model.classes_) != max(n_outputs, 2):
        raise ValueError("the classes do not match the coefficients")
    if hasattr(model, "predict_interval"):
        landmarks = model._landmarks.Z
        _basis(model, landmarks, landmarks.shape[0])
        features = np.zeros((1, landmarks.shape[0]))
        for spread, _ in zip(model._intervals.spreads, range(n_outputs), strict=True):
            spread.bounds(features, np.zeros(1), 0.25)
    if getattr(model, "_stream", None) is not None:
        _check_stream(model._stream, size, model.n_features_in_, n_outputs)
    _try_out(model, model._decide)


def search(model: Any) -> None:
    model.scorer_ = model._named_scorers() or check_scoring(model.estimator, model.scoring)


def auto(model: Any) -> None:
    encoding, width = model.encoding_, model.n_features_in_
    _expect("the feature weights", model.feature_weights_.to_numpy(), width)
    row: Any = sparse.csr_array((1, width))
    if not encoding.stays_sparse:
        row = pd.DataFrame(row.toarray(), columns=getattr(model, "feature_names_in_", None))
    n_outputs = len(model.classes_ if is_classifier(model) else model.target_scale_)
    for member in model.members_:
        if isinstance(expansion := member.model, Expansion):
            size, columns = expansion.coef.shape
            mapped = member.feature_map.apply(encoding.apply(row))
            _expect("a member's centres", expansion.centers, size, mapped.shape[1])
            _expect("a member's coefficients", expansion.coef, size, columns)
            _expect("a member's intercept", expansion.intercept, columns)
            if columns != n_outputs and (columns, n_outputs, is_classifier(model)) != (1, 2, True):
                raise ValueError("a member does not have the model's outputs")
    with suppress(NonFiniteKernelError), warnings.catch_warnings(action="ignore"):
        if is_classifier(model):
            model.predict(row)
        else:
            _expect("the targets' centres", model.target_centre_, n_outputs)
            model.predict_interval(row)


def table_model(model: Any) -> None:
    schema, estimator = model.schema, model.estimator
    start, stop = schema.sparse_range or (0, len(schema.features))
    labels = {label for column in schema.targets for label in column.levels}
    classes = set(getattr(estimator, "classes_", ()))
    if stop - start != estimator.n_features_in_ or labels != classes:
        raise ValueError("the table's columns do not match the estimator")


def _check_stream(stream: Any, size: int, n_features: int, n_outputs: int) -> None:
    sample, width = stream.sample, size + n_outputs
    n_rows = len(sample.weights)
    _expect("the sample's rows", sample.X, n_rows, n_features)
    _expect("the sample's targets", sample.y, n_rows, n_outputs)
    _expect("the sample's draws", sample.draws, n_rows)
    if stream.folds is not None:
        for fold, _ in zip(stream.folds, range(FOLDS), strict=True):
            _expect("a fold's mean", fold.mean, width)
            _expect("a fold's root", fold.root, width, width)
    if (sums := stream.fit_sums) is not None:
        for fold, _ in zip(sums.folds, range(FOLDS), strict=True):
            _expect("a fold's mean", fold.mean, width)
            _expect("a fold's scatter", fold.scatter, width, width)
        if sums.rotation is not None:
            _expect("the sums' rotation", sums.rotation, size, size)


def _basis(model: Any, centers: Array, size: int) -> Basis:
    width = model.n_features_in_
    if len(getattr(model, "feature_names_in_", range(width))) != width:
        raise ValueError("the feature names do not match the features")
    if not isinstance(model.kernel_, Precomputed):
        _expect("the centres", centers, size, width)
    elif centers.shape != (size,) or ((centers < 0) | (centers >= width)).any():
        raise ValueError("the centres are not among the training rows")
    return Basis(model.kernel_, centers)


def _try_out(model: Any, decide: Any) -> None:
    """One row through the model, which finds any fault in the kernel's own state."""
    centers = model._basis.Z
    has_rows = centers.ndim == 2 and centers.shape[0]
    with suppress(NonFiniteKernelError):  # says nothing about other rows
        decide(centers[:1] if has_rows else np.zeros((1, model.n_features_in_)))


def _expect(name: str, array: Array, *shape: int) -> None:
    if np.shape(array) != shape:
        raise ValueError(f"{name} has shape {np.shape(array)}, not {shape}")
    array = np.asarray(array) if np.isscalar(array) else array
    if array.dtype.kind not in "iuf" or not all_finite(array):
        raise ValueError(f"{name} does not hold finite numbers")
