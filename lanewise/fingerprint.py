"""What identifies the compiler itself in a cache key."""

import hashlib
from functools import cache
from importlib.util import find_spec
from pathlib import Path

from lanewise.discovery import installed


@cache
def plugin_fingerprint(group: str, name: str) -> str:
    point = installed(group)[name]
    return f"{point.dist.version if point.dist else ''}+{package_fingerprint(point.module.partition('.')[0])}"


@cache
def package_fingerprint(package: str) -> str:
    """A hash of a package's files: in an editable install they change while its version stays."""
    digest = hashlib.sha256()
    for root, path in _files(package):
        digest.update(f"{path.relative_to(root).as_posix()}\0".encode())
        digest.update(hashlib.sha256(path.read_bytes()).digest())
    return digest.hexdigest()


def _files(package: str) -> list[tuple[Path, Path]]:
    spec = find_spec(package)
    if spec is None:
        return []
    if spec.submodule_search_locations is None:
        return [(Path(spec.origin).parent, Path(spec.origin))] if spec.origin else []
    return [
        (root, path)
        for root in map(Path, spec.submodule_search_locations)
        for path in sorted(root.rglob("[!.]*"))
        if "__pycache__" not in path.parts and path.is_file()
    ]
