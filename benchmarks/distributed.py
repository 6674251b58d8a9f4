"""Dask: a fit on generated Parquet files that are several times a worker's memory."""

import tempfile
import time
from pathlib import Path

import dask.dataframe as dd
import numpy as np
import pandas as pd
from distributed import Client, LocalCluster

from askey import CoefficientRegressor

from .common import chosen, print_table

CASES = {"10m": 10_000_000, "1m": 1_000_000}
COLUMNS, FILE_ROWS, CENTERS, WORKER_MEGABYTES = 32, 125_000, 500, 800


def write_files(folder, rows):
    for part in range(rows // FILE_ROWS):
        rng = np.random.default_rng(part)
        X = rng.random((FILE_ROWS, COLUMNS))
        y = np.sin(3 * X[:, 0]) + X[:, 1] * X[:, 2] + 0.1 * rng.normal(size=FILE_ROWS)
        frame = pd.DataFrame(X).add_prefix("x").assign(y=y)
        frame.to_parquet(folder / f"{part:04}.parquet", use_dictionary=False, compression=None)


def timed_fit(table):
    start = time.perf_counter()
    model = CoefficientRegressor(centers=CENTERS).fit(table.drop(columns="y"), table["y"])
    return time.perf_counter() - start, model


def on_cluster(folder, workers):
    options = {"host": "127.0.0.1", "dashboard_address": None, "threads_per_worker": 1}
    with (
        LocalCluster(n_workers=workers, memory_limit=f"{WORKER_MEGABYTES}MB", **options) as cluster,
        Client(cluster) as client,
    ):
        client.run(warm_up)
        return timed_fit(dd.read_parquet(folder))


def warm_up():
    """Load the compiled code and this module's imports, which is no part of a fit."""
    rows = np.random.default_rng(0).random((50, 2))
    CoefficientRegressor(centers=10).fit(rows, rows[:, 0])


def run(_, cases):
    warm_up()
    for case in chosen(CASES, cases or ["10m"]):
        with tempfile.TemporaryDirectory() as name:
            folder = Path(name)
            write_files(folder, CASES[case])
            gigabytes = sum(path.stat().st_size for path in folder.iterdir()) / 1e9
            table = pd.read_parquet(folder)
            fits = {"in memory, already loaded": timed_fit(table)}
            probe = table.drop(columns="y")[:1000].copy()
            del table
            fits |= {f"{count} one-thread worker(s)": on_cluster(folder, count) for count in (2, 1)}
        base_seconds, base = next(iter(fits.values()))
        rows = [
            {
                "where": where,
                "fit s": seconds,
                "against memory": seconds / base_seconds,
                "largest difference": abs(model.predict(probe) - base.predict(probe)).max(),
            }
            for where, (seconds, model) in fits.items()
        ]
        title = (
            f"{CASES[case]:,} rows ({gigabytes:.1f} GB), workers capped at {WORKER_MEGABYTES} MB"
        )
        print_table(title, rows)
