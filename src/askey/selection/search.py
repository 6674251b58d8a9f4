"""Grid search that shares work between candidates."""

import time
from collections.abc import Callable
from numbers import Integral, Real
from typing import Any, Self

import numpy as np
from sklearn.base import is_classifier
from sklearn.metrics import check_scoring
from sklearn.model_selection import GridSearchCV, ParameterGrid
from sklearn.utils import get_tags, indexable

from ..kernels.validation import checked_number
from ..models._base import all_or_nothing
from .engine import evaluate, report_failures, worker_count
from .paths import plan_paths, with_params
from .results import cv_results
from .scoring import Scoring, takes_weights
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

    @all_or_nothing
    def fit(self, X: Any, y: Any = None, groups: Any = None, **params: Any) -> Self:
        """`params` go to the estimator's `fit`, and `sample_weight` to the scorer as well."""
        if self.error_score != "raise" and not isinstance(self.error_score, Real):
            raise ValueError(f"error_score must be 'raise' or a number, got {self.error_score!r}.")
        X, y, groups = indexable(X, y, groups)
        candidates = list(ParameterGrid(self.param_grid))
        paths = plan_paths(self.estimator, candidates, split_pipelines=not params)
        job = self._job(X, y, params, len(paths))
        folds = folds_of(self.cv, X, y, groups, is_classifier(self.estimator))
        if not candidates:
            raise ValueError("param_grid holds no candidates.")
        if self.verbose:
            print(f"Fitting {len(folds)} folds for each of {len(candidates)} candidates")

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
        parts = ("test", "train") if self.return_train_score else ("test",)
        self.cv_results_ = cv_results(candidates, outcomes, metrics, parts, self.error_score)
        self.scorer_ = self._named_scorers() or job.scorer
        self._choose(X, y, params)
        return self

    def _job(self, X: Any, y: Any, params: dict[str, Any], n_kernels: int) -> Scoring:
        scorer = check_scoring(self.estimator, self.scoring)
        self._check_refit(list(self._named_scorers()) or None)
        pairwise = get_tags(self.estimator).input_tags.pairwise
        if pairwise and (np.ndim(X) != 2 or np.shape(X)[0] != np.shape(X)[1]):
            raise ValueError("X should be a square kernel matrix.")
        weights = params.get("sample_weight")
        weighted = weights is not None and takes_weights(self.scoring)
        megabytes = checked_number("cache_size", self.cache_size, above=0)
        return Scoring(
            X,
            y,
            self.scoring,
            scorer,
            fit_params=params,
            score_params={"sample_weight": weights} if weighted else {},
            pairwise=pairwise,
            train_scores=self.return_train_score,
            memory=megabytes * 2**20 / worker_count(self.n_jobs),
            keeps_distances=n_kernels > 2,  # with fewer, that costs more than it saves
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
