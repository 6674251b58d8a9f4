"""The paper examples, run at their quick settings."""

import gzip

import pytest
from matplotlib.image import imread
from sklearn.datasets import dump_svmlight_file, load_iris, load_wine

import askey
from examples import askey_wilson_paper, coefficient_regression_paper


def tables(text):
    """The Markdown tables in `text`, each as a list of rows by column name."""
    found = []
    for block in text.split("\n\n"):
        lines = [line[2:-2].split(" | ") for line in block.splitlines() if line.startswith("|")]
        if lines:
            found.append([dict(zip(lines[0], line, strict=True)) for line in lines[2:]])
    return found


def test_regression_paper(tmp_path, capsys):
    coefficient_regression_paper.main([str(tmp_path), "--quick"])
    errors, constants = tables(capsys.readouterr().out)
    assert [row["kernel"] for row in constants] == ["indefinite", "asymmetric"]
    ratios = [row["least bound / error"] for row in errors if "leave-one-out" not in row["error"]]
    assert len(ratios) == 8
    assert all(float(ratio.replace(",", "")) > 1 for ratio in ratios)
    for name in ("error-parts.png", "schedule.png"):
        assert imread(tmp_path / name).std() > 0


def test_the_regression_kernels_are_what_they_are_called():
    X = coefficient_regression_paper.PROCESS.sample(100, random_state=0)[0]
    indefinite, asymmetric = (
        askey.inspect_kernel(kernel, X) for kernel in coefficient_regression_paper.KERNELS.values()
    )
    assert indefinite.symmetric
    assert indefinite.negative_share > 0.05
    assert not asymmetric.symmetric


def test_askey_wilson_paper(tmp_path, capsys):
    iris = load_iris(as_frame=True).frame.assign(constant=1.0)
    iris.iloc[0, 0] = None
    iris.to_csv(tmp_path / "iris.csv.gz", index=False)
    with gzip.open(tmp_path / "wine.libsvm.gz", "wb") as file:
        dump_svmlight_file(*load_wine(return_X_y=True), file)
    askey_wilson_paper.main([str(tmp_path), str(tmp_path), "--quick", "--sets", "iris", "wine"])

    printed = capsys.readouterr()
    assert "iris: 149 rows, 4 columns" in printed.err
    spiral, fixed, tuned, paired = tables(printed.out)
    assert [row["training accuracy"] for row in spiral] == ["100%"] * 6
    assert all(float(row["best over width"]) >= float(row["margin"]) > 0 for row in spiral)
    for narrow, wide in zip(fixed, tuned, strict=True):
        assert narrow.pop("") == wide.pop("")
        for kernel in narrow:
            best, nested = map(float, narrow[kernel].split(" / "))
            assert 85 < nested <= 100
            assert best <= float(wide[kernel].split(" / ")[0])  # a larger grid, on the same folds
    assert all(row["width d"].endswith("of 4)") for row in paired)
    for name in ("spiral.png", "kernel-differences.png", "q-sensitivity.png"):
        assert imread(tmp_path / name).std() > 0


def test_a_missing_set_is_named_before_any_work(tmp_path):
    with pytest.raises(SystemExit, match="sonar"):
        askey_wilson_paper.main([str(tmp_path), str(tmp_path / "figures")])
    assert not (tmp_path / "figures").exists()
