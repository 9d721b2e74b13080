"""The API is chosen before the import, so `test_both_apis.py` runs the `test_v2_*` files in a new process."""

from remx.core import api

collect_ignore_glob = ["test_v2_*.py"] if api.LEVEL == 1 else ["test_both_apis.py"]
