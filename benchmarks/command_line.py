"""The command line as whole processes, beside a pandas and scikit-learn script (`_script.py`)."""

import json
import subprocess
import sys
import time
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv
import pyarrow.parquet
from sklearn.metrics import accuracy_score, r2_score

from .common import chosen, print_table

# A child's own count of its peak memory leaves out what it inherits from this process.
_PRINT_PEAK = """import atexit
atexit.register(lambda: print(open("/proc/self/status").read().split("VmHWM:")[1].split()[0]))
"""
_ASKEY = "from askey.cli import main; main()"
_SCRIPT = Path(__file__).with_name("_script.py").read_text()
_TARGETS = {"ENB2012_data.xlsx": ["--target", "Y1,Y2"]}
_BUDGETS = {"concrete": 5, "letter": 10, "nyc-flights-2013": 15}
_SMALL, _MEDIUM = 200, 5000


class Kind(NamedTuple):
    """A generated table, and the rows on which a Gaussian kernel and the full search are timed."""

    suffix: str
    fixed: tuple[int, ...] = (_SMALL, _MEDIUM)
    searched: tuple[int, ...] = (_SMALL,)
    large: int = 1_000_000


KINDS = {
    "numeric": Kind(".csv", searched=(_SMALL, _MEDIUM)),
    "mixed": Kind(".csv"),
    "sparse": Kind(".libsvm", searched=(), large=200_000),
    "wide": Kind(".csv", searched=(), large=50_000),
    "classes": Kind(".csv", searched=(), large=200_000),
    "parquet": Kind(".parquet", fixed=(_SMALL,), searched=()),
    "digits": Kind(".csv", fixed=(_SMALL,), searched=()),
}


class Process(NamedTuple):
    seconds: float
    peak_mb: float
    output: str


def process(code: str, *arguments) -> Process:
    """Run Python code with arguments. Linux only."""
    start = time.perf_counter()
    command = [sys.executable, "-c", _PRINT_PEAK + code, *map(str, arguments)]
    done = subprocess.run(command, capture_output=True, text=True)
    if done.returncode:
        raise SystemExit(done.stderr)
    output, _, peak = done.stdout.strip().rpartition("\n")
    return Process(time.perf_counter() - start, int(peak) * 1024 / 1e6, output)


def dense_table(kind: str, count: int, random: np.random.Generator) -> pa.Table:
    rule = np.random.default_rng(0)  # the same for every file of a kind
    X = random.normal(size=(count, {"wide": 300, "classes": 8}.get(kind, 20)))
    if kind == "wide":
        X = X[:, :8] @ rule.normal(size=(8, 300)) / 3 + X / 2
    signal = X[:, 0] * X[:, 1] + X[:, 2] + random.normal(0, 0.3, count)
    target = (X @ rule.normal(size=(8, 40))).argmax(1) if kind == "classes" else signal > 0
    X = np.clip(2 * X + 5, 0, 9).astype(int) if kind == "digits" else X.round(5)
    columns = {f"x{at}": x for at, x in enumerate(np.asfortranarray(X).T)}
    if kind != "mixed":
        return pa.table(columns | {"target": target.astype(int)})
    site = random.integers(12, size=count)
    del columns["x18"], columns["x19"]
    return pa.table(
        columns
        | {
            "x17": pa.array(columns["x17"], mask=random.random(count) < 0.05),
            "site": pa.array([f"Site {number}, east" for number in range(12)]).take(site),
            "day": np.datetime64("2020-01-01") + random.integers(1500, size=count),
            "target": (signal + np.sin(site)).round(4),
        }
    )


def sparse_table(count: int, random: np.random.Generator) -> pa.Table:
    """The label, and 20 index:value pairs out of 2,000 features, some far commoner than others."""
    indices = np.arange(1, 2000, 100) + (100 * random.random((count, 20)) ** 4).astype(int)
    values = random.integers(1, 100, (count, 20)) / 100
    signal = (np.random.default_rng(0).normal(size=2001)[indices] * values).sum(1)
    pairs = {
        str(at): pc.binary_join_element_wise(*(pc.cast(part, "string") for part in pair), ":")
        for at, pair in enumerate(zip(indices.T, values.T, strict=True))
    }
    return pa.table({"target": (signal > np.median(signal)).astype(int)} | pairs)


def write_rows(path: Path, kind: str, count: int, seed: int) -> np.ndarray:
    """Write a table, and return its targets."""
    random = np.random.default_rng(seed)
    table = sparse_table(count, random) if kind == "sparse" else dense_table(kind, count, random)
    if kind == "parquet":
        pyarrow.parquet.write_table(table, path)
    elif kind == "sparse":
        options = pyarrow.csv.WriteOptions(
            include_header=False, delimiter=" ", quoting_style="none"
        )
        pyarrow.csv.write_csv(table, path, options)
    else:
        pyarrow.csv.write_csv(table, path)
    return table["target"].to_numpy()


def time_kind(folder: Path, name: str) -> tuple[list[dict], list[dict]]:
    """The rows of the tables for fit and for predict."""
    kind, out = KINDS[name], folder / "predictions.csv"
    train, new = (folder / f"{stem}{kind.suffix}" for stem in ("train", "new"))
    truth = write_rows(new, name, _MEDIUM, seed=1)
    task, metric = "classification", accuracy_score
    if name == "mixed":
        task, metric = "regression", r2_score
    fits, predicts = [], []

    def predict(fitted_to: int, count: int) -> tuple[float, float]:
        """Time askey's Gaussian model and the script's on the new file, and give their scores."""
        ours = process(_ASKEY, "predict", folder / f"gaussian{fitted_to}", new, "-o", out)
        our_score = metric(truth, pd.read_csv(out))
        peer = process(_SCRIPT, "predict", folder / f"script{fitted_to}", new, out)
        predicts.append(
            {"table": name, "model's rows": f"{fitted_to:,}", "rows": f"{count:,}"}
            | {"file MB": new.stat().st_size / 1e6, "askey s": ours.seconds}
            | {"script s": peer.seconds, "ratio": peer.seconds / ours.seconds}
            | {"askey MB": ours.peak_mb, "script MB": peer.peak_mb}
        )
        return our_score, metric(truth, pd.read_csv(out))

    for count in kind.fixed:
        write_rows(train, name, count, seed=2)
        command, model = ("fit", train, "--task", task), folder / f"gaussian{count}"
        ours = process(_ASKEY, *command, "--kernel", "gaussian", "-o", model)
        peer = process(_SCRIPT, "fit", train, folder / f"script{count}")
        our_score, peer_score = predict(count, _MEDIUM)
        row = {"table": name, "rows": f"{count:,}", "script s": peer.seconds, "score": peer_score}
        row |= {"gaussian s": ours.seconds, "gaussian score": our_score}
        if count in kind.searched:
            row["search s"] = process(_ASKEY, *command, "-o", folder / "searched").seconds
            scored = process(_ASKEY, "score", folder / "searched", new, "--json")
            row["search score"] = json.loads(scored.output)["score"]
        fits.append(row)
    for count in (_SMALL, kind.large) if name == "numeric" else (kind.large,):
        truth = write_rows(new, name, count, seed=3)
        predict(_SMALL, count)
    return fits, predicts


def fit_file(file: Path, *options) -> dict:
    done = process(_ASKEY, "fit", file, *_TARGETS.get(file.name, ()), *options, "--json")
    found = json.loads(done.output)
    shown = ("n_rows", "n_features", "metric", "score", "low", "high", "baseline")
    return {"file": file.name} | {name: found[name] for name in shown} | {"seconds": done.seconds}


def run(data_folder: Path, cases: list[str]) -> None:
    cases = chosen(["help", *KINDS, "published", "budget"], cases)
    if "help" in cases:
        seconds = min(process(_ASKEY, "fit", "--help").seconds for _ in range(5))
        print_table("Start-up", [{"command": "askey fit --help", "seconds": seconds}])
    with TemporaryDirectory() as folder:
        results = [time_kind(Path(folder), name) for name in KINDS if name in cases]
    print_table("askey fit", [row for fits, _ in results for row in fits])
    print_table("askey predict", [row for _, predicts in results for row in predicts])
    if "published" in cases:
        files = sorted(data_folder.glob("as-published/*"))
        print_table("Files as published", list(map(fit_file, files)))
    if "budget" in cases:
        rows = [
            {"budget": seconds} | fit_file(data_folder / f"{name}.csv.gz", "--time-budget", seconds)
            for name, seconds in _BUDGETS.items()
        ]
        print_table("askey fit --time-budget", rows)
