"""The training kernel matrix as the dual solver wants it: symmetric, and in two precisions."""

from typing import NamedTuple

import numpy as np

from ...arrays import Array, is_tensor, spans, to_host
from ...kernels import Kernel, Precomputed
from ...kernels.matrix import KernelMatrix
from ...kernels.stored import StoredMatrix
from ...kernels.tiles import Basis
from ...native.stored import compare_with_transpose
from ...parallel import thread_map

DEAR_NANOSECONDS = 2.5  # an entry that costs more is worth keeping in memory
FLOAT64_ROWS = 320  # so few gain less from float32 than its check costs

_STORED_ROWS = 1500  # the solver would compute most of so small a matrix anyway
_ASYMMETRY, _FLOAT32_ASYMMETRY = 1e-7, 1e-5  # of the largest entry: what rounding may leave
_PROBED_ROWS = 512


class Gram(NamedTuple):
    """`double` is the matrix in float64, and `single` a faster approximation if there is one."""

    double: KernelMatrix
    single: KernelMatrix | None = None
    unproven: bool = False  # the symmetry is only sampled, so the solver checks what it sees

    @classmethod
    def of(cls, kernel: Kernel, X: Array, memory: float) -> "Gram":
        """The fitted kernel on the rows X, holding at most `memory` bytes of its entries."""
        n = X.shape[0]
        if isinstance(kernel, Precomputed) and not is_tensor(X) and X.dtype == np.float64:
            require_symmetric(X)
            return cls(StoredMatrix(X.T if X.flags.f_contiguous else X))
        basis = Basis(kernel, kernel.centers(X))
        double = basis.matrix(X)
        if n <= _STORED_ROWS and 8 * n * n <= memory and double.entry_cost > 2 * DEAR_NANOSECONDS:
            values = to_host(double.block())
            if not kernel.symmetric:
                require_symmetric(values)
            return cls(StoredMatrix(values))
        if not kernel.symmetric:
            probed = np.unique(np.linspace(0, n - 1, _PROBED_ROWS).astype(int))
            require_symmetric(to_host(double.block(probed, probed)))
        single = None
        if n > FLOAT64_ROWS and basis.is_dense_arithmetic:
            single = basis.matrix(X, np.float32)
        return cls(double, single, not kernel.symmetric)

    def restricted(self, rows: np.ndarray) -> "Gram":
        """The matrix of some rows, given in ascending order."""
        if len(rows) == self.double.shape[0]:
            return self
        single = None
        if self.single is not None and len(rows) > FLOAT64_ROWS:
            single = self.single.restricted(rows)
        return Gram(self.double.restricted(rows), single, self.unproven)


def asymmetry(K: np.ndarray) -> float:
    """The largest |K - K'|, as a share of the largest entry."""
    K = np.ascontiguousarray(K.T if K.flags.f_contiguous else K)
    strips = list(spans(len(K), 512))[::-1]
    found = thread_map(lambda at: compare_with_transpose(K, at.start, at.stop), strips)
    difference, largest = map(max, zip(*found, strict=True))
    return float(difference / max(largest, difference)) if difference else 0.0


def is_symmetric(K: np.ndarray) -> bool:
    found = asymmetry(K)
    return found <= _ASYMMETRY or (found <= _FLOAT32_ASYMMETRY and holds_float32(K))


def holds_float32(K: np.ndarray) -> bool:
    """Whether the values came from float32 arithmetic, judging by the first rows."""
    with np.errstate(over="ignore"):
        return np.array_equal(K[:64], K[:64].astype(np.float32))


def require_symmetric(K: np.ndarray) -> None:
    if not is_symmetric(K):
        raise ValueError(
            f"The kernel is not symmetric: K(x, z) and K(z, x) differ by {asymmetry(K):.2g} of its "
            "largest value. This model needs a symmetric kernel; askey.CoefficientClassifier and "
            "askey.CoefficientRegressor take any."
        )
