"""What differs between NumPy arrays, SciPy sparse matrices and PyTorch tensors.

Nothing here imports PyTorch: a tensor can only exist once its owner has.
"""

from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np
from array_api_compat import array_namespace, is_torch_array
from scipy import sparse

Array = Any  # an array, a sparse matrix or a tensor

# NumPy's names for the functions that the array API spells otherwise.
_STANDARD_NAMES = {"absolute": "abs", "power": "pow", "arctan": "atan", "arcsinh": "asinh"}


def is_tensor(array: Array) -> bool:
    return not isinstance(array, np.ndarray) and is_torch_array(array)


def is_float32(array: Array) -> bool:
    return array.dtype == namespace(array).float32


def namespace(array: Array) -> Any:
    """The array API functions for this array."""
    return array_namespace(array) if is_tensor(array) else np


def device_of(array: Array) -> Any:
    """The tensor's device, or None for anything that NumPy or SciPy holds."""
    return array.device if is_tensor(array) else None


def to_host(array: Array) -> Array:
    """A tensor as a NumPy array; anything else as it is."""
    return array.detach().cpu().numpy() if is_tensor(array) else array


def to_dense(array: Array) -> Array:
    return array.toarray() if sparse.issparse(array) else array


def canonical(X: Array) -> Array:
    """As a float64 CSR matrix whose rows list each column once, in order. X is not changed."""
    if not (sparse.issparse(X) and X.format == "csr" and X.dtype == np.float64):
        X = sparse.csr_array(X, dtype=np.float64)
    if not X.has_canonical_format:
        X = X.copy()
        X.sum_duplicates()
    return X


def dense_if_better(X: Array) -> Array:
    """Sparse rows as dense ones, if they are so narrow or so full that dense tiles are faster."""
    if not sparse.issparse(X):
        return X
    values = X.shape[0] * X.shape[1]
    return X.toarray() if X.nnz * 10 >= values or (X.shape[1] <= 512 and values <= 2**27) else X


def placed_like(array: Array, model: Array, dtype: Any = None) -> Array:
    """`array` in the library and on the device of `model`, as a NumPy `dtype` if one is given."""
    if not is_tensor(model):
        array = to_host(array)
        return array if dtype is None else array.astype(dtype, copy=False)
    xp = namespace(model)
    if not is_tensor(array):
        array = np.require(to_dense(array), requirements=["C", "W"])  # tensors cannot be read-only
    kind = None if dtype is None else getattr(xp, np.dtype(dtype).name)
    return xp.asarray(array, dtype=kind, device=model.device)


def take_rows(array: Array, rows: np.ndarray) -> Array:
    """`array[rows]`, as a view where the rows are consecutive."""
    if len(rows) > 1 and rows[-1] - rows[0] == len(rows) - 1 and (np.diff(rows) == 1).all():
        return array[rows[0] : rows[-1] + 1]
    if type(array) is np.ndarray and array.flags.c_contiguous:
        return array.take(rows, axis=0)  # several times as fast on narrow rows
    return array[placed_like(rows, array)]


def stack_rows(parts: Sequence[Array]) -> Array:
    """All the parts' rows, in the last part's kind of array."""
    if sparse.issparse(parts[-1]):
        return sparse.vstack([sparse.csr_array(to_host(part)) for part in parts], format="csr")
    return namespace(parts[-1]).concat([placed_like(to_dense(part), parts[-1]) for part in parts])


def scale_columns(X: Array, factors: np.ndarray) -> Array:
    if not sparse.issparse(X):
        return X * factors
    scaled = X.tocsr().astype(np.float64)
    scaled.data *= factors[scaled.indices]
    scaled.eliminate_zeros()
    return scaled


def row_sums(array: Array) -> Array:
    return np.asarray(array.sum(axis=1)).ravel() if sparse.issparse(array) else array.sum(1)


def row_products(A: Array, B: Array) -> Array:
    """The inner product of each row of A with the same row of B."""
    if sparse.issparse(A):
        return row_sums(A.multiply(B))
    return (A * B).sum(1) if is_tensor(A) else np.einsum("ij,ij->i", A, B)


def all_finite(array: Array) -> bool:
    values = array.data if sparse.issparse(array) else array
    with np.errstate(all="ignore"):  # a sum makes no temporary, but may overflow
        xp = namespace(values)
        return bool(xp.isfinite(values.sum()) or xp.isfinite(values).all())


def elementwise(function: Callable[..., Any], *operands: Any) -> Array:
    """Apply a NumPy function; to tensors through its array API twin, where it has one."""
    tensor = next(filter(is_tensor, operands), None)
    if tensor is None:
        return function(*operands)
    xp = namespace(tensor)
    if isinstance(function, np.ufunc):
        twin = getattr(xp, _STANDARD_NAMES.get(function.__name__, function.__name__), None)
        if twin is not None:
            return twin(
                *(xp.asarray(x, dtype=tensor.dtype, device=tensor.device) for x in operands)
            )
    return placed_like(function(*map(to_host, operands)), tensor)


def spans(count: int, size: float) -> Iterator[slice]:
    """Cut range(count) into slices of `size` items, the last one shorter."""
    step = max(1, int(size))
    return (slice(start, min(start + step, count)) for start in range(0, count, step))
