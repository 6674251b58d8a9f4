"""What a read hands to the commands."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy import sparse

from .schema import Schema


@dataclass
class Dataset:
    """Rows ready for a model, in the order of the file.

    `features` has float64 columns (numbers, and dates as days since 1970) and categorical ones,
    with NaN for a missing value; from a LIBSVM file it is a CSR matrix. `targets` and `aside`
    (group and time columns) are typed alike and may have no columns. `lines` holds each row's
    1-based place in the file. `notes` tell the user what was left out or reinterpreted.
    """

    features: pd.DataFrame | sparse.csr_matrix
    targets: pd.DataFrame
    aside: pd.DataFrame
    lines: np.ndarray
    schema: Schema
    notes: list[str]

    @property
    def y(self) -> np.ndarray:
        """Labels as spelled, or numbers: shape (rows,) for one target, else (rows, targets)."""
        values = self.targets.to_numpy()
        return values[:, 0] if values.shape[1] == 1 else values

    def keep_rows(self, kept: np.ndarray) -> None:
        """Drop the rows where the mask is False."""
        self.lines = self.lines[kept]
        self.targets = self.targets[kept].reset_index(drop=True)
        self.aside = self.aside[kept].reset_index(drop=True)
        self.features = self.features[kept]
        if isinstance(self.features, pd.DataFrame):
            self.features.index = self.targets.index
