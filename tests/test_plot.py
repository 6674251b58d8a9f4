import io
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from matplotlib import rc_context
from matplotlib.figure import Figure
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.exceptions import NotFittedError
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import askey
from askey import kernels as K
from askey import plot
from askey.datasets import make_double_spiral

X, y = make_double_spiral(80, turns=1, noise=0.05, random_state=0)
NAMES = ["cost $x^$ in $", r"_a $\frac$ <b>"]  # as mathtext, both fail to parse


@pytest.fixture
def ax():
    return Figure().subplots()


def drawn_text(ax):
    """The figure as SVG, in which plain text stays whole."""
    with rc_context({"svg.fonttype": "none"}):
        ax.figure.savefig(svg := io.StringIO(), format="svg")
    return svg.getvalue().replace("&lt;", "<").replace("&gt;", ">")


def sorted_rows(rows):
    return np.unique(np.asarray(rows), axis=0)


@pytest.mark.parametrize("scaled", [False, True])
def test_boundary_rings_the_support_vectors_in_any_row_order(ax, scaled):
    svc = askey.SVC(C=100)
    model = (make_pipeline(StandardScaler(), svc) if scaled else svc).fit(X, y)
    assert plot.decision_boundary(model, X[::-1], y[::-1], resolution=60, ax=ax) is ax
    contour, dots, rings = ax.collections
    assert_array_equal(dots.get_offsets(), X[::-1])
    assert_array_equal(sorted_rows(rings.get_offsets()), sorted_rows(X[svc.support_]))
    assert np.abs(model.decision_function(contour.get_paths()[0].vertices)).max() < 0.05


def test_regions_are_tints_of_their_rows_colours(ax):
    rows, labels = np.array([[0.0, 0], [0, 1], [3, 0]]), np.array(["b", "c", "a"])
    model = askey.CoefficientClassifier(K.Gaussian(1), 1e-6).fit(rows, labels)
    plot.decision_boundary(model, rows, labels, resolution=20, ax=ax)
    image, colors = ax.images[0].get_array(), ax.collections[0].get_facecolors()[:, :3]
    assert ax.images[0].origin == "lower"
    assert_allclose([image[1, 1], image[-2, 1], image[1, -2]], 0.8 + 0.2 * colors)
    assert len(sorted_rows(colors)) == 3


@pytest.mark.parametrize(
    ("model", "legend"),
    [
        (askey.OneClassSVM(nu=0.2), ["-1", "1", "support vector"]),
        (askey.KernelSearchCV(askey.SVC(), {"C": [1]}, cv=2), ["0", "1", "support vector"]),
        (LogisticRegression(), ["0", "1"]),
    ],
)
def test_boundary_of_other_models_without_labels(ax, model, legend):
    plot.decision_boundary(model.fit(X, y), X, resolution=20, ax=ax)
    assert [text.get_text() for text in ax.get_legend().get_texts()] == legend


def test_column_names_and_labels_are_plain_text(ax):
    frame, labels = pd.DataFrame(X, columns=NAMES), np.array(NAMES)[y]
    plot.decision_boundary(askey.SVC().fit(frame, labels), frame, labels, resolution=20, ax=ax)
    assert [drawn_text(ax).count(f">{name}</text>") for name in NAMES] == [2, 2]


@pytest.mark.parametrize("as_objects", [False, True])
def test_q_and_order_shows_the_best_over_other_parameters(ax, as_objects):
    grid = {"kernel__q": [0.8, 0.2], "kernel__order": [1, 3]}
    if as_objects:
        grid = {"kernel": [K.AskeyWilson(q=q, order=n) for q in (0.8, 0.2) for n in (1, 3)]}
    svc = askey.SVC(kernel=K.AskeyWilson())
    plot.q_and_order(askey.KernelSearchCV(svc, grid | {"C": [1, 100]}, cv=2).fit(X, y), ax=ax)
    for line, order in zip(ax.lines, (1, 3), strict=True):
        assert line.get_label() == f"order {order}"
        assert line.get_xdata().tolist() == [0.2, 0.8]
        for q, score in line.get_xydata():
            svc.set_params(kernel__q=q, kernel__order=order)
            assert score == askey.KernelSearchCV(svc, {"C": [1, 100]}, cv=2).fit(X, y).best_score_


def test_q_alone_is_one_line(ax):
    results = {"params": [{"svc__kernel__q": 0.5}, {"C": 1}], "mean_test_f1": [0.7, 0.9]}
    plot.q_and_order(results, metric="f1", ax=ax)
    assert [line.get_xydata().tolist() for line in ax.lines] == [[[0.5, 0.7]]]


@pytest.mark.parametrize(
    ("model", "name"), [(askey.CoefficientRegressor(), "lam"), (askey.KernelRidgeCV(), "alpha")]
)
def test_leave_one_out_marks_the_choice(ax, model, name):
    plot.leave_one_out(make_pipeline(StandardScaler(), model).fit(X, y), ax=ax)
    curve, mark = ax.lines
    assert_array_equal(curve.get_ydata(), getattr(model, f"{name}_scores_"))
    assert mark.get_xdata()[0] == getattr(model, f"{name}_")
    assert ax.get_ylim()[0] < curve.get_ydata().min() < ax.get_ylim()[1]


def test_spectrum_ranks_by_size_and_drops_rounding(ax):
    rotation = np.linalg.qr(np.random.default_rng(0).normal(size=(5, 5)))[0]
    plot.spectrum("precomputed", rotation * [4, -3, 2, 0, 0] @ rotation.T, ax=ax)
    assert_allclose(ax.lines[0].get_xydata(), [[1, 4], [3, 2]])
    assert_allclose(ax.lines[1].get_xydata(), [[2, 3]])


def test_a_definite_kernel_shows_no_negative_eigenvalue(ax):
    plot.spectrum(askey.inspect_kernel("gaussian", X), ax=ax)
    assert [line.get_label().split()[1] for line in ax.lines] == ["positive"]


@pytest.mark.parametrize("against", [None, NAMES[0]])
def test_comparison_draws_each_interval_beside_its_name(ax, against):
    entries = {NAMES[0]: askey.SVC(kernel="linear"), NAMES[1]: askey.SVC(C=100)}
    result = askey.compare(X, y, entries, repeats=1)
    plot.comparison(result, against=against, ax=ax)
    columns = ["low", "high"] if against is None else ["difference_low", "difference_high"]
    assert [label.get_text() for label in ax.get_yticklabels()] == NAMES[::-1]
    ends = np.array(ax.collections[0].get_segments())[:, :, 0]
    assert_allclose(ends, result.summary.loc[NAMES[::-1], columns])
    assert_allclose(ax.lines[-1].get_xdata(), ends.mean(axis=1))
    assert all(f">{name}</text>" in drawn_text(ax) for name in NAMES)


def test_feature_weights_of_an_auto_estimator(ax):
    frame = pd.DataFrame(np.random.default_rng(0).random((60, 2)), columns=["noise", "signal"])
    model = askey.AutoRegressor(kernels=["exponential"]).fit(frame, np.sin(5 * frame["signal"]))
    plot.feature_weights(model, ax=ax)
    assert [label.get_text() for label in ax.get_yticklabels()] == ["signal", "noise"]


def test_feature_weights_are_the_largest_first(ax):
    plot.feature_weights({"small": 0.1, NAMES[0]: 0.5, NAMES[1]: 2}, top=2, ax=ax)
    assert [bar.get_width() for bar in ax.patches] == [2, 0.5]
    assert [label.get_text() for label in ax.get_yticklabels()] == NAMES[::-1]
    assert ax.yaxis_inverted()
    assert all(f">{name}</text>" in drawn_text(ax) for name in NAMES)
    assert "2 of 3" in ax.get_xlabel()


def test_long_names_keep_both_ends(ax):
    plot.feature_weights({"start" + "x" * 500 + "end": 1}, ax=ax)
    (label,) = (text.get_text() for text in ax.get_yticklabels())
    assert (label[:5], label[-3:], len(label)) == ("start", "end", 40)


def test_pyplot_is_imported_only_without_axes():
    script = """
import sys
from matplotlib import use
from matplotlib.figure import Figure
from askey import plot
plot.feature_weights({"a": 1}, ax=Figure().subplots())
assert "matplotlib.pyplot" not in sys.modules
use("agg")
ax = plot.feature_weights({"a": 1})
assert sys.modules["matplotlib.pyplot"].gca() is ax
"""
    subprocess.run([sys.executable, "-c", script], check=True)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: plot.decision_boundary(askey.SVC().fit(X[:, :1], y), X[:, :1]), "2 features"),
        (lambda: plot.decision_boundary(askey.SVC().fit(X, y), X, y[:5]), "5 labels"),
        (lambda: plot.decision_boundary(askey.SVR().fit(X, y), X), "classifier"),
        (lambda: plot.leave_one_out(askey.CoefficientRegressor(lam=1).fit(X, y)), "no curve"),
        (lambda: plot.q_and_order({"params": [{"C": 1}], "mean_test_score": [1]}), "kernel__q"),
        (lambda: plot.q_and_order({"params": [], "mean_test_f1": []}), "f1"),
        (lambda: plot.spectrum("gaussian"), "rows X"),
        (lambda: plot.feature_weights(askey.SVC().fit(X, y)), "Auto"),
    ],
)
def test_what_cannot_be_drawn_is_explained(call, message):
    with pytest.raises(ValueError, match=message):
        call()


def test_an_unfitted_model_is_refused():
    with pytest.raises(NotFittedError):
        plot.decision_boundary(askey.SVC(), X)
