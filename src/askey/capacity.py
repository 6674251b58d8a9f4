"""Refusing work that cannot fit in memory, before any of it is allocated."""

import os
from contextlib import suppress
from functools import cache
from pathlib import Path

_CONTAINER_LIMIT = Path("/sys/fs/cgroup/memory.max")


@cache
def memory_bytes() -> float:
    """The machine's memory or its container's limit; infinite where neither can be read."""
    limit = float("inf")
    with suppress(AttributeError, ValueError):
        limit = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")
    with suppress(OSError, ValueError):
        limit = min(limit, int(_CONTAINER_LIMIT.read_text()))
    return limit


def require_memory(size: float, job: str, advice: str) -> None:
    """Raise a ValueError that ends in `advice` if `size` bytes exceed the machine's memory."""
    if size > memory_bytes():
        raise ValueError(
            f"{job} needs about {size / 1e9:,.1f} GB of memory, and this machine has "
            f"{memory_bytes() / 1e9:,.1f} GB. {advice}"
        )
