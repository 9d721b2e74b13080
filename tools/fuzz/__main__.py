"""Fuzz the file parsers, each in a process of its own. The exit status is 1 if any has a finding."""

import argparse
import os
import re
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from remx.core.cores import usable_cores
from tools.fuzz.search import SUMMARY, search
from tools.fuzz.targets import GROUPS, TARGETS


def _run(name: str, options: argparse.Namespace) -> bool:
    """Fuzz one target in a child, and say whether it used all its time without a finding."""
    log = options.folder / name / "log"
    log.parent.mkdir(parents=True, exist_ok=True)
    arguments = [name, "--here", f"--seconds={options.seconds}", f"--folder={options.folder}"]
    with log.open("w") as output:
        child = subprocess.run(
            [sys.executable, "-m", "tools.fuzz", *arguments],
            stdout=output,
            stderr=output,
            env=os.environ | {"OMP_NUM_THREADS": "1"},
            check=False,
        )
    summary = re.search(f"^{SUMMARY}(.*)", log.read_text(errors="replace"), re.MULTILINE)
    if child.returncode or not summary:
        print(f"{name}: FAILED, see {log}", flush=True)
        return False
    print(f"{name}: no finding after {summary[1]}", flush=True)
    return True


def main() -> int:
    parser = argparse.ArgumentParser(prog="python -m tools.fuzz", description=__doc__)
    parser.add_argument("targets", nargs="*", help=f"of {', '.join([*TARGETS, *GROUPS])} (default: all)")
    parser.add_argument("--seconds", type=int, default=600, help="of CPU time for each target (default: 600)")
    parser.add_argument("--jobs", type=int, default=usable_cores(), help="targets at once (default: cores)")
    parser.add_argument("--folder", type=Path, default=Path("build/fuzz"), help="keeps corpora and findings")
    parser.add_argument("--here", action="store_true", help=argparse.SUPPRESS)
    options = parser.parse_args()
    names = dict.fromkeys(name for asked in options.targets or TARGETS for name in GROUPS.get(asked, [asked]))
    if unknown := names.keys() - TARGETS.keys():
        parser.error(f"there is no target {unknown.pop()}")
    if options.seconds < 1 or options.jobs < 1:
        parser.error("--seconds and --jobs must be at least 1")
    if options.here:
        (name,) = names
        search(TARGETS[name], options.folder / name, options.seconds)
    with ThreadPoolExecutor(options.jobs) as pool:
        clean = list(pool.map(lambda name: _run(name, options), names))
    return int(not all(clean))


if __name__ == "__main__":
    sys.exit(main())
