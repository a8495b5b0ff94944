"""The store of many machines: an S3-compatible bucket."""

import hashlib
import json
import os
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from datetime import timedelta
from typing import Any

from obstore.exceptions import BaseError
from obstore.store import S3Store as Bucket

from lanewise.result import Result
from lanewise.store import Store, StoreError, encode
from lanewise_service.settings import Settings

PREFIX = "v1"
_DIGEST_BYTES = 32


class S3Store(Store):
    """`blobs/` holds artifacts. `answers/` and `recipes/` hold JSON after its own SHA-256."""

    def __init__(self, settings: Settings) -> None:
        assert settings.s3_endpoint and settings.s3_access_key and settings.s3_secret_key
        self._most_bytes = settings.cache_bytes
        token: Any = settings.s3_session_token and {"session_token": settings.s3_session_token.get_secret_value()}
        with _without_aws_variables(), _translated():
            self._bucket = Bucket(
                settings.s3_bucket,
                prefix=PREFIX,
                config=token,
                endpoint=settings.s3_endpoint,
                region=settings.s3_region,
                access_key_id=settings.s3_access_key.get_secret_value(),
                secret_access_key=settings.s3_secret_key.get_secret_value(),
                client_options={"allow_http": settings.s3_endpoint.startswith("http://")},
                retry_config={"max_retries": 20, "retry_timeout": timedelta(seconds=2)},
            )

    def answer(self, key: str) -> bytes | None:
        answer = self._checked(f"answers/{key}")
        whole = answer and all(self.blob(entry["sha256"]) is not None for entry in json.loads(answer)["artifacts"])
        return answer if whole else None

    def blob(self, sha256: str) -> bytes | None:
        content = self._read(f"blobs/{sha256}")
        return content if content is not None and hashlib.sha256(content).hexdigest() == sha256 else None

    def recipe(self, name: str) -> dict[str, Any] | None:
        recipe = self._checked(f"recipes/{name}")
        return dict(json.loads(recipe)) if recipe else None

    def put(self, result: Result, recipe: Mapping[str, Any]) -> bytes:
        answer, sealed_recipe = encode(result.to_json()), _sealed(encode(recipe))
        objects = {f"blobs/{artifact.sha256}": artifact.content for artifact in result.artifacts}
        for name in (result.id, *(artifact.sha256 for artifact in result.artifacts)):
            objects[f"recipes/{name}"] = sealed_recipe
        objects[f"answers/{result.id}"] = _sealed(answer)  # last, so it is never seen without its artifacts
        with _translated():
            for path, content in objects.items():
                self._bucket.put(path, content, use_multipart=False)
        return answer

    def open(self) -> None:
        """Shows that the bucket can be written. A store that makes buckets on demand makes it now."""
        with _translated():
            self._bucket.put("ready", b"", use_multipart=False)

    def check(self) -> None:
        """A listing, since a read gets the same 404 for a missing bucket as for a missing object."""
        with _translated():
            self._bucket.list_with_delimiter("nothing")

    def sweep(self) -> None:
        """Deletes what was written longest ago, until the rest fits the bound."""
        with _translated():
            listed = [
                (each["last_modified"], each["size"], each["path"]) for page in self._bucket.list() for each in page
            ]
            kept = 0
            for _, size, path in sorted(listed, reverse=True):
                if (kept := kept + size) > self._most_bytes:
                    with suppress(FileNotFoundError):
                        self._bucket.delete(path)

    def _checked(self, path: str) -> bytes | None:
        sealed = self._read(path)
        return sealed[_DIGEST_BYTES:] if sealed and sealed == _sealed(sealed[_DIGEST_BYTES:]) else None

    def _read(self, path: str) -> bytes | None:
        with _translated(), suppress(FileNotFoundError):
            return bytes(self._bucket.get(path).bytes())
        return None


def _sealed(content: bytes) -> bytes:
    return hashlib.sha256(content).digest() + content


@contextmanager
def _without_aws_variables() -> Iterator[None]:
    """obstore reads them all as it makes a client, with no switch. Some outrank its arguments, even the endpoint."""
    hidden = {name: os.environ.pop(name) for name in list(os.environ) if name.upper().startswith("AWS_")}
    try:
        yield
    finally:
        os.environ.update(hidden)


@contextmanager
def _translated() -> Iterator[None]:
    try:
        yield
    except (BaseError, OSError) as error:
        raise StoreError(f"the S3 store failed: {str(error).splitlines()[0]:.300}") from error
