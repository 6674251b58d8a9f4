"""How askey compiles: lazily, without the GIL, and cached on disk where that is possible."""

import zlib
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any, cast

import numba
import numpy as np
from numba import extending

# Numba notices edits only in a function's own file, and everything compiled uses this folder.
_EDITION = zlib.crc32(b"".join(p.read_bytes() for p in sorted(Path(__file__).parent.glob("*.py"))))
_OPTIONS: dict[str, Any] = {"nogil": True, "error_model": "numpy", "no_cfunc_wrapper": True}
_INTERNAL: dict[str, Any] = {**_OPTIONS, "no_cpython_wrapper": True}
_C_FUNCTIONS: list[Any] = []  # their code must outlive their addresses


def _cached(decorator: Callable[..., Any], function: Callable[..., Any]) -> Any:
    function.__qualname__ += f"_{_EDITION:08x}"  # names the cache file
    try:
        return decorator(cache=True)(function)
    except RuntimeError:  # no folder is writable, so each process compiles for itself
        return decorator()(function)


def compiled(function: Callable[..., Any]) -> Any:
    """Compile an entry point, which Python code calls.

    It must return numbers only. To return an array or a named tuple, Numba runs Python code, and
    crashes if a waiting Ctrl-C is raised there.
    """
    return _cached(partial(numba.njit, **_OPTIONS), function)


def address_of(function: Callable[..., Any], signature: str) -> int:
    """Compile a C function now. It returns 0 if it raises."""
    result = _cached(partial(numba.cfunc, signature, error_model="numpy"), function)
    _C_FUNCTIONS.append(result)
    return int(result.address)


# For functions that only compiled code calls; they are cached inside their callers.
subroutine: Any = numba.njit(**_INTERNAL)
inlined: Any = numba.njit(forceinline=True, **_INTERNAL)
reduction: Any = numba.njit(fastmath={"reassoc", "contract"}, **_INTERNAL)
intrinsic: Any = extending.intrinsic
overload: Any = partial(extending.overload, jit_options=cast(Any, _OPTIONS), strict=False)
whole: Any = np.int64  # a literal integer argument would compile its callee once more


def writable(array: Any, dtype: Any) -> np.ndarray:
    """A writable C-ordered array, because each combination of flags would compile anew."""
    array = np.ascontiguousarray(array, dtype)
    return array if array.flags.writeable else array.copy()
