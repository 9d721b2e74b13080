"""The lock under which a block traces its graph and initializes its deferred parameters.

There is one for the process, because blocks share children and parameters, and must stay picklable.
"""

import os
import threading

lock = threading.RLock()


def _renew_in_child() -> None:
    # The thread that held it at the fork does not exist in the child.
    global lock
    lock = threading.RLock()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_renew_in_child)
