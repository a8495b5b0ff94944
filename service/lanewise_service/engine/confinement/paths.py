"""What a worker may read: the system's programs and libraries, Python's packages, and the toolchains."""

import json
import os
import sys
from collections.abc import Iterable, Iterator
from contextlib import suppress
from fnmatch import fnmatch
from importlib.metadata import Distribution, distributions
from importlib.util import find_spec
from pathlib import Path

from lanewise.discovery import BACKENDS, FRONTENDS, installed

_SYSTEM = (
    *("/usr", "/bin", "/sbin", "/lib", "/lib32", "/lib64", "/opt", "/nix/store", "/gnu/store"),
    *("/etc/ld.so.cache", "/etc/ld.so.preload", "/etc/localtime", "/dev/zero", "/dev/random", "/dev/urandom"),
    *("/proc/self", "/proc/cpuinfo", "/proc/meminfo", "/proc/stat", "/sys/devices/system/cpu"),
)
# Beside a `bin`. The last three are a cross compiler's and CUDA's.
_INSTALLATION = ("bin", "lib", "lib32", "lib64", "libexec", "include", "share", "*-linux-*", "nvvm", "targets")
_MARKS_OF_A_PROJECT = (".git", "pyproject.toml", "setup.py")
_LIBRARIES = ("*.so", "*.so.*")
_IMPORTED = ("*.py", "__pycache__", "*.dist-info", "*.egg-info", *_LIBRARIES)


class Readable:
    """Landlock can only allow, so a folder with something private in it is allowed as its other entries."""

    def __init__(self, private: Iterable[str]) -> None:
        clones = filter(_is_project, map(_real, [*sys.path, os.curdir]))  # one may lie under /opt
        self._private = {*map(_real, private), *clones}
        self._around_private = {folder for path in self._private for folder in path.parents}
        self._tool_folders: set[Path] = set()
        self.whole: set[Path] = set()
        self.listed: set[Path] = set()  # only the names in these can be read, which an import needs

    def add(self, path: Path) -> None:
        """All that is under `path`, but for what is private. What is added inside a private folder does count."""
        path = _real(path)
        if path in self._around_private:
            for entry in _entries(path):
                if not entry.is_symlink():
                    self.add(entry)
        elif path not in self._private and os.path.exists(path):
            self.whole.add(path)

    def add_system(self) -> None:
        for path in _SYSTEM:
            self.add(Path(path))

    def add_python(self) -> None:
        self.add(Path(sys.prefix, "pyvenv.cfg"))
        for prefix in {sys.prefix, sys.base_prefix}:
            self._add_installation(Path(prefix))
        for folder in {_real(entry) for entry in sys.path}:
            self._add_import_folder(folder)
        for package in (*own_packages(), *_locations(_editable_modules())):
            self.add(package)
            # Even if something private in it has split it up.
            self.listed.update(filter(os.path.isdir, [_real(package)]))

    def add_toolchains(self, variables: Iterable[str]) -> None:
        """The programs on PATH, and whatever the other variables name."""
        for folder in {_real(entry) for entry in os.get_exec_path()}:
            self._add_tool_folder(folder)
            for program in _entries(folder):
                if program.is_symlink() and os.path.isfile(program):
                    self._add_tool(program)
        for folder in _paths_in("LD_LIBRARY_PATH"):
            self._add_tool_folder(folder)
        for name in variables:
            for path in _paths_in(name):
                self._add_tool(path)

    def _add_tool(self, path: Path) -> None:
        """A program or a library needs what was installed with it."""
        path = _real(path)
        self.add(path)
        if os.path.isdir(path):
            self._add_tool_folder(path)
        elif _is_code(path):
            self._add_tool_folder(path.parent)

    def _add_tool_folder(self, folder: Path) -> None:
        if folder in self._tool_folders:
            return
        self._tool_folders.add(folder)
        if self._is_mixed(folder):
            for path in filter(_is_code, _entries(folder)):
                self.add(path)
            self._add_installation(folder)
        else:
            self.add(folder)
        if folder.name == "bin":
            self._add_installation(folder.parent)

    def _add_installation(self, prefix: Path) -> None:
        is_personal = prefix in self._private or prefix.name == ".local"  # a desktop keeps its keys in that `share`
        for entry in _entries(prefix):
            if _matches(entry, _INSTALLATION) and not (is_personal and entry.name == "share"):
                self.add(entry)

    def _add_import_folder(self, folder: Path) -> None:
        is_mixed = self._is_mixed(folder)
        if not is_mixed:
            self.add(folder)
        if os.path.isdir(folder):
            self.listed.add(folder)
        for entry in _entries(folder):
            if _matches(entry, _IMPORTED) and (is_mixed or entry.is_symlink()):
                self.add(entry)
            if is_mixed and entry.suffix == ".dist-info":
                for name in {file.parts[0] for file in Distribution.at(entry).files or ()} - {"..", "/"}:
                    self.add(folder / name)
            # Some installers make each file a link into their own cache.
            if os.path.isfile(start := entry / "__init__.py") and (is_mixed or _real(start) != start):
                self.add(entry)
                self.add(_real(start).parent)
            if os.path.islink(metadata := entry / "METADATA"):
                self._add_tool_folder(_real(metadata).parents[1])

    def _is_mixed(self, folder: Path) -> bool:
        """Whether it holds a user's other files too, as /etc, a home or the clone behind an editable install does."""
        return _is_project(folder) or folder in self._private or len(folder.parents) < 2 or folder == _real(os.curdir)


def own_packages() -> list[Path]:
    """Where the compiler and its plugins are."""
    plugins = (point.module for group in (BACKENDS, FRONTENDS) for point in installed(group).values())
    return list(_locations(["lanewise", "lanewise_service", *plugins]))


def _editable_modules() -> Iterator[str]:
    """An editable install may be found through an import hook, and so be in no folder of `sys.path`."""
    for found in distributions():
        if json.loads(found.read_text("direct_url.json") or "{}").get("dir_info", {}).get("editable"):
            yield from (found.read_text("top_level.txt") or found.name.replace("-", "_")).split()


def _locations(modules: Iterable[str]) -> Iterator[Path]:
    for name in {module.partition(".")[0] for module in modules}:
        if spec := find_spec(name):
            yield from map(Path, spec.submodule_search_locations or filter(None, [spec.origin]))


def _paths_in(variable: str) -> list[Path]:
    paths = map(_real, filter(os.path.exists, os.environ.get(variable, "").split(os.pathsep)))
    return [path for path in paths if path != path.parent]


def _is_project(folder: Path) -> bool:
    has_mark = any(os.path.exists(folder / mark) for mark in _MARKS_OF_A_PROJECT)
    return has_mark and folder.name not in ("site-packages", "dist-packages")  # where careless wheels leave them


def _is_code(path: Path) -> bool:
    return os.path.isfile(path) and (os.access(path, os.X_OK) or _matches(path, _LIBRARIES))


def _matches(path: Path, patterns: Iterable[str]) -> bool:
    return any(fnmatch(path.name, pattern) for pattern in patterns)


def _entries(folder: Path) -> list[Path]:
    with suppress(OSError):
        return list(folder.iterdir())
    return []


def _real(path: str | Path) -> Path:
    return Path(os.path.realpath(path))
