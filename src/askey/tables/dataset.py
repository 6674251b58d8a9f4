"""What a read hands to the commands."""

from dataclasses import dataclass, replace
from itertools import pairwise
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from .schema import Schema
from .wording import TableError


@dataclass
class Dataset:
    """Rows ready for a model, in the order of the file or, if there are `times`, of those.

    `features` has float64 columns (numbers, and dates as days since 1970) and categorical ones,
    with NaN for a missing value; from a LIBSVM file it is a CSR matrix. `targets` is typed alike
    and may have no columns. `lines` holds each row's 1-based place in the file. `notes` tell the
    user what was left out or reinterpreted. `groups` and `times` bear their columns' names.
    """

    features: pd.DataFrame | sparse.csr_matrix
    targets: pd.DataFrame
    lines: np.ndarray
    schema: Schema
    notes: list[str]
    groups: pd.Series | None = None
    times: pd.Series | None = None

    @property
    def y(self) -> np.ndarray:
        """Labels as spelled, or numbers: shape (rows,) for one target, else (rows, targets)."""
        values = self.targets.to_numpy()
        return values[:, 0] if values.shape[1] == 1 else values

    def take(self, rows: np.ndarray | slice) -> "Dataset":
        """The rows at some positions, or where a mask is true."""

        def part(values: Any) -> Any:
            if isinstance(values, pd.DataFrame | pd.Series):
                return values.iloc[rows].reset_index(drop=True)
            return None if values is None else values[rows]

        by_row = ("features", "targets", "lines", "groups", "times")
        return replace(self, **{name: part(getattr(self, name)) for name in by_row})

    def start_times(self) -> np.ndarray:
        """Each row's time or, if there are groups, the time of its group's first row."""
        assert self.times is not None
        if self.groups is None:
            return self.times.to_numpy()
        return self.times.groupby(self.groups, observed=True).transform("min").to_numpy()

    def forward_folds(
        self, count: int = 5, start: float = 1 / 3, least_times: int = 1
    ) -> list[tuple[np.ndarray, np.ndarray]]:
        """At most `count` (train, test) splits that each test on rows later than it trains on.

        The tests share the rows after the first `start` of them. Neither a time nor a group is
        ever on both sides, and each split trains on at least `least_times` different times.
        """
        starts = self.start_times()
        changes = (np.flatnonzero(np.diff(starts)) + 1)[least_times - 1 :]
        if not len(changes):
            what = "rows have" if self.groups is None else "groups start at"
            raise TableError(f"the {what} too few different times to hold out the later ones")
        wanted = len(starts) * np.linspace(start, 1, count, endpoint=False)
        edges = np.unique([changes[np.abs(changes - at).argmin()] for at in wanted])
        times = np.asarray(self.times)
        return [
            (np.flatnonzero(times[:first] < starts[first]), np.arange(first, end))
            for first, end in pairwise([*edges, len(starts)])
        ]
