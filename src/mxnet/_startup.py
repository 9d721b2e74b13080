"""What `import mxnet` does first: load the engine, and help other packages as docs/migrating.md describes."""

import atexit
import gc
import importlib

from remx.compat import gluoncv, restore_numpy_aliases
from remx.core import settings

# Importing MXNet loads these, so a program can use one with only its package imported, as Sockeye does.
_IMPLIED_MODULES = (
    "html.entities",
    "http.cookiejar",
    "http.cookies",
    "multiprocessing.pool",
    "multiprocessing.queues",
    "xml.parsers.expat",
)


def _load_engine() -> None:
    """Import torch and the operators, whose objects live as long as the process, unseen by the collector.

    Searching them for garbage again and again cost a short program about a tenth of its time.
    """
    collecting = gc.isenabled()
    gc.disable()
    try:
        importlib.import_module("remx.runtime")
        if collecting and not gc.get_freeze_count():  # otherwise the program manages the collector itself
            gc.freeze()
            # A script's globals are frozen too, and only collecting them flushes a file left open there.
            atexit.register(gc.unfreeze)
    finally:
        if collecting:
            gc.enable()


_load_engine()
for _name in _IMPLIED_MODULES:
    importlib.import_module(_name)
gluoncv.allow_import()
if settings.switch("REMX_NUMPY_ALIASES", False):
    restore_numpy_aliases()
