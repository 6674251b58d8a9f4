"""The Auto estimators against a tuned RBF kernel, and against gradient boosting.

The peers take far longer than Auto does. Set ASKEY_PEER_CACHE to a folder to keep their results.
"""

import time
from functools import partial
from itertools import product
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn import svm
from sklearn.ensemble import HistGradientBoostingClassifier, HistGradientBoostingRegressor
from sklearn.metrics import root_mean_squared_error as rmse
from sklearn.model_selection import (
    GridSearchCV,
    KFold,
    ParameterGrid,
    StratifiedKFold,
    TimeSeriesSplit,
    cross_val_score,
    train_test_split,
)
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import MinMaxScaler, StandardScaler

import askey
from askey import kernels as K

from .common import chosen, geometric_mean, load, load_frame, print_table, timed
from .search import GUIDE_GRID, SMALL_GRID, amounts, cached, classes

CLASSIFICATION = {  # and the number of splits
    **dict.fromkeys(["sonar", "heart", "ionosphere", "svmguide2", "breast-cancer-wisconsin"], 8),
    **dict.fromkeys(["vehicle", "svmguide3"], 5),
    **dict.fromkeys(["svmguide1", "dna", "spambase", "phoneme", "satimage"], 3),
    "letter": 1,
}
_LARGER = ["abalone", "wine-quality-white", "kin8nm", "bike-sharing-hourly", "california-housing"]
_LARGER += ["diamonds", "nyc-flights-2013"]
SAMPLES = {"energy": 3, "concrete": 3, **{f"{name}@2000": 2 for name in _LARGER}}
FULL_SIZE = dict.fromkeys(_LARGER, 1)
_FIRST_SEED = 100


def _split(folder: Path, case: str, seed: int, raw: bool = False):
    """75% to train on or, for "name@count", that many rows and up to 10,000 to test on."""
    name, _, count = case.partition("@")
    as_frame = raw and (folder / f"{name}.csv.gz").exists()
    X, y = load_frame(folder, name) if as_frame else load(folder, name)
    sizes = {"train_size": 0.75}
    if count:
        sizes = {"train_size": int(count), "test_size": min(10_000, len(y) - int(count))}
    stratify = y if name in CLASSIFICATION else None
    return train_test_split(X, y, stratify=stratify, random_state=_FIRST_SEED + seed, **sizes)


@cached
def guide_error(folder: Path, name: str, seed: int) -> float:
    """The LIBSVM guide's procedure, run by KernelSearchCV, which gives GridSearchCV's scores.

    As the guide advises for large sets, past 10,000 rows the whole grid runs on a subset,
    and then the best cell and its neighbours on all of them.
    """
    X, X_test, y, y_test = _split(folder, name, seed)
    scaler, grid = MinMaxScaler((-1, 1)).fit(X), GUIDE_GRID
    X = scaler.transform(X)
    if len(y) > 10_000:
        best = askey.KernelSearchCV(askey.SVC(), grid, cv=3).fit(X[:2500], y[:2500]).best_params_
        grid = {name: value * np.array([0.25, 1, 4]) for name, value in best.items()}
    search = askey.KernelSearchCV(askey.SVC(), grid).fit(X, y)
    return 1 - search.score(scaler.transform(X_test), y_test)


@cached
def guide_seconds(folder: Path, name: str) -> tuple[float, str]:
    """Of scikit-learn's grid on two jobs. Past 1,000 rows, from 10 of its 550 fits."""
    X, _, y, _ = _split(folder, name, 0)
    X = MinMaxScaler((-1, 1)).fit_transform(X)
    GridSearchCV(svm.SVC(), {"C": [1]}, n_jobs=2).fit(X[:200], y[:200])  # starts the workers
    if len(y) <= 1000:
        start = time.perf_counter()
        GridSearchCV(svm.SVC(), GUIDE_GRID, n_jobs=2).fit(X, y)
        return time.perf_counter() - start, "timed"
    cells = list(ParameterGrid(GUIDE_GRID))
    sample = [{k: [v] for k, v in cells[37 * at % 110].items()} for at in range(10)]
    fold = [next(StratifiedKFold(5).split(X, y))]
    results = GridSearchCV(svm.SVC(), sample, cv=fold, refit=False, n_jobs=2).fit(X, y).cv_results_
    seconds = results["mean_fit_time"] + results["mean_score_time"]
    return float(seconds.mean() * 550 / 2), "estimated"


@cached
def peer_rmses(folder: Path, case: str, seed: int) -> tuple[float, float]:
    """Of RBF kernel ridge with gamma and alpha tuned, and of default gradient boosting."""
    X, X_test, y, y_test = _split(folder, case, seed)
    boosted = HistGradientBoostingRegressor(random_state=0).fit(X, y).predict(X_test)
    scaler = StandardScaler().fit(X)
    X, X_test = scaler.transform(X), scaler.transform(X_test)

    def best(gammas: np.ndarray, count: int):
        fits = [askey.KernelRidgeCV(K.Gaussian(g)).fit(X[:count], y[:count]) for g in gammas]
        return min(fits, key=lambda model: model.alpha_scores_.min())

    ridge = best(3.0 ** np.arange(-4, 3) / X.shape[1], 2000)
    if len(y) > 2000:
        ridge = best(ridge.kernel.gamma * np.array([1, 2, 4]), 20_000)
    if len(y) > 20_000:
        ridge.fit(X, y)
    return rmse(y_test, ridge.predict(X_test)), rmse(y_test, boosted)


def _fit(model, X, y) -> float:
    start = time.perf_counter()
    model.fit(X, y)
    return time.perf_counter() - start


def _classification(folder: Path, name: str) -> dict:
    runs = []
    for seed in range(CLASSIFICATION[name]):
        X, X_test, y, y_test = _split(folder, name, seed, raw=True)
        seconds = _fit(model := askey.AutoClassifier(), X, y)
        runs.append([1 - model.score(X_test, y_test), guide_error(folder, name, seed), seconds])
    ours, theirs, seconds = np.array(runs).T
    their_seconds, how = guide_seconds(folder, name)
    return {
        "set": name,
        "training rows": len(y),
        "splits": len(runs),
        "Auto error (%)": 100 * ours.mean(),
        "RBF error (%)": 100 * theirs.mean(),
        "ratio": ours.mean() / theirs.mean(),
        "s.e. of the gap (points)": 100 * pd.Series(ours - theirs).sem(),
        "Auto (s)": seconds.mean(),
        "scikit-learn's grid (s)": their_seconds,
        "that time is": how,
    }


def _regression(folder: Path, case: str) -> dict:
    runs = []
    for seed in range((SAMPLES | FULL_SIZE)[case]):
        X, X_test, y, y_test = _split(folder, case, seed, raw=True)
        seconds = _fit(model := askey.AutoRegressor(), X, y)
        low, high = model.predict_interval(X_test[:5000]).T
        covered = np.mean((low <= y_test[:5000]) & (y_test[:5000] <= high))
        error = rmse(y_test, model.predict(X_test))
        runs.append([error, *peer_rmses(folder, case, seed), covered, seconds])
    ours, ridge, boosted, covered, seconds = np.mean(runs, axis=0)
    return {
        "set": case,
        "training rows": len(y),
        "Auto RMSE": ours,
        "over RBF ridge": ours / ridge,
        "over boosting": ours / boosted,
        "90% intervals cover (%)": 100 * covered,
        "Auto (s)": seconds,
    }


def _time_order(folder: Path) -> list[dict]:
    X, y = load_frame(folder, "bike-sharing-hourly")
    first, rows = (X["day_index"] < 365).to_numpy(), []
    for name, cv in {"TimeSeriesSplit(5)": TimeSeriesSplit(5), "shuffled": None}.items():
        model = askey.AutoRegressor(cv=cv).fit(X[first], y[first])
        low, high = model.predict_interval(X[~first]).T
        rows.append(
            {
                "cv": name,
                "selection R2": model.selection_score_,
                "second year's R2": model.score(X[~first], y[~first]),
                "90% intervals cover (%)": 100 * np.mean((low <= y[~first]) & (y[~first] <= high)),
            }
        )
    return rows


def _budgets(folder: Path) -> list[dict]:
    rows = []
    for name, budget in [
        ("vehicle", 0.5),
        ("letter", 1),
        ("letter", 5),
        ("adult", 10),
        ("california-housing", 3),
        ("nyc-flights-2013", 2),
        ("nyc-flights-2013", 15),
    ]:
        X, X_test, y, y_test = _split(folder, name, 0, raw=True)
        auto = askey.AutoRegressor if name in FULL_SIZE else askey.AutoClassifier
        seconds = _fit(model := auto(time_budget=budget), X, y)
        score = model.score(X_test[:10_000], y_test[:10_000])
        rows.append({"set": name, "budget (s)": budget, "took (s)": seconds, "score": score})
    return rows


def _shuffled(folder: Path) -> list[dict]:
    rng = np.random.default_rng(0)
    sonar = load(folder, "sonar")
    noise = rng.normal(size=(100, 200)), np.arange(100) % 2
    rows = []
    for name, (X, y) in {"sonar": sonar, "noise, 100 x 200": noise}.items():
        result = askey.compare(X, rng.permutation(y))
        summary = result.summary
        spans_chance = (summary["low"] <= result.baseline) & (result.baseline <= summary["high"])
        rows.append(
            {
                "set": name,
                "baseline": result.baseline,
                "lowest score": summary["score"].min(),
                "highest score": summary["score"].max(),
                "intervals that hold the baseline": f"{spans_chance.sum()} of {len(summary)}",
            }
        )
    return rows


def _milliseconds(method, X) -> float:
    return 1000 * timed(partial(method, X), 0.1, 50)[0]


def _speed(folder: Path) -> list[dict]:
    """The peers are untuned. Predictions are by `predict_proba` where a model has it."""
    rows = []
    for count, (auto, data, *peers) in product(
        (200, 5000),
        [
            (askey.AutoClassifier, classes, svm.SVC(), HistGradientBoostingClassifier()),
            (askey.AutoRegressor, amounts, svm.SVR(), HistGradientBoostingRegressor()),
        ],
    ):
        X, y = data(count + 5000)
        for model in auto(), make_pipeline(StandardScaler(), peers[0]), peers[1]:
            seconds = _fit(model, X[:count], y[:count])
            predict = getattr(model, "predict_proba", model.predict)
            rows.append(
                {
                    "model": type(getattr(model, "steps", [[model]])[-1][-1]).__name__,
                    "rows": count,
                    "fit (s)": seconds,
                    "one row (ms)": _milliseconds(predict, X[-1:]),
                    "as a DataFrame (ms)": _milliseconds(predict, pd.DataFrame(X[-1:])),
                    "5,000 rows (ms)": _milliseconds(predict, X[count:]),
                    "score": model.score(X[count:], y[count:]),
                }
            )
    return rows


def _compare_speed(folder: Path) -> list[dict]:
    """One grid against scikit-learn's nested loop, and the seven default kernels on their own."""
    rows, outer = [], KFold(5, shuffle=True, random_state=0)
    nested = partial(cross_val_score, GridSearchCV(svm.SVC(), SMALL_GRID, cv=3), cv=outer, n_jobs=2)
    nested(*classes(100))  # starts the workers
    for count in 200, 1000:
        X, y = classes(count)
        ours = timed(partial(askey.compare, X, y, {"grid": SMALL_GRID}, cv=outer), 0.3)[0]
        rows.append(
            {
                "rows": count,
                "one grid (s)": ours,
                "speed-up": timed(partial(nested, X, y), 0.3)[0] / ours,
                "default kernels (s)": timed(partial(askey.compare, X, y, cv=outer), 0.3)[0],
            }
        )
    return rows


STUDIES = {
    "speed": ("Speed on generated rows", _speed),
    "compare": ("compare on 5 folds of generated rows", _compare_speed),
    "time-order": ("Bike sharing: trained on the first year", _time_order),
    "budgets": ("Time budgets", _budgets),
    "shuffled": ("compare on shuffled labels", _shuffled),
}


def run(folder: Path, cases: list[str]) -> None:
    cases = chosen([*CLASSIFICATION, *SAMPLES, *FULL_SIZE, *STUDIES], cases)
    rng = np.random.default_rng(0)
    askey.AutoClassifier(cv=2).fit(rng.normal(size=(40, 3)), np.arange(40) % 3)  # loads the code

    if rows := [_classification(folder, case) for case in cases if case in CLASSIFICATION]:
        total = {k: sum(row[k] for row in rows) for k in ("Auto (s)", "scikit-learn's grid (s)")}
        rows.append({"set": "all", "ratio": np.mean([row["ratio"] for row in rows]), **total})
        print_table("Classification", rows)
    for title, group in [("up to 2,000 rows", SAMPLES), ("full size", FULL_SIZE)]:
        if rows := [_regression(folder, case) for case in cases if case in group]:
            ratios = ("over RBF ridge", "over boosting")
            means = {name: geometric_mean(row[name] for row in rows) for name in ratios}
            print_table(f"Regression, {title}", [*rows, {"set": "geometric mean", **means}])
    for title, study in (STUDIES[case] for case in cases if case in STUDIES):
        print_table(title, study(folder))
