"""The training kernel matrix as the dual solver wants it: symmetric, and in two precisions."""

from typing import NamedTuple

import numpy as np

from ...arrays import Array, is_tensor, to_host
from ...kernels import Kernel, Precomputed
from ...kernels.matrix import KernelMatrix
from ...kernels.stored import StoredMatrix
from ...kernels.symmetry import from_upper_tiles, require_symmetric
from ...kernels.tiles import Basis

DEAR_NANOSECONDS = 2.5  # an entry that costs more is worth keeping in memory
FLOAT64_ROWS = 320  # so few gain less from float32 than its check costs

_STORED_ROWS = 1500  # the solver would compute most of so small a matrix anyway
_STORED_FUNCTION_ROWS = 3500  # a Python function has a price for each call, too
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
        if isinstance(kernel, Precomputed) and not is_tensor(X):
            require_symmetric(X)
            values = X.T if X.flags.f_contiguous else X
            if X.dtype == np.float64 or n <= FLOAT64_ROWS:
                return cls(StoredMatrix(values.astype(np.float64, copy=False)))
            return cls(StoredMatrix(values, dtype=np.float64), StoredMatrix(values))
        basis = Basis(kernel, kernel.centers(X))
        double = basis.matrix(X)
        most = _STORED_ROWS if kernel.symmetric else _STORED_FUNCTION_ROWS
        stored = n <= most and 8 * n * n <= memory and double.entry_cost > 2 * DEAR_NANOSECONDS
        if not kernel.symmetric:
            whole = stored and n <= _STORED_ROWS
            probed = None if whole else np.unique(np.linspace(0, n - 1, _PROBED_ROWS).astype(int))
            require_symmetric(values := to_host(double.block(probed, probed)))
            if whole:
                return cls(StoredMatrix(values))
        if stored:
            return cls(StoredMatrix(from_upper_tiles(double, check=not kernel.symmetric)))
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
