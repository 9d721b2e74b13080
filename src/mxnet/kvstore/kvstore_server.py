"""The server side of distributed stores, which are not supported yet."""

from typing import Any

from remx.core.errors import MXNetError

__all__ = ["KVStoreServer"]


class KVStoreServer:
    """The loop that a parameter server ran for a `dist_*` store."""

    def __init__(self, kvstore: Any) -> None:
        self.kvstore = kvstore

    def run(self) -> None:
        """Always raises, as there are no parameter servers."""
        raise MXNetError(
            "KVStoreServer: parameter servers are not supported; use a 'local' or 'device' store"
        )
