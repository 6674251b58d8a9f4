"""Getting machine code sooner, whether Numba compiles it or reads it from disk."""

import gc
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any

import numba
from numba.core.caching import FunctionCache
from numba.core.runtime import rtsys

_NEWEST_CHECKED = (0, 68)  # `_LightCache` leans on Numba's internals, so later releases go without


class _LightCache(FunctionCache):
    """Numba's own cache sets up the whole compiler before it loads, which takes 0.25 s."""

    def load_overload(self, sig: Any, target_context: Any) -> Any:
        rtsys.initialize(target_context)  # the allocator, which is all that loaded code needs
        with self._guard_against_spurious_io_errors():
            return self._load_overload(sig, target_context)


@contextmanager
def _collection_paused() -> Iterator[None]:
    """A sixth of the compiler's time would go to garbage collections that find little."""
    if not gc.isenabled():
        yield
        return
    gc.disable()
    try:
        yield
    finally:
        if not gc.get_freeze_count():  # thawing must not undo the user's own freeze
            gc.freeze()
            gc.unfreeze()  # the new objects now count as old, without a pass over them
        gc.enable()


def quicken(dispatcher: Any) -> Any:
    """Give a compiled function a disk cache if a folder is writable, and a quicker compiler."""
    dispatcher.compile = _collection_paused()(dispatcher.compile)
    with suppress(RuntimeError):  # no folder is, so each process compiles for itself
        if numba.version_info.short <= _NEWEST_CHECKED:
            dispatcher._cache = _LightCache(dispatcher.py_func)
        else:
            dispatcher.enable_caching()
    return dispatcher
