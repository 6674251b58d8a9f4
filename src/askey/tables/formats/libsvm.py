"""LIBSVM's `label qid:7 index:value ...` lines.

scikit-learn's reader is several times slower, turns +1 into 1.0, and names no line in an error.
"""

import re
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from scipy import sparse

from ..limits import check_limit
from ..source import Block, map_blocks
from ..spelling import matches, trim
from ..table import Table
from ..wording import TableError, quote

_LEAD = r"([^\s:]+(\s+|$))?(qid:[^\s:]+(\s+|$))?"
_ROW = _LEAD + r"(\d+:[+-]?(\d+\.?\d*|\.\d+)([eE][+-]?\d+)?(\s+|$))*"


class _Rows(NamedTuple):
    lines: np.ndarray
    labels: pa.Array
    qids: pa.Array
    sizes: np.ndarray
    indices: np.ndarray
    values: np.ndarray


def is_libsvm(sample: list[str]) -> bool:
    """Whether most of the lines that have more than a label go on with index:value pairs."""
    lines = _lines(_without_comments("\n".join(sample)))
    has_more = ~matches(lines, _LEAD)
    return bool(2 * matches(lines, _ROW)[has_more].sum() > has_more.sum())


def read_libsvm(blocks: Iterator[Block]) -> Table:
    """Read blocks of text as a sparse matrix beside the columns "qid", if any, and "label"."""
    # The buffers grow in place: stacking the parts at the end would hold everything twice.
    values, indices, parts = bytearray(), bytearray(), []
    for rows in map_blocks(_read_block, blocks):
        values += rows.values.data
        indices += rows.indices.data
        parts.append((rows.lines, rows.labels, rows.qids, rows.sizes))
    lines, labels, qids, sizes = zip(*parts, strict=True)
    columns = {"qid": pa.concat_arrays(qids), "label": pa.concat_arrays(labels)}
    if columns["qid"].null_count == len(columns["qid"]):
        del columns["qid"]
    features = np.frombuffer(indices, np.int32)
    ends = np.cumsum(np.concatenate([[0], *sizes]), dtype=np.int32)
    shape = (len(ends) - 1, features.max(initial=0) + 1)
    return Table(
        list(columns),
        list(columns.values()).__getitem__,
        np.concatenate(lines),
        decimal=".",
        matrix=sparse.csr_matrix((np.frombuffer(values), features, ends), shape),
    )


def from_feature(matrix: sparse.csr_matrix, first: int) -> sparse.csr_matrix:
    """`matrix[:, first:]` without a copy, where no entry comes before `first`. Spoils `matrix`."""
    matrix.indices -= first
    shape = (matrix.shape[0], matrix.shape[1] - first)
    return sparse.csr_matrix((matrix.data, matrix.indices, matrix.indptr), shape)


def _read_block(block: Block) -> _Rows:
    text = _without_comments(block.text)
    texts = _lines(text)
    kept = np.flatnonzero(pc.binary_length(texts).to_numpy())

    def refuse(rows: np.ndarray) -> None:
        for row in kept[rows[:1]]:
            raise TableError(
                f"line {block.first_line + row}, {quote(texts[row].as_py())}, is not one label "
                "and index:value pairs with rising indices and finite values; mend it, or check "
                "--format and --skip-rows"
            )

    refuse(np.flatnonzero(~matches(texts, _ROW)[kept]))
    split = pc.ascii_split_whitespace(_lines(text.replace(":", " ")).take(kept))
    words, offsets = split.values, split.offsets.to_numpy()
    starts, counts = offsets[:-1], np.diff(offsets)
    has_label = counts % 2 == 1
    after_label = words.take(pa.array(starts + has_label, mask=counts < 2)).fill_null("")
    has_qid = matches(after_label, "qid")
    n_leading = has_label + 2 * has_qid
    is_paired = np.ones(len(words), bool)
    for place in range(3):
        is_paired[starts[n_leading > place] + place] = False
    indices, values = words.filter(is_paired).cast(pa.float64()).to_numpy().reshape(-1, 2).T
    check_limit(indices.max(initial=0), "sparse features")

    sizes = (counts - n_leading) // 2
    owners = np.repeat(np.arange(len(kept), dtype=np.int32), sizes)
    refuse(owners[1:][(np.diff(indices) <= 0) & (np.diff(owners) == 0)])
    refuse(owners[~np.isfinite(values)])
    labels = words.take(pa.array(starts, mask=~has_label))
    refuse(np.flatnonzero(matches(labels.fill_null(""), r"\d+(,\d+)+")))  # several, not a decimal
    return _Rows(
        block.first_line + kept,
        labels,
        words.take(pa.array(starts + has_label + 1, mask=~has_qid)),
        sizes,
        indices.astype(np.int32),
        values.copy(),
    )


def _without_comments(text: str) -> str:
    return re.sub("#.*", "", text) if "#" in text else text


def _lines(text: str) -> pa.Array:
    """Any whitespace left at a line's end would split off an empty word."""
    return pc.utf8_trim_whitespace(trim(pa.array(text.split("\n"), pa.string())))
