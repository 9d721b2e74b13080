"""Stores that sum gradients from several devices and hand back weights. Also reachable as `mx.kv`."""

from mxnet.kvstore.base import KVStoreBase, create
from mxnet.kvstore.kvstore import KVStore
from mxnet.kvstore.kvstore_server import KVStoreServer

__all__ = ["KVStore", "KVStoreBase", "KVStoreServer", "create"]
