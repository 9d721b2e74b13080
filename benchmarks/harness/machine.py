"""Where and with what a run was made."""

import os
import platform
import re
from collections.abc import Iterable
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from benchmarks import jobs
from benchmarks.harness.options import Options, usable_cores
from benchmarks.harness.worker import Worker


def _processor() -> dict[str, str]:
    source = Path("/proc/cpuinfo")
    facts = dict(re.findall(r"^(.+?)\s*: (.*)$", source.read_text() if source.exists() else "", re.MULTILINE))
    flags = facts.get("flags", facts.get("Features", "")).split()
    name = facts.get("model name") or platform.processor() or platform.machine()
    return {
        "processor": name + (f" (family {facts['cpu family']})" if "cpu family" in facts else ""),
        "vectors": next((flag for flag in ("avx512f", "avx2", "asimd") if flag in flags), "unknown"),
    }


def describe(options: Options) -> dict[str, Any]:
    return {
        **_processor(),
        "cores": usable_cores(),
        "threads": options.threads,
        "load_at_start": round(os.getloadavg()[0], 2),
        "system": platform.platform(),
        "python": platform.python_version(),
        "date": datetime.now(UTC).isoformat(timespec="seconds"),
    }


def versions(libraries: Iterable[str], options: Options) -> dict[str, str]:
    """Each library's version, from a worker; so a library that is missing stops the run at its start."""
    found: dict[str, str] = {}
    for library in libraries:
        if library not in found:
            with Worker(library, jobs.MODULES[library], options) as worker:
                found |= worker.versions()
    return found
