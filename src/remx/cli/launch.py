"""`remx launch`: run a training script in several processes on this machine."""

import argparse
import json
import os
import signal
import sys
from typing import Any

from remx.cli._options import positive
from remx.core.cores import usable_cores
from remx.core.errors import require
from remx.dist.launcher import launch

_EXAMPLES = """examples:
  remx launch -n 4 train.py --epochs 10    four workers, which share the cores

In the script, mx.kv.create("dist_sync") joins them. If one worker fails, the others are stopped.
The exit status is 0 if every worker's is, 1 if not, and 2 if they could not be started."""


def add_to(commands: Any) -> None:
    parser = commands.add_parser(
        "launch",
        help="run a training script in several processes",
        description="Run a script as the workers of one job, on this machine. They listen on loopback only.",
        epilog=_EXAMPLES,
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    add = parser.add_argument
    add("-n", "--workers", type=positive, required=True, help="how many processes")
    add("--threads", type=positive, help="of each (default: OMP_NUM_THREADS, or an equal share of the cores)")
    add("--json", action="store_true", help="end with a line of JSON that has each worker's exit status")
    add("script", help="a Python file")
    add("arguments", nargs=argparse.REMAINDER, help="handed to the script").required = False
    parser.set_defaults(run=run)


def run(options: argparse.Namespace) -> int:
    require(os.path.exists(options.script), f"there is no script {options.script}")
    asked = os.environ.get("OMP_NUM_THREADS", "")
    share = max(usable_cores() // options.workers, 1)
    threads = options.threads or (int(asked) if asked.isdecimal() else 0) or share
    statuses = launch([sys.executable, options.script, *options.arguments], options.workers, threads)
    for rank, status in enumerate(statuses):
        if status:
            end = f"ended with status {status}" if status > 0 else f"was stopped: {signal.strsignal(-status)}"
            print(f"remx launch: worker {rank} {end}", file=sys.stderr)
    if options.json:
        print(json.dumps({"statuses": statuses}))
    return int(any(statuses))
