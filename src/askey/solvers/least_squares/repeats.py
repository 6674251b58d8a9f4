"""Rows that nearly repeat each other, which leave-one-out must leave out together."""

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import connected_components

from ...arrays import Array, spans, to_host

_LARGEST_GROUP = 32
_NEAR = 1e-2  # of the mean squared distance between rows
_ISOLATION = 16  # the next row's squared distance, as a multiple of the group's
_CHUNK_VALUES = 2**17


def near_repeat_groups(K: Array, symmetric: bool) -> list[np.ndarray]:
    """Every row in one group; for each size g that occurs, an index array (groups, g).

    A group is a few rows that are close both on the data's scale and compared with the nearest
    other row, so that dense data is not mistaken for repeats. Distances are the kernel's own,
    |K_ii + K_jj - K_ij - K_ji|, which serves rows of any kind.
    """
    K = to_host(K)
    count = len(K)
    diagonal = K.diagonal().copy()
    near = _NEAR * 2 * abs(diagonal.mean() - K.mean())
    links = [np.empty((2, 0), np.intp)]
    for span in spans(count if count > 2 else 0, _CHUNK_VALUES / count):
        squares = -2 * K[span] if symmetric else -K[span] - K[:, span].T
        squares += diagonal
        squares += diagonal[span, None]
        np.abs(squares, out=squares)
        np.fill_diagonal(squares[:, span], np.inf)
        rows = np.flatnonzero(squares.min(axis=1) < near)
        if len(rows):
            first, second = np.nonzero(_isolated_neighbours(squares[rows], near))
            links.append(np.stack([span.start + rows[first], second]))
    return _components(np.concatenate(links, axis=1), count)


def _isolated_neighbours(squares: np.ndarray, near: float) -> np.ndarray:
    """A mask of each row's neighbours up to the last wide gap in its sorted distances."""
    kept = min(_LARGEST_GROUP, squares.shape[1] - 1)
    nearest = np.sort(np.partition(squares, kept - 1, axis=1)[:, :kept], axis=1)
    inner, outer = nearest[:, :-1], nearest[:, 1:]
    before_gap = (inner < near) & (outer > _ISOLATION * inner)
    return squares <= np.where(before_gap, inner, -1).max(axis=1, keepdims=True)


def _components(links: np.ndarray, count: int) -> list[np.ndarray]:
    if not links.size:
        return [np.arange(count)[:, None]]
    graph = sparse.coo_array((np.ones(links.shape[1]), tuple(links)), shape=(count, count))
    labels = connected_components(graph, directed=False)[1]
    sizes = np.bincount(labels)[labels]
    sizes[sizes > _LARGEST_GROUP] = 1  # a long chain is dense data, and no set of copies
    order = np.argsort(labels, kind="stable")
    return [order[sizes[order] == size].reshape(-1, size) for size in np.unique(sizes)]
