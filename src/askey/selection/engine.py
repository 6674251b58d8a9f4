"""The fold engine: every candidate on every fold, ordered so that neighbours can share work."""

import threading
import time
import traceback
import warnings
from collections import Counter
from collections.abc import Callable, Sequence
from itertools import chain
from typing import Any, NamedTuple

import numpy as np
from joblib.parallel import ThreadingBackend, effective_n_jobs, get_active_backend
from sklearn import config_context, get_config
from sklearn.exceptions import FitFailedWarning
from sklearn.utils.parallel import Parallel, delayed

from ..parallel import raise_if_cancelled, thread_count, thread_map

_TASKS_A_WORKER = 5  # enough to even out the load; each more one prepares its fold again
_running = threading.local()  # `trial` is true while this thread runs one


class Fold(NamedTuple):
    train: np.ndarray
    test: np.ndarray


class Outcome(NamedTuple):
    """One candidate on one fold: its value, or the traceback of its failure."""

    value: Any
    seconds: float
    error: str | None = None


Trial = Callable[[Any], Any]  # candidate -> value, on one fold; it may remember its last calls


def evaluate(
    open_fold: Callable[[Any], Trial],
    folds: Sequence[Any],
    paths: Sequence[Sequence[Any]],
    *,
    n_jobs: int | None = None,
    raise_errors: bool = False,
    local: bool = False,
    tiny: bool = False,
) -> list[list[Outcome]]:
    """Outcomes by candidate, in the order of the chained `paths`, and then by fold.

    A path's candidates go to the same trial one after the other, so it can keep a Gram matrix or
    a solution for the next. A trial takes several paths, and can keep distances between them.
    With `local`, trials stay in this process whatever joblib's backend. `tiny` ones spend
    their time in Python, where threads only hinder each other, so by default they run in turn.
    """
    threads = local or _on_threads()
    workers = thread_count() if local else worker_count(n_jobs)
    if tiny and threads and n_jobs is None:
        workers = 1
    shares = min(len(paths), -(-_TASKS_A_WORKER * workers // len(folds)) if workers > 1 else 1)
    starts = np.cumsum([0, *map(len, paths)])
    # Strided, since neighbouring paths tend to be equally slow.
    numbers = [
        [at for path in range(share, len(paths), shares) for at in range(*starts[path : path + 2])]
        for share in range(shares)
    ]
    candidates = list(chain.from_iterable(paths))
    tasks = [(fold, share) for share in numbers for fold in range(len(folds))]
    calls = [
        (open_fold, folds[fold], [candidates[at] for at in share], raise_errors)
        for fold, share in tasks
    ]
    if threads:
        done = _run_on_threads(calls, workers)
    else:
        done = Parallel(n_jobs)(delayed(_run)(*call) for call in calls)
    outcomes: list[list[Any]] = [[None] * len(folds) for _ in candidates]
    for (fold, share), results in zip(tasks, done, strict=True):
        for at, outcome in zip(share, results, strict=True):
            outcomes[at][fold] = outcome
    return outcomes


def worker_count(n_jobs: int | None) -> int:
    """How many trials run at once. None means all the threads that askey may use."""
    if not _on_threads():
        return effective_n_jobs(n_jobs)
    return thread_count() if n_jobs is None else min(effective_n_jobs(n_jobs), thread_count())


def _on_threads() -> bool:
    """False under `joblib.parallel_config` with processes or a cluster, unless already spread."""
    backend = get_active_backend(prefer="threads")[0]
    return isinstance(backend, ThreadingBackend) or getattr(_running, "trial", False)


def _run_on_threads(calls: list[tuple[Any, ...]], workers: int) -> list[list[Outcome]]:
    # A last call that would leave the other workers idle runs afterwards, with all their threads.
    alone = len(calls) < _TASKS_A_WORKER * workers and len(calls) % workers == 1
    together = calls[:-1] if alone else calls
    results: list[Any] = [None] * len(together)
    pending, config = enumerate(together), get_config()

    def work(_: int) -> None:
        with config_context(**config):
            for position, call in pending:
                results[position] = _run(*call)

    thread_map(work, range(min(workers, len(together))))
    return [*results, _run(*calls[-1])] if alone else results


def _run(
    open_fold: Callable[[Any], Trial], fold: Any, candidates: list[Any], raise_errors: bool
) -> list[Outcome]:
    trial, outcomes = open_fold(fold), []
    for candidate in candidates:
        raise_if_cancelled()
        start, nested = time.perf_counter(), getattr(_running, "trial", False)
        _running.trial = True
        try:
            value, error = trial(candidate), None
        except Exception:
            raise_if_cancelled()  # a fit that was told to stop has not failed
            if raise_errors:
                raise
            value, error = None, traceback.format_exc()
        finally:
            _running.trial = nested
        outcomes.append(Outcome(value, time.perf_counter() - start, error))
    return outcomes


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


def take(data: Any, rows: Any) -> Any:
    """Some rows of an array, a DataFrame or a list. None stays None."""
    if data is None:
        return None
    if isinstance(data, list | tuple):
        return [data[row] for row in rows]
    return getattr(data, "iloc", data)[rows]
