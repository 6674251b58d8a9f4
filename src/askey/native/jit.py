"""How askey compiles: lazily, without the GIL, and cached on disk where that is possible."""

import zlib
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numba
import numpy as np

# Numba notices edits only in a function's own file, and everything compiled uses this folder.
_EDITION = zlib.crc32(b"".join(p.read_bytes() for p in sorted(Path(__file__).parent.glob("*.py"))))
_OPTIONS: dict[str, Any] = {"nogil": True, "error_model": "numpy", "no_cfunc_wrapper": True}


def compiled(function: Callable[..., Any]) -> Any:
    """Compile an entry point, which Python code calls."""
    function.__qualname__ += f"_{_EDITION:08x}"  # names the cache file
    try:
        return numba.njit(cache=True, **_OPTIONS)(function)
    except RuntimeError:  # no folder is writable, so each process compiles for itself
        return numba.njit(**_OPTIONS)(function)


def subroutine(function: Callable[..., Any]) -> Any:
    """Compile a function that only compiled code calls; it is cached inside its callers."""
    return numba.njit(no_cpython_wrapper=True, forceinline=True, **_OPTIONS)(function)


def read_only(array: np.ndarray) -> np.ndarray:
    """A read-only C-ordered view, because each combination of flags would compile anew."""
    view = np.ascontiguousarray(array).view()
    view.flags.writeable = False
    return view
