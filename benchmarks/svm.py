"""The SVMs beside scikit-learn and scikit-learn-intelex: fit, predict, agreement and memory."""

import warnings
from functools import partial
from importlib.util import find_spec
from pathlib import Path
from typing import NamedTuple

import numpy as np
from scipy import sparse
from sklearn import svm
from sklearn.base import is_regressor
from sklearn.datasets import make_blobs, make_classification
from sklearn.preprocessing import normalize

import askey

from .common import chosen, geometric_mean, load, peak_megabytes, print_table, split, timed


class Case(NamedTuple):
    group: str
    data: str
    model: str = "SVC"
    options: dict = {}  # noqa: RUF012
    train_size: float = 0.8
    two_groups: bool = False  # the first half of the classes against the rest
    form: str = "standardised"  # or "raw", or "sparse"


HEADLINE, FAMILY, HARD = "Binary RBF SVC", "The rest of the family", "Other parameters and shapes"
WEAK = "Where the lead is least: wide noisy rows, and classes that barely need a fit"
CASES = {
    "phoneme": Case(HEADLINE, "phoneme", options={"C": 10}),
    "spambase": Case(HEADLINE, "spambase", options={"C": 10}),
    "letter": Case(HEADLINE, "letter", options={"C": 10}, two_groups=True),
    "a9a": Case(HEADLINE, "a9a"),
    "fashion": Case(HEADLINE, "fashion-mnist", "SVC", {"C": 10}, 12_000, two_groups=True),
    "svr": Case(FAMILY, "california-housing", "SVR"),
    "letter-26": Case(FAMILY, "letter", options={"C": 10}),
    "nu-svc": Case(FAMILY, "letter", "NuSVC", {"nu": 0.3}, 10_000, two_groups=True),
    "nu-svr": Case(FAMILY, "california-housing", "NuSVR", {}, 10_000),
    "one-class": Case(FAMILY, "letter", "OneClassSVM", {}, 10_000),
    "sparse-a9a": Case(FAMILY, "a9a", form="sparse"),
    "sparse-text": Case(FAMILY, "text", form="sparse"),
    "150-rows": Case(FAMILY, "vehicle", train_size=150),
    "linear-raw": Case(FAMILY, "spambase", options={"kernel": "linear"}, form="raw"),
    "200-rows": Case(HARD, "sonar", train_size=200),
    "wide-3-class": Case(HARD, "dna"),
    "6-class": Case(HARD, "satimage", options={"C": 10}),
    "100-class": Case(HARD, "blobs"),
    "imbalanced": Case(HARD, "skin-segmentation", train_size=100_000),
    "noisy": Case(HARD, "wine-quality-white", two_groups=True),
    "tiny-C": Case(HARD, "phoneme", options={"C": 1e-3}),
    "huge-C": Case(HARD, "phoneme", options={"C": 1e4}),
    "tiny-gamma": Case(HARD, "spambase", options={"gamma": 1e-5, "C": 100}),
    "huge-gamma": Case(HARD, "spambase", options={"gamma": 10}),
    "linear": Case(HARD, "adult", options={"kernel": "linear"}, train_size=10_000),
    "poly": Case(HARD, "satimage", options={"kernel": "poly", "coef0": 1}),
    "svr-large-C": Case(HARD, "kin8nm", "SVR", {"C": 30}),
    "svr-abalone": Case(HARD, "abalone", "SVR"),
    "2000-columns": Case(WEAK, "2,500 x 2,000"),
    "400-columns": Case(WEAK, "4,000 x 400"),
    "400-columns-large": Case(WEAK, "11,000 x 400"),
    "400-columns-linear": Case(WEAK, "4,000 x 400", options={"kernel": "linear", "C": 0.1}),
    "400-columns-svr": Case(WEAK, "4,000 x 400", "SVR"),
    "600-columns-8-class": Case(WEAK, "4,000 x 600"),
    "separate-2-class": Case(WEAK, "2 blobs"),
    "separate-8-class": Case(WEAK, "8 blobs"),
    "separate-25-class": Case(WEAK, "25 blobs"),
}
AGREEMENT = 0.99  # of predictions equal, or for regression within 2% of the target's spread


def text_like(rows: int = 10_000, words: int = 50_000):
    """Documents of 100 words with Zipf frequencies, in two topics that reweight them."""
    rng = np.random.default_rng(0)
    y = rng.integers(2, size=rows)
    frequencies = rng.lognormal(0, 0.4, (2, words)) / np.arange(10, words + 10)
    drawn = np.array([rng.choice(words, (rows, 100), p=f / f.sum()) for f in frequencies])
    columns = drawn[y, np.arange(rows)].ravel().astype(np.int32)
    starts = np.arange(rows + 1, dtype=np.int32) * 100
    counts = sparse.csr_matrix((np.ones(len(columns)), columns, starts), (rows, words))
    counts.sum_duplicates()
    return normalize(counts), y


noisy_columns = partial(make_classification, n_informative=15, random_state=0)
GENERATED = {
    "text": text_like,
    "blobs": partial(make_blobs, 5000, 20, centers=100, cluster_std=6, random_state=0),
    "2,500 x 2,000": partial(noisy_columns, 2500, 2000),
    "4,000 x 400": partial(noisy_columns, 4000, 400),
    "11,000 x 400": partial(noisy_columns, 11_000, 400),
    "4,000 x 600": partial(noisy_columns, 4000, 600, n_classes=8),
    **{f"{n} blobs": partial(make_blobs, 5000, 12, centers=n, random_state=0) for n in (2, 8, 25)},
}


def prepared(folder: Path, case: Case):
    if case.data in GENERATED:
        X, y = GENERATED[case.data]()
    else:
        X, y = load(folder, case.data, case.form != "sparse")
    if case.two_groups:
        y = np.isin(y, np.unique(y)[: len(np.unique(y)) // 2])
    y = (y - y.mean()) / y.std() if "SVR" in case.model else np.unique(y, return_inverse=True)[1]
    if sparse.issparse(X):
        X.indices, X.indptr = X.indices.astype(np.int32), X.indptr.astype(np.int32)
    elif case.data == "fashion-mnist":
        X, y = X[:15_000], y[:15_000]
    X_train, X_test, y_train, y_test = split(
        X, y, case.train_size, standardise=case.form == "standardised"
    )
    return X_train, X_test[:7000], y_train, y_test[:7000]


def agreement(model, ours, theirs) -> float:
    return float(np.mean(abs(ours - theirs) < 0.02 if is_regressor(model) else ours == theirs))


def compare(folder: Path, name: str) -> tuple[dict, dict]:
    """A row of the fit table and one of the predict table."""
    case = CASES[name]
    X, X_test, y, _ = prepared(folder, case)
    X32, X32_test = X.astype(np.float32), X_test.astype(np.float32)
    ours = getattr(askey, case.model)(**case.options).fit(X, y)
    ours.predict(X32_test)  # both precisions are compiled before anything is timed
    fit = {"case": name, "rows x features": f"{X.shape[0]:,} x {X.shape[1]:,}"}
    predict = {"case": name}
    fit["askey s"], _ = timed(partial(ours.fit, X, y))
    predict["askey s"], predictions = timed(partial(ours.predict, X_test))
    if name == "linear-raw":  # the peers take many minutes
        return fit, predict

    theirs = getattr(svm, case.model)(**case.options)
    fit["x scikit-learn"] = timed(partial(theirs.fit, X, y))[0] / fit["askey s"]
    seconds, expected = timed(partial(theirs.predict, X_test))
    predict["x scikit-learn"] = seconds / predict["askey s"]
    fit["agreement"] = agreement(ours, predictions, expected)
    if fit["agreement"] < AGREEMENT:
        raise SystemExit(f"{name}: only {fit['agreement']:.2%} of predictions equal scikit-learn's")

    if find_spec("sklearnex") and case.model != "OneClassSVM" and case.data != "text":
        from sklearnex import svm as intelex

        fast = getattr(intelex, case.model)(**case.options)
        fit["x intelex"] = timed(partial(fast.fit, X32, y))[0] / fit["askey s"]
        seconds, single = timed(partial(fast.predict, X32_test))
        predict["x intelex, float32"] = seconds / timed(partial(ours.predict, X32_test))[0]
        fit["intelex's agreement"] = agreement(ours, single, expected)
        if case.group == HEADLINE:
            seconds = timed(partial(fast.fit(X, y).predict, X_test))[0]
            predict["x intelex, float64"] = seconds / predict["askey s"]
    one_row = [timed(partial(m.predict, X_test[:1]), most=50)[0] for m in (theirs, ours)]
    predict["one row, x scikit-learn"] = one_row[0] / one_row[1]
    return fit, predict


def with_means(rows: list[dict]) -> list[dict]:
    ratios = {name for row in rows for name in row if name.startswith(("x ", "one row"))}
    means = {name: geometric_mean(row[name] for row in rows if name in row) for name in ratios}
    return [*rows, {"case": "geometric mean", **means}] if len(rows) > 1 else rows


def fit_askey_wilson(folder: Path, library: str):
    """(fit seconds, predictions). scikit-learn gets the same kernel as a vectorised callable."""
    X, X_test, y, _ = prepared(folder, CASES["letter"])
    kernel = askey.kernels.AskeyWilson()
    if library == "askey":
        model = askey.SVC(kernel=kernel, C=10).fit(X, y)
    else:
        model = svm.SVC(kernel=partial(numpy_askey_wilson, kernel.fit(X)), C=10)
    return timed(partial(model.fit, X, y))[0], model.predict(X_test)


def numpy_askey_wilson(kernel, X, Z):
    """The fitted kernel as a user would write it: two matrix products on explicit features."""
    from sklearn.metrics.pairwise import rbf_kernel

    def features(unit):
        P = [0, np.ones((len(unit), 1))]
        for n, (u, v, w) in enumerate(kernel.steps()):
            product = (u * unit - v) * P[-1]
            P.append((product.sum(1, keepdims=True) if n % 2 else product) - w * P[-2])
        return np.hstack(P[1:]) / np.sqrt(kernel.mean_diagonal_)

    X, Z = kernel.rescaling_.apply(X), kernel.rescaling_.apply(Z)
    return rbf_kernel(X, Z, 1 / kernel.width_) * (features(X) @ features(Z).T)


def compare_askey_wilson(folder: Path) -> None:
    results = {n: peak_megabytes(fit_askey_wilson, folder, n) for n in ("askey", "scikit-learn")}
    ours, predictions = results["askey"][1]
    rows = [
        {
            "library": library,
            "fit s": seconds,
            "x askey's time": seconds / ours,
            "peak MB": peak,
            "agreement": float(np.mean(predicted == predictions)),
        }
        for library, (peak, (seconds, predicted)) in results.items()
    ]
    print_table("Askey-Wilson SVC on 16,000 rows of letter", rows)


def run(folder: Path, cases: list[str]) -> None:
    warnings.filterwarnings("ignore", module="sklearnex|onedal")
    names = chosen([*CASES, "askey-wilson"], cases)
    for group in (HEADLINE, FAMILY, HARD, WEAK):
        results = [compare(folder, n) for n in names if n in CASES and CASES[n].group == group]
        for column, title in enumerate(["fit", "predict"]):
            print_table(f"{group}: {title}", with_means([result[column] for result in results]))
    if "askey-wilson" in names:
        compare_askey_wilson(folder)
