"""Measure the errors that the coefficient regression paper bounds, beside their bounds.

    python examples/coefficient_regression_paper.py OUTPUT [--quick]

The data are generated. Two figures go to the folder OUTPUT, and Markdown tables to the terminal.
"""

import argparse
from pathlib import Path
from typing import NamedTuple

import numpy as np
from matplotlib.figure import Figure

from askey import kernels, theory
from askey.datasets import DriftingProcess

R = 1.0
PROCESS = DriftingProcess(drift=0.98, noise="student", tail=3, noise_scale=0.3)
PARTS = ("sample", "measure", "regularization")


def shifted_gaussian(X, Z):
    return np.exp(-50 * (X - Z.T - 0.1) ** 2)


KERNELS = {
    "indefinite": kernels.Gaussian(50) - 0.5 * kernels.Gaussian(5),
    "asymmetric": kernels.Function(shifted_gaussian),
}


class Study(NamedTuple):
    problem: theory.Problem
    constants: theory.Constants
    scheduled: theory.LearningCurve
    tuned: theory.LearningCurve

    def bounds(self):
        means = self.scheduled.means
        return self.constants.bounds(means.index, means["lam"])


def study(kernel, sizes, repeats):
    # The schedule ignores the kernel's scale. A top eigenvalue of 1 puts lam on the spectrum's.
    top = theory.InducedKernel(kernel, PROCESS).eigenvalues[0]
    problem = theory.Problem(kernel / np.sqrt(top), PROCESS, r=R)
    scheduled, tuned = (
        theory.learning_curve(problem, sizes, lam, repeats=repeats) for lam in ("schedule", "auto")
    )
    return Study(problem, problem.constants(), scheduled, tuned)


def draw_mean(ax, curve, part, label, color):
    means, reach = curve.means[part], 2 * curve.standard_errors[part]
    ax.loglog(means, "o-", color=color, markersize=4, label=label)
    ax.fill_between(means.index, means - reach, means + reach, color=color, alpha=0.2, linewidth=0)


def finish(axes, sizes):
    for ax in axes.flat:
        ax.set_xticks(sizes, map(str, sizes))
        ax.set_xticks([], minor=True)
        ax.grid(alpha=0.25)
    for ax in axes[-1]:
        ax.set_xlabel("rows T")


def draw_parts(studies, sizes):
    figure = Figure(figsize=(11, 6), layout="constrained")
    axes = figure.subplots(len(studies), len(PARTS), sharex=True, sharey="col")
    for row, (name, result) in zip(axes, studies.items(), strict=True):
        for ax, part in zip(row, PARTS, strict=True):
            draw_mean(ax, result.scheduled, part, "measured", "C0")
            ax.loglog(sizes, getattr(result.bounds(), part), "--", color="C3", label="bound")
        sharper = result.constants.sharper_regularization_bound(result.scheduled.means["lam"])
        row[-1].loglog(sizes, sharper, ":", color="C3", label="Proposition 3.1's bound")
        row[0].set_ylabel(f"{name} kernel")
    for ax, part in zip(axes[0], PARTS, strict=True):
        ax.set_title(f"{part} error")
    axes[0, -1].set_ylim(0.1, 10)
    figure.legend(*axes[0, -1].get_legend_handles_labels(), loc="outside lower center", ncols=3)
    finish(axes, sizes)
    return figure


def draw_schedule(studies, sizes):
    figure = Figure(figsize=(9, 6), layout="constrained")
    axes = figure.subplots(2, len(studies), sharex=True, sharey="row")
    for (errors, lams), (name, result) in zip(axes.T, studies.items(), strict=True):
        for curve, label, color in [
            (result.scheduled, "the paper's schedule", "C1"),
            (result.tuned, "leave-one-out", "C0"),
        ]:
            draw_mean(errors, curve, "total", label, color)
            chosen = curve.runs.groupby("T")["lam"]
            lams.loglog(chosen.median(), "o-", color=color, markersize=4)
            quartiles = chosen.quantile(0.25), chosen.quantile(0.75)
            lams.fill_between(sizes, *quartiles, color=color, alpha=0.2, linewidth=0)
        errors.set_title(f"{name} kernel")
    axes[0, 0].set_ylabel("total error")
    axes[1, 0].set_ylabel("lam (median and quartiles)")
    figure.legend(*axes[0, 0].get_legend_handles_labels(), loc="outside lower center", ncols=2)
    finish(axes, sizes)
    return figure


def error_rows(name, result):
    def row(label, curve, part, bound=None):
        errors, slope = curve.means[part], curve.slope(part)
        cells = [name, label, f"{errors.iloc[0]:.3g}", f"{errors.iloc[-1]:.3g}"]
        cells.append(f"{slope.value:.2f} ({slope.low:.2f} to {slope.high:.2f})")
        if bound is None:
            return [*cells, "", ""]
        return [
            *cells,
            f"{theory.fit_slope(errors.index, bound).value:.3f}",
            least_ratio(bound, errors),
        ]

    bounds = result.bounds()._asdict()
    for part in PARTS:
        yield row(part, result.scheduled, part, bounds[part])
    theorem = result.constants.theorem_bound(result.scheduled.means.index)
    yield row("total, schedule", result.scheduled, "total", theorem)
    yield row("total, leave-one-out", result.tuned, "total")


def least_ratio(bound, errors):
    return f"{float(f'{min(bound / errors):.2g}'):,g}"


def print_table(*lines):
    lines = [lines[0], ["---"] * len(lines[0]), *lines[1:]]
    print(*("| " + " | ".join(line) + " |" for line in lines), "", sep="\n")


def report(studies, sizes):
    header = ["kernel", "error", f"T = {sizes[0]}", f"T = {sizes[-1]}", "slope (95%)"]
    print_table(
        [*header, "bound's slope", "least bound / error"],
        *(row for name, result in studies.items() for row in error_rows(name, result)),
    )
    names = ["k", "k_s", "h", "M", "C_1", "C_r", "C_2", "C_prime"]
    print_table(
        ["kernel", *names],
        *(
            [name, *(f"{getattr(result.constants, constant):,.2f}" for constant in names)]
            for name, result in studies.items()
        ),
    )
    large = np.array([10**3, 10**4, 10**5, 10**6])
    for name, result in studies.items():
        slope = theory.fit_slope(large, [result.problem.measure_error(T, 0.01) for T in large])
        print(f"{name}: at lam = 0.01 the measure error goes like T^{slope.value:.3f}")


def main(arguments=None):
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("output", type=Path, help="folder for the figures")
    parser.add_argument("--quick", action="store_true", help="a few small samples, as a check")
    options = parser.parse_args(arguments)
    sizes, repeats = ([25, 50, 100], 2) if options.quick else ([50, 100, 200, 400, 800, 1600], 20)
    options.output.mkdir(parents=True, exist_ok=True)

    studies = {name: study(kernel, sizes, repeats) for name, kernel in KERNELS.items()}
    draw_parts(studies, sizes).savefig(options.output / "error-parts.png")
    draw_schedule(studies, sizes).savefig(options.output / "schedule.png")
    report(studies, sizes)


if __name__ == "__main__":
    main()
