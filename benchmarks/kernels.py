"""What a kernel block costs, and what the first fit in a process does."""

import os
import subprocess
import sys
import tempfile
import time
from functools import partial
from itertools import product
from pathlib import Path

import numpy as np
from sklearn.metrics.pairwise import rbf_kernel

from askey import kernels as K

from .common import chosen, print_table, timed


class Cauchy(K.Radial):
    def profile(self, r):
        return 1 / (1 + r**2)


KERNELS = {
    "Gaussian": K.Gaussian(),
    "Askey-Wilson 2, Gaussian": K.AskeyWilson(),
    "Askey-Wilson 1, triangular": K.AskeyWilson(1, envelope="triangular"),
    "Gaussian - 0.5 Sigmoid": K.Gaussian() - 0.5 * K.Sigmoid(),
    "a user's radial kernel": Cauchy(),
}
FIT = """
import time
import numpy as np
from askey import SVC
X = np.random.default_rng(0).normal(size=({rows}, 10))
start = time.perf_counter()
SVC().fit(X, X[:, 0] > 0).predict(X)
print(time.perf_counter() - start)
"""


def blocks() -> None:
    rows = [{"kernel": name} for name in [*KERNELS, "scikit-learn's rbf_kernel"]]
    for size, width in product((500, 1000, 3000), (10, 500)):
        X, Z = np.random.default_rng(0).normal(size=(2, size, width))
        functions = [*(kernel.fit(X) for kernel in KERNELS.values()), rbf_kernel]
        for row, function in zip(rows, functions, strict=True):
            function(X, Z)
            row[f"{size:,} rows, {width} features"] = (
                1e3 * timed(partial(function, X, Z), 0.5, 50)[0]
            )
    print_table("Milliseconds for kernel(X, Z) in float64", rows)


def process(code: str, cache: str) -> tuple[float, str]:
    """(seconds, what it printed)."""
    settings = {"NUMBA_CACHE_DIR": cache, "PYTHONDONTWRITEBYTECODE": ""}  # as once installed
    start = time.perf_counter()
    output = subprocess.check_output([sys.executable, "-c", code], env=os.environ | settings)
    return time.perf_counter() - start, output.decode()


def startup() -> None:
    rows = []
    for count in (150, 5000):
        with tempfile.TemporaryDirectory() as cache:
            codes = FIT.format(rows=count), "from sklearn.svm import SVC"
            first, fit = process(codes[0], cache)
            later, peer = np.min([[process(c, cache)[0] for c in codes] for _ in range(7)], axis=0)
        rows.append(
            {
                "rows": count,
                "first fit s": float(fit),
                "its process s": first,
                "later process s": later,
                "importing scikit-learn's SVC s": peer,
            }
        )
    print_table("A whole process that imports, fits and predicts", rows)


def run(folder: Path, cases: list[str]) -> None:
    suites = {"blocks": blocks, "startup": startup}
    for name in chosen(suites, cases):
        suites[name]()
