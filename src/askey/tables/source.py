"""From a path to lines of text."""

import bz2
import gzip
import io
import lzma
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import chardet

from .limits import LIMITS, check_limit
from .options import TableError

_UNPACKERS: dict[str, Callable[..., Any]] = {".gz": gzip.open, ".bz2": bz2.open, ".xz": lzma.open}
_ENCODINGS = ("ascii", "utf-8", "utf-8-sig", "utf-16", "cp1252", "gb18030")


def suffix_of(path: Path) -> str:
    """The lower-case extension under any packing: ".csv" for "DATA.CSV.gz"."""
    return (path.with_suffix("") if path.suffix.lower() in _UNPACKERS else path).suffix.lower()


def read_bytes(path: Path) -> bytes:
    """The unpacked content of a file within the size limit."""
    unpack = _UNPACKERS.get(path.suffix.lower(), open)
    try:
        check_limit(path.stat().st_size, "bytes")
        with unpack(path, "rb") as file:
            content = file.read(LIMITS["bytes"] + 1)
    except (OSError, EOFError, zlib.error, lzma.LZMAError) as error:
        cause = getattr(error, "strerror", None) or error
        raise TableError(f"cannot read {str(path)!r}: {cause}") from error
    check_limit(len(content), "bytes")
    if not content:
        raise TableError("the file is empty")
    return content


@contextmanager
def numbered_lines(content: bytes, encoding: str) -> Iterator[Iterator[tuple[int, str]]]:
    """Each line with its number, decoded as it is taken."""
    try:
        text = io.TextIOWrapper(io.BytesIO(content), encoding)
    except LookupError as error:
        raise TableError(f"--encoding {encoding!r} is unknown; try utf-8 or cp1252") from error
    try:
        with text:
            yield enumerate(text, 1)
    except UnicodeError as error:
        raise TableError(f"the file is not {encoding} text; give its --encoding") from error


def encoding_of(content: bytes) -> str:
    """The encoding that chardet names, among those that spreadsheets commonly write."""
    found = chardet.detect(content, max_bytes=len(content), include_encodings=_ENCODINGS)
    if found["encoding"] is None:
        raise TableError("the file does not look like text; give its --format or --encoding")
    return found["encoding"]
