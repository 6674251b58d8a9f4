"""From a folder of Parquet files to a saved model, without holding the rows in one place.

    python examples/parquet_to_model.py FOLDER --target COLUMN -o model.askey

Every other column is a feature and must be numeric. Needs the `dask` extra.
"""

import argparse

import dask.dataframe as dd
from distributed import Client, LocalCluster

import askey


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("folder")
    parser.add_argument("--target", required=True)
    parser.add_argument("-o", "--output", default="model.askey")
    parser.add_argument("--centers", type=int, default=500)
    parser.add_argument("--workers", type=int, default=2)
    arguments = parser.parse_args()

    table = dd.read_parquet(arguments.folder)
    X, y = table.drop(columns=arguments.target), table[arguments.target]
    # This kernel rescales each column by its range over all the files, so raw units will do.
    model = askey.CoefficientRegressor("aw2-gaussian", centers=arguments.centers)

    # For several machines, give Client the address of their scheduler instead.
    local = {"host": "127.0.0.1", "dashboard_address": None, "threads_per_worker": 1}
    with LocalCluster(n_workers=arguments.workers, **local) as cluster, Client(cluster):
        model.fit(X, y)

    askey.save(model, arguments.output)
    print(f"lam = {model.lam_:.3g}, cross-validated R2 = {1 - model.lam_scores_.min():.3f}")
    print(f"Saved {arguments.output}")


if __name__ == "__main__":
    main()
