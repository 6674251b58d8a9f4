"""The largest inputs that are read. docs/file-formats.md states the same figures."""

from .wording import TableError

LIMITS = {
    "bytes": 1_000_000_000,  # after unpacking
    "columns": 100_000,
    "cells": 500_000_000,
    "sparse features": 50_000_000,
}


def check_limit(amount: int, unit: str) -> None:
    """Refuse an amount past its limit."""
    if amount > LIMITS[unit]:
        raise TableError(f"the file is past the limit of {LIMITS[unit]:,} {unit}; use part of it")
