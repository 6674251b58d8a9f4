"""The paper examples, run at their quick settings."""

from matplotlib.image import imread

import askey
from examples import coefficient_regression_paper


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
