"""One thread pool for the package, and the only place that touches BLAS's thread count."""

import functools
import os
import threading
import time
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import CancelledError, ThreadPoolExecutor, wait
from contextlib import AbstractContextManager, contextmanager, nullcontext
from functools import cache
from typing import TYPE_CHECKING, Any, TypeVar

import joblib
import scipy.linalg  # noqa: F401  (loads SciPy's BLAS before the libraries are listed)
from threadpoolctl import ThreadpoolController

Item = TypeVar("Item")
Result = TypeVar("Result")


@cache
def _libraries(user_api: str) -> list[Any]:
    return ThreadpoolController().select(user_api=user_api).lib_controllers


@cache
def _cores() -> int:
    return joblib.cpu_count()


class _Shared:
    """The pool and the BLAS guard. BLAS limits are process-wide, so holders are counted."""

    def __init__(self) -> None:
        self.lock = threading.Lock()
        self.pool = ThreadPoolExecutor(os.cpu_count(), thread_name_prefix="askey")
        self.holders = 0
        self.saved_limits: list[int] = []

    def restore_limits(self) -> None:
        for library, limit in zip(_libraries("blas"), self.saved_limits, strict=True):
            library.set_num_threads(limit)


_shared = _Shared()
_task = threading.local()  # `stop` is an Event while this thread works for a thread_map


def _reset_in_child() -> None:
    global _shared
    if _shared.holders:
        _shared.restore_limits()
    _shared = _Shared()
    _task.stop = None


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_reset_in_child)


@contextmanager
def single_threaded_blas() -> Iterator[None]:
    """Hold BLAS to one thread; the last holder to leave puts the user's setting back."""
    shared = _shared
    with shared.lock:
        if not shared.holders:
            shared.saved_limits = [library.num_threads for library in _libraries("blas")]
            for library in _libraries("blas"):
                library.set_num_threads(1)
        shared.holders += 1
    try:
        yield
    finally:
        with shared.lock:
            shared.holders -= 1
            if not shared.holders:
                shared.restore_limits()


def threads_for(size: int, small: int = 1024) -> AbstractContextManager[None]:
    """Hold BLAS to one thread for small matrices, where threads gain little and often stall."""
    return single_threaded_blas() if size <= small else nullcontext()


def thread_count() -> int:
    """The threads that askey may use now: the lowest limit set on BLAS or OpenMP."""
    if getattr(_task, "stop", None) is not None:
        return 1
    with _shared.lock:
        held = _shared.holders
        blas = _shared.saved_limits if held else [lib.num_threads for lib in _libraries("blas")]
    return max(1, min([_cores(), *blas, *(lib.num_threads for lib in _libraries("openmp"))]))


if TYPE_CHECKING:
    from functools import cached_property as cached_property
else:

    class cached_property(functools.cached_property):
        """Threads that race all get the first value, and different objects never wait.

        Python 3.11's holds one lock for all of a class's objects, and later ones keep the last.
        """

        def __get__(self, instance, owner=None):
            if instance is None:
                return self
            return vars(instance).setdefault(self.attrname, self.func(instance))


class DeadlineError(Exception):
    """Work inside `deadline` ran out of time."""


@contextmanager
def deadline(moment: float) -> Iterator[None]:
    """Make long work, on this thread or its `thread_map`s, give up at this `time.monotonic`."""
    outer = _deadline()
    _task.deadline = min(moment, outer)
    try:
        yield
    finally:
        _task.deadline = outer


def _deadline() -> float:
    return getattr(_task, "deadline", float("inf"))


def raise_if_cancelled() -> None:
    """Let a long task give up: past its deadline, or once another of its `thread_map` failed."""
    if time.monotonic() > _deadline():
        raise DeadlineError
    stop = getattr(_task, "stop", None)
    if stop is not None and stop.is_set():
        raise CancelledError


def thread_map(function: Callable[[Item], Result], items: Iterable[Item]) -> list[Result]:
    """`[function(item) for item in items]` on all allowed threads, the caller's among them.

    BLAS runs single-threaded inside, and a nested call runs serially. The first error, or
    Ctrl-C, stops the remaining items and is raised once the running ones have ended.
    """
    items = list(items)
    threads = min(len(items), thread_count()) if len(items) > 1 else 1
    results: list[Any] = [None] * len(items)
    pending = enumerate(items)

    def drain() -> None:
        for position, item in pending:
            raise_if_cancelled()
            results[position] = function(item)

    if threads == 1:
        drain()
        return results
    stop, moment = threading.Event(), _deadline()

    def work() -> None:
        _task.stop = stop
        try:
            with deadline(moment):
                drain()
        except CancelledError:
            if not stop.is_set():
                raise
        except BaseException:
            stop.set()
            raise
        finally:
            _task.stop = None

    with single_threaded_blas():
        helpers = [_shared.pool.submit(work) for _ in range(threads - 1)]
        try:
            work()
            for helper in helpers:
                if not helper.cancel():
                    helper.result()
        except BaseException:
            stop.set()
            wait([helper for helper in helpers if not helper.cancel()])
            raise
    return results
