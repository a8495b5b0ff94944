"""What a worker and its toolchains can reach. Every file, socket and process that they try is the test's own."""

import errno
import json
import os
import shutil
import socket
import sys
from pathlib import Path
from types import SimpleNamespace

import psutil
import pytest
from support.service import ROOT, Server, eventually, kernel
from support.tools import need

import lanewise

KEY = "a-key-that-no-worker-may-read"
# An ordinary user who owns the installation. A run that is not root's is such a user already.
AS_ANOTHER_USER = ["unshare", "--user", "--map-user=1000", "--map-group=1000"] if os.geteuid() == 0 else []
WITHOUT = """
import errno, os, sys, seccompy
rules = seccompy.Filter()
rules.errno(sys.argv[1], errno.ENOSYS)
rules.load()
os.execv(sys.argv[2], sys.argv[2:])
"""
# What setuptools writes for an editable install: the package is in no folder of sys.path.
HOOK = """
import sys
from importlib.util import spec_from_file_location
class Finder:
    def find_spec(name, path=None, target=None):
        return spec_from_file_location(name, {path!r}) if name == "hooked" else None
sys.meta_path.append(Finder)
"""


def write(path, text="canary", mode=0o644):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text)
    path.chmod(mode)
    return path


def serve(folder, launcher=(), **settings):
    """The plugin's folder is readable, and holds the data directory, the file of keys and a project's clone."""
    plugins = shutil.copytree(ROOT / "tests/support/prying", folder / "plugins")
    write(plugins / "beside.txt", "data")
    write(plugins / "sitecustomize.py", HOOK.format(path=str(folder / "elsewhere/hooked/__init__.py")))
    write(plugins / "hooked-1.dist-info/direct_url.json", '{"dir_info": {"editable": true}}')
    write(plugins / "hooked-1.dist-info/top_level.txt", "hooked")
    write(plugins / "hooked-1.dist-info/METADATA", "Name: hooked\nVersion: 1\n")
    write(folder / "elsewhere/hooked/__init__.py", "VALUE = 'hooked'")
    write(folder / "plugins/clone/package/__init__.py", "VALUE = 'cloned'")
    for name in (
        "canary",
        "plugins/clone/pyproject.toml",
        "plugins/clone/.env",
        "plugins/clone/docs/notes",
        "home/.ssh/key",
        "tool/secret",
    ):
        write(folder / name)
    for tool in ("tool", "linked"):
        write(folder / tool / "lib/table", tool)
        write(folder / tool / "bin/cc", '#!/bin/sh\ncat "$(dirname "$(readlink -f "$0")")/../lib/table"', 0o755)
    write(folder / "home/bin/other", mode=0o755)
    (folder / "home/bin/linked-cc").symlink_to(folder / "linked/bin/cc")
    (plugins / "shortcut").symlink_to(folder / "canary")
    paths = [plugins, plugins / "clone", os.environ.get("PYTHONPATH")]
    env = {
        "PYTHONPATH": os.pathsep.join(map(str, filter(None, paths))),
        "PATH": f"{folder}/home/bin:{os.environ['PATH']}",
        "HOME": str(folder / "home"),
        "PRYING_TOOL": str(folder / "tool/bin/cc"),
    }
    settings |= {"data_dir": plugins / "state/data", "api_keys_file": write(plugins / "keys", KEY)}
    server = Server(folder, env, launcher, worker_readable=write(folder / "granted", "granted"), **settings)
    server.http.headers["authorization"] = f"Bearer {KEY}"
    return server


@pytest.fixture(scope="module", params=["as this user", "as another"])
def site(request, tmp_path_factory):
    folder = tmp_path_factory.mktemp("confined")
    with serve(folder, AS_ANOTHER_USER if request.param == "as another" else ()) as server:
        yield SimpleNamespace(server=server, folder=folder)


def outcomes(server, *attempts):
    """The value of each expression, or the name of its error. A worker and its toolchain must fare the same."""
    reply = server.compile(kernel(), target="prying", options={"attempts": json.dumps(attempts)})
    assert reply.is_success, server.log.read_text()[-3000:]
    found = json.loads(server.artifact(reply.json(), "outcomes"))
    assert found["worker"] == found["toolchain"]
    return [errno.errorcode[each["refused"]] if "refused" in each else each["value"] for each in found["worker"]]


def read(path):
    return f"Path({str(path)!r}).read_text()"


def test_only_packages_and_toolchains_can_be_read(site):
    private = ["canary", "home/.ssh/key", "tool/secret", "plugins/clone/.env", "plugins/clone/docs/notes"]
    private += ["plugins/keys", "plugins/shortcut", *site.folder.glob("plugins/state/data/*/*.sqlite")]
    assert len(private) > 8
    attempts = [read(site.folder / name) for name in private]
    attempts += [read(f"/proc/{site.server.process.pid}/{name}") for name in ("environ", "cmdline")]
    assert outcomes(site.server, *attempts, f"os.listdir({str(site.folder)!r})") == ["EACCES"] * (len(attempts) + 1)


def test_a_plugin_finds_its_data_its_imports_and_its_toolchains(site):
    assert outcomes(
        site.server,
        read(site.folder / "plugins/beside.txt"),
        read(site.folder / "granted"),
        "__import__('package').VALUE",
        "__import__('hooked').VALUE",
        "subprocess.check_output([os.environ['PRYING_TOOL']], text=True)",
        "subprocess.check_output(['linked-cc'], text=True, start_new_session=True, stderr=subprocess.DEVNULL)",
        "subprocess.run('echo \"int main;\" | g++ -xc -shared - -o ~/a.so', shell=True).returncode",
        "Path(shutil.copy2(sys.executable, tempfile.mkdtemp())).is_file()",
    ) == ["data", "granted", "cloned", "hooked", "tool", "linked", "0", "True"]


def test_nothing_outside_the_scratch_folder_can_be_changed(site):
    readable = site.folder / "plugins/beside.txt"
    before, name = readable.stat(), repr(str(readable))
    changes = [f"open({name}, 'a')", f"os.truncate({name}, 0)", f"os.unlink({name})", f"os.mkdir({name} + '.new')"]
    changes += [f"os.open({name}, os.O_RDONLY | os.O_TRUNC)", f"open({str(site.folder / 'new')!r}, 'x')"]
    assert outcomes(site.server, *changes) == ["EACCES"] * len(changes)
    ignored = [f"os.chmod({name}, 0o4777)", f"os.utime({name}, (0, 0))", f"os.fchmod(os.open({name}, 0), 0)"]
    linked, labelled = f"os.link({name}, Path.home() / 'link')", f"os.setxattr({name}, 'user.a', b'')"
    assert outcomes(site.server, *ignored, linked, labelled) == ["None"] * 3 + ["EXDEV", "ENOTSUP"]
    assert (readable.stat().st_mode, readable.stat().st_ctime_ns) == (before.st_mode, before.st_ctime_ns)


def test_the_log_can_only_be_added_to(site):
    assert outcomes(site.server, "os.ftruncate(2, 0)", "os.lseek(2, 0, 0)") == ["EINVAL", "ESPIPE"]
    assert outcomes(site.server, "os.write(2, b'said by a worker\\n')") == ["17"]
    eventually(lambda: site.server.log.read_text().count("said by a worker\n") == 2)


def test_there_is_no_network(site, tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as listener, socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as local:
        local.bind(path := str(tmp_path / "s"))
        address = listener.getsockname()
        assert outcomes(
            site.server,
            f"socket.socket().connect({address})",
            f"socket.socket(socket.AF_INET, socket.SOCK_DGRAM).sendto(b'', {address})",
            f"socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM).sendto(b'', {path!r})",
            f"socket.socketpair(type=socket.SOCK_DGRAM)[0].sendto(b'', {path!r})",
            "len(socket.socketpair())",
        ) == ["EACCES", "EACCES", "EACCES", "ENOSYS", "2"]
        listener.setblocking(False)
        with pytest.raises(BlockingIOError):
            listener.accept()


def test_there_are_no_privileges_and_no_hold_on_other_processes(site):
    service = site.server.process.pid
    assert outcomes(
        site.server,
        f"os.kill({service}, 0)",
        f"resource.prlimit({service}, resource.RLIMIT_CORE)",
        f"os.setpriority(os.PRIO_PROCESS, {service}, 1)",
        "ctypes.CDLL(None).unshare(0x10000000)",
        "(ctypes.CDLL(None).capget((ctypes.c_int * 2)(0x20080522), sets := (ctypes.c_int * 6)()), any(sets))",
    ) == ["EPERM", "ENOSYS", "ENOSYS", "-1", "(0, False)"]
    (worker,) = psutil.Process(service).children()
    for thread in Path(f"/proc/{worker.pid}/task").iterdir():
        assert {"NoNewPrivs:\t1", "Seccomp:\t2", f"CapPrm:\t{0:016}"} <= set(
            (thread / "status").read_text().split("\n")
        )
    assert "workers are confined" in site.server.log.read_text()


def test_root_can_run_an_installation_in_a_closed_folder(tmp_path):
    """An ordinary user's folder is open to that user, and root needs one capability for it."""
    server = serve(tmp_path)
    if is_root := os.geteuid() == 0:
        os.chown(tmp_path / "plugins", 1000, 1000)
    (tmp_path / "plugins").chmod(0o700)
    with server:
        assert outcomes(server, read(tmp_path / "plugins/keys"), read(tmp_path / "canary")) == ["EACCES"] * 2
        assert ("workers keep CAP_DAC_OVERRIDE" in server.log.read_text()) == is_root


LLVM = """define void @f(ptr %x) {
  store float 1.0, ptr %x
  ret void
}"""
MLIR = """func.func @f(%x: memref<4xf32>, %v: f32) {
  affine.for %i = 0 to 4 { affine.store %v, %x[%i] : memref<4xf32> }
  return
}"""


@pytest.mark.parametrize(
    "asked",
    [
        {"target": "cpu:x86-64-v3", "emit": ["library", "object", "cpp"]},
        {"target": "cpu:aarch64", "emit": ["library", "object"]},
        {"target": "cpu:x86-64-v3", "language": "llvm", "source": LLVM},
        {"target": "mlir:x86-64-v3", "language": "mlir", "source": MLIR},
        {"target": "cuda:sm_90", "emit": ["cubin", "sass"]},
        {"target": "intel:pvc"},
    ],
    ids=lambda asked: f"{asked.get('language', '')} {asked['target']}".strip(),
)
def test_each_toolchain_makes_what_it_makes_unconfined(site, asked):
    need("ocloc")
    asked = {"source": kernel()} | asked
    reply = site.server.compile(**asked)
    assert reply.is_success, site.server.log.read_text()[-3000:]
    expected = [artifact.sha256 for artifact in lanewise.compile(**asked).artifacts]
    assert [entry["sha256"] for entry in reply.json()["artifacts"]] == expected


@pytest.mark.parametrize(
    ("lacking", "gap", "expected"),
    [
        ("landlock_create_ruleset", "Landlock is missing", ["canary", "EACCES"]),
        ("seccomp", "seccomp is missing", ["EACCES", "None"]),
        (None, "LANEWISE_CONFINE_WORKERS is false", ["canary", "None"]),
    ],
)
def test_what_is_not_confined_is_told_and_the_rest_still_holds(tmp_path, lacking, gap, expected):
    launcher = [sys.executable, "-c", WITHOUT, lacking] if lacking else []
    with serve(tmp_path, launcher, confine_workers=bool(lacking)) as server:
        assert outcomes(server, read(tmp_path / "canary"), "socket.socket().close()") == expected
        assert gap in server.log.read_text()
        told = server.http.get("/v1/backends").json()["confinement"]
        assert not told["confined"] and gap in told["gaps"][0]
