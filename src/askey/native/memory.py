"""Scratch arrays, raw addresses and atomic counters for compiled code."""

import sys
from typing import Any

import numpy as np
from llvmlite import ir
from numba.core import cgutils, types

from .jit import intrinsic, subroutine

_CACHE_LINE = 64


@subroutine
def aligned(size: int, like: Any) -> Any:
    """An unset array of `like`'s dtype that begins on a cache line, where vectors load fastest."""
    spare = np.empty(size + _CACHE_LINE, like.dtype)
    skip = (-np.int64(spare.ctypes.data) % _CACHE_LINE) // spare.itemsize
    return spare[skip : skip + size]


@intrinsic
def pointer(typing: Any, address: Any) -> Any:
    """The integer `address` as a pointer for `numba.carray`."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return builder.inttoptr(values[0], context.get_value_type(types.voidptr))

    return types.voidptr(types.int64), emit


@intrinsic
def call(typing: Any, function: Any, address: Any, number: Any) -> Any:
    """Call the C function `int64 f(int64*, int64)` that lies at the integer `function`."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        word = ir.IntType(64)
        kind = ir.FunctionType(word, [word.as_pointer(), word])
        arguments = [builder.inttoptr(values[1], word.as_pointer()), values[2]]
        return builder.call(builder.inttoptr(values[0], kind.as_pointer()), arguments)

    return types.int64(types.int64, types.uintp, types.int64), emit


def _atomic(operation: str) -> Any:
    def define(typing: Any, counters: Any, index: Any, value: Any) -> Any:
        def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
            data = context.make_array(counters)(context, builder, values[0]).data
            return builder.atomic_rmw(
                operation, builder.gep(data, [values[1]]), values[2], "acq_rel"
            )

        return types.int64(counters, types.int64, types.int64), emit

    return intrinsic(define)


atomic_add = _atomic("add")  # (counters, index, value) -> the value before
atomic_exchange = _atomic("xchg")


@intrinsic
def atomic_load(typing: Any, counters: Any, index: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        data = context.make_array(counters)(context, builder, values[0]).data
        return builder.load_atomic(builder.gep(data, [values[1]]), "acquire", 8)

    return types.int64(counters, types.int64), emit


@intrinsic
def yield_processor(typing: Any) -> Any:
    """Let any other runnable thread have this core."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> None:
        name = "SwitchToThread" if sys.platform == "win32" else "sched_yield"
        kind = ir.FunctionType(ir.IntType(32), [])
        builder.call(cgutils.get_or_insert_function(builder.module, kind, name), [])

    return types.void(), emit


@intrinsic
def keep_alive(typing: Any, arrays: Any) -> Any:
    """A use of `arrays`. Numba frees one after its last use, though its address may live on."""
    return types.void(arrays), lambda *_: None
