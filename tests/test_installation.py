"""Properties of the package as a whole, each seen from a new process."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import askey

FIT = """
import numpy as np, askey
from sklearn import svm
X = np.random.default_rng(0).normal(size=(100, 70))
fits = (m.SVC(tol=1e-8).fit(X, X[:, 0] > 0) for m in (askey, svm))
print(askey.__file__, np.allclose(*(model.decision_function(X) for model in fits), atol=1e-5))
"""


def output(code, **environment):
    command = [sys.executable, "-c", code]
    return subprocess.check_output(command, env=os.environ | environment, text=True).strip()


def test_works_with_no_writable_folder_and_on_the_plainest_processor(tmp_path):
    copy = tmp_path / "askey"
    shutil.copytree(Path(askey.__file__).parent, copy, ignore=shutil.ignore_patterns("__pycache__"))
    # A file in a folder's place stops even a superuser from writing there.
    blocked = copy / "native" / "__pycache__"
    blocked.touch()
    homes = dict.fromkeys(["NUMBA_CACHE_DIR", "XDG_CACHE_HOME", "HOME"], str(blocked))
    result = output(FIT, PYTHONPATH=str(tmp_path), NUMBA_CPU_NAME="generic", **homes)
    assert result == f"{copy / '__init__.py'} True"
    assert not list(tmp_path.rglob("*.nbi"))


def test_nothing_heavy_is_imported_before_it_is_used():
    loaded = "print(sorted({'numpy', 'torch', 'dask', 'matplotlib'} & set(sys.modules)))"
    assert output(f"import sys, askey; {loaded}") == "[]"
    models = "[M().fit([[0], [1]], [0, 1]) for M in (askey.SVC, askey.CoefficientRegressor)]"
    assert output(f"import sys, askey; {models}; {loaded}") == "['numpy']"
