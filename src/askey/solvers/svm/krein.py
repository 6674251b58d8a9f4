"""The SVM in a Krein space (Loosli, Canu and Ong), for a symmetric indefinite kernel.

With K = V diag(e) V', it solves the convex problem on V diag(|e|) V', and maps the coefficients
back by V diag(sign e) V' so that they apply to the original kernel.
"""

from collections.abc import Callable

import numpy as np
from scipy import linalg

from ...arrays import to_host
from ...kernels.stored import StoredMatrix
from ...kernels.symmetry import require_symmetric
from .gram import Gram
from .problems import Machine

LARGEST_KREIN_PROBLEM = 10_000  # rows; it then takes about 3 GB and minutes


def with_flipped_spectrum(
    gram: Gram, counts: np.ndarray, solver: Callable[[Gram], Machine]
) -> Machine:
    """Run `solver` on the flipped matrix. Row i counts as `counts[i]` equal rows."""
    K, root = to_host(gram.double.block()), np.sqrt(counts)
    if gram.unproven:
        require_symmetric(K)
    e, V = linalg.eigh((root[:, None] * K * root).T, overwrite_a=True, driver="evd")
    negative = e < -len(e) * np.finfo(float).eps * np.abs(e).max()  # beyond rounding
    if not negative.any():
        return solver(gram)
    e, V = e[negative], V[:, negative]
    half = V * np.sqrt(-2 * e) / root[:, None]
    K += half @ half.T
    machine = solver(Gram(StoredMatrix(K)))
    coef = machine.coef - 2 * root * (V @ (V.T @ (machine.coef / root)))
    return machine._replace(coef=coef, solution=machine.solution._replace(float32_suffices=False))
