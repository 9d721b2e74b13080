"""Which of MXNet's two APIs this process has, where they conflict. `REMX_API` chooses, before the import."""

import os


def _level() -> int:
    chosen = os.environ.get("REMX_API", "").strip() or "1"
    if chosen not in ("1", "2"):
        raise ImportError(f"REMX_API must be 1 (MXNet 1.9) or 2 (MXNet 2.0), not {chosen!r}")
    return int(chosen)


LEVEL = _level()
