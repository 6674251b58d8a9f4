"""Redo the Askey-Wilson paper's experiments, with controls and with nested cross-validation.

    python examples/askey_wilson_paper.py DATA OUTPUT [--sets NAME ...] [--quick]

DATA holds each set as NAME.csv.gz, with its labels in the column "target", or as NAME.libsvm.gz.
Three figures go to the folder OUTPUT, and Markdown tables to the terminal.
"""

import argparse
import io
import sys
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from PIL import Image
from sklearn.base import clone
from sklearn.datasets import load_svmlight_file
from sklearn.model_selection import RepeatedStratifiedKFold, StratifiedKFold
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import MinMaxScaler

import askey
from askey import kernels, plot
from askey.datasets import make_double_spiral

SETS = ("sonar", "vehicle", "svmguide2", "heart", "ionosphere", "breast-cancer-wisconsin")
HARD_MARGIN = 1e13  # a C that no coefficient reaches


class Plan(NamedTuple):
    qs: tuple = (0.1, 0.3, 0.5, 0.7, 0.9)
    orders: tuple = (1, 2, 3)
    Cs: tuple = (0.5, 4, 32, 256, 2048)
    widths: tuple = (1 / 16, 1 / 4, 1, 4)  # as multiples of the number of columns
    folds: int = 5
    repeats: int = 2
    inner_folds: int = 3
    turns: float = 2


QUICK = Plan((0.3, 0.7), (1,), (4,), (1 / 2, 1), folds=2, repeats=1, inner_folds=2, turns=1)


def paper_kernel(**settings):
    # Dividing by the mean diagonal only rescales C, and makes margins comparable between kernels.
    return kernels.AskeyWilson(width="dimension", rescale="minmax", normalize="mean", **settings)


FOUR = {
    f"AW{family} {envelope}": paper_kernel(family=family, envelope=envelope.lower())
    for family in (1, 2)
    for envelope in ("Gaussian", "triangular")
}
ENVELOPES = {
    "RBF": paper_kernel(order=0, envelope="gaussian"),
    "triangular": paper_kernel(order=0, envelope="triangular"),
}


def spiral_study(plan):
    """The table of hard margins, and the figure of five boundaries."""
    X, y = make_double_spiral(238, turns=plan.turns)

    def fit(kernel, **settings):
        return askey.SVC(kernel=clone(kernel).set_params(**settings), C=HARD_MARGIN).fit(X, y)

    def widest(kernel, settings):
        """Among definite kernels that separate the arms, since only those have a margin."""
        models = (fit(kernel, **each) for each in settings if is_definite(kernel, each))
        return f"{max(model.margin_[0] for model in models if model.score(X, y) == 1):.3g}"

    def is_definite(kernel, settings):
        return askey.inspect_kernel(clone(kernel).set_params(**settings), X).positive_definite

    shapes = [{"q": q, "order": order} for q in plan.qs for order in plan.orders]
    widths = [{"width": 2.0**power} for power in range(-8, 2)]
    models, table = {name: fit(kernel) for name, kernel in (FOUR | ENVELOPES).items()}, {}
    for name, model in models.items():
        table[name] = {
            "training accuracy": f"{model.score(X, y):.0%}",
            "support vectors": len(model.support_),
            "raw margin": f"{model.margin_[0] * np.sqrt(model.kernel_.mean_diagonal_):.3g}",
            "margin": f"{model.margin_[0]:.3g}",
            "best over q and order": widest(model.kernel, shapes) if name in FOUR else "",
            "best over width": widest(model.kernel, widths),
        }

    titles = {name: name.replace("AW", "Askey-Wilson ") for name in FOUR}
    titles["RBF"] = "RBF of the same width"
    figure = Figure(figsize=(13, 3.15), dpi=130, layout="constrained")
    for ax, (name, title) in zip(figure.subplots(1, 5), titles.items(), strict=True):
        plot.decision_boundary(models[name], X, y, ax=ax)
        ax.get_legend().remove()
        ax.set(xticks=[], yticks=[], ylabel="", box_aspect=1, title=title)
        ax.set_xlabel(f"{len(models[name].support_)} support vectors", fontsize="large")
    return table, figure


def set_file(folder, name):
    for path in (folder / f"{name}.csv.gz", folder / f"{name}.libsvm.gz"):
        if path.exists():
            return path
    raise SystemExit(f"{folder} holds neither {name}.csv.gz nor {name}.libsvm.gz.")


def load(path):
    """A set's complete rows, without its constant columns."""
    if path.name.endswith(".libsvm.gz"):
        X, y = load_svmlight_file(path)
        X = X.toarray()
    else:
        frame = pd.read_csv(path).dropna()
        X, y = frame.drop(columns="target").to_numpy(float), frame["target"].to_numpy()
    return X[:, np.ptp(X, axis=0) > 0], np.unique(y, return_inverse=True)[1]


def searches(plan, widths, cv):
    """A grid search for each kernel. All get the same widths and the same values of C."""
    found = {}
    for name, kernel in (ENVELOPES | FOUR).items():
        grid = {"C": plan.Cs, "kernel__width": widths}
        if name in FOUR:
            grid |= {"kernel__q": plan.qs, "kernel__order": plan.orders}
        found[name] = askey.KernelSearchCV(askey.SVC(kernel=kernel), grid, cv=cv)
    polynomial = make_pipeline(MinMaxScaler((-1, 1)), askey.SVC(kernel="poly", coef0=1))
    grid = {"svc__C": plan.Cs, "svc__degree": plan.orders, "svc__gamma": [1 / w for w in widths]}
    return found | {"polynomial": askey.KernelSearchCV(polynomial, grid, cv=cv)}


class Scores(NamedTuple):
    """One set under both protocols, on the same outer folds."""

    grids: dict  # by kernel, the search whose best score the paper's protocol reports
    nested: Any  # from `askey.compare`


def score_set(X, y, plan, tune_width):
    widths = [X.shape[1] * factor for factor in (plan.widths if tune_width else [1])]
    outer = RepeatedStratifiedKFold(n_splits=plan.folds, n_repeats=plan.repeats, random_state=0)
    inner = StratifiedKFold(plan.inner_folds, shuffle=True, random_state=0)
    grids = {name: search.fit(X, y) for name, search in searches(plan, widths, outer).items()}
    return Scores(grids, askey.compare(X, y, searches(plan, widths, inner), cv=outer))


def accuracy_table(by_set):
    best = pd.DataFrame(
        {n: {k: g.best_score_ for k, g in s.grids.items()} for n, s in by_set.items()}
    )
    nested = pd.DataFrame({name: scores.nested.summary["score"] for name, scores in by_set.items()})
    best["mean"], nested["mean"] = best.mean(axis=1), nested.mean(axis=1)
    return {
        name: {k: f"{100 * best[name][k]:.1f} / {100 * nested[name][k]:.1f}" for k in best.index}
        for name in best
    }


def paired_cells(by_set, pairs):
    """The mean nested difference over sets and pairs, and how many intervals exclude zero."""
    rows = pd.DataFrame(s.nested.differences(b).loc[a] for s in by_set.values() for a, b in pairs)
    ahead, behind = (rows["difference_low"] > 0).sum(), (rows["difference_high"] < 0).sum()
    return (
        f"{100 * rows['difference'].mean():+.1f} ({ahead} ahead, {behind} behind, of {len(rows)})"
    )


def paired_table(fixed, tuned):
    gaussian, triangular = list(FOUR)[::2], list(FOUR)[1::2]
    contrasts = {
        "AW Gaussian - RBF": [(name, "RBF") for name in gaussian],
        "AW triangular - triangular": [(name, "triangular") for name in triangular],
        "AW triangular - RBF": [(name, "RBF") for name in triangular],
        "AW triangular - polynomial": [(name, "polynomial") for name in triangular],
        "AW triangular - AW Gaussian": list(zip(triangular, gaussian, strict=True)),
    }
    return {
        name: {"width d": paired_cells(fixed, pairs), "width tuned": paired_cells(tuned, pairs)}
        for name, pairs in contrasts.items()
    }


def draw_differences(by_set):
    rows = -(-len(by_set) // 3)
    figure, first = Figure(figsize=(11, 0.4 + 2.2 * rows), layout="constrained"), None
    for number, (name, scores) in enumerate(by_set.items(), start=1):
        ax = figure.add_subplot(rows, 3, number, sharex=first)
        plot.comparison(scores.nested, against="RBF", ax=ax).set(title=name, xlabel="")
        first = first or ax
    figure.supxlabel("nested accuracy minus that of RBF (95% interval)", fontsize="medium")
    return figure


def draw_sensitivity(by_set):
    figure = Figure(figsize=(10, 0.8 + 1.6 * len(by_set)), layout="constrained")
    axes = figure.subplots(len(by_set), len(FOUR), sharex=True, sharey="row", squeeze=False)
    for row, (name, scores) in zip(axes, by_set.items(), strict=True):
        for ax, kernel in zip(row, FOUR, strict=True):
            plot.q_and_order(scores.grids[kernel], ax=ax).get_legend().remove()
            alone = scores.grids["RBF" if "Gaussian" in kernel else "triangular"].best_score_
            ax.axhline(alone, color="0.4", linestyle="--", label="the envelope alone")
            ax.set(title=kernel if row[0] is axes[0, 0] else "", ylabel=name.replace("-w", "-\nw"))
            ax.label_outer()
    figure.supylabel("cross-validated accuracy at the best C", fontsize="medium")
    figure.legend(*axes[0, 0].get_legend_handles_labels(), loc="outside lower center", ncols=4)
    return figure


def save(figure, path):
    figure.savefig(image := io.BytesIO())
    Image.open(image).convert("RGB").quantize(128).save(path, optimize=True)  # a third the size


def print_table(title, table):
    columns = list(next(iter(table.values())))
    lines = [["", *columns], ["---"] * (1 + len(columns))]
    lines += [[name, *map(str, row.values())] for name, row in table.items()]
    print(title, "", *("| " + " | ".join(line) + " |" for line in lines), "", sep="\n", flush=True)


def report(fixed, tuned, output):
    print_table("Width d: accuracy in %, best of the grid / nested", accuracy_table(fixed))
    print_table("Width tuned: accuracy in %, best of the grid / nested", accuracy_table(tuned))
    print_table("Nested differences in points", paired_table(fixed, tuned))
    save(draw_differences(tuned), output / "kernel-differences.png")
    save(draw_sensitivity(fixed), output / "q-sensitivity.png")


def main(arguments=None):
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("data", type=Path, help="folder that holds the sets")
    parser.add_argument("output", type=Path, help="folder for the figures")
    parser.add_argument(
        "--sets", nargs="+", default=SETS, metavar="NAME", help="by default all six"
    )
    parser.add_argument("--quick", action="store_true", help="tiny grids and two folds, as a check")
    options = parser.parse_args(arguments)
    plan = QUICK if options.quick else Plan()
    sets = {name: load(set_file(options.data, name)) for name in options.sets}
    options.output.mkdir(parents=True, exist_ok=True)

    table, figure = spiral_study(plan)
    print_table("The double spiral", table)
    save(figure, options.output / "spiral.png")
    fixed, tuned = {}, {}
    for name, (X, y) in sets.items():
        print(f"Scoring {name}: {len(X)} rows, {X.shape[1]} columns", file=sys.stderr)
        fixed[name], tuned[name] = (score_set(X, y, plan, tune) for tune in (False, True))
    report(fixed, tuned, options.output)


if __name__ == "__main__":
    main()
