"""Dask collections as blocks of rows, and lazy prediction. Dask is imported only on use."""

import warnings
from collections.abc import Callable
from copy import copy
from functools import partial, wraps
from operator import call
from typing import Any, TypeVar, cast

import numpy as np

from ..arrays import spans

Method = TypeVar("Method", bound=Callable[..., Any])

_FAN_IN = 4


def is_lazy(X: Any) -> bool:
    return hasattr(type(X), "__dask_graph__")


def row_blocks(X: Any) -> tuple[list[Any], list[float]]:
    """A collection's delayed blocks of whole rows, and their lengths (NaN where unknown)."""
    # Optimising could merge one collection's partitions and not those of its targets.
    if not hasattr(X, "chunks"):
        return X.to_delayed(optimize_graph=False), [np.nan] * X.npartitions
    whole_rows = (
        X.rechunk(dict.fromkeys(range(1, X.ndim), -1)) if X.npartitions > X.numblocks[0] else X
    )
    return list(whole_rows.to_delayed(optimize_graph=False).ravel()), list(X.chunks[0])


def blockwise(method: Method) -> Method:
    """Let an estimator's method of X return a lazy Dask array when X is a Dask collection."""

    @wraps(method)
    def dispatch(self: Any, X: Any, *args: Any, **kwargs: Any) -> Any:
        if is_lazy(X):
            fitted = getattr(copy(self), method.__name__)  # a later fit must not change the result
            return _lazily(lambda block: fitted(block, *args, **kwargs), X)
        return method(self, X, *args, **kwargs)

    return cast(Method, dispatch)


def _predicted(predict: Callable[[Any], Any], empty: np.ndarray, block: Any) -> np.ndarray:
    return np.asarray(predict(block)) if block.shape[0] else empty


def _lazily(predict: Callable[[Any], Any], X: Any) -> Any:
    import dask.array as da

    with warnings.catch_warnings(action="ignore"):
        empty = np.asarray(predict(_made_up_row(X)))[:0]  # checks X's columns, and shows the form
    task = shared(partial(_predicted, predict, empty))
    parts = [
        da.from_delayed(task(block), (rows, *empty.shape[1:]), meta=empty)
        for block, rows in zip(*row_blocks(X), strict=True)
    ]
    return da.concatenate(parts, allow_unknown_chunksizes=True)


def _made_up_row(X: Any) -> Any:
    if not hasattr(X, "columns"):
        return np.full((1, *X.shape[1:]), _made_up_value(X.dtype))
    import pandas as pd

    return pd.DataFrame([list(map(_made_up_value, X.dtypes))], columns=X.columns)


def _made_up_value(dtype: Any) -> Any:
    """Zero, as the kind of value that the column holds. Text too may be read as numbers."""
    if dtype.kind in "biufc":
        return 0.0
    import pandas as pd

    if isinstance(dtype, pd.CategoricalDtype):
        return _made_up_value(dtype.categories.dtype)
    dated = {"M": pd.Timestamp(0, tz=getattr(dtype, "tz", None)), "m": pd.Timedelta(0)}
    return dated.get(dtype.kind, "0")


def aligned_blocks(X: Any, *companions: Any) -> list[tuple[Any, ...]]:
    """X's blocks, each with the same rows of every companion (targets or weights, or None)."""
    import dask
    import dask.array as da

    blocks, lengths = row_blocks(X)
    columns = [blocks]
    for companion in companions:
        if companion is None or np.isscalar(companion):
            columns.append([companion] * len(blocks))
            continue
        if not is_lazy(companion):
            companion = da.from_array(np.asarray(companion), chunks=-1)
        parts, own = row_blocks(companion)
        partitioned_alike = len(parts) == len(blocks) and np.isnan(own).any()
        if own != lengths and not partitioned_alike:
            lengths = list(dask.compute(*(block.shape[0] for block in blocks)))
            if hasattr(companion, "chunks"):
                companion = copy(companion).compute_chunk_sizes()
            else:
                companion = companion.to_dask_array(lengths=True)
            if companion.shape[0] != sum(lengths):
                counts = [sum(lengths), companion.shape[0]]
                raise ValueError(
                    f"Found input variables with inconsistent numbers of samples: {counts}"
                )
            parts = row_blocks(companion.rechunk({0: tuple(lengths)}))[0]
        columns.append(parts)
    return list(zip(*columns, strict=True))


def shared(function: Callable[..., Any]) -> Callable[..., Any]:
    """`dask.delayed(function)`, with the function and all it holds stored once in the graph."""
    import dask

    return partial(dask.delayed(call), dask.delayed(lambda: function)())


def reduced(merge: Callable[[list[Any]], Any], parts: list[Any]) -> Any:
    """Compute `merge` of all the delayed parts, by a tree whose shape fixes the rounding."""
    task = shared(merge)
    while len(parts) > 1:
        parts = [task(parts[span]) for span in spans(len(parts), _FAN_IN)]
    return parts[0].compute()
