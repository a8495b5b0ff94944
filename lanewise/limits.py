"""The limits on one compile's input."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Limits:
    source_bytes: int = 256 * 1024
    ir_source_bytes: int = 1024 * 1024
    nesting_depth: int = 100
    operations: int = 20_000
    artifact_bytes: int = 32 * 1024 * 1024
