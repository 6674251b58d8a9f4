"""The command line as whole processes: start-up, a million rows, and files as published."""

import json
import subprocess
import sys
import time
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.csv

from .common import chosen, print_table

# A child's own count of its peak memory leaves out what it inherits from this process.
_COMMAND = """import atexit, sys
atexit.register(lambda: print(open("/proc/self/status").read().split("VmHWM:")[1].split()[0]))
from askey.cli import main
main()"""
_TARGETS = {"ENB2012_data.xlsx": ["--target", "Y1,Y2"]}


def askey(*arguments) -> tuple[float, float, str]:
    """(seconds, peak resident MB, output) of one command. Linux only."""
    start = time.perf_counter()
    command = [sys.executable, "-c", _COMMAND, *map(str, arguments)]
    done = subprocess.run(command, capture_output=True, text=True)
    if done.returncode:
        raise SystemExit(done.stderr)
    output, _, peak = done.stdout.strip().rpartition("\n")
    return time.perf_counter() - start, int(peak) * 1024 / 1e6, output


def write_rows(path: Path, kind: str, count: int) -> None:
    """Twenty features and a class."""
    random = np.random.default_rng(0)
    X = random.normal(size=(count, 20))
    y = (X[:, 0] * X[:, 1] + X[:, 2] > 0).astype(int)
    X = np.clip(2 * X + 5, 0, 9).astype(int) if kind == "digits" else X.round(4)
    frame = pd.DataFrame(X).add_prefix("x")
    if kind == "mixed":
        frame["x18"] = np.array(["north", "south", "east", "west"])[random.integers(4, size=count)]
        frame["x19"] = (np.datetime64("2020-01-01") + random.integers(1500, size=count)).astype(str)
    if kind == "libsvm":
        line = "%d " + " ".join(f"{index}:%g" for index in range(1, 21))
        np.savetxt(path, np.column_stack([y, X]), line)
    else:
        options = pyarrow.csv.WriteOptions(quoting_style="none")
        pyarrow.csv.write_csv(pa.table(frame.assign(label=y)), path, options)


def predict(folder: Path, kind: str) -> list[dict]:
    model, rows, results = folder / "model", folder / "rows", []
    write_rows(rows, kind, 500)
    askey("fit", rows, "--kernel", "gaussian", "--time-budget", 3, "-o", model)
    for count in 500, 100_000, 1_000_000:
        write_rows(rows, kind, count)
        seconds, peak, _ = askey("predict", model, rows, "-o", folder / "predictions.csv")
        size = rows.stat().st_size / 1e6
        figures = {"file MB": size, "seconds": seconds, "peak MB": peak}
        growth = peak - results[0]["peak MB"] if results else 0.0
        ratio = {"growth / file": growth / size} if count == 1_000_000 else {}
        results.append({"cells": kind, "rows": f"{count:,}"} | figures | ratio)
    return results


def fit(file: Path, *options) -> dict:
    seconds, _, output = askey("fit", file, *_TARGETS.get(file.name, ()), *options, "--json")
    found = json.loads(output)
    shown = ("n_rows", "n_features", "metric", "score", "low", "high", "baseline")
    given = {"options": " ".join(options)} if options else {}
    return (
        {"file": file.name} | given | {name: found[name] for name in shown} | {"seconds": seconds}
    )


def run(data_folder: Path, cases: list[str]) -> None:
    kinds = ("decimals", "mixed", "digits", "libsvm")
    published = {path.name: path for path in sorted(data_folder.glob("as-published/*"))}
    cases = chosen(["help", "budget", *kinds, *published], cases)
    if "help" in cases:
        seconds = min(askey("fit", "--help")[0] for _ in range(5))
        print_table("Start-up", [{"command": "askey fit --help", "seconds": seconds}])
    with TemporaryDirectory() as folder:
        rows = [row for kind in kinds if kind in cases for row in predict(Path(folder), kind)]
    print_table("askey predict", rows)
    print_table("askey fit", [fit(path) for name, path in published.items() if name in cases])
    if "budget" in cases:
        budgets = {"concrete": "5", "letter": "10", "nyc-flights-2013": "15"}
        rows = [
            fit(data_folder / f"{name}.csv.gz", "--time-budget", s) for name, s in budgets.items()
        ]
        print_table("askey fit --time-budget", rows)
