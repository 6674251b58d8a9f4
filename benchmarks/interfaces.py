"""Each form of input and of kernel, small and large, beside the fastest peer."""

from functools import partial
from importlib.util import find_spec
from pathlib import Path

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn import svm
from sklearn.datasets import make_classification, make_friedman1
from sklearn.kernel_approximation import Nystroem
from sklearn.linear_model import Ridge, RidgeCV
from sklearn.metrics.pairwise import laplacian_kernel, linear_kernel, rbf_kernel
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer

import askey
from askey import kernels as K

from .common import chosen, print_table, timed

SIZES = (200, 5000, 50_000)
_ALPHAS = np.logspace(-8, 2, 11)
_LARGEST_GRAM = 5000  # rows; scikit-learn holds the whole matrix of a callable
_GAMMA = 0.01


def composite(A, B):
    return rbf_kernel(A, B, _GAMMA) + 0.01 * linear_kernel(A, B)


gaussian = partial(rbf_kernel, gamma=_GAMMA)

# name: (the form of X, our kernel, the same kernel for the peers)
CASES = {
    "array": (np.asarray, "rbf", "rbf"),
    "DataFrame": (pd.DataFrame, "rbf", "rbf"),
    "sparse": (sparse.csr_matrix, "rbf", "rbf"),
    "composite": (np.asarray, K.Gaussian(_GAMMA) + 0.01 * K.Linear(), composite),
    "Laplacian": (np.asarray, "laplacian", laplacian_kernel),
    "callable": (np.asarray, gaussian, gaussian),
    "precomputed": (gaussian, "precomputed", "precomputed"),
}


def peers(kernel, rows: int) -> list:
    """Every peer that can take the case. On many rows only the faster kind is worth the wait."""
    found = [svm.SVC(kernel=kernel)] if rows <= _LARGEST_GRAM else []
    if kernel == "rbf" and find_spec("sklearnex"):
        from sklearnex.svm import SVC

        found.append(SVC())
    return found


def compare_classifiers(name: str, rows: int) -> dict:
    form, kernel, peer_kernel = CASES[name]
    X, y = make_classification(rows, 30, n_informative=12, flip_y=0.03, random_state=0)
    X = form(X.astype(np.float32) if peer_kernel == "rbf" else X)
    ours = askey.SVC(kernel=kernel).fit(X, y)
    seconds = timed(partial(ours.fit, X, y), 0.5)[0]
    new = X[:2000]
    predict_seconds, predictions = timed(partial(ours.predict, new), 0.3)
    row = {"case": name, "rows": f"{rows:,}", "fit s": seconds}
    if others := peers(peer_kernel, rows):
        row["fit, x fastest peer"] = (
            min(timed(partial(m.fit, X, y), 0.5)[0] for m in others) / seconds
        )
        results = [timed(partial(m.predict, new), 0.3) for m in others]
        row["predict, x fastest peer"] = min(result[0] for result in results) / predict_seconds
        row["agreement"] = float(np.mean(results[0][1] == predictions))
    return row


def compare_regressors(rows: int) -> list[dict]:
    """The peer's cost is in its linear algebra, so it runs once, on the array."""
    X, y = make_friedman1(rows, 30, noise=1, random_state=0)
    features = Nystroem(gamma=_GAMMA, n_components=min(rows, 2000), random_state=0)
    peer = make_pipeline(features, Ridge(1e-2))
    if rows <= _LARGEST_GRAM:
        peer = make_pipeline(FunctionTransformer(gaussian, kw_args={"Y": X}), RidgeCV(_ALPHAS))
    peer_fit, peer_row = timed(partial(peer.fit, X, y))[0], timed(partial(peer.predict, X[:1]))[0]
    table = []
    for name in ("array", "DataFrame", "sparse", "composite", "callable"):
        form, kernel, _ = CASES[name]
        ours, given = (
            askey.CoefficientRegressor(K.Gaussian(_GAMMA) if kernel == "rbf" else kernel),
            form(X),
        )
        ours.fit(given[:200], y[:200]).predict(given[:1])
        seconds = timed(partial(ours.fit, given, y), 0.5)[0]
        one_row = timed(partial(ours.predict, given[:1]))[0]
        ratios = {"fit, x peer": peer_fit / seconds, "one row, x peer": peer_row / one_row}
        table.append({"case": name, "rows": f"{rows:,}", "fit s": seconds, **ratios})
    return table


def run(folder: Path, cases: list[str]) -> None:
    wanted = chosen(["classifier", "regressor"], cases)
    if "classifier" in wanted:
        table = [
            compare_classifiers(name, rows)
            for rows in SIZES
            for name in CASES
            if name != "precomputed" or rows <= _LARGEST_GRAM
        ]
        print_table("SVC on generated rows of 30 features", table)
    if "regressor" in wanted:
        table = [row for rows in SIZES for row in compare_regressors(rows)]
        print_table("CoefficientRegressor on generated rows of 30 features", table)
