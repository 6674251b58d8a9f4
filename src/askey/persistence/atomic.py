"""Writing a file so that a crash or a full disk leaves the old one whole."""

import errno
import os
import secrets
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO


@contextmanager
def replacing(path: str | os.PathLike[str]) -> Iterator[BinaryIO]:
    """A new file that takes the place of `path` once the block has ended without an error.

    A link is followed, an old file's permissions are kept, and a device or pipe is written to.
    """
    target = Path(os.path.realpath(path))
    draft = target.parent / f".{target.name[:40]}.{secrets.token_hex(4)}.tmp"
    is_device = os.path.exists(path) and not os.path.isfile(path)
    try:
        with open(path, "wb") if is_device else _drafting(draft, target) as file:
            yield file
    except OSError as error:
        if error.filename in (None, str(draft)):
            error.filename, error.filename2 = os.fspath(path), None
        raise


@contextmanager
def _drafting(draft: Path, target: Path) -> Iterator[BinaryIO]:
    if target.exists() and not os.access(target, os.W_OK):
        raise PermissionError(errno.EACCES, os.strerror(errno.EACCES))
    try:
        with open(draft, "xb") as file:
            if target.exists():
                shutil.copymode(target, draft)
            yield file
            file.flush()
            os.fsync(file.fileno())
        os.replace(draft, target)
    finally:
        draft.unlink(missing_ok=True)
