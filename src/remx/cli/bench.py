"""`remx bench`: how long a model takes to predict."""

from __future__ import annotations

import argparse
import statistics
import time
from typing import Any

from tqdm import tqdm

from remx.cli._options import Report, add_model_command, positive, table

_EXAMPLES = """examples:
  remx bench resnet --shape 1,3,224,224
  remx bench resnet --shape 32,3,224,224 --threads 4 --profile --json

The exit status is 0, or 2 if the model cannot be run."""
_WARM_UP = 2
_SLOWEST_SHOWN = 10


def add_to(commands: Any) -> None:
    add = add_model_command(
        commands,
        "bench",
        _bench,
        help="time a model's predictions",
        description="Time predictions on random inputs. The first call, which compiles, is reported apart.",
        epilog=_EXAMPLES,
    )
    add("--runs", type=positive, default=50, metavar="N", help="timed calls (default: 50)")
    add(
        "--threads",
        type=positive,
        metavar="N",
        help="CPU threads (default: as OMP_NUM_THREADS, or all cores)",
    )
    add("--profile", action="store_true", help="also list the slowest steps of the compiled graph")
    add("--gpu", type=int, metavar="ID", help="run on this GPU")


def _bench(options: argparse.Namespace) -> Report:
    import torch

    import remx
    from remx.cli._session import Session
    from remx.interop.model import load

    if options.threads:
        torch.set_num_threads(options.threads)
    session = Session(load(options.model, options.params), options)
    inputs = session.examples()
    arguments = session.arguments(inputs)

    def timed() -> float:
        start = time.perf_counter()
        session.call(arguments)
        return (time.perf_counter() - start) * 1000

    first, *rest = (
        timed() for _ in tqdm(range(1 + _WARM_UP + options.runs), unit="call", leave=False, disable=None)
    )
    times = sorted(rest[_WARM_UP:])
    median = statistics.median(times)
    facts: dict[str, Any] = {
        "inputs": {name: x.shape for name, x in inputs.items()},
        "device": str(session.context),
        "threads": torch.get_num_threads(),
        "runs": len(times),
        "first_call_ms": first,
        "median_ms": median,
        "min_ms": times[0],
        "p90_ms": times[(len(times) * 9 - 1) // 10],
        "calls_per_second": 1000 / median,
    }
    lines = [
        f"{facts['runs']} calls on {facts['device']} with {facts['threads']} threads; "
        f"the first took {first:.0f} ms",
        f"median {median:.3f} ms, fastest {times[0]:.3f}, 90th percentile {facts['p90_ms']:.3f}; "
        f"{facts['calls_per_second']:.1f} calls a second",
    ]
    if options.profile:
        with remx.profile() as profile:
            for _ in range(1 + _WARM_UP):
                session.call(arguments)
        steps = sorted(profile.steps, key=lambda step: -step.seconds)
        facts["steps"] = [{"nodes": x.nodes, "kernel": x.kernel, "ms": x.seconds * 1000} for x in steps]
        rows = [(x["nodes"][:60], x["kernel"], f"{x['ms']:.3f}") for x in facts["steps"][:_SLOWEST_SHOWN]]
        lines.append(table([("nodes", "kernel", "ms"), *rows]) if rows else "the graph was not compiled")
    return Report(facts, "\n".join(lines))
