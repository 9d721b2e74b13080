"""The server and scheduler processes of MXNet's launch scripts."""

import os
import sys
from typing import Any

__all__ = ["KVStoreServer"]


class KVStoreServer:
    """What a process does that `DMLC_ROLE` makes a server or the scheduler."""

    def __init__(self, kvstore: Any) -> None:
        self.kvstore = kvstore

    def run(self) -> None:
        """The scheduler introduces the workers and waits for their end. A server has nothing to do."""
        if os.environ.get("DMLC_ROLE") == "scheduler":
            from remx.dist.rendezvous import schedule

            schedule()


def _init_kvstore_server_module() -> None:
    """As in MXNet, such a process ends inside `import mxnet`, so that it can run the workers' script."""
    if os.environ.get("DMLC_ROLE") in ("server", "scheduler"):
        KVStoreServer(None).run()
        sys.exit()


_init_kvstore_server_module()
