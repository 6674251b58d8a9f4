"""Matrix routines that the array API lacks, for float64 arrays and tensors.

On the host a symmetric matrix is C-ordered and LAPACK gets its transpose, so what LAPACK calls
the lower triangle is the upper one here.
"""

import ctypes
from functools import cache
from typing import Any

import numpy as np
from numba.extending import get_cython_function_address
from scipy.linalg import blas, lapack

from . import Array, is_tensor, namespace, spans

_MIRROR_TILE, _QR_PANEL = 128, 32


@cache
def _routine(name: str, count: int) -> Any:
    library = "scipy.linalg.cython_blas" if name == "dsyrk" else "scipy.linalg.cython_lapack"
    address = get_cython_function_address(library, name)
    return ctypes.CFUNCTYPE(None, *[ctypes.c_void_p] * count)(address)


def _call(name: str, *arguments: bytes | int | float | np.ndarray) -> None:
    """A Fortran routine without the GIL, which SciPy's own wrappers hold."""

    def pointer(value: Any) -> Any:
        if isinstance(value, int):
            return ctypes.byref(ctypes.c_int(value))
        if isinstance(value, float):
            return ctypes.byref(ctypes.c_double(value))
        return value if isinstance(value, bytes) else value.ctypes.data

    _routine(name, len(arguments))(*map(pointer, arguments))


def add_gram(total: Array, rows: Array) -> None:
    """total += rows' rows, in the upper triangle only: call `mirror` after the last addition."""
    if is_tensor(total):
        total.addmm_(rows.T, rows)
        return
    rows = np.asarray(rows, dtype=np.float64)
    count, width = rows.shape
    if rows.flags.f_contiguous:
        _call("dsyrk", b"L", b"T", width, count, 1.0, rows, max(count, 1), 1.0, total, width)
    else:
        rows = np.ascontiguousarray(rows)
        _call("dsyrk", b"L", b"N", width, count, 1.0, rows, width, 1.0, total, width)


def add_to_root(root: Array, rows: Array) -> None:
    """Change the upper triangular root so that root' root grows by rows' rows, by a QR step."""
    if is_tensor(root):
        xp = namespace(root)
        root[:] = xp.linalg.qr(xp.concat([root, rows]), mode="r")[1]
        return
    upper, below = np.asfortranarray(root), np.array(rows, dtype=np.float64, order="F")
    count, width = below.shape
    panel = min(_QR_PANEL, width)
    blocks, work, status = np.empty(panel * width), np.empty(panel * width), np.zeros(1, np.intc)
    _call("dtpqrt", count, width, 0, panel, upper, width, below, count, blocks, panel, work, status)
    root[:] = upper


def times(matrix: Array, columns: Array) -> Array:
    """matrix @ columns, for a large matrix and few columns, between calls of LAPACK.

    NumPy and SciPy each have a BLAS, and the idle threads of one slow the other for a while.
    """
    if is_tensor(matrix):
        return matrix @ columns
    flipped = matrix.flags.c_contiguous
    stored = matrix.T if flipped else matrix
    if columns.shape[1] > 3:
        return blas.dgemm(1, stored, columns, trans_a=flipped)
    # gemm would spend longer packing the matrix than these take.
    return np.stack([blas.dgemv(1, stored, x, trans=flipped) for x in columns.T], axis=1)


def mirror(matrix: Array) -> Array:
    """Copy the upper triangle onto the lower one, in place. Tensors always hold both."""
    if not is_tensor(matrix):
        for span in spans(len(matrix), _MIRROR_TILE):
            matrix[span.stop :, span] = matrix[span, span.stop :].T
            corner = matrix[span, span]
            np.copyto(corner, corner.T, where=np.tri(len(corner), k=-1, dtype=bool))
    return matrix


def add_to_diagonal(matrix: Array, shift: float) -> Array:
    """matrix += shift I, in place."""
    diagonal = matrix.diagonal() if is_tensor(matrix) else np.einsum("ii->i", matrix)
    diagonal += shift
    return matrix


def shifted(matrix: Array, shift: float) -> Array:
    """matrix + shift I, as a new C-ordered matrix."""
    return add_to_diagonal(matrix.clone() if is_tensor(matrix) else matrix.copy(), shift)


def zeros(model: Array, *shape: int) -> Array:
    """In float64, in the library and on the device of `model`."""
    xp = namespace(model)
    return xp.zeros(shape, dtype=xp.float64, device=model.device)


class Cholesky:
    """The factor of a matrix that it may overwrite. LinAlgError unless positive definite."""

    def __init__(self, matrix: Array) -> None:
        if is_tensor(matrix):
            self.lower, failed = namespace(matrix).linalg.cholesky_ex(matrix)
        else:
            self.lower, failed = np.require(matrix, float, ["C", "W"]).T, np.zeros(1, np.intc)
            _call("dpotrf", b"L", len(matrix), self.lower, len(matrix), failed)
        if failed:
            raise np.linalg.LinAlgError("The matrix is not positive definite.")

    def solve(self, right: Array) -> Array:
        if is_tensor(right):
            return right.cholesky_solve(self.lower)
        return lapack.dpotrs(self.lower, right, lower=True)[0]

    def whitened(self, rows: Array) -> Array:
        """rows L'^-1, which may take their place in memory."""
        if is_tensor(rows):
            return namespace(rows).linalg.solve_triangular(self.lower, rows.T, upper=False).T
        return blas.dtrsm(1, self.lower, rows.T, lower=True, overwrite_b=True).T

    def into_inverse(self) -> Array:
        """The matrix's inverse, which takes the factor's place in memory."""
        if is_tensor(self.lower):
            return self.lower.cholesky_inverse()
        size = len(self.lower)
        _call("dpotri", b"L", size, self.lower, size, np.zeros(1, np.intc))
        return mirror(self.lower.T)
