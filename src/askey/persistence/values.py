"""Python values as JSON and back.

None, booleans, finite numbers, strings and lists stand for themselves. Any other value is an
object with a "type", which names one of the kinds below or one of the classes in `layouts`.
"""

from collections.abc import Callable
from math import isfinite
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy import sparse

from ..arrays import is_tensor, to_host
from .layouts import LAYOUTS

_NAME_OF_CLASS = {layout.cls: name for name, layout in LAYOUTS.items()}


class _Kind(NamedTuple):
    """Values of the class `cls`, stored as the list `split(value)` and rebuilt as `join(*list)`."""

    cls: Any
    split: Callable[[Any], list[Any]]
    join: Callable[..., Any]


def _join_sparse(is_matrix: bool, shape: list[int], *parts: np.ndarray) -> Any:
    matrix = (sparse.csr_matrix if is_matrix else sparse.csr_array)(parts, shape=tuple(shape))
    matrix.check_format(full_check=True)
    if (np.diff(matrix.indptr) < 0).any():  # SciPy looks only if there are entries
        raise ValueError("a sparse matrix has rows of negative length")
    return matrix


def _split_sparse(matrix: Any) -> list[Any]:
    rows = matrix.tocsr()
    return [sparse.isspmatrix(matrix), list(rows.shape), rows.data, rows.indices, rows.indptr]


def _join_objects(shape: list[int], items: list[Any]) -> np.ndarray:
    return np.fromiter(items, object, len(items)).reshape(shape)


def _join_random_state(keys: np.ndarray, position: int, *gaussian: Any) -> np.random.RandomState:
    if position not in range(len(keys) + 1) or len(keys) != 624:  # NumPy would not check
        raise ValueError("a random state is out of range")
    generator = np.random.RandomState()
    generator.set_state(("MT19937", keys, position, *gaussian))  # type: ignore[arg-type]
    return generator


def _column(values: pd.Series | pd.Index) -> list[Any]:
    """The values, and the name of their type if an array cannot tell it."""
    if isinstance(values.dtype, pd.CategoricalDtype):
        return [values.array, "category"]
    if isinstance(values.dtype, np.dtype) and values.dtype != object:
        return [values.to_numpy(), None]
    return [values.to_numpy(object), str(values.dtype)]


def _join_frame(index: pd.Index, names: pd.Index, *columns: list[Any]) -> pd.DataFrame:
    series = [pd.Series(values, dtype=dtype) for values, dtype in columns]
    frame = pd.DataFrame(dict(enumerate(series)), index=range(len(index)))
    return frame.set_axis(index).set_axis(names, axis=1)


# The first kind that fits is taken. Files depend on these names and on the order of the parts.
_KINDS = {
    "scalar": _Kind(
        np.generic, lambda x: [x.dtype.name, x.item()], lambda t, x: np.array(x, t)[()]
    ),
    "float": _Kind(float, lambda x: [repr(x)], float),
    "tuple": _Kind(tuple, list, lambda *items: items),
    "set": _Kind(set, lambda x: sorted(x, key=repr), lambda *items: set(items)),
    "dict": _Kind(dict, lambda x: [list(item) for item in x.items()], lambda *items: dict(items)),
    "slice": _Kind(slice, lambda x: [x.start, x.stop, x.step], slice),
    "range": _Kind(range, lambda x: [x.start, x.stop, x.step], range),
    "missing": _Kind(type(pd.NA), lambda _: [], lambda: pd.NA),
    "masked": _Kind(
        np.ma.MaskedArray,
        lambda x: [np.where(x.mask, np.zeros((), x.dtype), x.data), np.ma.getmaskarray(x)],
        np.ma.MaskedArray,
    ),
    "objects": _Kind(np.ndarray, lambda x: [list(x.shape), x.ravel().tolist()], _join_objects),
    "sparse": _Kind(sparse.sparray | sparse.spmatrix, _split_sparse, _join_sparse),
    "random state": _Kind(
        np.random.RandomState, lambda x: list(x.get_state()[1:]), _join_random_state
    ),
    "categorical": _Kind(
        pd.Categorical, lambda x: [x.codes, x.categories, x.ordered], pd.Categorical.from_codes
    ),
    "levels": _Kind(
        pd.MultiIndex,
        lambda x: [x.get_level_values(level) for level in range(x.nlevels)],
        lambda *levels: pd.MultiIndex.from_arrays(levels),
    ),
    "index": _Kind(
        pd.Index,
        lambda x: [*_column(x), x.name],
        lambda values, dtype, name: pd.Index(values, dtype=dtype, name=name, tupleize_cols=False),
    ),
    "series": _Kind(
        pd.Series,
        lambda x: [*_column(x), x.index, x.name],
        lambda values, dtype, index, name: pd.Series(values, index, dtype, name),
    ),
    "frame": _Kind(
        pd.DataFrame,
        lambda x: [x.index, x.columns, *(_column(values) for _, values in x.items())],
        _join_frame,
    ),
}


class Encoder:
    """Turns values into JSON, and collects in `arrays` those that the JSON refers to by number."""

    def __init__(self) -> None:
        self.arrays: list[np.ndarray] = []
        self._numbers: dict[int, int] = {}

    def encode(self, value: Any, where: str) -> Any:
        """`where` is the way to the value, such as "model.kernel", for the sake of an error."""
        if is_tensor(value):
            value = to_host(value)
        if isinstance(value, np.str_):
            return str(value)
        if value is None or type(value) in (bool, int, str):
            return value
        if type(value) is float and isfinite(value):
            return value
        if type(value) is list:
            return [self.encode(item, where) for item in value]
        if type(value) in _NAME_OF_CLASS:
            return self._encode_object(value, _NAME_OF_CLASS[type(value)], where)
        if type(value) in (np.ndarray, np.memmap) and not value.dtype.hasobject:
            if self._numbers.setdefault(id(value), len(self.arrays)) == len(self.arrays):
                self.arrays.append(value)
            return {"type": "array", "number": self._numbers[id(value)]}
        for name, kind in _KINDS.items():
            if isinstance(value, kind.cls) and not hasattr(value, "_fields"):
                return {"type": name, "parts": self.encode(kind.split(value), where)}
        raise _refusal(value, where)

    def _encode_object(self, value: Any, name: str, where: str) -> dict[str, Any]:
        node: dict[str, Any] = {"type": name}
        for section, fields in zip(
            ("parameters", "fitted"), LAYOUTS[name].split(value), strict=True
        ):
            if fields:
                node[section] = {k: self.encode(v, f"{where}.{k}") for k, v in fields.items()}
        return node


def decode(node: Any, read_array: Callable[[int], np.ndarray]) -> Any:
    """The value that `Encoder.encode` turned into `node`."""
    if isinstance(node, list):
        return [decode(item, read_array) for item in node]
    if not isinstance(node, dict):
        return node
    name = node["type"]
    if name == "array":
        return read_array(node["number"])
    if name in _KINDS:
        return _KINDS[name].join(*decode(node["parts"], read_array))
    if name not in LAYOUTS:
        raise ValueError(f"unknown type {name!r}, perhaps from a newer askey")
    parameters, fitted = (
        {key: decode(value, read_array) for key, value in node.get(section, {}).items()}
        for section in ("parameters", "fitted")
    )
    return LAYOUTS[name].join(parameters, fitted)


def _refusal(value: Any, where: str) -> ValueError:
    if "kernel" in where and callable(value):
        advice = "Build the kernel from those in askey.kernels, with + - * and the wrappers"
    else:
        advice = "If prediction does not need it, replace it with set_params before saving"
    return ValueError(
        f"Cannot save {where}, {getattr(value, '__name__', type(value).__name__)}: a model file "
        "holds no code, so it takes no custom callable or class. "
        f"{advice}; or use pickle, for files that you trust."
    )
