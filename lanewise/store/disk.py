"""Tells a full disk from one that fails for another reason."""

import errno
import tempfile
from pathlib import Path

from lanewise.store.base import StoreError

SPARE_BYTES = 256 * 1024  # enough to open a database and commit to it


def check_room(folder: Path) -> None:
    """Raises StoreError unless `SPARE_BYTES` can be written. A count of free bytes would miss quotas and inodes."""
    try:
        try_writing(folder)
    except OSError as error:
        raise failure(folder, error, is_full(error)) from error


def try_writing(folder: Path) -> None:
    folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    with tempfile.TemporaryFile(dir=folder) as file:
        file.write(bytes(SPARE_BYTES))


def is_full(error: Exception) -> bool:
    return isinstance(error, OSError) and error.errno in (errno.ENOSPC, errno.EDQUOT)


def failure(folder: Path, error: Exception, full: bool) -> StoreError:
    if full:
        return StoreError(f"the disk that holds {folder} is full; free space on it", full=True)
    return StoreError(f"cannot use {folder}: {error}")
