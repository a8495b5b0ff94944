"""What identifies the compiler itself in a cache key."""

import hashlib
import os
from collections.abc import Iterator
from functools import cache
from importlib.util import find_spec

from lanewise.discovery import installed


@cache
def plugin_fingerprint(group: str, name: str) -> str:
    point = installed(group)[name]
    return f"{point.dist.version if point.dist else ''}+{package_fingerprint(point.module.partition('.')[0])}"


@cache
def package_fingerprint(package: str) -> str:
    """A hash of a package's files: in an editable install they change while its version stays."""
    digest = hashlib.sha256()
    for name, path in sorted(_files(package)):
        with open(path, "rb", buffering=0) as file:
            digest.update(f"{name}\0".encode() + hashlib.sha256(file.read()).digest())
    return digest.hexdigest()


def _files(package: str) -> Iterator[tuple[str, str]]:
    """Each one's name in the package, and its path. Every process asks, and pathlib would take three times as long."""
    spec = find_spec(package)
    if spec and spec.origin and spec.submodule_search_locations is None:
        yield os.path.basename(spec.origin), spec.origin
    for root in (spec and spec.submodule_search_locations) or ():
        for folder, folders, names in os.walk(root):
            folders[:] = [name for name in folders if name != "__pycache__"]
            paths = (os.path.join(folder, name) for name in names if not name.startswith("."))
            yield from ((path.removeprefix(root), path) for path in paths if os.path.isfile(path))
