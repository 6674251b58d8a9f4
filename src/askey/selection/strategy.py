"""The adaptive search: which candidates run, in which heats.

The first heat, on small training sets, picks views, screens every family, and refines the leaders
by local search. Each later heat gives fewer leaders more rows.
"""

import time
from collections.abc import Callable, Hashable
from itertools import pairwise, product
from typing import NamedTuple

import numpy as np
from scipy import sparse, stats

from ..arrays import Array
from .engine import Fold
from .families import Candidate, neighbours
from .race import Entry, Heat, Study
from .splits import is_time_ordered
from .views import View


class _Stage(NamedTuple):
    train_rows: int
    test_rows: int  # over all its folds
    work: float  # of one fit
    entrants: int
    refined: tuple[int, ...]  # the leaders that are refined in each round


_STAGES = (
    _Stage(1000, 2000, 1e11, 0, (6, 5, 4, 3, 2, 2, 1, 1)),
    _Stage(3500, 4000, 1e11, 8, (2, 2, 1)),
    _Stage(100_000, 10_000, 1e12, 4, (2, 1)),
)
_LEAST_GROWTH = 1.6  # of the training rows, for which another heat is worth running
_REFINED_WORK = 2e11  # over its folds; a dearer candidate keeps the settings that it came with
_METRIC_ROUNDS = 3
_MOST_MIXED_FEATURES = 200  # for a learned matrix
_HUBER_FINALISTS = 4  # found on cleaned targets, that run again with the Huber loss itself
_TREND = 0.7  # rank correlation with the row number


class Search:
    """Without `adapt_views`, candidates differ in their kernels, penalties and scaling only."""

    def __init__(
        self, study: Study, folds: list[Fold], adapt_views: bool, say: Callable[[str], None]
    ) -> None:
        self.study, self.folds, self.adapt_views, self.say = study, folds, adapt_views, say
        self.time_ordered = is_time_ordered(folds)

    def run(self, until: float) -> list[Heat]:
        """The heats that count. It ends by `until`, on `time.monotonic`, if it has any result."""
        most = max(len(fold.train) for fold in self.folds)
        stages = [_STAGES[0]]
        stages += [b for a, b in pairwise(_STAGES) if most > _LEAST_GROWTH * a.train_rows]
        heats: list[Heat] = []
        for number, stage in enumerate(stages):
            before = heats[-1] if heats else None
            heat = Heat(self.study, self._folds(stage), stage.work, before)
            now = time.monotonic()
            heat.until = now + (until - now) / (len(stages) - number + self.study.goal.robust)
            if before is None:
                self._open(heat)
            else:
                self._promote(heat, before, stage.entrants)
            for count in stage.refined:
                self._refine(heat, count, first_heat=before is None)
            if before is not None and not self._supersedes(heat, before):
                break
            heats.append(heat)
            self._report(heat)
        if self.study.goal.robust:
            self._try_huber(heats[-1], until)
        return heats

    def _try_huber(self, heat: Heat, until: float) -> None:
        heat.until = until
        robust = [e.candidate._replace(learner="huber", penalty=1) for e in finalists(heat)]
        heat.race(dict.fromkeys(robust[:_HUBER_FINALISTS]), keep=0.75)

    def _folds(self, stage: _Stage) -> list[Fold]:
        """Enough folds for the stage's test rows; in time order all, since each period differs."""
        study, folds = self.study, self.folds
        if not self.time_ordered:
            held = np.cumsum([len(fold.test) for fold in folds])
            count = max(2, int(np.searchsorted(held, 0.8 * stage.test_rows)) + 1)
            folds = folds[: 1 if stage is _STAGES[-1] else count]
        each = max(stage.test_rows // len(folds), 1)
        limited = []
        for train, test in reversed(folds):  # in time order, the latest rows matter most
            train, test = study.sample(train, stage.train_rows), study.goal.judged(train, test)
            if len(test) > each:  # not by rank, which would favour the rare classes
                test = np.random.default_rng(study.seed).choice(test, each, replace=False)
            limited.append(Fold(train, test))
        return limited

    def _open(self, heat: Heat) -> None:
        """Pick views with one forgiving kernel, then screen every family on the best of them."""
        families, goal = self.study.families, self.study.goal
        probe = Candidate(0, goal.learners(families[0])[-1], View())
        views = [view for view in self._scalings() if families[0].accepts(view)]
        heat.race(dict.fromkeys(probe._replace(view=view) for view in views), keep=1)
        if self.time_ordered and self.adapt_views:
            pairs = product(self._best_views(heat, 2), _trend_sets(self.study.X))
            views = [view._replace(dropped=trends) for view, trends in pairs]
            heat.race(dict.fromkeys(probe._replace(view=view) for view in views), keep=1)
        if self.adapt_views:
            self._learn_metrics(heat, probe)
        self._report(heat)
        heat.race(dict.fromkeys(self._screened(heat)), keep=0.4)
        if not heat.leaders():
            errors = dict.fromkeys(entry.error for entry in heat.entries.values() if entry.error)
            raise ValueError(f"No candidate could be fitted. {' '.join(errors)}")
        self._report(heat)

    def _scalings(self) -> list[View]:
        if sparse.issparse(self.study.X):
            return [View("none"), View("range")]
        return [View("standard"), View("range"), View("quantile"), View("none")]

    def _learn_metrics(self, heat: Heat, probe: Candidate) -> None:
        """Weights and a matrix on the best views, sharpened for as long as that helps."""
        X, family = self.study.X, self.study.families[probe.family]
        mixable = not sparse.issparse(X) and 1 < X.shape[1] <= _MOST_MIXED_FEATURES
        metrics = ("weights", "matrix") if mixable else ("weights",)
        best = _distinct(heat.leaders(), _view_kind)[:2]
        # Each view that is still improving, with its loss a round earlier.
        losses = {e.candidate.view._replace(metric=m): e.loss for e in best for m in metrics}
        for _ in range(_METRIC_ROUNDS):
            sharper = {
                probe._replace(view=view._replace(rounds=view.rounds + 1)): loss
                for view, loss in losses.items()
                if family.accepts(view)
            }
            heat.race(dict.fromkeys(sharper), keep=1)
            found = {e.candidate: e.loss for e in heat.leaders()}
            losses = {c.view: found[c] for c, loss in sharper.items() if found.get(c, loss) < loss}

    def _best_views(self, heat: Heat, count: int | None = None) -> list[View]:
        return [e.candidate.view for e in _distinct(heat.leaders(), _view_kind)[:count]]

    def _screened(self, heat: Heat) -> list[Candidate]:
        """Each family and learner, narrow and wide, on the best view and the best plain one."""
        ranked = self._best_views(heat) + self._scalings()
        candidates = []
        for number, family in enumerate(self.study.families):
            views = [view for view in ranked if family.accepts(view)]
            plain = next(view for view in views if not view.rounds)
            starts = [(0, 1), (-2, 2)] if "width" in family.coordinates else [(0, 1)]
            learners = self.study.goal.learners(family)
            for learner, view, (width, penalty) in product(learners, [views[0], plain], starts):
                start = Candidate(number, learner, view, width)
                candidates.append(start._replace(penalty=penalty) if start.tunes_penalty else start)
        return candidates

    def _refine(self, heat: Heat, count: int, first_heat: bool) -> None:
        """Race the neighbours of the best few candidates that differ in kind."""
        rivals: dict[Candidate, Entry | None] = {}
        views = [e.candidate.view for e in _distinct(heat.leaders(), lambda c: c.view.metric)]
        views += self._best_views(heat, 3) if first_heat else []
        for entry in _distinct(heat.leaders(), _kind)[:count]:
            if entry.work > _REFINED_WORK:
                continue
            candidate, family = entry.candidate, self.study.families[entry.candidate.family]
            moves = list(neighbours(candidate, family, shape=first_heat))
            moves += [candidate._replace(view=view) for view in views if family.accepts(view)]
            rivals = dict.fromkeys(moves, entry) | rivals
        heat.race(rivals)

    def _promote(self, heat: Heat, before: Heat, count: int) -> None:
        leaders = _distinct(before.leaders(), _kind)
        # With more rows the order can change, so the best of each learner and view goes on too.
        varied = _distinct(leaders, lambda c: (c.learner, c.view.metric))
        entrants = dict.fromkeys(e.candidate for e in [leaders[0], *varied[: count // 2], *leaders])
        heat.race(dict.fromkeys(list(entrants)[:count]), keep=0.8)

    def _supersedes(self, heat: Heat, before: Heat) -> bool:
        """False if time ran out before the last leader had run on the larger folds."""
        entry = heat.entries.get(before.leaders()[0].candidate)
        return bool(heat.leaders()) and entry is not None and bool(entry.folds or entry.error)

    def _report(self, heat: Heat) -> None:
        for best in heat.leaders()[:1]:
            name = self.study.families[best.candidate.family].name
            self.say(f"{len(heat.entries)} candidates on {heat.size:,} rows: {name} leads")


def _trend_sets(X: Array) -> list[tuple[int, ...]]:
    """The feature that follows time most closely, the two that do, and all that do."""
    if sparse.issparse(X):
        return []
    ranks = stats.rankdata(np.nan_to_num(X[:: len(X) // 2000 + 1]), axis=0)
    ranks -= ranks.mean(0)
    clock = np.arange(len(ranks)) - (len(ranks) - 1) / 2
    sizes = np.linalg.norm(ranks, axis=0) * np.linalg.norm(clock)
    strengths = np.abs(clock @ ranks) / np.maximum(sizes, 1e-9)
    trending = np.argsort(-strengths, kind="stable")[: np.count_nonzero(strengths > _TREND)]
    counts = {min(count, len(trending)) for count in (1, 2, len(trending))} - {0, X.shape[1]}
    return [tuple(sorted(trending[:count].tolist())) for count in sorted(counts)]


def _view_kind(candidate: Candidate) -> Hashable:
    return candidate.view._replace(rounds=0)


def _kind(candidate: Candidate) -> Hashable:
    return candidate.family, candidate.learner, candidate.view.metric


def _distinct(entries: list[Entry], kind: Callable[[Candidate], Hashable]) -> list[Entry]:
    """The first entry of each kind."""
    found: dict[Hashable, Entry] = {}
    for entry in entries:
        found.setdefault(kind(entry.candidate), entry)
    return list(found.values())


def finalists(heat: Heat) -> list[Entry]:
    """The best entry of each kind, best first."""
    return _distinct(heat.leaders(), _kind)
