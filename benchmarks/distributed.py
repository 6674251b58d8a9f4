"""Dask: a fit on generated Parquet files that are several times a worker's memory."""

import tempfile
import time
from pathlib import Path

import dask.dataframe as dd
import numpy as np
import pandas as pd
from distributed import Client, LocalCluster

from askey import CoefficientRegressor

from .common import chosen, print_table, timed

# (rows, centres, worker counts, megabytes a worker)
CASES = {"many-rows": (10_000_000, 500, (2, 1), 900), "many-centers": (1_000_000, 2000, (2,), 3000)}
COLUMNS, FILE_ROWS = 32, 125_000


def write_files(folder, rows):
    for part in range(rows // FILE_ROWS):
        rng = np.random.default_rng(part)
        X = rng.random((FILE_ROWS, COLUMNS))
        y = np.sin(3 * X[:, 0]) + X[:, 1] * X[:, 2] + 0.1 * rng.normal(size=FILE_ROWS)
        frame = pd.DataFrame(X).add_prefix("x").assign(y=y)
        frame.to_parquet(folder / f"{part:04}.parquet", use_dictionary=False, compression=None)


def timed_fit(table, centers):
    start = time.perf_counter()
    model = CoefficientRegressor(centers=centers).fit(table.drop(columns="y"), table["y"])
    return time.perf_counter() - start, model


def on_cluster(folder, centers, workers, megabytes):
    options = {"host": "127.0.0.1", "dashboard_address": None, "threads_per_worker": 1}
    with (
        LocalCluster(n_workers=workers, memory_limit=f"{megabytes}MB", **options) as cluster,
        Client(cluster) as client,
    ):
        client.run(warm_up)
        return timed_fit(dd.read_parquet(folder), centers)


def warm_up():
    """Load the compiled code and this module's imports, which is no part of a fit."""
    rows = np.random.default_rng(0).random((50, 2))
    CoefficientRegressor(centers=10).fit(rows, rows[:, 0])


def compare(folder, count, centers, worker_counts, megabytes):
    write_files(folder, count)
    gigabytes = sum(path.stat().st_size for path in folder.iterdir()) / 1e9
    reading, table = timed(lambda: pd.read_parquet(folder), most=1)
    base_seconds, base = timed_fit(table, centers)
    probe = table[:1000].drop(columns="y").copy()
    del table
    rows = [{"where": "in memory", "fit s": base_seconds, "reading s": reading}]
    for workers in worker_counts:
        seconds, model = on_cluster(folder, centers, workers, megabytes)
        rows.append(
            {
                "where": f"{workers} x one thread, {megabytes} MB",
                "fit s": seconds,
                "against the fit": seconds / base_seconds,
                "against reading + fit": seconds / (reading + base_seconds),
                "largest difference": abs(model.predict(probe) - base.predict(probe)).max(),
            }
        )
    print_table(f"{count:,} rows ({gigabytes:.1f} GB) on {centers:,} centres", rows)


def run(_, cases):
    warm_up()
    for case in chosen(CASES, cases):
        with tempfile.TemporaryDirectory() as folder:
            compare(Path(folder), *CASES[case])
