"""KernelSearchCV against GridSearchCV: large grids on real sets, and small ones on generated rows.

Set ASKEY_PEER_CACHE to a folder to keep the peers' results.
"""

import os
from collections.abc import Callable
from functools import partial
from importlib import import_module
from importlib.util import find_spec
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from joblib import Memory
from scipy import sparse
from scipy.spatial.distance import cdist
from sklearn import svm
from sklearn.datasets import make_classification, make_friedman1
from sklearn.kernel_ridge import KernelRidge
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import MinMaxScaler, StandardScaler, scale

import askey
from askey import kernels as K

from .common import chosen, geometric_mean, load, print_table, timed
from .interfaces import composite, gaussian
from .svm import text_like

cached = Memory(os.environ.get("ASKEY_PEER_CACHE"), verbose=0).cache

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
GRIDS = {  # data set, rows, our grid, scikit-learn's grid
    "guide": ("svmguide1", None, GUIDE_GRID, GUIDE_GRID),
    "askey-wilson": ("vehicle", None, _OURS, _askey_wilson(NumpyKernel)),
    "askey-wilson-compiled": ("vehicle", None, _OURS, _OURS),
    "wide": ("fashion-mnist", 1500, _WIDE, _WIDE),
}


def _timed_search(search, X, y) -> tuple[float, np.ndarray]:
    seconds, fitted = timed(partial(search.fit, X, y), 0.4)
    return seconds, fitted.cv_results_["mean_test_score"]


def _start_workers(library) -> None:
    GridSearchCV(library.SVC(), {"C": [1]}, n_jobs=2).fit(*classes(100))


def _scaled_set(folder: Path, case: str) -> tuple[np.ndarray, np.ndarray]:
    name, count, *_ = GRIDS[case]
    X, y = (part[:count] for part in load(folder, name))
    return MinMaxScaler((-1, 1)).fit_transform(X), y


@cached
def _peer_on_set(folder: Path, case: str) -> tuple[float, np.ndarray]:
    _start_workers(svm)
    search = GridSearchCV(svm.SVC(), GRIDS[case][-1], n_jobs=2)
    return _timed_search(search, *_scaled_set(folder, case))


def _on_set(folder: Path, case: str) -> dict:
    (name, _, grid, _), (X, y) = GRIDS[case], _scaled_set(folder, case)
    first = {name: values[:1] for name, values in grid.items()}
    askey.KernelSearchCV(askey.SVC(), first).fit(X, y)  # loads the compiled code
    our_seconds, ours = _timed_search(askey.KernelSearchCV(askey.SVC(), grid), X, y)
    seconds, theirs = _peer_on_set(folder, case)
    return {
        "case": case,
        "data": f"{name}, {X.shape[0]:,} x {X.shape[1]}",
        "candidates": len(ours),
        "askey (s)": our_seconds,
        "scikit-learn (s)": seconds,
        "speed-up": seconds / our_seconds,
        "largest score gap (points)": 100 * float(np.abs(ours - theirs).max()),
    }


def classes(rows: int, width: int = 30, form: Callable = np.asarray, **options):
    options = {"n_informative": 12, "flip_y": 0.03, "random_state": 1} | options
    X, y = make_classification(rows, width, **options)
    return form(scale(X)), y


def amounts(rows: int):
    X, y = make_friedman1(rows, 10, noise=1, random_state=1)
    return scale(X), scale(y)


SMALL_GRID = {"C": [0.3, 1, 3], "gamma": [0.01, 0.03]}
_C_ALONE = {"C": SMALL_GRID["C"]}


class Shape(NamedTuple):
    """Generated rows and a small grid for an SVM."""

    data: Callable[[int], tuple] = classes
    grid: dict = SMALL_GRID
    kernel: Any = "rbf"
    peer_kernel: Any = None  # where the peers cannot take ours
    model: str = "SVC"
    scaled: bool = False  # inside a Pipeline

    def search(self, library, searcher, **options):
        kernel = self.kernel if library is askey else self.peer_kernel or self.kernel
        estimator, grid = getattr(library, self.model)(kernel=kernel), self.grid
        if self.scaled:
            estimator = make_pipeline(StandardScaler(), estimator)
            grid = {f"svc__{name}": values for name, values in grid.items()}
        return searcher(estimator, grid, cv=3, **options)


class Ridge(NamedTuple):
    """Our models pick their penalty themselves, so only the peer has it in its grid."""

    model: str
    data: Callable[[int], tuple] = amounts

    def search(self, library, searcher, **options):
        gammas = [0.01, 0.03]
        if library is askey:
            estimator = getattr(askey, self.model)(K.Gaussian())
            return searcher(estimator, {"kernel__gamma": gammas}, cv=3, **options)
        grid = {"gamma": gammas, "alpha": [1e-3, 1e-2, 0.1, 1]}
        return searcher(KernelRidge(kernel="rbf"), grid, cv=3, **options)


SHAPES: dict[str, Shape | Ridge] = {
    "array": Shape(),
    "float32": Shape(partial(classes, form=np.float32)),
    "DataFrame": Shape(partial(classes, form=pd.DataFrame)),
    "sparse": Shape(partial(classes, form=sparse.csr_matrix)),
    "sparse-text": Shape(text_like, {"C": [1, 3], "gamma": [1]}),
    "pipeline": Shape(scaled=True),
    "composite": Shape(classes, _C_ALONE, K.Gaussian(0.01) + 0.01 * K.Linear(), composite),
    "callable": Shape(classes, _C_ALONE, gaussian),
    "precomputed": Shape(partial(classes, form=gaussian), _C_ALONE, "precomputed"),
    "linear": Shape(classes, {"C": [0.01, 0.1, 1]}, "linear"),
    "500-features": Shape(partial(classes, width=500), {"C": [1, 3], "gamma": [1e-3]}),
    "20-classes": Shape(partial(classes, n_classes=20)),
    "imbalanced": Shape(partial(classes, weights=[0.97], flip_y=0)),
    "noisy": Shape(partial(classes, flip_y=0.6)),
    "extreme-C": Shape(grid={"C": [1e-4, 1e4]}),
    "extreme-gamma": Shape(grid={"gamma": [1e-6, 10]}),
    "SVR": Shape(amounts, model="SVR"),
    "KernelRidgeCV": Ridge("KernelRidgeCV"),
    "CoefficientRegressor": Ridge("CoefficientRegressor"),
}
SIZES = {"small": 200, "medium": 5000, "large": 20_000}
_LARGE_SHAPES = ("float32", "imbalanced")


def _peers(shape: Shape | Ridge, rows: int) -> list[tuple[str, int]]:
    """Libraries and numbers of jobs. On the most rows only intelex is worth the wait."""
    accelerated = isinstance(shape, Shape) and shape.kernel in ("rbf", "linear")
    found = [("sklearnex", 1), ("sklearnex", 2)] if accelerated and find_spec("sklearnex") else []
    if rows <= SIZES["small"]:
        return [*found[:1], ("sklearn", 1), ("sklearn", 2)]
    return found[:1] if rows > SIZES["medium"] else [*found, ("sklearn", 2)]


@cached
def _peer_on_shape(case: str, rows: int, package: str, jobs: int) -> tuple[float, np.ndarray]:
    library = import_module(f"{package}.svm")
    _start_workers(library)
    search = SHAPES[case].search(library, GridSearchCV, n_jobs=jobs)
    return _timed_search(search, *SHAPES[case].data(rows))


def _on_shape(case: str, rows: int) -> dict:
    shape = SHAPES[case]
    search = shape.search(askey, askey.KernelSearchCV)
    search.fit(*shape.data(600))  # loads the compiled code
    seconds, ours = _timed_search(search, *shape.data(rows))
    row = {"case": case, "rows": f"{rows:,}", "askey (s)": seconds}
    if results := {peer: _peer_on_shape(case, rows, *peer) for peer in _peers(shape, rows)}:
        package, jobs = min(results, key=lambda peer: results[peer][0])
        their_seconds, theirs = results[package, jobs]
        row["fastest peer"], row["speed-up"] = f"{package}, {jobs}", their_seconds / seconds
        row["best score less the peer's (points)"] = 100 * float(ours.max() - theirs.max())
    return row


def run(folder: Path, cases: list[str]) -> None:
    """A size and a shape each stand for all their cases, unless both kinds are named."""
    cases = chosen([*GRIDS, *SIZES, *SHAPES], cases)
    print_table("Large grids, 5 folds", [_on_set(folder, case) for case in cases if case in GRIDS])
    sizes, shapes = ([case for case in cases if case in kind] for kind in (SIZES, SHAPES))
    for size in sizes or (SIZES if shapes else ()):
        named = [case for case in shapes or SHAPES if size != "large" or case in _LARGE_SHAPES]
        rows = [_on_shape(case, SIZES[size]) for case in named]
        if ratios := [row["speed-up"] for row in rows if "speed-up" in row]:
            rows.append({"case": "geometric mean", "speed-up": geometric_mean(ratios)})
        print_table(f"Small grids on {SIZES[size]:,} generated rows, 3 folds", rows)
