"""What `import mxnet` does first: load the engine, and help other packages as docs/migrating.md describes."""

import gc
import importlib
import os

from remx.compat import gluoncv, restore_numpy_aliases


def _load_engine() -> None:
    """Import torch and the operators. Searching their objects for garbage as they appear only costs time."""
    collecting = gc.isenabled()
    gc.disable()
    try:
        importlib.import_module("remx.runtime")
    finally:
        if not gc.get_freeze_count():
            # Together these move everything to the oldest generation, which is seldom searched.
            gc.freeze()
            gc.unfreeze()
        if collecting:
            gc.enable()


_load_engine()
gluoncv.allow_import()
if os.environ.get("REMX_NUMPY_ALIASES", "").strip().lower() in ("1", "true", "on", "yes"):
    restore_numpy_aliases()
