"""`askey fit`, run as a user runs it."""

import json
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from sklearn.datasets import dump_svmlight_file, load_wine
from sklearn.model_selection import StratifiedKFold, cross_val_predict
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC
from typer.testing import CliRunner

from askey.cli import app


@pytest.fixture(autouse=True)
def _in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def run(command):
    return CliRunner().invoke(app, command, catch_exceptions=False)


def test_the_held_out_accuracy_is_scikit_learns():
    X, y = load_wine(return_X_y=True, as_frame=True)
    X.assign(grape=y).to_csv("wine.csv", sep=";", decimal=",", index=False)
    folds = StratifiedKFold(5, shuffle=True, random_state=0)
    predicted = cross_val_predict(make_pipeline(StandardScaler(), SVC()), X, y, cv=folds)

    result = run("fit wine.csv --kernel rbf --json")
    found = json.loads(result.stdout)
    assert (found["task"], found["metric"]) == ("classification", "accuracy")
    assert (found["n_rows"], found["n_features"]) == (178, 13)
    assert found["score"] == pytest.approx(np.mean(predicted == y), abs=1 / 178)
    assert "'grape': classification" in result.stderr


def test_regression_learns_from_categories_despite_gaps_but_not_from_noise():
    random = np.random.default_rng(0)
    x, side = random.uniform(-2, 2, 120), random.choice(["left", "right"], 120)
    frame = pd.DataFrame({"y": np.sin(x) + 3 * (side == "left"), "x": x, "side": side})
    frame.loc[5, "x"] = np.nan
    frame.assign(noise=random.normal(size=120)).to_csv("t.csv", index=False)

    assert run("fit t.csv --target y --ignore noise").stdout.startswith("Held-out R2: 0.9")
    assert json.loads(run("fit t.csv --json").stdout)["score"] < 0.1


@pytest.mark.parametrize("n_features", [2, 100_000])
def test_libsvm_files_narrow_and_wide(n_features):
    y = np.array([1, -1] * 10)
    X = np.zeros((20, n_features))
    X[:, -1] = y
    dump_svmlight_file(X, y, "rows", zero_based=False)
    found = json.loads(run("fit rows --kernel linear --json").stdout)
    assert (found["n_features"], found["score"]) == (n_features, 1)


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("absent.csv", "absent.csv"),
        ("t.csv --target z", "no column 'z'"),
        ("t.csv --kernel gauss", "gaussian"),
        ("t.csv --encoding klingon", "--encoding"),
        ("t.csv --delimiter commas", "--delimiter"),
        ("t.csv", "too few rows"),
    ],
)
def test_bad_input_ends_with_one_line(tmp_path, arguments, cause):
    (tmp_path / "t.csv").write_text("x,y\n1.5,a\n2.5,b\n3.5,a\n")
    result = run(f"fit {arguments}")
    assert (result.exit_code, result.stdout) == (1, "")
    assert result.stderr.splitlines()[-1].startswith("Error: ")
    assert cause in result.stderr.splitlines()[-1]


def test_help_imports_nothing_heavy():
    script = "from askey.cli import main; main()"
    command = [sys.executable, "-X", "importtime", "-c", script, "fit", "--help"]
    result = subprocess.run(command, capture_output=True, text=True, check=True)
    imported = {line.split("|")[-1].strip() for line in result.stderr.splitlines()}
    assert "--kernel" in result.stdout
    assert "typer" in imported
    assert not imported & {"numpy", "rich"}
