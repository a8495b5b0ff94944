"""The service on many machines: Celery on Valkey or Redis, and artifacts in an S3-compatible store."""

from importlib.util import find_spec

from lanewise.errors import UnavailableError, how_to_install

if not all(map(find_spec, ("celery", "redis", "obstore"))):
    raise UnavailableError(f"LANEWISE_BROKER_URL needs the cluster extra: {how_to_install('cluster')}")
