"""K = U diag(sigma) V', with only as many columns as K needs where that saves time."""

from typing import NamedTuple

import numpy as np

from ...arrays import Array, namespace, placed_like, to_host
from ...parallel import threads_for

_LEAST_ROWS, _MOST_TRIAL_ROWS = 400, 600
_ROUNDING = 3e-15  # of the top eigenvalue, which is about what a full decomposition leaves
_PROBES = 8


class Decomposition(NamedTuple):
    """V is U itself if K is symmetric. K is zero on whatever the columns do not span."""

    U: Array
    sigma: Array
    V: Array


def decomposed(K: Array, symmetric: bool) -> Decomposition:
    if symmetric:
        sigma, U = namespace(K).linalg.eigh(K)
        return Decomposition(U, sigma, U)
    U, sigma, right = namespace(K).linalg.svd(K, full_matrices=False)
    return Decomposition(U, sigma, right.T)


def of_low_rank(K: Array) -> Decomposition | None:
    """That of a symmetric K in O(n^2 rank), or None unless a low rank gives K to its rounding.

    Linear and polynomial kernels have one, and so do smooth kernels on very few features.
    """
    n, xp = len(K), namespace(K)
    if n < _LEAST_ROWS:
        return None
    stride = max(5, n // _MOST_TRIAL_ROWS)
    with threads_for(n // stride):
        sizes = np.abs(np.linalg.eigvalsh(to_host(K[::stride, ::stride])))
    rank = int(np.count_nonzero(sizes > _ROUNDING * sizes.max()))
    if rank > 0.7 * len(sizes):
        return None
    width = 2 * rank + 4 * _PROBES  # all the rows need more than the trial's few
    images = K @ placed_like(np.random.default_rng(0).normal(size=(n, _PROBES + width)), K)
    with threads_for(width, small=256):
        probed, Q = images[:, :_PROBES], xp.linalg.qr(images[:, _PROBES:])[0]
    sigma, rotation = xp.linalg.eigh(Q.T @ (K @ Q))
    missed = to_host(probed - Q @ (Q.T @ probed))
    if not np.linalg.norm(missed, axis=0).mean() <= _ROUNDING * float(abs(sigma).max()):
        return None
    U = Q @ rotation
    return Decomposition(U, sigma, U)
