"""Grid search that shares work between candidates."""

import time
import warnings
from collections import Counter
from collections.abc import Callable
from inspect import signature
from numbers import Integral, Real
from typing import Any, Self

import numpy as np
from scipy.stats import rankdata
from sklearn.base import is_classifier
from sklearn.exceptions import FitFailedWarning
from sklearn.metrics import check_scoring
from sklearn.model_selection import GridSearchCV, ParameterGrid
from sklearn.utils import get_tags, indexable

from ..kernels.base import checked_number
from .engine import Outcome, evaluate, worker_count
from .scoring import Scoring, plan_paths, with_params
from .splits import folds_of


class KernelSearchCV(GridSearchCV):
    """`GridSearchCV`, with its parameters, results and attributes, sharing work on each fold.

    SVM candidates that differ only in C or nu share the fitted kernel and, where it pays, its
    matrix; with a positive definite kernel each starts from the last solution. Kernels on wide
    rows share their distances, and a Pipeline's earlier steps are fitted once. Nothing is shared
    between folds. Other estimators are searched one fit at a time.

    Parameters
    ----------
    n_jobs : how many fits run at once; None means all the threads that askey may use. They run
        on threads, unless `joblib.parallel_config` names another backend, such as Dask.
    cache_size : the most megabytes of shared matrices, among all the fits that run at once.
    pre_dispatch : unused.
    """

    def __init__(
        self,
        estimator: Any,
        param_grid: Any,
        *,
        scoring: Any = None,
        n_jobs: int | None = None,
        refit: Any = True,
        cv: Any = None,
        verbose: int = 0,
        pre_dispatch: Any = "2*n_jobs",
        error_score: Any = np.nan,
        return_train_score: bool = False,
        cache_size: float = 2048,
    ) -> None:
        super().__init__(
            estimator,
            param_grid,
            scoring=scoring,
            n_jobs=n_jobs,
            refit=refit,
            cv=cv,
            verbose=verbose,
            pre_dispatch=pre_dispatch,
            error_score=error_score,
            return_train_score=return_train_score,
        )
        self.cache_size = cache_size

    def fit(self, X: Any, y: Any = None, groups: Any = None, **params: Any) -> Self:
        """`params` go to the estimator's `fit`, and `sample_weight` to the scorer as well."""
        if self.error_score != "raise" and not isinstance(self.error_score, Real):
            raise ValueError(f"error_score must be 'raise' or a number, got {self.error_score!r}.")
        X, y, groups = indexable(X, y, groups)
        candidates = list(ParameterGrid(self.param_grid))
        job = self._job(X, y, params)
        folds = folds_of(self.cv, X, y, groups, is_classifier(self.estimator))
        if not candidates:
            raise ValueError("param_grid holds no candidates.")
        if self.verbose:
            print(f"Fitting {len(folds)} folds for each of {len(candidates)} candidates")

        paths = plan_paths(self.estimator, candidates, split_pipelines=not params)
        outcomes = evaluate(
            job,
            folds,
            [list(path.values()) for path in paths],
            n_jobs=self.n_jobs,
            raise_errors=self.error_score == "raise",
        )
        outcomes = [outcomes[at] for at in np.argsort([n for path in paths for n in path])]
        report_failures(outcomes)

        example = next(o.value.test for row in outcomes for o in row if o.error is None)
        self.n_splits_, self.multimetric_ = len(folds), isinstance(example, dict)
        metrics = list(example) if self.multimetric_ else ["score"]
        self._check_refit(metrics if self.multimetric_ else None)
        self.cv_results_ = self._results(candidates, outcomes, metrics)
        self.scorer_ = self._named_scorers() or job.scorer
        self._choose(X, y, params)
        return self

    def _job(self, X: Any, y: Any, params: dict[str, Any]) -> Scoring:
        scorer = check_scoring(self.estimator, self.scoring)
        self._check_refit(list(self._named_scorers()) or None)
        pairwise = get_tags(self.estimator).input_tags.pairwise
        if pairwise and (np.ndim(X) != 2 or np.shape(X)[0] != np.shape(X)[1]):
            raise ValueError("X should be a square kernel matrix.")
        weights = params.get("sample_weight")
        takes_weights = weights is not None and _takes_weights(self.scoring)
        megabytes = checked_number("cache_size", self.cache_size, above=0)
        return Scoring(
            X,
            y,
            self.scoring,
            scorer,
            fit_params=params,
            score_params={"sample_weight": weights} if takes_weights else {},
            pairwise=pairwise,
            train_scores=self.return_train_score,
            memory=megabytes * 2**20 / worker_count(self.n_jobs),
        )

    def _named_scorers(self) -> dict[str, Callable[..., float]]:
        """Empty unless `scoring` lists several metrics."""
        if not isinstance(self.scoring, list | tuple | set | dict):
            return {}
        named = self.scoring if isinstance(self.scoring, dict) else {s: s for s in self.scoring}
        return {name: check_scoring(self.estimator, each) for name, each in named.items()}

    def _check_refit(self, metrics: list[str] | None) -> None:
        if metrics and not (self.refit is False or callable(self.refit) or self.refit in metrics):
            raise ValueError(
                "For multi-metric scoring, the parameter refit must be one of the metrics "
                f"{metrics}, a callable or False; got {self.refit!r}."
            )

    def _results(
        self, candidates: list[dict[str, Any]], outcomes: list[list[Outcome]], metrics: list[str]
    ) -> dict[str, Any]:
        def table(read: Callable[[Any], float], failed: Any) -> np.ndarray:
            return np.array(
                [[failed if o.error else read(o.value) for o in row] for row in outcomes]
            )

        results: dict[str, Any] = {}

        def summarise(name: str, values: np.ndarray) -> None:
            results[f"mean_{name}"], results[f"std_{name}"] = values.mean(1), values.std(1)

        score_seconds = table(lambda scores: scores.score_seconds, 0.0)
        summarise("fit_time", [[o.seconds for o in row] for row in outcomes] - score_seconds)
        summarise("score_time", score_seconds)
        for name in dict.fromkeys(name for params in candidates for name in params):
            results[f"param_{name}"] = _parameter_column(name, candidates)
        results["params"] = candidates
        for metric in metrics:
            for part in ("test", "train") if self.return_train_score else ("test",):
                values = table(_reader(part, metric), self.error_score)
                for split, column in enumerate(values.T):
                    results[f"split{split}_{part}_{metric}"] = column
                summarise(f"{part}_{metric}", values)
                if part == "test":
                    means = np.where(np.isnan(values.mean(1)), -np.inf, values.mean(1))
                    results[f"rank_test_{metric}"] = rankdata(-means, "min").astype(np.int32)
        return results

    def _choose(self, X: Any, y: Any, params: dict[str, Any]) -> None:
        for name in [name for name in vars(self) if name.startswith(("best_", "feature_names"))]:
            delattr(self, name)
        results = self.cv_results_
        if callable(self.refit):
            self.best_index_ = self.refit(results)
            if not isinstance(self.best_index_, Integral):
                raise TypeError("best_index_ returned is not an integer")
            if self.best_index_ not in range(len(results["params"])):
                raise IndexError("best_index_ index out of range")
        elif self.refit or not self.multimetric_:
            metric = self.refit if self.multimetric_ else "score"
            self.best_index_ = results[f"rank_test_{metric}"].argmin()
            self.best_score_ = results[f"mean_test_{metric}"][self.best_index_]
        else:
            return
        self.best_params_ = results["params"][self.best_index_]
        if self.refit:
            start = time.perf_counter()
            self.best_estimator_ = with_params(self.estimator, self.best_params_)
            self.best_estimator_.fit(X, y, **params)
            self.refit_time_ = time.perf_counter() - start
            if hasattr(self.best_estimator_, "feature_names_in_"):
                self.feature_names_in_ = self.best_estimator_.feature_names_in_


def report_failures(outcomes: list[list[Outcome]]) -> None:
    """Warn of the fits that failed, or raise if they all did."""
    errors = Counter(outcome.error for row in outcomes for outcome in row)
    total = errors.total()
    failed = total - errors.pop(None, 0)
    details = "\n".join(f"{count} fits failed with:\n{error}" for error, count in errors.items())
    if failed == total:
        raise ValueError(f"All the {total} fits failed.\n{details}")
    if failed:
        message = f"{failed} fits failed out of a total of {total}, and have no score.\n{details}"
        warnings.warn(message, FitFailedWarning, stacklevel=3)


def _takes_weights(scoring: Any) -> bool:
    if not callable(scoring) or "sample_weight" in signature(scoring).parameters:
        return True
    warnings.warn(f"The scorer {scoring!r} takes no sample_weight, so it has none.", stacklevel=4)
    return False


def _reader(part: str, metric: str) -> Callable[[Any], float]:
    def read(scores: Any) -> float:
        value = getattr(scores, part)
        return value[metric] if isinstance(value, dict) else value

    return read


def _parameter_column(name: str, candidates: list[dict[str, Any]]) -> np.ma.MaskedArray:
    """Masked where a candidate lacks the parameter, and numeric if all its values are."""
    values = {at: params[name] for at, params in enumerate(candidates) if name in params}
    numeric = all(isinstance(value, Real) for value in values.values())
    dtype = np.array(list(values.values())).dtype if numeric else object
    column = np.ma.masked_all(len(candidates), dtype)
    for at, value in values.items():
        column[at] = value
    return column
