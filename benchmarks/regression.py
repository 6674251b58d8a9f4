"""The least-squares estimators: speed beside scikit-learn, intervals, Huber and forgetting."""

import time
from functools import partial

import numpy as np
from sklearn.kernel_approximation import Nystroem
from sklearn.linear_model import Ridge, RidgeCV
from sklearn.metrics import root_mean_squared_error as rmse
from sklearn.metrics.pairwise import rbf_kernel
from sklearn.pipeline import make_pipeline

from askey import CoefficientRegressor, KernelRidgeCV
from askey import kernels as K

from .common import chosen, load, load_frame, peak_megabytes, print_table, split, timed

WEEK = 7 * 24


def warm_up():
    X = np.random.default_rng(0).normal(size=(50, 2))
    CoefficientRegressor(centers=10).fit(X, X[:, 0]).predict(X)


def exact(folder):
    """4,000 rows with automatic lam, against the same kernel's matrix under RidgeCV."""
    rows = []
    others = [(name, 0) for name in ("california-housing", "bike-sharing-hourly", "diamonds")]
    others += [("abalone", 0), ("wine-quality-white", 0), ("nyc-flights-2013", 0)]
    for name, seed in [*(("kin8nm", seed) for seed in range(3)), *others]:
        X, X_test, y, y_test = split(*load(folder, name), train_size=4000, seed=seed)
        ours, model = timed(partial(CoefficientRegressor().fit, X, y), budget=3)
        gamma, peer = model.kernel_.gamma_, RidgeCV(np.logspace(-8, 2, 11))
        theirs, _ = timed(partial(fit_on_matrix, peer, X, y, gamma))
        peer_error = rmse(y_test, peer.predict(rbf_kernel(X_test, X, gamma=gamma)))
        error = rmse(y_test, model.predict(X_test))
        rows.append(comparison(f"{name}, split {seed}", ours, theirs, error, peer_error))
    print_table("Exact fit on 4,000 rows, against kernel matrix + RidgeCV", rows)


def fit_on_matrix(model, X, y, gamma):
    return model.fit(rbf_kernel(X, gamma=gamma), y)


def centers(folder):
    """The peer is timed at one alpha, and given the error of its best on the test rows."""
    X, X_test, y, y_test = split(*load(folder, "diamonds"))
    features = Nystroem(gamma=1 / X.shape[1], n_components=2000, random_state=0)
    theirs, peer = timed(lambda: make_pipeline(features, Ridge(1e-2)).fit(X, y))
    alphas = np.logspace(-4, 0, 5)
    every_alpha = Ridge(alphas).fit(features.transform(X), np.tile(y[:, None], len(alphas)))
    predictions = every_alpha.predict(features.transform(X_test))
    best = min(rmse(y_test, column) for column in predictions.T)
    rows = []
    for model in CoefficientRegressor(centers=2000), KernelRidgeCV(centers=2000):
        ours, _ = timed(partial(model.fit, X, y), budget=4)
        errors = rmse(y_test, model.predict(X_test)), rmse(y_test, peer.predict(X_test))
        rows.append(comparison(type(model).__name__, ours, theirs, *errors))
        rows[-1]["peer RMSE, best alpha"] = best
    print_table("2,000 centres on diamonds, against Nystroem + Ridge(0.01)", rows)


def comparison(case, ours, theirs, error, peer_error):
    times = {"askey s": ours, "peer s": theirs, "ratio": theirs / ours}
    return {"case": case, **times, "askey RMSE": f"{error:.5g}", "peer RMSE": f"{peer_error:.5g}"}


def flights_fit(folder, share):
    frame, y = load_frame(folder, "nyc-flights-2013")
    X, X_test, y, y_test = split(frame.select_dtypes("number").to_numpy(float), y)
    count = int(share * len(y))
    warm_up()
    seconds, model = timed(lambda: CoefficientRegressor().fit(X[:count], y[:count]))
    return {"rows": count, "fit s": seconds, "RMSE": rmse(y_test, model.predict(X_test))}


def scaling(folder):
    runs = [peak_megabytes(flights_fit, folder, share) for share in (0.1, 1)]
    rows = [row | {"peak MB": peak} for peak, row in runs]
    print_table("Default fit on the numeric columns of nyc-flights", rows)


def intervals(folder):
    rows = []
    names = "abalone", "kin8nm", "bike-sharing-hourly", "california-housing", "diamonds"
    for name in (*names, "nyc-flights-2013"):
        X, X_test, y, y_test = split(*load(folder, name))
        model = CoefficientRegressor().fit(X[:50_000], y[:50_000])
        low, high = model.predict_interval(X_test).T
        inside = 100 * ((low <= y_test) & (y_test <= high))
        quarters = np.array_split(inside[np.argsort(model.predict(X_test))], 4)
        rows.append({"set": name, "test rows": len(y_test), "covered %": inside.mean()})
        rows[-1] |= {f"quarter {at + 1}": part.mean() for at, part in enumerate(quarters)}
    print_table("90% intervals, overall and by quarter of the predictions", rows)


def huber(folder):
    rows = []
    for count, options in (1000, {}), (20_000, {"centers": 500}):
        rng = np.random.default_rng(0)
        X = rng.uniform(-2, 2, (count + 5000, 3))
        truth = np.sin(X[:, 0] * X[:, 1]) + X[:, 2]
        gross = (rng.random(len(X)) < 0.05) * rng.normal(0, 10, len(X))
        y = truth + 0.1 * rng.normal(size=len(X)) + gross
        data = X[:count], X[count:], y[:count], truth[count:]
        rows.append(both_losses(f"known function, {count:,} rows, 5% outliers", data, options))
    for name in "concrete", "energy", "abalone", "wine-quality-white", "kin8nm":
        X, y = load(folder, name)
        rows.append(both_losses(name, split(X, y, min(2000, int(0.8 * len(y)))), {}))
    for name in "bike-sharing-hourly", "california-housing", "diamonds":
        rows.append(both_losses(name, split(*load(folder, name)), {"centers": 500}))
    print_table("Test RMSE under the two losses", rows)


def both_losses(case, data, options):
    X, X_test, y, y_test = data
    row = {"case": case}
    for loss in "squared", "huber":
        model = CoefficientRegressor(loss=loss, **options)
        row[f"{loss} s"], _ = timed(partial(model.fit, X, y), most=1)
        row[loss] = rmse(y_test, model.predict(X_test))
    return row | {"ratio": row["huber"] / row["squared"]}


def forgetting(folder):
    """Predict each week of the second year from all the hours before it."""
    frame, y = load_frame(folder, "bike-sharing-hourly")
    start = int((frame["yr"] == 0).sum())
    X = frame[["hr", "workingday", "weekday", "weathersit", "temp", "hum"]].to_numpy(float)
    X = X / X[:start].std(axis=0) * [4, 1, 0.5, 0.5, 0.5, 0.5]  # demand turns within an hour or two
    hours = (24 * frame["day_index"] + frame["hr"]).to_numpy()
    last_week = y[np.searchsorted(hours, hours[start:] - WEEK)]  # or the next hour on record
    rows = [{"model": "same hour last week", "RMSE": rmse(y[start:], last_week)}]
    for half_life in None, 8 * WEEK, 4 * WEEK, 2 * WEEK:
        model = CoefficientRegressor(K.Exponential(), centers=400, half_life=half_life)
        model.partial_fit(X[:start], y[:start])
        predictions, begun = [], time.perf_counter()
        for week in range(start, len(y), WEEK):
            predictions.append(model.predict(X[week : week + WEEK]))
            model.partial_fit(X[week : week + WEEK], y[week : week + WEEK])
        seconds = (time.perf_counter() - begun) / len(predictions)
        error = rmse(y[start:], np.concatenate(predictions))
        rows.append({"model": f"half_life={half_life}", "RMSE": error, "s a week": seconds})
    print_table("Bike-sharing's second year, with weekly updates", rows)


def gpu(_):
    """A million generated rows on 10,000 centres. The CPU's part takes minutes."""
    import torch

    if not torch.cuda.is_available():
        raise SystemExit("This case needs a CUDA device.")
    X = np.random.default_rng(0).normal(size=(1_010_000, 10))
    y = np.sin(X[:, 0] * X[:, 1]) + X[:, 2] + 0.1 * np.random.default_rng(1).normal(size=len(X))
    rows = []
    for device, data in ("GPU", torch.asarray(X, device="cuda")), ("CPU", X):
        CoefficientRegressor(centers=100).fit(data[:1000], y[:1000])
        model = CoefficientRegressor(centers=10_000)
        seconds, _ = timed(partial(model.fit, data[10_000:], y[10_000:]))
        error = rmse(y[:10_000], model.predict(X[:10_000]))
        rows.append({"device": device, "fit s": seconds, "RMSE": error})
    print_table("A million rows on 10,000 centres", rows)


USUAL = {case.__name__: case for case in (exact, centers, scaling, intervals, huber, forgetting)}
CASES = USUAL | {"gpu": gpu}


def run(folder, cases):
    warm_up()
    for name in chosen(CASES, cases or list(USUAL)):
        CASES[name](folder)
