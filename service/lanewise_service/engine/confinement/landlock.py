"""Limits the files that this thread can open, and the processes that it can signal or inspect."""

import os
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from landlockpy import AccessFS, LandlockError, Ruleset, Scope

_READ = AccessFS.READ_FILE | AccessFS.READ_DIR | AccessFS.EXECUTE
_ALL_BUT_DEVICES = ~(AccessFS.MAKE_CHAR | AccessFS.MAKE_BLOCK | AccessFS.IOCTL_DEV)
_OF_A_FILE = AccessFS.READ_FILE | AccessFS.WRITE_FILE | AccessFS.EXECUTE | AccessFS.TRUNCATE


def restrict(readable: Iterable[Path], listed: Iterable[Path], writable: Iterable[Path]) -> list[str]:
    """Returns what this kernel leaves open."""
    try:
        rules = Ruleset(scoped=Scope.SIGNAL | Scope.ABSTRACT_UNIX_SOCKET)
    except LandlockError as error:
        return [f"Landlock is missing ({error.strerror}): workers have the files and processes of the service's user"]
    with rules:
        grants = (readable, _READ), (listed, AccessFS.READ_DIR), ([*writable, Path(os.devnull)], _ALL_BUT_DEVICES)
        for paths, access in grants:
            for path in paths:
                with suppress(FileNotFoundError):
                    rules.allow_path(path, access if path.is_dir() else access & _OF_A_FILE)
        rules.restrict()
    gaps = []
    if AccessFS.TRUNCATE not in rules.handled_fs:
        gaps.append("Landlock is older than Linux 6.2's: workers can empty files that the service's user may write")
    if Scope.SIGNAL not in rules.scoped:
        gaps.append("Landlock is older than Linux 6.12's: workers can signal the processes of the service's user")
    return gaps
