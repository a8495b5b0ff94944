"""The launcher: confines itself, says how well, and becomes the worker.

The kernel confines one thread, and a new program has only that one, whatever this interpreter has started.
"""

import compileall
import json
import os
import sys
from collections.abc import Iterable
from pathlib import Path

from lanewise_service.engine.confinement import capabilities, landlock, seccomp
from lanewise_service.engine.confinement.paths import Readable, own_packages


def main() -> None:
    policy, command = json.loads(sys.argv[1]), sys.argv[2:]
    _cache_bytecode(own_packages())
    readable = Readable(policy["private"])
    readable.add_system()
    readable.add_python()
    readable.add_toolchains(policy["variables"])
    for path in policy["readable"]:
        readable.add(Path(path))
    gaps = [
        *landlock.restrict(readable.whole, readable.listed, map(Path, policy["writable"])),
        *capabilities.drop([*readable.listed, Path(os.path.realpath(sys.executable))]),
        *seccomp.restrict(),
    ]
    print(json.dumps({"gaps": gaps}), flush=True)
    os.execv(command[0], command)


def _cache_bytecode(packages: Iterable[Path]) -> None:
    """A confined worker cannot, and each would compile the compiler again."""
    for package in packages:
        if package.is_dir() and os.access(package, os.W_OK):
            compileall.compile_dir(package, quiet=2)


if __name__ == "__main__":
    main()
