"""The `python` artifact: a source distribution that wraps the C++ with pybind11, and needs nothing of Lanewise."""

import gzip
import io
import keyword
import re
import sys
import tarfile
from collections.abc import Mapping, Sequence
from dataclasses import replace
from importlib.resources import files

from lanewise import abi
from lanewise.codegen.llvm.targets import Target
from lanewise.plugin import Artifact, Job
from lanewise_cpu.cpp import source_and_target
from lanewise_cpu.package.binding import module_source

_VERSION = "1.0"
# A package of one of these names would be hidden by the real one, or would replace it.
_TAKEN = {*sys.stdlib_module_names, "lanewise", "ml_dtypes", "numpy", "pip", "pybind11", "setuptools", "wheel"}
_RUNTIME = ("dlpack.py", "meaning.py", "openmp.py")  # of lanewise.runtime: the package has a copy
_ANNOTATIONS = {"f": "SupportsFloat", "i": "SupportsIndex", "u": "SupportsIndex", "b": "bool"}

# For each x86-64 level: the features that the kernel is built with, and MSVC's flag for them.
_LEVELS = {
    "x86-64-v2": (("sse4.2",), []),
    "x86-64-v3": (("avx2", "fma", "bmi2"), ["/arch:AVX2"]),
    "x86-64-v4": (("avx2", "fma", "bmi2", "avx512f", "avx512bw", "avx512dq", "avx512vl"), ["/arch:AVX512"]),
}

_PYPROJECT = """\
[build-system]
requires = ["setuptools>=64", "pybind11>=2.12"]
build-backend = "setuptools.build_meta"

[project]
name = "{name}"
version = "{version}"
requires-python = ">=3.9"
dependencies = ["numpy"]
"""

_SETUP = """\
import platform

from pybind11.setup_helpers import Pybind11Extension
from setuptools import setup

# The kernel is built apart from the module, with the flags that keep its results exact and for its own CPU.
on_windows = platform.system() == "Windows"  # where the package must be made with cxx_compiler = "msvc"
flags = {msvc_flags} if on_windows else {flags}
if platform.machine().lower() in ("x86_64", "amd64"):
    flags += {msvc_cpu_flags} if on_windows else {cpu_flags}

module = Pybind11Extension(
    "{name}._native",
    ["src/module.cpp"],
    depends=["src/arguments.hpp"],
    cxx_std=17,
    extra_link_args=[] if on_windows else {link_flags},
)
setup(
    packages=["{name}", "{name}._runtime"],
    package_data={{"{name}": ["py.typed", "*.pyi"]}},
    libraries=[("lw_kernel", {{"sources": ["src/kernel.cpp"], "cflags": flags}})],
    ext_modules=[module],
)
"""

_INIT = '''\
"""The kernel {function}, compiled by Lanewise."""

from ._native import KernelError, {function}

__all__ = ["KernelError", "{function}"]
'''

_STUB = '''\
from typing import Any, Protocol, SupportsFloat, SupportsIndex

class _Array(Protocol):
    def __dlpack__(self, /, *args: Any, **kwargs: Any) -> Any: ...

class KernelError(Exception):
    """A call was refused: by the kernel with `status`, or, with None, because an argument does not fit."""

    status: int | None

def {function}({parameters}) -> None:
    {description}
'''


def source_package(job: Job, target: Target) -> Artifact:
    signature = abi.signature(job.program, job.options)
    function = f"{job.symbol}_" if keyword.iskeyword(job.symbol) or job.symbol == "KernelError" else job.symbol
    name = function.strip("_")
    if not name.isidentifier() or keyword.iskeyword(name) or name.lower() in _TAKEN:
        name = f"kernel_{name}".strip("_")
    keywords, (features, arch) = _keywords(signature), _LEVELS.get(target.cpu, ((), []))
    inner = replace(job, symbol=f"lw_{job.symbol}_of_module")  # Python's headers take names such as `digit`
    source, target = source_and_target(inner, target)
    features = (*features, *(each.name for each in target.extensions if target.is_x86))
    contents = {
        "PKG-INFO": f"Metadata-Version: 2.1\nName: {name}\nVersion: {_VERSION}\nRequires-Dist: numpy\n",
        "pyproject.toml": _PYPROJECT.format(name=name, version=_VERSION),
        "setup.py": _setup(job, name, features, arch),
        f"{name}/__init__.py": _INIT.format(function=function),
        f"{name}/__init__.pyi": _stub(function, signature, keywords),
        f"{name}/py.typed": "",
        f"{name}/_runtime/__init__.py": "",
        **{f"{name}/_runtime/{each}": (files("lanewise") / "runtime" / each).read_text() for each in _RUNTIME},
        "src/arguments.hpp": files(__package__).joinpath("arguments.hpp").read_text(),
        "src/kernel.cpp": source,
        "src/module.cpp": module_source(inner, name, function, keywords, features),
    }
    stem = f"{re.sub('_+', '_', name).lower()}-{_VERSION}"
    return Artifact("python", f"{stem}.tar.gz", _archive(stem, contents))


def _keywords(signature: Sequence[abi.Parameter]) -> list[str]:
    """The entries' own names, unless a front end gave one that Python cannot write."""
    names = [entry.name for entry in signature]
    are_usable = len(set(names)) == len(names) and all(n.isidentifier() and not keyword.iskeyword(n) for n in names)
    return names if are_usable else [f"{abi.identifier(name)}_{at}" for at, name in enumerate(names)]


def _setup(job: Job, name: str, features: Sequence[str], arch: list[str]) -> str:
    openmp = ["-fopenmp"] * job.options.threads
    exact = ["-fp-model=precise"] * (job.options.cxx_compiler == "icx") + ["-ffp-contract=off"]
    return _SETUP.format(
        name=name,
        msvc_flags=["/std:c++17", "/O2", "/fp:precise", "/EHsc", *["/openmp"] * job.options.threads],
        flags=["-std=c++17", "-O3", *exact, *openmp],
        msvc_cpu_flags=arch,
        cpu_flags=[f"-m{feature}" for feature in features],
        link_flags=openmp,
    )


def _stub(function: str, signature: Sequence[abi.Parameter], keywords: Sequence[str]) -> str:
    parameters, sizes, lines = [], [], ["Runs the kernel, without the GIL. Sizes are inferred where they can be.", ""]
    for entry, name in zip(signature, keywords, strict=True):
        if entry.kind == "size":
            sizes.append(f"{name}: SupportsIndex | None = None")
            continue
        parameters.append(f"{name}: {'_Array' if entry.kind == 'buffer' else _ANNOTATIONS[entry.dtype[0]]}")
        shape = f"[{', '.join(map(str, entry.shape))}], {entry.role}" if entry.kind == "buffer" else ""
        lines.append(f"{name}: {entry.dtype}{shape}")
    text = "\n    ".join(re.sub(r'["\\\x00-\x1f]', "_", line) for line in lines).replace("\n    \n", "\n\n")
    listed = ", ".join([*parameters, *["*"] * bool(sizes), *sizes])
    return _STUB.format(function=function, parameters=listed, description=f'"""{text}\n    """')


def _archive(folder: str, contents: Mapping[str, str]) -> bytes:
    plain = io.BytesIO()
    with tarfile.open(fileobj=plain, mode="w") as archive:
        for path, text in contents.items():
            member, data = tarfile.TarInfo(f"{folder}/{path}"), text.encode()
            member.size, member.mtime = len(data), 946_684_800  # a wheel cannot hold files from before 1980
            archive.addfile(member, io.BytesIO(data))
    return gzip.compress(plain.getvalue(), mtime=0)
