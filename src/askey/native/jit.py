"""How askey compiles: lazily, without the GIL, and cached on disk where that is possible."""

import zlib
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any, cast

import numba
import numpy as np
from numba import extending

from .loading import quicken

# Numba notices edits only in a function's own file, and everything compiled uses this folder.
_EDITION = zlib.crc32(b"".join(p.read_bytes() for p in sorted(Path(__file__).parent.glob("*.py"))))
_OPTIONS: dict[str, Any] = {"nogil": True, "error_model": "numpy", "no_cfunc_wrapper": True}
_INTERNAL: dict[str, Any] = {**_OPTIONS, "no_cpython_wrapper": True}
_C_FUNCTIONS: list[Any] = []  # their code must outlive their addresses


def compiled(function: Callable[..., Any], **options: Any) -> Any:
    """Compile an entry point, which Python code calls.

    It must return numbers only. To return an array or a named tuple, Numba runs Python code, and
    crashes if a waiting Ctrl-C is raised there.
    """
    function.__qualname__ += f"_{_EDITION:08x}"  # names the cache file
    return quicken(numba.njit(**_OPTIONS | options)(function))


def c_function(function: Callable[..., Any], variant: str) -> int:
    """Compile a function of integers now, and return its address. It gives 0 if it raises.

    Numba compiles a function again inside each of its callers, unless they call it by address.
    Closures of one function need a `variant` each, or they could share a symbol.
    """
    function.__qualname__ += f"_{variant}"
    signature = numba.int64(*[numba.int64] * function.__code__.co_argcount)
    result = compiled(function, no_cfunc_wrapper=False).get_compile_result(signature)
    _C_FUNCTIONS.append(result)
    return int(result.library.get_pointer_to_function(result.fndesc.llvm_cfunc_wrapper_name))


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
