"""LIBSVM's `label qid:7 index:value ...` lines, whose features scikit-learn reads."""

import io
import re
from collections.abc import Iterator
from itertools import islice

import numpy as np
import pyarrow as pa
from scipy import sparse

from ..limits import check_limit
from ..options import TableError, quote
from ..table import Table

_ROW = re.compile(r"(?:(?P<label>[^\s:]+)(?:\s+|$))?(?:qid:(?P<qid>\S+)\s*)?(?P<features>.*)")
_PAIRS = re.compile(r"(\d+:[-+.\deE]+(\s+|$))+")
_BATCH_ROWS = 2000


def is_libsvm(sample: list[str]) -> bool:
    """Whether most of the lines that have more than a label go on with index:value pairs."""
    features = [row["features"] for _, row in _rows(enumerate(sample)) if row["features"]]
    return 2 * sum(bool(_PAIRS.fullmatch(text)) for text in features) > len(features)


def read_libsvm(lines: Iterator[tuple[int, str]]) -> Table:
    """Read numbered lines as a sparse matrix beside the columns "qid", if any, and "label"."""
    rows = _rows(lines)
    numbers, width = [], 0
    # The buffers grow in place: stacking the blocks at the end would hold everything twice.
    values, indices, ends = bytearray(), bytearray(), bytearray(4)
    chunks: dict[str, list[pa.Array]] = {"qid": [], "label": []}
    while batch := list(islice(rows, _BATCH_ROWS)):
        numbers.append(np.array([number for number, _ in batch]))
        block = _read_batch(batch)
        width = max(width, block.shape[1])
        ends += (len(values) // 8 + block.indptr[1:]).astype(np.int32).tobytes()
        values += block.data.tobytes()
        indices += block.indices.astype(np.int32).tobytes()
        for name, column in chunks.items():
            column.append(pa.array([row[name] for _, row in batch], pa.string()))
    if not numbers:
        raise TableError("the file has no data rows")
    parts = np.frombuffer(values), np.frombuffer(indices, np.int32), np.frombuffer(ends, np.int32)
    columns = {name: pa.concat_arrays(column) for name, column in chunks.items()}
    if columns["qid"].null_count == len(columns["qid"]):
        del columns["qid"]
    names = list(columns)
    return Table(
        names,
        lambda position: columns[names[position]],
        np.concatenate(numbers),
        decimal=".",
        matrix=sparse.csr_matrix(parts, (len(parts[2]) - 1, width)),
    )


def from_feature(matrix: sparse.csr_matrix, first: int) -> sparse.csr_matrix:
    """`matrix[:, first:]` without a copy, where no entry comes before `first`. Spoils `matrix`."""
    matrix.indices -= first
    shape = (matrix.shape[0], matrix.shape[1] - first)
    return sparse.csr_matrix((matrix.data, matrix.indices, matrix.indptr), shape)


def _rows(lines: Iterator[tuple[int, str]]) -> Iterator[tuple[int, re.Match[str]]]:
    for number, line in lines:
        text = line.partition("#")[0].strip()
        if text and (row := _ROW.match(text)):
            yield number, row


def _read_batch(batch: list[tuple[int, re.Match[str]]]) -> sparse.csr_matrix:
    """The features of some rows. A batch that fails is halved until the bad line is found."""
    from sklearn.datasets import load_svmlight_file  # slow to import; only this format needs it

    # Labels are kept apart, as text: the loader would turn +1 into 1.0 and refuse words.
    text = "\n".join("0 " + row["features"] for _, row in batch)
    try:
        block, _ = load_svmlight_file(io.BytesIO(text.encode()), zero_based=True)
    except (ValueError, OverflowError):
        block = None
    if block is not None and np.isfinite(block.data).all():
        check_limit(block.shape[1] - 1, "sparse features")
        return block
    if len(batch) > 1:
        _read_batch(batch[: len(batch) // 2])
        return _read_batch(batch[len(batch) // 2 :])
    number, row = batch[0]
    raise TableError(
        f"line {number}, {quote(row[0])}, is not a label and index:value pairs with rising indices "
        "and finite values; mend it, or check --format and --skip-rows"
    )
