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
from .matching import match
from .options import TableError, count, quote, quote_some
from .schema import Column, Schema

_FAR = 0.5  # of the training range, beyond either end of it
_LEANED_ON = 0.05  # of the largest feature weight
_BY_CHANCE = 0.01  # a column may be wholly blank if training rows would be that often
_ANY_FEATURE = "any feature"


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
        """Refuse a blank column that the model leans on, and note rows far from the training's."""
        if isinstance(data.features, pd.DataFrame):
            self._review_gaps(data)
        if self.profile is not None:
            _note_far_rows(data, self.profile)

    def _review_gaps(self, data: Dataset) -> None:
        n_blank = pd.Series({name: cells.isna().sum() for name, cells in data.features.items()})
        if not hasattr(self.estimator, "feature_weights_"):
            if n_blank.any():
                line = data.lines[data.features[n_blank.idxmax()].isna().argmax()]
                raise TableError(
                    f"column {quote(n_blank.idxmax())} has no value on line {line}, and only the "
                    "Auto estimators take missing values"
                )
            return
        is_blank = (n_blank == len(data.lines)).to_numpy()
        is_needed = is_blank & (self.estimator.feature_weights_.to_numpy() >= _LEANED_ON)
        if self.profile is not None:
            is_needed &= self.profile["blank"].to_numpy() ** len(data.lines) < _BY_CHANCE
        if is_needed.any():
            raise TableError(
                f"the model leans on {quote_some(n_blank.index[is_needed])}, which the file leaves "
                "wholly blank; fill it in, or fit again with --ignore"
            )
        if is_blank.any():
            data.notes.append(f"No values in {quote_some(n_blank.index[is_blank])}.")

    def _read(self, X: Any) -> Any:
        if self.schema.sparse_range:
            return X
        table = table_of(X)
        data = match(table, self.schema)
        self.review(data)
        for note in data.notes:
            if not note.startswith("Columns are matched by position"):
                warnings.warn(note, stacklevel=3)
        return data.features


def profile_of(features: Any) -> pd.DataFrame:
    """A row for each column, with no range for categories. Sparse columns share one row."""
    if sparse.issparse(features):
        rows = {_ANY_FEATURE: (features.min(), features.max(), 0.0)}
    else:
        rows = {name: (*_extremes(cells), cells.isna().mean()) for name, cells in features.items()}
    return pd.DataFrame.from_dict(rows, orient="index", columns=["low", "high", "blank"])


def _extremes(cells: pd.Series) -> tuple[float, float]:
    return (np.nan, np.nan) if cells.dtype == "category" else (cells.min(), cells.max())


def _note_far_rows(data: Dataset, profile: pd.DataFrame) -> None:
    is_far, names = np.zeros(len(data.lines), bool), []
    for name, low, high, _ in profile[profile["high"] > profile["low"]].itertuples():
        is_sparse, margin = sparse.issparse(data.features), _FAR * (high - low)
        values = data.features.data if is_sparse else data.features[name].to_numpy()
        if len(far := np.flatnonzero((values < low - margin) | (values > high + margin))):
            is_far[
                np.searchsorted(data.features.indptr, far, "right") - 1 if is_sparse else far
            ] = 1
            names.append(name)
    if names:
        where = "" if sparse.issparse(data.features) else f" in {quote_some(names)}"
        data.notes.insert(
            0,
            f"{count(is_far.sum(), 'row')} far outside the training data{where}, the first on "
            f"line {data.lines[is_far.argmax()]}: predictions there are unreliable.",
        )


def _categories(estimator: Any) -> dict[int, dict[str, Any]]:
    """For each of an Auto estimator's columns of categories, those by their spelling."""
    columns = estimator.encoding_.categories if hasattr(estimator, "encoding_") else ()
    return {
        position: {str(level): level for level in levels if level is not None}
        for position, levels in enumerate(columns)
        if levels is not None
    }
