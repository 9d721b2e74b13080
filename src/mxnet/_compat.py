"""What `import mxnet` does for other packages. docs/migrating.md describes both steps."""

import os

from remx.compat import gluoncv, restore_numpy_aliases

gluoncv.allow_import()
if os.environ.get("REMX_NUMPY_ALIASES", "").strip().lower() in ("1", "true", "on", "yes"):
    restore_numpy_aliases()
