"""KernelSearchCV against scikit-learn's GridSearchCV over its own SVC, on two jobs."""

import time
from pathlib import Path

import numpy as np
from scipy.spatial.distance import cdist
from sklearn import svm
from sklearn.model_selection import GridSearchCV
from sklearn.preprocessing import MinMaxScaler

import askey
from askey import kernels as K

from .common import chosen, load, print_table

GUIDE_GRID = {"C": 2.0 ** np.arange(-5, 16, 2), "gamma": 2.0 ** np.arange(-15, 4, 2)}
_CS = [1, 10, 100]
_ASKEY_WILSON = [  # the paper's settings for the 18 columns of vehicle
    K.AskeyWilson(family, q, order, envelope, width=18, rescale=None, normalize=None)
    for family in (1, 2)
    for envelope in ("gaussian", "triangular")
    for order in (1, 2, 3)
    for q in (0.1, 0.3, 0.5, 0.7, 0.9)
]


class NumpyKernel:
    """The paper's kernel as one would write it for scikit-learn: explicit features in NumPy."""

    def __init__(self, kernel: K.AskeyWilson) -> None:
        self.steps, self.envelope = kernel.steps(), kernel.envelope

    def features(self, X: np.ndarray) -> np.ndarray:
        terms = [np.zeros_like(X), np.ones((len(X), 1))]
        for n, (u, v, w) in enumerate(self.steps):
            product = (u * X - v) * terms[-1]
            terms.append((product.sum(1, keepdims=True) if n % 2 else product) - w * terms[-2])
        return np.hstack(terms[1:])

    def __call__(self, X: np.ndarray, Z: np.ndarray) -> np.ndarray:
        squares, width = cdist(X, Z, "sqeuclidean"), X.shape[1]
        gaussian = self.envelope == "gaussian"
        envelope = np.exp(-squares / width) if gaussian else 1 - np.sqrt(squares) / width
        return envelope * (self.features(X) @ self.features(Z).T)


def _askey_wilson(wrap) -> dict:
    return {"C": _CS, "kernel": [wrap(kernel) for kernel in _ASKEY_WILSON]}


_OURS = _askey_wilson(lambda kernel: kernel)
_WIDE = {"C": _CS, "gamma": 2.0 ** np.arange(-11, -4, 2)}
CASES = {  # data set, rows, our grid, scikit-learn's grid
    "guide": ("svmguide1", None, GUIDE_GRID, GUIDE_GRID),
    "askey-wilson": ("vehicle", None, _OURS, _askey_wilson(NumpyKernel)),
    "askey-wilson-compiled": ("vehicle", None, _OURS, _OURS),
    "wide": ("fashion-mnist", 1500, _WIDE, _WIDE),
}


def _timed_search(search, X, y):
    start = time.perf_counter()
    return search.fit(X, y).cv_results_["mean_test_score"], time.perf_counter() - start


def run(folder: Path, cases: list[str]) -> None:
    rows = []
    for case in chosen(CASES, cases):
        name, count, our_grid, their_grid = CASES[case]
        X, y = (part[:count] for part in load(folder, name))
        X = MinMaxScaler((-1, 1)).fit_transform(X)
        # Neither loading compiled code nor starting worker processes is timed.
        first = {name: values[:1] for name, values in our_grid.items()}
        askey.KernelSearchCV(askey.SVC(), first).fit(X, y)
        GridSearchCV(svm.SVC(), {k: v[:1] for k, v in their_grid.items()}, n_jobs=2).fit(X, y)
        ours, our_seconds = _timed_search(askey.KernelSearchCV(askey.SVC(), our_grid), X, y)
        theirs, seconds = _timed_search(GridSearchCV(svm.SVC(), their_grid, n_jobs=2), X, y)
        rows.append(
            {
                "case": case,
                "data": f"{name}, {X.shape[0]:,} x {X.shape[1]}",
                "candidates": len(ours),
                "askey (s)": our_seconds,
                "scikit-learn (s)": seconds,
                "speed-up": seconds / our_seconds,
                "largest score gap (points)": 100 * float(np.abs(ours - theirs).max()),
            }
        )
    print_table("Grid search, 5 folds", rows)
