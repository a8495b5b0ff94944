"""The service's settings. Each comes from LANEWISE_<NAME>; docs/deployment.md lists them."""

import os
import re
from pathlib import Path
from typing import Annotated, Literal, Self
from urllib.parse import quote, unquote

from pydantic import (
    BeforeValidator,
    Field,
    NonNegativeInt,
    PositiveFloat,
    PositiveInt,
    SecretStr,
    field_validator,
    model_validator,
)
from pydantic_settings import BaseSettings, NoDecode, SettingsConfigDict

from lanewise.limits import Limits
from lanewise.store import cache_bytes, data_dir

MIB = 1 << 20
_BROKER_URL = re.compile(r"(rediss?://)(?:([^:@]*)(?::(.*))?@)?([^@]*)")

_words = BeforeValidator(lambda value: value.replace(",", " ").split() if isinstance(value, str) else value)
_paths = BeforeValidator(lambda value: list(filter(None, value.split(os.pathsep))) if isinstance(value, str) else value)


def cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


class Settings(BaseSettings):
    model_config = SettingsConfigDict(env_prefix="LANEWISE_", env_ignore_empty=True, hide_input_in_errors=True)

    host: str = "127.0.0.1"
    port: int = Field(default=8000, ge=0, le=65535)
    api_keys: Annotated[list[SecretStr], NoDecode, _words] = []
    api_keys_file: Path | None = None
    allow_unauthenticated: bool = False
    allowed_hosts: Annotated[list[str], NoDecode, _words] = []
    log_level: Literal["debug", "info", "warning", "error"] = "info"
    shutdown_seconds: PositiveInt = 40

    data_dir: Path = Field(default_factory=data_dir)
    cache_bytes: PositiveInt = Field(default_factory=cache_bytes)
    cpu_target: str | None = None

    workers: PositiveInt = Field(default_factory=cores)
    worker_compiles: PositiveInt = 500
    attempts: PositiveInt = 3
    worker_environment: Annotated[list[str], NoDecode, _words] = []
    confine_workers: bool = True
    worker_readable: Annotated[list[Path], NoDecode, _paths] = []
    worker_writable: Annotated[list[Path], NoDecode, _paths] = []

    limits: Limits = Field(default_factory=Limits.from_environment)
    compile_seconds: PositiveFloat = 30
    compile_memory_bytes: PositiveInt = 2048 * MIB
    waiting_requests: NonNegativeInt = 256
    waiting_bytes: PositiveInt = 256 * MIB
    connections: PositiveInt = 1000
    body_values: PositiveInt = 1_000_000
    body_seconds: PositiveFloat = 30
    job_items: PositiveInt = 10_000
    job_bytes: PositiveInt = 32 * MIB
    waiting_items: PositiveInt = 100_000
    job_retention_seconds: PositiveInt = 7 * 24 * 3600

    broker_url: SecretStr | None = None
    broker_password: SecretStr | None = None
    s3_endpoint: str | None = None
    s3_bucket: str = "lanewise"
    s3_region: str = "us-east-1"
    s3_access_key: SecretStr | None = None
    s3_secret_key: SecretStr | None = None
    s3_session_token: SecretStr | None = None
    queue_seconds: PositiveFloat = 120
    lease_seconds: PositiveFloat = 15

    @property
    def body_bytes(self) -> int:
        """Room for the largest source with every byte spelled as a JSON escape."""
        return 6 * max(self.limits.source_bytes, self.limits.ir_source_bytes) + 64 * 1024

    @field_validator("data_dir")
    @classmethod
    def _absolute(cls, path: Path) -> Path:
        return path.expanduser().absolute()

    @field_validator("allowed_hosts")
    @classmethod
    def _bare_names(cls, hosts: list[str]) -> list[str]:
        """A port makes no difference, since whoever has a name has all of its ports."""
        names = []
        for host in hosts:
            if not (
                found := re.fullmatch(r"([\w*.-]+?)\.?(?::\d+)?|\[([\da-f:.]+)\](?::\d+)?", host.lower(), re.ASCII)
            ):
                raise ValueError(f"{host!r} is not a host such as build.example.com, *.example.com or [fd00::1]")
            names.append(found[1] or found[2])
        return names

    @model_validator(mode="after")
    def _read_keys(self) -> Self:
        if self.api_keys_file:
            keys = self.api_keys_file.read_text(encoding="utf-8-sig").split()
            if not keys:
                raise ValueError(f"{self.api_keys_file} holds no key")
            self.api_keys = [*self.api_keys, *map(SecretStr, keys)]
        return self

    @model_validator(mode="after")
    def _escape_broker_password(self) -> Self:
        """A bare `/`, `#` or `?` in it would end the host's part of the URL."""
        if self.broker_url:
            if not (parts := _BROKER_URL.fullmatch(self.broker_url.get_secret_value())):
                raise ValueError("LANEWISE_BROKER_URL must be like redis://:PASSWORD@HOST:6379/0, or rediss://")
            scheme, user, written, place = parts.groups("")
            password = self.broker_password.get_secret_value() if self.broker_password else unquote(written)
            if password:
                self.broker_url = SecretStr(f"{scheme}{user}:{quote(password, safe='')}@{place}")
        return self

    @model_validator(mode="after")
    def _cluster_is_whole(self) -> Self:
        # With any of them missing, the S3 client would look for credentials on the network.
        if self.broker_url and not (self.s3_endpoint and self.s3_access_key and self.s3_secret_key):
            raise ValueError(
                "LANEWISE_BROKER_URL needs LANEWISE_S3_ENDPOINT, LANEWISE_S3_ACCESS_KEY and LANEWISE_S3_SECRET_KEY"
            )
        return self
