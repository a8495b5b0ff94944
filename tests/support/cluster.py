"""A real broker, a real S3 store and workers, all on loopback."""

import os
from contextlib import ExitStack, contextmanager, suppress
from types import SimpleNamespace

import redis
from obstore.store import S3Store as Bucket

from support.service import LANEWISE, WITH_PROBE, Process, Server, eventually, free_port, probe_bytes, variables
from support.tools import need

SECRET = "hunter2/#?@:%41 ;hunter2"


class Broker(Process):
    def __init__(self, folder):
        port = free_port()
        self.settings = {"broker_url": f"redis://127.0.0.1:{port}/0", "broker_password": SECRET}
        self.client = redis.Redis("127.0.0.1", port, password=SECRET, retry=None)
        flags = {"bind": "127.0.0.1", "port": port, "requirepass": SECRET, "appendonly": "yes", "appendfsync": "always"}
        words = [word for name, value in flags.items() for word in (f"--{name}", value)]
        super().__init__([need("redis-server"), *words], folder / "broker.log")

    def is_up(self):
        with suppress(redis.RedisError):
            return self.client.ping()


class SeaweedFs(Process):
    def __init__(self, folder):
        servers, ports = ("master", "volume", "filer", "s3"), set()
        while len(ports) < 2 * len(servers):
            ports.add(free_port())
        flags = {f"{name}.port{suffix}": ports.pop() for name in servers for suffix in ("", ".grpc")}
        flags |= {"ip": "127.0.0.1", "ip.bind": "127.0.0.1", "dir": folder, "s3.port.iceberg": 0}
        flags |= {"master.telemetry": "false", "master.peers": "none", "master.volumeSizeLimitMB": 64}
        flags |= {f"{name}.localSocket": folder / f"{name}.sock" for name in ("filer", "s3")}
        command = [need("weed"), "server", "-s3", *(f"-{name}={value}" for name, value in flags.items())]
        super().__init__(command, folder / "store.log", {"AWS_ACCESS_KEY_ID": "tests", "AWS_SECRET_ACCESS_KEY": SECRET})

    def stop(self):
        self.kill()


class Relay(Process):
    """The store's one port, as in the compose file."""

    def __init__(self, folder):
        port = free_port()
        endpoint = f"http://127.0.0.1:{port}"
        self.settings = {"s3_endpoint": endpoint, "s3_access_key": "tests", "s3_secret_key": SECRET}
        keys = {"access_key_id": "tests", "secret_access_key": SECRET}
        self.bucket = Bucket(
            "lanewise", endpoint=endpoint, client_options={"allow_http": True}, retry_config={"max_retries": 0}, **keys
        )
        ends = f"TCP-LISTEN:{port},bind=127.0.0.1,fork,reuseaddr,nodelay", f"UNIX-CONNECT:{folder}/s3.sock"
        super().__init__(["setsid", need("socat"), *ends], folder / "relay.log")

    def is_up(self):
        with suppress(Exception):
            return self.bucket.put("up", b"")

    def kill(self):
        with suppress(ProcessLookupError):
            os.killpg(self.process.pid, 9)  # each connection has a process
        self.process.wait()


class Worker(Process):
    def __init__(self, cluster, *arguments, **settings):
        self.broker = cluster.broker
        env = cluster.env | variables(settings)
        super().__init__([LANEWISE, "worker", *arguments], cluster.folder / "workers.log", env)

    def is_up(self):
        names = self.broker.client.zrange("lanewise:v1:workers", 0, -1)
        return any(name.endswith(b":%d" % self.process.pid) for name in names)


@contextmanager
def deployment(folder, **settings):
    """An API process, and a worker for the probe's queue."""
    with ExitStack() as stack:
        broker = stack.enter_context(Broker(folder))
        stack.enter_context(SeaweedFs(folder))
        store = stack.enter_context(Relay(folder))
        settings |= store.settings | broker.settings | {"lease_seconds": 3}
        parts = SimpleNamespace(folder=folder, broker=broker, store=store, settings=settings)
        parts.env = WITH_PROBE | variables(settings)
        parts.api = stack.enter_context(Server(folder, WITH_PROBE, **settings))
        parts.unready = parts.api.http.get("/readyz")
        parts.worker = stack.enter_context(Worker(parts, "--backend", "probe"))
        yield parts


def compiles(log):
    """The process of each compile in the probe's log."""
    return [int(pid) for pid in log.read_text().split()] if log.exists() else []


def succeeded(server, url):
    job = server.finished(url)
    return all(server.artifact(item["result"], "bytes") == probe_bytes(item["name"]) for item in job["items"])


@contextmanager
def held(server, folder, names):
    """A job whose first item is in a worker, and stays there until the block ends."""
    url = server.submit(names, log=str(folder / "log"), wait_for=str(folder / "gate"))
    try:
        eventually(lambda: compiles(folder / "log"))
        yield url
    finally:
        (folder / "gate").touch()
