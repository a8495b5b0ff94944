"""Takes root's powers from this thread, for good."""

import ctypes
import os
from collections.abc import Iterable
from pathlib import Path

_PR_SET_NO_NEW_PRIVS = 38
_VERSION_3 = 0x20080522
_CAP_DAC_OVERRIDE = 1 << 1

_libc = ctypes.CDLL(None, use_errno=True)
_Sets = ctypes.c_uint32 * 6  # effective, permitted and inheritable, for the low 32 capabilities and then the high


def drop(needed: Iterable[Path]) -> list[str]:
    """Returns what had to be kept: root may run an installation that lies in another user's closed home."""
    _check(_libc.prctl(_PR_SET_NO_NEW_PRIVS, *map(ctypes.c_ulong, (1, 0, 0, 0))))  # or root regains all at an exec
    reachable = [path for path in needed if _can_read(path)]
    _check(_libc.capget(_header(), held := _Sets()))
    spare = held[1] & _CAP_DAC_OVERRIDE
    _keep(effective=0, permitted=spare)
    if closed := next((path for path in reachable if not _can_read(path)), None):
        _keep(effective=spare, permitted=spare)
        return [f"workers keep CAP_DAC_OVERRIDE, since {closed} is another user's: run the service as that user"]
    _keep(effective=0, permitted=0)
    return []


def _can_read(path: Path) -> bool:
    try:
        os.close(os.open(path, os.O_RDONLY))
    except OSError:
        return False
    return True


def _keep(effective: int, permitted: int) -> None:
    _check(_libc.capset(_header(), _Sets(effective, permitted)))


def _header() -> ctypes.Array[ctypes.c_uint32]:
    return (ctypes.c_uint32 * 2)(_VERSION_3, 0)


def _check(status: int) -> None:
    if status:
        raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()))
