"""The peer of the command line: what a user would write with pandas and scikit-learn.

    python _script.py fit FILE MODEL
    python _script.py predict MODEL FILE OUT

It tunes C and gamma of an RBF SVM on a small grid, on all cores, and holds no rows out for a score.
"""

import pickle
import sys

import pandas as pd


def read(path: str, n_features: int | None = None):
    if path.endswith(".libsvm"):
        from sklearn.datasets import load_svmlight_file

        X, y = load_svmlight_file(path, zero_based=False)
        X.resize(X.shape[0], n_features or X.shape[1])
        X.indices, X.indptr = X.indices.astype("int32"), X.indptr.astype("int32")
        return X, y
    frame = pd.read_parquet(path) if path.endswith(".parquet") else pd.read_csv(path)
    if "day" in frame:
        frame["day"] = pd.to_datetime(frame["day"]).astype("int64")
    return frame, frame.pop("target")


def fit(path: str, model_path: str) -> None:
    from joblib import parallel_config
    from sklearn.compose import TransformedTargetRegressor, make_column_transformer
    from sklearn.impute import SimpleImputer
    from sklearn.model_selection import GridSearchCV
    from sklearn.pipeline import Pipeline, make_pipeline
    from sklearn.preprocessing import OneHotEncoder, StandardScaler
    from sklearn.svm import SVC, SVR

    X, y = read(path)
    if not isinstance(X, pd.DataFrame):
        scaling, gamma = "passthrough", X.shape[0] / X.power(2).sum()
    elif len(words := X.select_dtypes(exclude="number").columns):
        numbers = make_pipeline(SimpleImputer(), StandardScaler())
        one_hot = OneHotEncoder(handle_unknown="ignore", sparse_output=False)
        scaling = make_column_transformer((one_hot, words), remainder=numbers)
        gamma = 1 / X.shape[1]
    else:
        scaling, gamma = StandardScaler(), 1 / X.shape[1]
    machine, prefix = SVC(), "machine__"
    if (y % 1).any():
        machine = TransformedTargetRegressor(SVR(), transformer=StandardScaler())
        prefix += "regressor__"
    grid = {f"{prefix}C": [1, 10], f"{prefix}gamma": [gamma / 4, gamma, gamma * 4]}
    search = GridSearchCV(Pipeline([("scaling", scaling), ("machine", machine)]), grid, cv=3)
    with parallel_config("threading", n_jobs=-1):  # LIBSVM frees the GIL, and threads start at once
        search.fit(X, y)
    with open(model_path, "wb") as file:
        pickle.dump((search.best_estimator_, X.shape[1]), file)


def predict(model_path: str, path: str, output: str) -> None:
    with open(model_path, "rb") as file:
        model, n_features = pickle.load(file)
    predicted = model.predict(read(path, n_features)[0])
    pd.DataFrame({"target": predicted}).to_csv(output, index=False)


if __name__ == "__main__":
    {"fit": fit, "predict": predict}[sys.argv[1]](*sys.argv[2:])
