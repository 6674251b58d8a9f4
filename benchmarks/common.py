"""Loading, timing and reporting, shared by the suites."""

import gzip
import multiprocessing
import time
from collections.abc import Callable, Iterable
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.datasets import load_svmlight_file
from sklearn.model_selection import train_test_split
from sklearn.preprocessing import StandardScaler

FASHION_MNIST = Path("/usr/share/datasets/fashion-mnist")  # Debian's dataset-fashion-mnist


def load_frame(folder: Path, name: str) -> tuple[pd.DataFrame, np.ndarray]:
    """A CSV set as it stands, with its text columns and missing values."""
    frame = pd.read_csv(folder / f"{name}.csv.gz")
    return frame.drop(columns="target"), frame["target"].to_numpy()


def load(folder: Path, name: str, dense: bool = True) -> tuple[np.ndarray, np.ndarray]:
    """A set as numbers: text columns one-hot, and missing values at the column's median."""
    if name == "fashion-mnist":
        X, y = (
            np.frombuffer(gzip.decompress(path.read_bytes()), np.uint8, offset=header)
            for path, header in [
                (FASHION_MNIST / "train-images-idx3-ubyte.gz", 16),
                (FASHION_MNIST / "train-labels-idx1-ubyte.gz", 8),
            ]
        )
        return X.reshape(len(y), -1), y
    if (path := folder / f"{name}.libsvm.gz").exists():
        X, y = load_svmlight_file(path)
        return X.toarray() if dense else X, y
    frame, y = load_frame(folder, name)
    frame = pd.get_dummies(frame).astype(float)
    return np.ascontiguousarray(frame.fillna(frame.median())), y


def split(X, y, train_size=0.8, seed=0, standardise=True):
    """Shuffled (X_train, X_test, y_train, y_test), standardised by the training rows."""
    X_train, X_test, y_train, y_test = train_test_split(
        X, y, train_size=train_size, random_state=seed
    )
    if standardise:
        scaler = StandardScaler().fit(X_train)
        X_train, X_test = scaler.transform(X_train), scaler.transform(X_test)
    return X_train, X_test, y_train, y_test


def timed(call: Callable[[], object], budget: float = 1.0, most: int = 7):
    """(least seconds, result) of up to `most` runs; it stops once `budget` seconds are spent."""
    time.sleep(0.2)  # the last contender's idle threads spin for a while
    seconds = []
    while len(seconds) < most and sum(seconds) < budget:
        start = time.perf_counter()
        result = call()
        seconds.append(time.perf_counter() - start)
    return min(seconds), result


def _with_peak(function, arguments):
    result = function(*arguments)
    status = Path("/proc/self/status").read_text()
    return int(status.split("VmHWM:")[1].split()[0]) / 1024, result


def peak_megabytes(function, *arguments):
    """(peak resident MB, result) of `function(*arguments)` in a new process. Linux only."""
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(_with_peak, function, arguments).result()


def geometric_mean(values: Iterable[float]) -> float:
    return float(np.exp(np.mean(np.log(list(values)))))


def chosen(available: Iterable[str], cases: list[str]) -> list[str]:
    """The cases that were asked for, or all of them."""
    available = list(available)
    if unknown := set(cases) - set(available):
        raise SystemExit(f"Unknown cases {sorted(unknown)}; choose from {available}")
    return cases or available


def print_table(title: str, rows: list[dict]) -> None:
    """Print rows as a Markdown table, numbers to three significant digits."""
    if not rows:
        return

    def cell(value) -> str:
        if isinstance(value, float):
            return f"{value:,.0f}" if abs(value) >= 1000 else f"{value:.3g}"
        return str(value)

    columns = list(dict.fromkeys(name for row in rows for name in row))
    lines = [columns, ["---"] * len(columns)]
    lines += [[cell(row.get(name, "")) for name in columns] for row in rows]
    print(f"\n{title}\n", *("| " + " | ".join(line) + " |" for line in lines), sep="\n", flush=True)
