"""A fitted estimator together with the way in which its table was read."""

import warnings
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.utils import get_tags

from .dataset import Dataset
from .formats.frame import table_of
from .matching import BY_POSITION, match
from .review import check_blank_columns, note_far_rows, refuse_gaps
from .schema import Column, Schema


@dataclass(repr=False)
class TableModel:
    """What `askey fit` saves. It reads a DataFrame as the command line reads a file.

    `profile` has each feature's `low`, `high` and share of `blank` cells in training, and
    `summary` is the result that the command printed. Fitted attributes, such as `leaderboard_`,
    are the estimator's.
    """

    estimator: Any
    schema: Schema
    profile: pd.DataFrame | None = None
    summary: dict[str, Any] = field(default_factory=dict)

    @classmethod
    def around(cls, estimator: Any) -> "TableModel":
        """For an estimator that was fitted in Python, with the columns that it remembers."""
        names = getattr(estimator, "feature_names_in_", None)
        has_header = names is not None
        if names is None:
            names = [f"column {position + 1}" for position in range(estimator.n_features_in_)]
        categories = _categories(estimator)
        features = tuple(
            Column(name, "category", levels=tuple(categories[at]))
            if at in categories
            else Column(name, "number")
            for at, name in enumerate(names)
        )
        targets: tuple[Column, ...]
        classes = getattr(estimator, "classes_", (-1, 1) if hasattr(estimator, "offset_") else ())
        if len(classes):
            targets = (Column("prediction", "category", levels=tuple(map(str, classes))),)
        else:
            row = pd.DataFrame(np.zeros((1, len(names))), columns=names)
            size = np.size(estimator.predict(row if has_header else row.to_numpy()))
            numbers = [f"_{number + 1}" for number in range(size)] if size > 1 else [""]
            targets = tuple(Column(f"prediction{number}", "number") for number in numbers)
        task = "classification" if len(classes) else "regression"
        layout = tuple(column.name for column in (*features, *targets))
        return cls(estimator, Schema(task, features, targets, layout, has_header, from_file=False))

    def __getattr__(self, name: str) -> Any:
        if name.endswith("_") and not name.startswith("_"):
            return getattr(self.estimator, name)
        raise AttributeError(f"TableModel has no attribute {name!r}; see its estimator.")

    def __repr__(self) -> str:
        return f"TableModel({self.estimator!r})"

    @property
    def classes_(self) -> np.ndarray:
        """The labels as pandas reads them from a file: numbers or booleans if they all are."""
        spelled = self.estimator.classes_
        if sorted(label.lower() for label in spelled) == ["false", "true"]:
            return np.array([label.lower() == "true" for label in spelled])
        numbers = pd.to_numeric(spelled, errors="coerce")
        return numbers if len(set(numbers[~np.isnan(numbers)])) == len(spelled) else spelled

    def predict(self, X: Any) -> np.ndarray:
        """For a DataFrame with the training file's columns, in any order and among others."""
        if self.schema.task == "classification":
            return self.classes_[self.predict_proba(X).argmax(1)]
        return self.estimator.predict(self._read(X))

    def predict_proba(self, X: Any) -> np.ndarray:
        """(rows, classes), in the order of `classes_`."""
        return self.estimator.predict_proba(self._read(X))

    def predict_interval(self, X: Any, coverage: float = 0.9) -> np.ndarray:
        """(rows, 2), or (rows, targets, 2)."""
        return self.estimator.predict_interval(self._read(X), coverage)

    def inputs(self, features: Any) -> Any:
        """A dataset's features in the form that the estimator was fitted on."""
        if self.schema.from_file:
            return features
        if sparse.issparse(features):
            return features if get_tags(self.estimator).input_tags.sparse else features.toarray()
        features = features.copy()
        for position, values in _categories(self.estimator).items():
            cells = features.iloc[:, position]
            features.isetitem(position, cells.cat.rename_categories(values))
        return features if self.schema.has_header else features.to_numpy()

    def review(self, data: Dataset) -> None:
        """Refuse gaps that the model cannot bridge, and note rows far from the training's."""
        if not sparse.issparse(data.features):
            if hasattr(self.estimator, "feature_weights_"):
                check_blank_columns(data, self.estimator.feature_weights_, self.profile)
            else:
                refuse_gaps(data)
        if self.profile is not None:
            note_far_rows(data, self.profile)

    def _read(self, X: Any) -> Any:
        if self.schema.sparse_range:
            return X
        data = match(table_of(X), self.schema)
        self.review(data)
        for note in data.notes:
            if note != BY_POSITION:
                warnings.warn(note, stacklevel=3)
        return data.features


def _categories(estimator: Any) -> dict[int, dict[str, Any]]:
    """For each of an Auto estimator's columns of categories, those by their spelling."""
    columns = estimator.encoding_.categories if hasattr(estimator, "encoding_") else ()
    return {
        position: {str(level): level for level in levels if level is not None}
        for position, levels in enumerate(columns)
        if levels is not None
    }
