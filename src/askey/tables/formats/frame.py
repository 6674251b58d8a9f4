"""A DataFrame or an array as a `Table`."""

from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from ..spelling import trim
from ..table import Table


def table_of(rows: Any) -> Table:
    """All but numbers become text, so that they are read as a file's cells would be."""
    frame = pd.DataFrame(rows)
    is_numbered = frame.columns.dtype.kind == "i" and frame.columns.max() <= frame.shape[1]

    def column_of(position: int) -> pa.Array:
        cells = frame.iloc[:, position]
        if isinstance(cells.dtype, np.dtype) and cells.dtype.kind in "iuf":
            return pa.array(cells.to_numpy(), from_pandas=True)
        texts = cells.astype("string").to_numpy(object, na_value=None)
        return trim(pa.array(texts, pa.large_string()))

    headings = ["" if is_numbered else " ".join(str(name).split()) for name in frame.columns]
    return Table(headings, column_of, np.arange(1, len(frame) + 1), "row", decimal=".")
