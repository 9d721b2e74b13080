"""The machine's share of processors. This imports no torch, so that the launcher starts at once."""

import os


def usable_cores() -> int:
    """How many processors this process may run on."""
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
