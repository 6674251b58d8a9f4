"""Scratch arrays, raw addresses and atomic counters for compiled code."""

import sys
from typing import Any

from llvmlite import ir
from numba.core import cgutils, types

from .jit import intrinsic

_CACHE_LINE = 64
_WORD = ir.IntType(64)


def _array_maker(shape: Any, like: Any) -> tuple[Any, Any, Any]:
    """(array type, shape type, builder of such an array from a source of memory).

    These stand in for `np.empty` and `numba.carray`, each use of which is compiled separately.
    """
    ndim = len(shape) if isinstance(shape, types.BaseTuple) else 1
    kind = types.Array(like.dtype, ndim, "C")

    def make(context: Any, builder: Any, sizes: Any, memory: Any) -> Any:
        sizes = cgutils.unpack_tuple(builder, sizes) if ndim > 1 else [sizes]
        item = context.get_data_type(kind.dtype)
        steps = [_WORD(context.get_abi_sizeof(item))]
        for length in sizes[::-1]:
            steps.insert(0, builder.mul(steps[0], length))
        data, owner = memory(steps[0])
        array = context.make_array(kind)(context, builder)
        data = builder.bitcast(data, item.as_pointer())
        context.populate_array(
            array, data=data, shape=sizes, strides=steps[1:], itemsize=steps[-1], meminfo=owner
        )
        return array._getvalue()

    return kind, types.UniTuple(types.int64, ndim) if ndim > 1 else types.int64, make


@intrinsic
def empty(typing: Any, shape: Any, like: Any) -> Any:
    """An unset array that begins on a cache line. `like` is a dtype, or an array that has it."""
    kind, sizes, make = _array_maker(shape, like)

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        def allocate(size: Any) -> tuple[Any, Any]:
            owner = context.nrt.meminfo_alloc_aligned(builder, size, _CACHE_LINE)
            return context.nrt.meminfo_data(builder, owner), owner

        return make(context, builder, values[0], allocate)

    return kind(sizes, like), emit


@intrinsic
def array_at(typing: Any, address: Any, shape: Any, like: Any) -> Any:
    """The array that lies at an integer address. Its owner must keep it alive."""
    kind, sizes, make = _array_maker(shape, like)

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        data = builder.inttoptr(values[0], cgutils.voidptr_t)
        return make(context, builder, values[1], lambda size: (data, None))

    return kind(types.int64, sizes, like), emit


@intrinsic
def address(typing: Any, array: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return builder.ptrtoint(context.make_array(array)(context, builder, values[0]).data, _WORD)

    return types.int64(array), emit


@intrinsic
def call(typing: Any, function: Any, arguments: Any) -> Any:
    """Call the `c_function` at the address `function` with a tuple of integers."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        kind = ir.FunctionType(_WORD, [_WORD] * len(arguments)).as_pointer()
        words = cgutils.unpack_tuple(builder, values[1])
        return builder.call(builder.inttoptr(values[0], kind), words)

    return types.int64(types.int64, types.UniTuple(types.int64, len(arguments))), emit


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
