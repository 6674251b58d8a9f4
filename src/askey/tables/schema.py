"""What was understood of a training file, for a model file to carry."""

from dataclasses import asdict, dataclass
from typing import Any, Literal

Kind = Literal["number", "date", "category"]


@dataclass(frozen=True)
class Column:
    """How a column is read: a number less its `unit`, a date, or one of the `levels`."""

    name: str
    kind: Kind
    unit: str = ""
    day_first: bool | None = None
    levels: tuple[str, ...] = ()


@dataclass(frozen=True)
class Schema:
    """The columns that a model was trained on.

    `layout` names every column of the training file in order, dropped ones too, so that a file
    without a header can be matched. A LIBSVM file has no `features`: `sparse_range` holds its
    first feature index and one past its last.
    """

    task: str
    features: tuple[Column, ...]
    targets: tuple[Column, ...]
    layout: tuple[str, ...]
    has_header: bool
    sparse_range: tuple[int, ...] = ()

    def to_dict(self) -> dict[str, Any]:
        """Plain values that `json.dumps` takes."""
        return asdict(self)

    @classmethod
    def from_dict(cls, saved: dict[str, Any]) -> "Schema":
        """The inverse of `to_dict`, also after a trip through JSON."""
        features, targets = (
            tuple(Column(**{**column, "levels": tuple(column["levels"])}) for column in saved[key])
            for key in ("features", "targets")
        )
        layout, sparse_range = tuple(saved["layout"]), tuple(saved["sparse_range"])
        return cls(saved["task"], features, targets, layout, saved["has_header"], sparse_range)
