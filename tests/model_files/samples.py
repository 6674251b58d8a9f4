"""The sample model files, which every later release must load with the same answers.

`python -m tests.model_files.samples` adds the samples that the current format's folder lacks, and
their answers. It never rewrites one: a sample stands for the files that users already have.
"""

import json
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.model_selection import StratifiedKFold
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import MaxAbsScaler, MinMaxScaler, StandardScaler
from typer.testing import CliRunner

import askey
from askey import kernels as K
from askey.cli import app
from askey.persistence.archive import FORMAT

FOLDER = Path(__file__).parent
METHODS = ("predict", "decision_function", "predict_proba", "predict_interval")


def rows(count, start=0):
    """Evenly scattered rows that depend on no random generator."""
    steps = np.arange(start, start + count)[:, None] * [0.8191725, 0.6710436, 0.5497005]
    return pd.DataFrame(2 * (steps % 1) - 1, columns=["length", "width", "深度"])


def amounts(X):
    return np.sin(2 * X["length"]) + X["width"] ** 2 + 0.1 * np.sin(90 * X["深度"])


def labels(X):
    return pd.cut(amounts(X), [-9, 0, 0.8, 9], labels=["low", "mid", "高"]).astype(str)


def every_kernel():
    X = rows(24)
    return (
        K.AskeyWilson(family=(0.1, 0.2, 0.3, 0.4), envelope="triangular")
        + K.Chebyshev(rescale="minmax") * K.Gegenbauer(order=2, normalize="cosine")
        + K.OnColumns(K.Hermite(rescale="quantile"), ["width"])
        + K.OnColumns(K.Legendre(), slice(1, 3))
        + K.Weighted(K.Exponential() * K.Laplacian(), [1, 2, 0.5])
        + K.Frozen(K.Matern(nu=np.inf).fit(2 * X))
        + K.Gaussian() * K.Triangular()
        + K.Linear() * K.Polynomial()
        - 0.1 * K.Sigmoid() * K.TL1()
    )


def fitted_models():
    """Between them they hold every class that a model file may hold, splitters apart."""
    X = rows(24)
    y, classes = amounts(X), labels(X)
    search = askey.KernelSearchCV(
        make_pipeline(MaxAbsScaler(), MinMaxScaler(), StandardScaler(), askey.SVC()),
        [{"svc__C": [1, 10.0]}, {"svc__kernel": [K.AskeyWilson(q=0.3)]}],
        cv=StratifiedKFold(2),
    )
    return {
        "SVC": askey.SVC(kernel="aw2-triangular", class_weight={"low": 2}).fit(X, classes),
        "SVC-precomputed": askey.SVC(kernel="precomputed").fit(X.to_numpy() @ X.T.values, y > 0),
        "NuSVC": askey.NuSVC(nu=0.3).fit(X, np.where(y > 0, 7, -1).astype(np.int8)),
        "KreinSVC": askey.KreinSVC(K.TL1()).fit(X, classes),
        "SVR": askey.SVR(kernel=every_kernel()).fit(X, y),
        "NuSVR-sparse": askey.NuSVR().fit(sparse.csr_matrix(X), y),
        "OneClassSVM": askey.OneClassSVM().fit(X),
        "CoefficientRegressor": askey.CoefficientRegressor(centers=6).partial_fit(X, y),
        "CoefficientRegressor-sums": with_kept_sums(),
        "CoefficientRegressor-huber": askey.CoefficientRegressor("tl1", loss="huber").fit(X, y),
        "CoefficientClassifier": askey.CoefficientClassifier("sigmoid").fit(X, classes),
        "KernelRidgeCV": askey.KernelRidgeCV().fit(X, np.column_stack([y, y**2])),
        "KernelSearchCV": search.fit(X, classes),
        "AutoClassifier": askey.AutoClassifier("aw1-gaussian", cv=2).fit(untidy(X), classes),
        "AutoRegressor": askey.AutoRegressor("exponential", cv=2).fit(untidy(X), y),
        "askey-fit": from_the_command_line(untidy(X).assign(grade=classes)),
    }


def with_kept_sums():
    """A fit to more rows than its sample holds, with the sample cut down to keep the file small."""
    X = rows(5100)
    model = askey.CoefficientRegressor(K.Gaussian(0.5), 1e-22, centers=6).fit(X, amounts(X))
    model._stream = model._stream._replace(sample=model._stream.sample.at_most(24))
    return model


def untidy(X):
    side = np.where(X["length"] > 0, "right", "left")
    return X.assign(width=X["width"].where(X["width"] < 0.7), side=side)


def from_the_command_line(table):
    with TemporaryDirectory() as folder:
        table.to_csv(file := f"{folder}/table.csv", index=False)
        CliRunner().invoke(app, ["fit", file, "--kernel", "linear", "-o", f"{folder}/model"])
        return askey.load(f"{folder}/model")


def new_rows(name):
    X = rows(5, start=100)
    if "precomputed" in name:
        return X.to_numpy() @ rows(24).to_numpy().T
    if name.startswith(("Auto", "askey-fit")):
        return untidy(X)
    return sparse.csr_matrix(X) if "sparse" in name else X


def answers(name, model):
    """What each of the model's ways of predicting gives for the same new rows."""
    estimator = getattr(model, "estimator", model) if name == "askey-fit" else model
    methods = [method for method in METHODS if hasattr(estimator, method)]
    return {method: np.asarray(getattr(model, method)(new_rows(name))) for method in methods}


def main():
    folder = FOLDER / f"format-{FORMAT}"
    folder.mkdir(exist_ok=True)
    for name, model in fitted_models().items():
        if not (path := folder / f"{name}.askey").exists():
            askey.save(model, path)
            listed = {method: values.tolist() for method, values in answers(name, model).items()}
            path.with_suffix(".json").write_text(json.dumps(listed) + "\n")


if __name__ == "__main__":
    main()
