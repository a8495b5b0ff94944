"""The service's side: what to tell the launcher."""

import json
import os
import sys
import tempfile
from collections.abc import Sequence

from lanewise_service.settings import Settings


def refusal(settings: Settings) -> str | None:
    """Why no confinement is attempted."""
    if not settings.confine_workers:
        return "LANEWISE_CONFINE_WORKERS is false: workers have the files and the network of the service's user"
    if sys.platform != "linux":
        return "this is not Linux: workers have the files and the network of the service's user"
    return None


def confined(command: Sequence[str], settings: Settings, scratch: str, variables: Sequence[str]) -> list[str]:
    """`command` behind the launcher, which first prints a line of JSON with the `gaps` that this kernel leaves.

    `variables` are the names of those that may hold a toolchain's path.
    """
    private = [settings.data_dir, settings.api_keys_file, tempfile.gettempdir(), os.path.expanduser("~")]
    policy = {
        "variables": variables,
        "readable": [str(path.expanduser()) for path in settings.worker_readable],
        "writable": [scratch, *(str(path.expanduser()) for path in settings.worker_writable)],
        "private": [str(path) for path in private if path],
    }
    return [sys.executable, "-P", "-m", str(__package__), json.dumps(policy), *command]
