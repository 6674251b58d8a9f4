"""A heat: candidates raced on the same folds at one training size, the losers dropped early."""

import threading
import time
from collections.abc import Iterable
from dataclasses import dataclass
from functools import partial
from itertools import groupby
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from ..arrays import Array
from ..models.svc import SVC
from ..parallel import DeadlineError, deadline, threads_for
from .calibration import Calibration
from .engine import Fold, Outcome, evaluate
from .families import Candidate, Family
from .goals import Goal
from .learners import Fitter, values_of
from .sizes import Size, size_within
from .views import Examples, View, Views

_FIRST_FOLDS = 0.4  # the share of the folds on which every candidate is tried
_BEHIND = 0.01  # of its rival's loss on those: a candidate further behind is dropped
_THREADED_WORK = 1e7  # of a kernel matrix; with less, a fit's time goes to Python
_TIMED_BATCH = 6  # candidates that are lost if time runs out


class Study(NamedTuple):
    """What all heats have in common. `ranks` decide which rows a sample takes first."""

    X: Array
    numeric: np.ndarray
    names: Any
    goal: Goal
    families: list[Family]
    ranks: np.ndarray
    seed: int
    units: np.ndarray  # equal for rows that are held out together

    def sample(self, rows: np.ndarray, count: int) -> np.ndarray:
        """At most `count` of the rows, in random order."""
        return rows[np.argsort(self.ranks[rows], kind="stable")[:count]]

    def views(self, rows: np.ndarray) -> Views:
        X = self.X[rows]
        targets = self.goal.search_targets(X, rows, self.numeric)
        return Views(rows, Examples(X, targets, self.goal.weights[rows]), self.numeric)

    def examples(self, candidate: Candidate, views: Views) -> Examples:
        """The Huber loss deals with outliers itself, so it gets the targets as they are."""
        if candidate.learner == "huber":
            return views.examples._replace(targets=self.goal.targets(views.rows))
        return views.examples

    def fitter(self, shared: bool, noise: float) -> Fitter:
        return Fitter(self.families, self.names, self.seed, shared, noise)

    @property
    def entry_work(self) -> float:
        """Of one kernel value."""
        X = self.X  # sparse arithmetic takes about ten times as long for each value
        features = 10 * X.nnz / X.shape[0] + 500 if sparse.issparse(X) else X.shape[1]
        return float(100 + 2 * features + 2 * self.goal.n_outputs)

    def size(self, candidate: Candidate, rows: int, support: float, work: float) -> Size:
        return size_within(candidate.learner, rows, self.entry_work, support, work)


@dataclass
class Entry:
    """A candidate's record in one heat. Only one that ran on every fold is `complete`."""

    candidate: Candidate
    rows: int
    folds: int = 0
    first_loss: float = np.inf  # on the first folds
    loss: float = np.inf
    score: float = np.nan
    noise: float = 1.0  # the size of its errors, against that of the targets
    values: np.ndarray | None = None  # held out, before calibration
    calibration: Calibration | None = None
    support: float = 1.0  # the share of the rows that are support vectors
    work: float = 0.0
    seconds: float = 0.0
    complete: bool = False
    error: str | None = None

    @property
    def predictions(self) -> np.ndarray:
        assert self.values is not None
        return self.values if self.calibration is None else self.calibration.apply(self.values)


class _HeldOut(NamedTuple):
    values: np.ndarray
    support: float
    work: float


class _FoldData:
    def __init__(self, study: Study, fold: Fold) -> None:
        self.study, self.train, self.test = study, *fold
        self._views: Views | None = None
        self._lock = threading.Lock()

    @property
    def views(self) -> Views:
        with self._lock:
            self._views = self._views or self.study.views(self.train)
        return self._views


class _Trial:
    """Gives a candidate's held-out values on one fold, or None if time ran out."""

    def __init__(self, heat: "Heat", fold: _FoldData) -> None:
        self.heat, self.fold = heat, fold
        self.fitter = heat.study.fitter(shared=True, noise=heat.noise)
        self.until = heat.until if heat.has_fallback else np.inf
        self._view: View | None = None

    def __call__(self, candidate: Candidate) -> _HeldOut | None:
        try:
            with deadline(self.until):
                return self._held_out(candidate)
        except DeadlineError:
            return None

    def _held_out(self, candidate: Candidate) -> _HeldOut:
        heat, fold, study = self.heat, self.fold, self.heat.study
        size = study.size(candidate, len(fold.train), heat.support, heat.work)
        if time.monotonic() + size.work / heat.speed(candidate.learner) > self.until:
            raise DeadlineError
        if candidate.view != self._view:
            mapping = fold.views.feature_map(candidate.view)
            self._rows = mapping.apply(fold.views.examples.X), mapping.apply(study.X[fold.test])
            self._view = candidate.view
        X, X_test = self._rows
        model = self.fitter.fit(
            candidate, study.examples(candidate, fold.views)._replace(X=X), size
        )
        values = values_of(model, X_test, study.goal.n_classes)
        if not isinstance(model, SVC):
            return _HeldOut(values, 1.0, size.work)
        support = len(model.support_) / size.rows
        return _HeldOut(values, support, size.work * support / heat.support)


class Heat:
    """`folds` hold the rows to use, with the training rows in random order.

    No fit takes more than `work`, and none is begun that would end after `until`.
    """

    def __init__(self, study: Study, folds: list[Fold], work: float, before: "Heat | None") -> None:
        self.study, self.work, self.before = study, work, before
        self.splits = folds
        self.folds = [_FoldData(study, fold) for fold in folds]
        self.rows = np.concatenate([fold.test for fold in folds])
        self.size = max(len(fold.train) for fold in folds)
        self.is_tiny = study.entry_work * self.size**2 < _THREADED_WORK
        self.entries: dict[Candidate, Entry] = {}
        self.until = np.inf
        svms = [e for e in (before.leaders() if before else []) if e.candidate.learner == "svm"]
        self.support = max((entry.support for entry in svms[:3]), default=1.0)  # as expected here
        self.noise = before.leaders()[0].noise if before else 1.0

    def leaders(self) -> list[Entry]:
        """The complete entries, best first."""
        return sorted((e for e in self.entries.values() if e.complete), key=lambda e: e.loss)

    @property
    def has_fallback(self) -> bool:
        """Whether any candidate has finished. Until one has, time does not run out."""
        return self.before is not None or any(entry.complete for entry in self.entries.values())

    def speed(self, learner: str) -> float:
        """Work a second in the heat before, which is cautious: larger fits run no slower."""
        if self.before is None:
            return np.inf
        leaders = self.before.leaders()
        timed = [entry for entry in leaders if entry.candidate.learner == learner] or leaders
        return float(np.median([entry.work / entry.seconds for entry in timed]))

    def race(self, rivals: dict[Candidate, Entry | None], keep: float = 0.5) -> None:
        """Try new candidates on the first folds, and the promising ones on the rest.

        A candidate with a rival has to keep up with it. Of the others, the share `keep` goes on.
        """
        fresh = [candidate for candidate in rivals if candidate not in self.entries]
        while fresh and (time.monotonic() < self.until or not self.has_fallback):
            count = len(fresh) if self.until == np.inf else _TIMED_BATCH if self.has_fallback else 1
            self._race(fresh[:count], rivals, keep)
            del fresh[:count]

    def _race(self, fresh: list[Candidate], rivals: dict[Candidate, Any], keep: float) -> None:
        cut = max(1, round(_FIRST_FOLDS * len(self.folds)))
        outcomes = self._run(fresh, self.folds[:cut])
        entries = [self._record(candidate, outcomes[candidate]) for candidate in fresh]
        entries = [entry for entry in entries if entry.folds and not entry.complete]
        open_field = sorted(e.first_loss for e in entries if rivals[e.candidate] is None)

        def goes_on(entry: Entry) -> bool:
            if (rival := rivals[entry.candidate]) is None:
                return entry.first_loss <= open_field[int(np.ceil(keep * len(open_field))) - 1]
            return entry.first_loss <= rival.first_loss + _BEHIND * abs(rival.first_loss)

        survivors = [entry.candidate for entry in entries if goes_on(entry)]
        for candidate, rest in self._run(survivors, self.folds[cut:]).items():
            self._record(candidate, outcomes[candidate] + rest)

    def _run(
        self, candidates: Iterable[Candidate], folds: list[Any]
    ) -> dict[Candidate, list[Outcome]]:
        ordered = sorted(candidates, key=lambda candidate: (candidate.view, candidate))
        paths = [list(path) for _, path in groupby(ordered, lambda c: c._replace(penalty=0))]
        if not paths:
            return {}
        with threads_for(self.size):
            outcomes = evaluate(partial(_Trial, self), folds, paths, local=True, tiny=self.is_tiny)
        return dict(zip(ordered, outcomes, strict=True))

    def _record(self, candidate: Candidate, outcomes: list[Outcome]) -> Entry:
        entry = self.entries.setdefault(candidate, Entry(candidate, self.size))
        entry.error = next((o.error.strip().splitlines()[-1] for o in outcomes if o.error), None)
        if any(outcome.value is None for outcome in outcomes):
            return entry
        goal, values = self.study.goal, np.concatenate([o.value.values for o in outcomes])
        rows = self.rows[: len(values)]
        entry.values, entry.calibration = values, goal.calibrate(values, rows)
        predictions = entry.predictions
        loss = goal.loss(predictions, rows)
        if np.isnan(loss) and len(outcomes) == len(self.folds):
            entry.error, entry.values = "Its score on the held-out rows is NaN.", None
            return entry
        entry.loss, entry.score = np.nan_to_num(loss, nan=np.inf), goal.score(predictions, rows)
        entry.noise = abs(goal.smooth_loss(predictions, rows)) ** 0.5
        entry.first_loss = entry.first_loss if entry.folds else entry.loss
        entry.folds, entry.complete = len(outcomes), len(outcomes) == len(self.folds)
        entry.support = max(outcome.value.support for outcome in outcomes)
        entry.work = sum(outcome.value.work for outcome in outcomes)
        entry.seconds = sum(outcome.seconds for outcome in outcomes)
        if not entry.complete:
            entry.values = None
        return entry
