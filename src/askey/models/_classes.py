"""Class labels and class weights."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from ..arrays import Array, is_tensor, placed_like


def encode_classes(
    y: np.ndarray, weights: np.ndarray, class_weight: Any = None
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """(classes, each row's class number, each class's weight).

    A class without weight is left out as if its rows were not there, and they get the number -1.
    """
    classes, labels = _unique(y)
    totals = np.bincount(labels, weights, len(classes))
    factors = _class_factors(classes, totals, class_weight)
    present = totals * factors > 0
    if present.sum() < 2:
        counted = "" if present.all() else " with positive sample_weight and class_weight"
        raise ValueError(
            f"The number of classes has to be greater than one; got {present.sum()} class{counted}."
        )
    numbers = np.where(present, np.cumsum(present) - 1, -1)
    return classes[present], numbers[labels], factors[present]


def _unique(y: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    if y.dtype != object:
        return np.unique(y, return_inverse=True)
    # Hashing is many times faster than sorting Python objects.
    values = y.tolist()
    numbers = {label: number for number, label in enumerate(sorted(set(values)))}
    return np.fromiter(numbers, object), np.fromiter(map(numbers.__getitem__, values), np.intp)


def _class_factors(classes: np.ndarray, totals: np.ndarray, class_weight: Any) -> np.ndarray:
    if class_weight is None:
        return np.ones(len(classes))
    if isinstance(class_weight, str) and class_weight == "balanced":
        share = totals.sum() / np.count_nonzero(totals)
        return np.divide(share, totals, out=np.zeros(len(classes)), where=totals > 0)
    if not isinstance(class_weight, Mapping):
        raise ValueError(f"class_weight must be None, 'balanced' or a dict, got {class_weight!r}.")
    labels = classes.tolist()
    unnamed = [label for label in labels if label not in class_weight]
    # A key without a class is harmless in a fold that lacks it, but beside an unnamed class it
    # is most likely a misspelling.
    if unnamed and len(labels) - len(unnamed) < len(class_weight):
        raise ValueError(f"The classes, {unnamed}, are not in class_weight")
    factors = np.array([class_weight.get(label, 1.0) for label in labels], dtype=float)
    if not (np.isfinite(factors) & (factors >= 0)).all():
        raise ValueError(f"class_weight must be finite and not negative, got {class_weight!r}.")
    return factors


def labels_like(labels: np.ndarray, X: Array) -> Array:
    """Predicted labels, on X's device if X is a tensor and they are numbers."""
    return placed_like(labels, X) if is_tensor(X) and labels.dtype.kind in "biuf" else labels
