"""Texts that mean the same, and tests on whole arrays of text."""

import re
import unicodedata

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

_PLAIN_NUMBER = re.compile(r"[+-]?\d{1,15}([.,]\d+)?")


def fold(text: str) -> str:
    """A key shared by spellings that differ in case, width, spacing or a full stop; +1 is 1.0."""
    key = " ".join(unicodedata.normalize("NFKC", text).casefold().split()).removesuffix(".")
    return repr(float(key.replace(",", "."))) if _PLAIN_NUMBER.fullmatch(key) else key


def fold_name(name: str) -> str:
    """A key shared by "Petal width", "petal_width" and "PetalWidth"."""
    return re.sub(r"[ _]|(?<=\w)-(?=\w)", "", fold(name))


def matches(texts: pa.Array, pattern: str) -> np.ndarray:
    """Which texts the (RE2) pattern matches from start to end."""
    return pc.match_substring_regex(texts, f"^(?:{pattern})$").to_numpy(zero_copy_only=False)


def trim(texts: pa.Array) -> pa.Array:
    """Without the padding that editors and exports leave."""
    return pc.utf8_trim(texts, " \t\r\n\0\u00a0\u3000\ufeff")
