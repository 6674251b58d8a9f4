"""From a path to blocks of text."""

import bz2
import gzip
import io
import lzma
import re
import zlib
from collections.abc import Callable, Iterable, Iterator
from itertools import filterfalse, islice
from pathlib import Path
from typing import Any, NamedTuple, TypeVar

import chardet

from ..parallel import thread_map
from .limits import LIMITS, check_limit
from .wording import TableError

Result = TypeVar("Result")

_UNPACKERS: dict[str, Callable[..., Any]] = {".gz": gzip.open, ".bz2": bz2.open, ".xz": lzma.open}
_ENCODINGS = ("ascii", "utf-8", "utf-8-sig", "utf-16", "cp1252", "gb18030")
_WORD = re.compile(rb"[\x80-\xff][^\s,;]*")
_SAMPLE_LINES = 1000
_BLOCK_CHARACTERS, _BLOCKS_AT_A_TIME = 2**20, 8


class Block(NamedTuple):
    """Whole lines of a file, and the 1-based number of the first."""

    first_line: int
    text: str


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


def encoding_of(content: bytes) -> str:
    """The encoding that chardet names, among those that spreadsheets commonly write."""
    encoding = chardet.detect(_sample_of(content), include_encodings=_ENCODINGS)["encoding"]
    if encoding is None:
        raise TableError("the file is not text; unpack an archive, or give --format or --encoding")
    return encoding


def _sample_of(content: bytes) -> bytes:
    """Each word beyond ASCII once: chardet expects prose, and a table's repeats mislead it."""
    if b"\0" in content[:100]:  # UTF-16, or no text at all, cannot be cut into words
        return content
    lines = islice(filterfalse(bytes.isascii, io.BytesIO(content)), _SAMPLE_LINES)
    return b" ".join(dict.fromkeys(word[0] for line in lines for word in _WORD.finditer(line)))


def blocks_of(content: bytes, encoding: str, skipped: int) -> Iterator[Block]:
    """The text after the `skipped` lines, decoded as it is taken."""
    try:
        file = io.TextIOWrapper(io.BytesIO(content), encoding)
        line = 1 + sum(1 for _ in islice(file, skipped))
        while text := file.read(_BLOCK_CHARACTERS) + file.readline():
            yield Block(line, text)
            line += text.count("\n")
    except LookupError as error:
        raise TableError(f"--encoding {encoding!r} is unknown; try utf-8 or cp1252") from error
    except UnicodeError as error:
        raise TableError(f"the file is not {encoding} text; give its --encoding") from error


def numbered_lines(blocks: Iterable[Block]) -> Iterator[tuple[int, str]]:
    """Each line with its number."""
    for block in blocks:
        yield from enumerate(io.StringIO(block.text), block.first_line)


def map_blocks(function: Callable[[Block], Result], blocks: Iterator[Block]) -> Iterator[Result]:
    """`map` on all threads, with only a few blocks held at a time."""
    while wave := list(islice(blocks, _BLOCKS_AT_A_TIME)):
        yield from thread_map(function, wave)
