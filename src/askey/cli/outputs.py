"""Checking, before any long work, that results can be written and would destroy no input."""

import os
import tempfile
from pathlib import Path


def check_outputs(outputs: list[Path | None], inputs: list[Path]) -> None:
    taken = [(path, "an input") for path in inputs]
    for path in filter(None, outputs):
        if path.is_dir():
            raise ValueError(f"cannot write {str(path)!r}: it is a folder")
        if path.exists() and not path.is_file():  # a device or a pipe
            continue
        for other, role in taken:
            if _is_same(path, other):
                raise ValueError(f"cannot write {str(path)!r}: it is also {role}")
        taken.append((path, "another output"))
        try:
            tempfile.TemporaryFile(dir=Path(os.path.realpath(path)).parent).close()
        except OSError as error:
            raise ValueError(f"cannot write {str(path)!r}: {error.strerror}") from error
        if path.exists() and not os.access(path, os.W_OK):
            raise ValueError(f"cannot write {str(path)!r}: it is read-only")


def _is_same(one: Path, other: Path) -> bool:
    if one.exists() and other.exists():
        return one.samefile(other)
    return os.path.realpath(one) == os.path.realpath(other)
