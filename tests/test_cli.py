"""The commands, run as a user runs them."""

import csv
import html
import io
import json
import os
import re
import subprocess
import sys
from functools import partial
from html.parser import HTMLParser
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy.stats import binomtest
from sklearn.datasets import dump_svmlight_file
from sklearn.metrics import accuracy_score, r2_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from typer.testing import CliRunner

import askey
from askey.cli import app, fitting
from askey.cli.measures import measure
from askey.tables import Column, Schema

QUICK = "--kernel gaussian"
BRIEF = {"cv": 2, "learn_weights": False}


def table(n_rows=60, seed=0):
    """Soil decides `grade`, and with depth decides `crop`. Noise and the id decide nothing."""
    random = np.random.default_rng(seed)
    depth, soil = random.uniform(-2, 2, n_rows).round(3), random.choice(["clay", "sand"], n_rows)
    return pd.DataFrame(
        {
            "id": random.permutation(n_rows) + 100 * seed,
            "depth": depth,
            "soil": soil,
            "noise": random.normal(size=n_rows).round(3),
            "crop": (np.sin(depth) + (soil == "clay") + random.normal(0, 0.05, n_rows)).round(3),
            "grade": np.where(depth + (soil == "clay") > 0.5, "+1", "-1"),
        }
    )


def run(command, status=0):
    result = CliRunner().invoke(app, command, catch_exceptions=False)
    assert result.exit_code == status, result.stderr
    return result


def result_of(command):
    return json.loads(run(f"{command} --json").stdout)


def printed(command):
    return pd.read_csv(io.StringIO(run(command).stdout), dtype={"grade": str})


def error_of(command):
    result = run(command, status=1)
    assert (result.stdout, result.stderr.count("Error: ")) == ("", 1)
    return result.stderr.splitlines()[-1]


@pytest.fixture(scope="module")
def trained(tmp_path_factory):
    folder = tmp_path_factory.mktemp("trained")
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(folder)
        table().to_csv("train.csv", index=False)
        table(seed=1).to_csv("new.csv", index=False)
        run(f"fit train.csv {QUICK} --ignore crop -o grade.askey --report grade.html")
        run(f"fit train.csv {QUICK} --ignore 6 -o crop.askey --report crop.html")
    return {path.name: path.read_bytes() for path in folder.iterdir()}


@pytest.fixture(autouse=True)
def _in_a_folder_with_two_models(tmp_path, monkeypatch, trained):
    monkeypatch.chdir(tmp_path)
    for name, content in trained.items():
        Path(name).write_bytes(content)


@pytest.fixture(autouse=True)
def _search_briefly(monkeypatch):
    for name in "AutoClassifier", "AutoRegressor":
        monkeypatch.setattr(fitting, name, partial(getattr(askey, name), **BRIEF))


@pytest.fixture
def fits(monkeypatch):
    """The rows, groups and settings of each Auto regressor that is fitted."""
    seen = []

    class Watched(askey.AutoRegressor):
        def fit(self, X, y, groups=None):
            seen.append((X, groups, self.get_params()))
            return super().fit(X, y, groups)

    monkeypatch.setattr(fitting, "AutoRegressor", partial(Watched, **BRIEF))
    return seen


def test_fit_reports_a_score_with_its_interval_and_a_baseline():
    found = result_of("info grade.askey")
    assert (found["task"], found["metric"]) == ("classification", "accuracy")
    assert (found["n_rows"], found["n_features"], found["n_held_out"]) == (60, 3, 60)
    wilson = binomtest(round(60 * found["score"]), 60).proportion_ci(method="wilson")
    assert (found["low"], found["high"]) == pytest.approx(wilson)
    assert found["baseline"] < 0.65 < found["low"]
    assert (
        f"Held-out R2: {result_of('info crop.askey')['score']:.4f}" in run("info crop.askey").stdout
    )


def test_no_scored_row_takes_part_in_tuning_and_the_saved_model_has_them_all(fits):
    result = run(f"fit train.csv {QUICK} --target noise --json")
    *folds, final = (set(X["depth"]) for X, _, _ in fits)
    assert final == set(table()["depth"])
    assert sorted(depth for fold in folds for depth in final - fold) == sorted(final)
    assert json.loads(result.stdout)["score"] < 0.1
    assert "not clearly better than the baseline" in result.stderr
    assert "Left out 'id'" in result.stderr


def test_groups_decide_every_split(fits):
    patients = table(20).drop(columns="grade").assign(crop=np.random.default_rng(5).normal(size=20))
    visits = pd.concat([patients] * 4, ignore_index=True)
    visits.assign(depth=visits["depth"] + visits.index / 1e4).to_csv("visits.csv", index=False)
    assert result_of(f"fit visits.csv {QUICK}")["score"] > 0.8
    fits.clear()
    assert result_of(f"fit visits.csv {QUICK} --group id")["score"] < 0.2
    assert all(set(groups.value_counts()) - {0} == {4} for _, groups, _ in fits)


def test_time_decides_every_split(fits):
    days = np.random.default_rng(0).permutation(60) // 4
    dates = np.datetime64("1970-01-01") + days
    table().assign(day=dates).to_csv("days.csv", index=False)
    found = result_of(f"fit days.csv {QUICK} --target crop --time-column day --keep day")
    assert found["n_held_out"] == 32
    for X, _, settings in fits:
        assert X["day"].tolist() == sorted(days)[: len(X)]
        assert len(X) % 4 == 0
        assert all(X["day"][train].max() < X["day"][test].min() for train, test in settings["cv"])


def test_a_time_budget_is_shared_among_all_the_fits(fits):
    run(f"fit train.csv {QUICK} --target crop --time-budget 600")
    budgets = [settings["time_budget"] for _, _, settings in fits]
    assert (len(budgets), budgets) == (6, sorted(budgets))
    assert budgets[0] < 100 < budgets[-1] < 600
    assert "only 1 of 5 folds" in run("fit train.csv --time-budget 0.01").stderr


def test_leaks_and_trends_are_pointed_out():
    rows = table().assign(
        wear=np.arange(60) ** 1.5, total=lambda t: 3 * t["crop"] + t["noise"] / 50
    )
    rows.assign(verdict=rows["grade"].map({"+1": "ok", "-1": "bad"})).to_csv("t.csv", index=False)
    said = run("fit t.csv --kernel linear --target crop").stderr
    assert "Warning: 'total' nearly equals the target 'crop'" in said
    assert "Warning: 'wear' rises with row order" in said
    assert "Warning: 'grade' nearly equals" in run("fit t.csv --kernel linear").stderr


@pytest.mark.parametrize(
    "kernel", ["aw1-gaussian", "aw1-triangular", "aw2-gaussian", "aw2-triangular", "tl1"]
)
def test_a_named_kernel_is_the_one_used(kernel):
    found = result_of(f"fit train.csv --ignore crop,noise --kernel {kernel}")
    assert {member["kernel"] for member in found["blend"]} == {kernel}
    assert found["score"] > 0.8


def test_several_targets_with_the_huber_loss_and_intervals():
    table().assign(twice=lambda t: 2 * t["crop"]).to_csv("t.csv", index=False)
    run("fit t.csv --kernel sigmoid --target crop,7 --loss huber -o two.askey")
    found = printed("predict two.askey new.csv --interval 0.8")
    assert list(found) == ["crop", "crop_low", "crop_high", "twice", "twice_low", "twice_high"]
    np.testing.assert_allclose(found["twice"], 2 * found["crop"], atol=1e-6)
    assert 0.6 < table(seed=1)["crop"].between(found["crop_low"], found["crop_high"]).mean() < 1


def test_predictions_go_by_column_name_and_agree_with_score_and_python():
    new = table(seed=1)
    new[new.columns[::-1]].assign(extra="x").to_csv("other.csv", index=False, sep=";", decimal=",")
    grades = printed("predict grade.askey other.csv --proba")
    assert list(grades) == ["grade", "probability_+1", "probability_-1"]
    assert grades["grade"].equals(printed("predict grade.askey new.csv")["grade"])
    accuracy = accuracy_score(new["grade"], grades["grade"])
    assert result_of("score grade.askey other.csv")["score"] == accuracy > 0.85
    frame = pd.read_csv("new.csv")
    assert accuracy_score(frame["grade"], askey.load("grade.askey").predict(frame)) == accuracy

    run("predict crop.askey other.csv -o out.tsv")
    crops = np.loadtxt("out.tsv", skiprows=1)
    np.testing.assert_array_equal(crops, askey.load("crop.askey").predict(frame))
    assert result_of("score crop.askey new.csv")["score"] == pytest.approx(
        r2_score(new["crop"], crops)
    )


def test_long_files_keep_their_order(monkeypatch):
    pd.concat([table(seed=1)] * 40).to_csv("long.csv", index=False)
    monkeypatch.setattr("askey.cli.applying._CHUNK_ROWS", (1000, 1000))
    once = printed("predict crop.askey new.csv")["crop"]
    np.testing.assert_allclose(printed("predict crop.askey long.csv")["crop"], np.tile(once, 40))


def test_odd_rows_are_predicted_and_reported():
    Path("odd.csv").write_text("depth,soil,noise,crop\n1,peat,0,1\n?,clay,0,\n90,sand,0,2\n")
    result = run("predict crop.askey odd.csv")
    assert len(result.stdout.splitlines()) == 4
    assert "1 row far outside the training data in 'depth', the first on line 4" in result.stderr
    assert "'peat' on line 2" in result.stderr
    assert result_of("score crop.askey odd.csv")["n_rows"] == 2
    assert run("predict crop.askey new.csv").stderr == ""
    Path("odd.csv").write_text("depth,soil,noise\n1,clay,0\n,,\n1,sand,0\n")
    assert "no prediction, such as 3" in run("predict crop.askey odd.csv").stderr


def test_libsvm_rows_may_lack_the_last_features_and_qid_groups_them():
    rows = table()
    X = np.column_stack([rows["depth"], rows["soil"] == "clay", rows["noise"]])
    y = rows["grade"].astype(int)
    dump_svmlight_file(X, y, "rows", zero_based=False, query_id=np.arange(60) // 6)
    assert "groups of 'qid'" in result_of(f"fit rows {QUICK} -o m --report r.html")["validation"]
    Path("few").write_text("0 1:1.9\n0 1:-1.9\n0 1:0.1 2:70\n")
    result = run("predict m few")
    assert result.stdout.split()[:3] == ["label", "1", "-1"]
    assert "1 row far outside the training data, the first on line 3" in result.stderr
    askey.save(model := make_pipeline(StandardScaler(), askey.SVC()).fit(X, y), "svc")
    assert result_of("score svc rows")["score"] == model.score(X, y)


def test_wide_libsvm_rows():
    Path("wide").write_text("".join(f"{n % 2} {n + 1}:1 {99_999 + n % 2}:2\n" for n in range(20)))
    found = result_of("fit wide --kernel linear -o m --report r.html")
    assert (found["n_features"], found["score"]) == (100_000, 1)
    assert result_of("score m wide")["score"] == 1


@pytest.mark.parametrize("named", [True, False])
def test_models_saved_from_python(named):
    new, columns = table(seed=1), ["depth", "noise"]
    X = new[columns] if named else new[columns].to_numpy()
    new[[*columns, "crop"]].to_csv("t.csv", index=False, header=named)
    askey.save(model := askey.KernelRidgeCV().fit(X, new["crop"]), "m")
    np.testing.assert_allclose(printed("predict m t.csv")["prediction"], model.predict(X))
    assert result_of("score m t.csv")["score"] == pytest.approx(model.score(X, new["crop"]))
    assert "KernelRidgeCV" in run("info m").stdout
    Path("gap.csv").write_text("depth,noise\n1,2\n3,?\n")
    assert "no value on line 3" in error_of("predict m gap.csv")


def test_an_auto_model_from_python_keeps_its_categories():
    new = table(seed=1)
    X = new[["depth", "soil"]].assign(plot=pd.Categorical(new["id"] % 3), wet=new["noise"] > 0)
    askey.save(model := askey.AutoClassifier("gaussian", **BRIEF).fit(X, new["crop"] > 0.5), "m")
    X.assign(tall=new["crop"] > 0.5, note="x").to_csv("t.csv", index=False)
    found = printed("predict m t.csv --proba")
    np.testing.assert_allclose(found["probability_True"], model.predict_proba(X)[:, 1])
    expected = model.score(X, new["crop"] > 0.5)
    assert result_of("score m t.csv --target tall")["score"] == expected


def test_compare_finds_a_real_difference():
    table().assign(y=lambda t: t["depth"] ** 2).to_csv("t.csv", index=False)
    command = "compare t.csv --ignore crop,grade --kernel linear,gaussian --repeats 1"
    assert run(command).stdout.endswith("Clearly better than linear on this data: gaussian.\n")
    assert [row["kernel"] for row in result_of(command)["kernels"]] == ["gaussian", "linear"]


@pytest.mark.parametrize(("model", "part"), [("grade", "Confusion matrix"), ("crop", "Residuals")])
def test_the_report_stands_alone_and_its_python_rebuilds_the_model(model, part):
    page = Path(f"{model}.html").read_text("utf-8")
    assert all(word in page for word in (part, "Leaderboard", "Feature weights", "<svg", "60 rows"))
    assert not re.search(r"""<script|<link|src=|href="[^#]|url\([^#]""", page)
    exec(html.unescape(re.search("(?s)<code>(.*)</code>", page)[1]), names := {})
    rows, saved = names["data"].features, askey.load(f"{model}.askey").estimator
    np.testing.assert_array_equal(names["model"].predict(rows), saved.predict(rows))


def test_names_and_labels_stay_text():
    names = {"depth": "<b>$\\x$</b>", "soil": "\x1b[2J[red]土", "grade": "@y"}
    rows = table().drop(columns="crop").replace({"+1": "=1+2", "-1": "<i>\x1b[1m"})
    rows.rename(columns=names).to_csv("t.csv", index=False)
    commands = f"fit t.csv {QUICK} -o m --report r.html", "info m", "predict m t.csv"
    for command in commands:
        assert "\x1b" not in CliRunner().invoke(app, command, color=True).output
    run("predict m t.csv -o out.csv")
    with open("out.csv", newline="", encoding="utf-8") as file:
        assert {row[0] for row in csv.reader(file)} == {"'@y", "'=1+2", "<i>\x1b[1m"}
    tags, parser, page = set(), HTMLParser(), Path("r.html").read_text("utf-8")
    parser.handle_starttag = lambda tag, _: tags.add(tag)
    parser.feed(page)
    assert "table" in tags
    assert not tags & {"b", "i"}
    assert "&lt;b&gt;$\\x$&lt;/b&gt;</text>" in page


def test_labels_come_back_as_they_were_spelled():
    labels = {"+1": 'big, "red"; new', "-1": "小\N{IDEOGRAPHIC SPACE}a\N{ZERO WIDTH NON-JOINER}b"}
    table().drop(columns="crop").replace(labels).to_csv("t.csv", index=False)
    run("fit t.csv --kernel linear -o m")
    assert set(printed("predict m t.csv -o -")["grade"]) == set(labels.values())
    run("predict m t.csv --proba -o out.tsv")
    written = pd.read_csv("out.tsv", sep="\t")
    assert set(written["grade"]) == set(labels.values())
    assert list(written)[1:] == [f"probability_{label}" for label in labels.values()]


@pytest.mark.parametrize(
    ("command", "cause"),
    [
        ("fit absent.csv -o grade.askey", "absent.csv"),
        ("fit train.csv --target z -o grade.askey", "no column 'z'"),
        ("fit train.csv --kernel gauss", "gaussian"),
        ("fit train.csv --kernel precomputed", "precomputed"),
        ("fit train.csv --encoding klingon", "--encoding"),
        ("fit train.csv --loss huber", "for regression"),
        ("fit train.csv --time-budget 0", "positive"),
        ("fit train.csv --group soil", "too few groups"),
        ("fit train.csv --time-column soil", "numbers or dates"),
        ("fit train.csv -o ./train.csv", "also an input"),
        ("fit train.csv -o m --report m", "another output"),
        ("fit train.csv -o absent/m", "cannot write 'absent/m'"),
        ("fit train.csv --report .", "folder"),
        ("fit blank.csv", "too few rows"),
        ("compare lone.csv", "two classes with two rows"),
        ("predict absent.askey new.csv", "absent.askey"),
        ("predict new.csv crop.askey", "not an askey model"),
        ("predict crop.askey new.csv -o crop.askey", "also an input"),
        ("predict crop.askey new.csv -o out.xlsx", ".csv"),
        ("predict crop.askey new.csv --proba", "classifier"),
        ("predict crop.askey new.csv --interval 90", "between 0 and 1"),
        ("predict grade.askey new.csv --interval 0.9", "regression"),
        ("predict crop.askey blank.csv -o new.csv", "leans on 'depth'"),
        ("predict crop.askey units.csv", "'1 ft' on line 2"),
        ("score crop.askey units.csv", "lacks 1 column of the model's: 'crop'"),
        ("score grade.askey new.csv --target soil", "no true value"),
        ("info kernel.askey", "not fitted"),
    ],
)
def test_bad_input_ends_with_one_line_and_overwrites_nothing(command, cause):
    Path("blank.csv").write_text("depth,noise,soil\n,1.5,clay\n,2.5,sand\n")
    Path("units.csv").write_text("depth,noise,soil\n1 ft,1.5,clay\n2 ft,2.5,sand\n")
    Path("lone.csv").write_text("x,y\n0.5,a\n" + "1.5,b\n" * 9)
    askey.save(askey.kernels.Gaussian(), "kernel.askey")
    before = {path: path.read_bytes() for path in Path().iterdir()}
    assert cause in error_of(command)
    assert {path: path.read_bytes() for path in Path().iterdir()} == before


@pytest.mark.parametrize("group_size", [1, 10])
def test_intervals_cover_the_true_score(group_size):
    """The model is y = x, and the noise, of a quarter of x's variance, is shared within groups."""
    random, units = np.random.default_rng(0), np.arange(300) // group_size
    amounts = Schema("regression", (), (Column("y", "number"),), (), True)
    labels = Schema("classification", (), (), (), True)
    covered = []
    for _ in range(200):
        x, noise = random.normal(size=300), random.normal(0, 0.5, 300)[units]
        r2 = measure(amounts, x + noise, x, units)
        accuracy = measure(labels, x > 0, (x > 0) == (noise < 0.5), units)
        covered.append([r2["low"] < 0.8 < r2["high"], accuracy["low"] < 0.8413 < accuracy["high"]])
    assert np.mean(covered, axis=0) == pytest.approx([0.95, 0.95], abs=0.04)


def test_help_imports_nothing_heavy():
    script = "from askey.cli import main; main()"
    command = [sys.executable, "-X", "importtime", "-c", script, "fit", "--help"]
    result = subprocess.run(command, capture_output=True, text=True, check=True)
    imported = {line.split("|")[-1].strip() for line in result.stderr.splitlines()}
    assert "--kernel" in result.stdout
    assert "typer" in imported
    assert not imported & {"numpy", "rich"}


def test_a_closed_pipe_does_not_cost_the_model():
    table().to_csv("t.csv", index=False)
    reader, writer = os.pipe()
    os.close(reader)
    command = [sys.executable, "-c", "from askey.cli import main; main()"]
    command += f"fit t.csv {QUICK} --ignore crop -o m".split()
    subprocess.run(command, stdout=writer, stderr=writer)
    os.close(writer)
    assert result_of("score m t.csv")["score"] > 0.9
