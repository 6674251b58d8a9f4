"""The container of a model file: `model.json`, and `arrays/N.npy` for each array that it names."""

import json
import os
import zipfile
from functools import cache
from typing import Any, BinaryIO

import numpy as np

from .. import __version__
from .atomic import replacing
from .values import Encoder, decode

FORMAT = 1
LARGEST_FILE = 4_000_000_000
LARGEST_DOCUMENT = 100_000_000

_DOCUMENT = "model.json"
_ZIP_SIGNATURE = b"PK\x03\x04"


class ModelFileError(ValueError):
    """A file that is not a model that this release can load."""


def save(model: Any, path: str | os.PathLike[str]) -> None:
    """Write an estimator or a kernel, fitted or not. On any failure an old file stays whole.

    Functions and classes of your own are refused, since a model file holds no code.
    """
    if not _is_model(model):
        raise TypeError(f"save takes an estimator or a kernel, then a path; got {type(model)}.")
    encoder = Encoder()
    document = {
        "format": "askey",
        "version": FORMAT,
        "written_by": __version__,
        "model": encoder.encode(model, "model"),
    }
    text = json.dumps(document, separators=(",", ":"), allow_nan=False)
    try:  # so that a good file is never replaced by one that will not load
        decode(document["model"], encoder.arrays.__getitem__)
    except (AttributeError, ValueError) as error:
        raise ValueError(f"Cannot save a half-fitted or altered model: {error}") from error
    with replacing(path) as file:
        with zipfile.ZipFile(file, "w") as archive:
            # A bare ZipInfo has a fixed date, so that equal models give equal files.
            archive.writestr(zipfile.ZipInfo(_DOCUMENT), text)
            for number, array in enumerate(encoder.arrays):
                member = zipfile.ZipInfo(_array_name(number))
                member.file_size = array.nbytes  # from which zipfile decides on 64-bit sizes
                with archive.open(member, "w") as stream:
                    np.lib.format.write_array(stream, array, allow_pickle=False)
        _check_sizes(archive)


def load(path: str | os.PathLike[str]) -> Any:
    """Read what `save` or `askey fit` wrote, in this release or an earlier one."""
    with open(path, "rb") as file:
        try:
            return _read(file)
        except ModelFileError as error:
            raise ModelFileError(f"Cannot load {os.fspath(path)!r}: {error}") from None
        except Exception as error:  # wrong content can upset any step, each in its own way
            raise ModelFileError(
                f"Cannot load {os.fspath(path)!r}: the file is truncated or damaged "
                f"({type(error).__name__}: {str(error)[:200]})."
            ) from error


def _read(file: BinaryIO) -> Any:
    foreign = ModelFileError("it is not an askey model file.")
    if file.read(len(_ZIP_SIGNATURE)) != _ZIP_SIGNATURE:
        raise foreign
    _check_size("file", file.seek(0, os.SEEK_END), LARGEST_FILE)
    with zipfile.ZipFile(file) as archive:
        if _DOCUMENT not in archive.namelist():
            raise foreign
        _check_sizes(archive)
        with archive.open(_DOCUMENT) as stream:
            document = json.loads(stream.read(LARGEST_DOCUMENT))
        if not isinstance(document, dict) or document.get("format") != "askey":
            raise foreign
        if document["version"] > FORMAT:
            raise ModelFileError(
                f"it has format {document['version']}, from a newer askey, and this release reads "
                f"up to format {FORMAT}. Upgrade askey."
            )

        @cache
        def read_array(number: int) -> np.ndarray:
            with archive.open(_array_name(number)) as stream:
                array = np.lib.format.read_array(stream, allow_pickle=False)
                if stream.read(1):  # the checksum is only compared at a member's end
                    raise ValueError("an array is longer than its shape")
            return array.astype(array.dtype.newbyteorder("="), copy=False)

        model = decode(document["model"], read_array)
    if not _is_model(model):
        raise foreign
    return model


def _is_model(value: Any) -> bool:
    return hasattr(value, "predict") or hasattr(value, "get_params")


def _array_name(number: int) -> str:
    return f"arrays/{number:d}.npy"


def _check_sizes(archive: zipfile.ZipFile) -> None:
    """By the unpacked sizes, which zipfile holds its members to."""
    _check_size("description", archive.getinfo(_DOCUMENT).file_size, LARGEST_DOCUMENT)
    _check_size("file", sum(member.file_size for member in archive.infolist()), LARGEST_FILE)


def _check_size(part: str, size: int, limit: int) -> None:
    if size > limit:
        raise ModelFileError(
            f"the model's {part} is too large: {size:,} bytes, past the limit of {limit:,}."
        )
