"""The content-addressed cache that the service, the command line and the Python API share."""

from lanewise.store.base import Store, StoreError, as_cached, encode
from lanewise.store.local import LocalStore, cache_bytes, data_dir, shared_store

__all__ = ["LocalStore", "Store", "StoreError", "as_cached", "cache_bytes", "data_dir", "encode", "shared_store"]
