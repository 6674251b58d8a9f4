"""Run benchmark suites: each is a module here with `run(data_folder, cases)`."""

import argparse
import os
import pkgutil
from importlib import import_module
from pathlib import Path

SUITES = sorted(
    module.name
    for module in pkgutil.iter_modules([str(Path(__file__).parent)])
    if module.name != "common" and not module.name.startswith("_")
)


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
    parser.add_argument("data", type=Path, help="the folder that holds the data sets")
    parser.add_argument(
        "suites", nargs="*", metavar="SUITE[:CASE,...]", help=f"by default all of: {SUITES}"
    )
    arguments = parser.parse_args()
    if not arguments.data.is_dir():
        parser.error(f"{arguments.data} is not a folder")
    # These force slow BLAS kernels on us and the peers alike, and are read when NumPy loads.
    for name in ("OPENBLAS_CORETYPE", "OPENBLAS_L2_SIZE"):
        os.environ.pop(name, None)
    for request in arguments.suites or SUITES:
        suite, _, cases = request.partition(":")
        if suite not in SUITES:
            parser.error(f"unknown suite {suite!r}; choose from {SUITES}")
        import_module(f"benchmarks.{suite}").run(arguments.data, cases.split(",") if cases else [])


if __name__ == "__main__":
    main()
