"""The one solver for every SVM dual:

    minimise  beta'K beta / 2 - target'beta   with   lower <= beta <= upper,

where each group of variables keeps the sum that it starts with. K need only be symmetric: if it
is indefinite, the result is a KKT point. `native.descent` does the work. This module chooses its
precision and how it runs, and checks the result in float64.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from ...arrays import is_tensor, to_host
from ...kernels.matrix import KernelMatrix, NonFiniteKernelError
from ...kernels.stored import ColumnCache, StoredMatrix
from ...kernels.symmetry import from_upper_tiles, symmetric_product
from ...native.crew import new_board
from ...native.descent import (
    EXHAUSTED,
    NOT_FINITE,
    Limits,
    descend,
    new_room,
    new_scratch,
    rounding_noise,
)
from ...native.subproblem import new_workbench
from ...native.working_set import PADDING, State, activate, mark_contenders, new_active, survey
from ...parallel import single_threaded_blas, thread_count
from .gram import DEAR_NANOSECONDS, Gram
from .hosts import PythonHost, descend_with_crew

_EPS = {4: 2.4e-7, 8: 1.1e-16}  # an entry's usual relative error, by its size in bytes
_ACCEPTED = 1.5  # times tol, for the gap in float64; the promise is 2
_UNINTERRUPTED_NANOSECONDS = 0.3e9  # of work in one compiled call, which Ctrl-C cannot stop
_NANOSECONDS_A_THREAD = 1.5e6  # the whole matrix must cost this much for each thread used
_FLOAT64_ATTEMPTS = 3
_STORED_AT_ONCE, _MOST_STORED = 4096, 11_000  # rows; between them, the first passes decide
_STORED_SHARE = 0.6  # of the rows, that look like support vectors after those passes
_SYMMETRIC_ROWS = 500  # with fewer, whole tiles leave little of the half to save
_INTERPRETED_BLOCK = 700  # each call of a Python kernel has a price, so passes should be few


class Problem(NamedTuple):
    """Variable v belongs to kernel row v mod n. `start` must be feasible."""

    target: np.ndarray
    lower: np.ndarray
    upper: np.ndarray
    start: np.ndarray
    group: np.ndarray | None = None  # 0 or 1 for each variable; None for a single group
    start_output: np.ndarray | None = None  # K @ start, if it is known


@dataclass(frozen=True)
class Settings:
    tol: float = 1e-3
    max_iter: int = -1  # without a limit, a hopeless problem still ends
    memory: float = 2**29  # bytes for cached kernel columns
    shrinking: bool = True
    progress: Callable[[str], None] | None = None


class Solution(NamedTuple):
    beta: np.ndarray
    output: np.ndarray  # K @ beta; exact wherever it bears on the gap
    levels: np.ndarray  # each group's multiplier: the score of its free variables
    gap: float
    iterations: int
    converged: bool
    float32_suffices: bool  # float32 entries were seen to move outputs by far less than tol


def solve(gram: Gram, problem: Problem, settings: Settings) -> Solution:
    """Descend in float32 where that is offered, then check, and if need be go on, in float64."""
    run = _Run(gram, problem, settings)
    float32_suffices = False
    if gram.single is not None:
        try:
            run.begin(gram.single)
            run.descend(gram.single)
            float32_suffices = run.verify(gram.single) < settings.tol / 4
        except NonFiniteKernelError:  # float32 overflowed
            run = _Run(gram._replace(single=None), problem, settings)
    if run.gram.single is None:
        run.begin(gram.double)
    for _ in range(_FLOAT64_ATTEMPTS):
        if run.gap <= _ACCEPTED * settings.tol or run.exhausted:
            break
        if run.gram.single is not None:
            run.refresh()
        run.descend(gram.double)
        run.verify(gram.double)
    state = run.state
    uncertain_gap = run.gap + 4 * rounding_noise(state, _EPS[8])
    converged = run.gap <= _ACCEPTED * settings.tol and uncertain_gap <= 2 * settings.tol
    gap = run.gap if converged else uncertain_gap
    return Solution(
        state.beta, state.output, run.levels(), gap, run.iterations, converged, float32_suffices
    )


class _Run:
    """One problem's state, and the work that it has left."""

    def __init__(self, gram: Gram, problem: Problem, settings: Settings) -> None:
        self.gram, self.problem, self.settings = gram, problem, settings
        n = self.n = gram.double.shape[0]
        target, lower, upper, beta = (np.array(a, dtype=np.float64) for a in problem[:4])
        group = np.zeros(len(beta), np.int8)
        if problem.group is not None:
            group[:] = problem.group
        n_groups = 1 if problem.group is None else 2
        self.state = State(target, lower, upper, group, n_groups, beta, np.zeros(n), np.zeros(n))
        self.active = new_active(n, n_groups)
        self.gap, self.iterations, self.spent = np.inf, 0, 0.0
        self.most_iterations, self.most_work = settings.max_iter, np.inf
        if settings.max_iter < 0:  # thousands of times what a usual problem takes
            self.most_iterations = 2**62
            self.most_work = 2e9 + 1e7 * n + 3000 * n * n * gram.double.entry_cost

    @property
    def exhausted(self) -> bool:
        return self.iterations >= self.most_iterations or self.spent >= self.most_work

    def begin(self, matrix: KernelMatrix) -> None:
        if self.problem.start_output is not None:
            self.state.output[:] = self.problem.start_output
        elif self.state.beta.any():
            self.state.output[:] = self._outputs(matrix, None)
        if self.exhausted:
            self._measure()

    def refresh(self) -> None:
        self.state.output[:] = self._outputs(self.gram.double, None)

    def descend(self, matrix: KernelMatrix) -> None:
        """Dear entries are kept: column by column, or all at once if most rows will be needed."""
        source: Any = ColumnCache(matrix, self.settings.memory) if _is_dear(matrix) else matrix
        if self._could_store(matrix):
            worthwhile = self.n <= _STORED_AT_ONCE
            if not worthwhile:
                if self._advance(matrix, source, self.n**2 * matrix.entry_cost / 8) != EXHAUSTED:
                    return
                worthwhile = self._misfit_share() > _STORED_SHARE
            if worthwhile and not self.exhausted:
                del source
                source = matrix = StoredMatrix(from_upper_tiles(matrix))
        self._advance(matrix, source, np.inf)

    def _could_store(self, matrix: KernelMatrix) -> bool:
        fits = self.n <= _MOST_STORED and self.n**2 * matrix.dtype.itemsize <= self.settings.memory
        return fits and matrix.operands is not None and _costs_more_than_reading(matrix)

    def _advance(self, matrix: KernelMatrix, source: Any, nanoseconds: float) -> int:
        """Compiled for as long as Ctrl-C may wait, and from Python after that."""
        room = new_room(self.state, matrix.dtype)
        bench = new_workbench(room)
        work = self.state, self.active, new_scratch(self.state), bench
        whole, end, status = self.n**2 * matrix.entry_cost, self.spent + nanoseconds, EXHAUSTED
        if matrix.operands and source is matrix and whole < 4 * _UNINTERRUPTED_NANOSECONDS:
            threads = int(whole // _NANOSECONDS_A_THREAD)
            threads = min(threads, thread_count()) if threads > 1 else 1
            limits = self._limits(matrix, min(nanoseconds, _UNINTERRUPTED_NANOSECONDS))
            board = new_board(matrix.operands, bench.block, threads)
            status = self._record(*descend_with_crew(board, threads, *work, limits))
        if status == EXHAUSTED and not self.exhausted and self.spent < end:
            host = PythonHost(
                source, room, self.gram.unproven, self.settings.progress, self.iterations
            )
            limits = self._limits(matrix, end - self.spent)
            with single_threaded_blas():  # whose idle threads would spin on our helpers' cores
                status = self._record(*descend.py_func(host, *work, limits))
        return status

    def verify(self, matrix: KernelMatrix) -> float:
        """Recompute in float64 the outputs that rounding could turn; return their largest error.

        Those are the rows within a bound on the rounding error of violating. If their errors come
        near that bound it is not to be trusted, and every row is recomputed.
        """
        state = self.state
        margin = 8 * _EPS[matrix.dtype.itemsize] * np.abs(state.beta).sum() * state.diagonal.max()
        if matrix is self.gram.double and 0 < margin < self.settings.tol / 100:
            self._measure()
            return margin
        rows = np.flatnonzero(self._contenders(margin + self.settings.tol))
        exact = self._outputs(self.gram.double, rows)
        error = np.abs(exact - state.output[rows]).max(initial=0.0)
        state.output[rows] = exact
        if error > (margin + self.settings.tol) / 8 and len(rows) < self.n:
            self.refresh()
        self._measure()
        return error

    def levels(self) -> np.ndarray:
        """The mean score of each group's free variables, or else the middle of its interval."""
        target, lower, upper, group, n_groups, beta, output, _ = self.state
        free = np.flatnonzero((lower < beta) & (beta < upper))
        if 0 < len(free) <= n_groups:  # rounding alone can leave one off its bound
            low, high, value = lower[free], upper[free], beta[free]
            nearest = np.where(value - low < high - value, low, high)
            harmless = self.settings.tol / 100 / max(self.state.diagonal.max(), 1e-300)
            dust = np.abs(value - nearest) < min(1e-12 * np.abs(beta).max(), harmless)
            beta[free[dust]], free = nearest[dust], free[~dust]
            self._measure()
        scores = target[free] - output[free % self.n]
        levels = np.empty(n_groups)
        for g in range(n_groups):
            own = scores[group[free] == g]
            if not len(own):
                own = self.active.ends[2 * g : 2 * g + 2] * (1, -1)
                own = own[np.isfinite(own)]
            levels[g] = own.sum() / max(len(own), 1)
        return levels

    def _measure(self) -> None:
        activate(self.state, self.active, np.zeros(self.n, np.int8), 0)
        self.gap = survey(self.active, self.n, 0, np.empty(4 * PADDING, np.int64))[0]

    def _misfit_share(self) -> float:
        """Of the rows: those that are support vectors, or that the present model would add."""
        self._measure()
        target, lower, upper, group, _, beta, output, _ = self.state
        excess = target - np.resize(output, len(beta)) - self.levels()[group]
        misfit = (beta != 0) | np.where(excess > 0, beta < upper, beta > lower)
        return float(misfit.sum() / self.n)

    def _contenders(self, slack: float) -> np.ndarray:
        """Marks for the rows within `slack` of violating."""
        self._measure()
        marks = np.empty(self.n, np.int8)
        mark_contenders(self.active, self.n, slack, marks)
        return marks

    def _outputs(self, matrix: KernelMatrix, rows: np.ndarray | None) -> np.ndarray:
        coef = self.state.beta.reshape(-1, self.n).sum(0)
        support = np.flatnonzero(coef)
        if rows is None or not _is_dear(matrix) or len(rows) < _SYMMETRIC_ROWS:
            return to_host(matrix.product(coef[support], rows, support))
        shared, outputs = coef[rows] != 0, np.empty(len(rows))
        inside, beyond = rows[shared], np.setdiff1d(support, rows, assume_unique=True)
        outputs[~shared] = to_host(matrix.product(coef[support], rows[~shared], support))
        outputs[shared] = to_host(matrix.product(coef[beyond], inside, beyond))
        outputs[shared] += symmetric_product(matrix, coef[inside], inside)
        return outputs

    def _limits(self, matrix: KernelMatrix, nanoseconds: float) -> Limits:
        return Limits(
            float(self.settings.tol),
            int(self.most_iterations - self.iterations),
            float(min(nanoseconds, self.most_work - self.spent)),
            float(matrix.entry_cost),
            _EPS[matrix.dtype.itemsize],
            bool(self.settings.shrinking),
            PADDING if matrix.operands else _INTERPRETED_BLOCK,
        )

    def _record(self, status: int, gap: float, iterations: int, nanoseconds: float) -> int:
        if status == NOT_FINITE:
            raise NonFiniteKernelError
        self.iterations, self.spent = self.iterations + int(iterations), self.spent + nanoseconds
        return status


def _costs_more_than_reading(matrix: KernelMatrix) -> bool:
    return matrix.entry_cost > DEAR_NANOSECONDS * matrix.dtype.itemsize / 4


def _is_dear(matrix: KernelMatrix) -> bool:
    """Whether products go entry by entry on the host, and each costs more than reading it."""
    return _costs_more_than_reading(matrix) and not (matrix.factors or is_tensor(matrix.home))
