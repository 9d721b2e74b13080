"""`remx check`: compare operators with their references, or a model with float64, on every path."""

import argparse
import json
import math
import multiprocessing
import os
import re
import sys
from collections.abc import Iterator, Sequence
from concurrent.futures import ProcessPoolExecutor, as_completed
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Any

from tqdm import tqdm

from remx import cases
from remx.cases.model import ALL
from remx.core.cores import usable_cores

if TYPE_CHECKING:
    from remx.check.checker import Report, Selection

_PATHS = ("eager", "hybridized", "fused", "executor", "probes")
_SHOWN_PER_OPERATOR = 3


def add_to(commands: Any) -> None:
    parser = commands.add_parser(
        "check",
        help="compare operators with their references, or a model with float64, on every path",
        description="Run each operator's samples on every path, forward and backward, and compare them with "
        "an independent float64 reference. Given a MODEL-symbol.json, run that model on every path and in "
        "float64, and name the first node where they part. The exit status is 1 if anything differs.",
        epilog="examples: remx check softrelu FullyConnected --dtype float16; "
        "remx check net-symbol.json --shape data=1,3,224,224",
    )
    add = parser.add_argument
    add("operators", nargs="*", metavar="OP", help="names or aliases (default: all), or a symbol file")
    add("--dtype", action="append", choices=ALL, help="only this dtype; may be repeated")
    add("--path", action="append", choices=_PATHS, help="only this path; may be repeated")
    add(
        "--device",
        action="append",
        choices=("cpu", "gpu", "gpu-no-cudnn"),
        help="only this device (default: all there are)",
    )
    add("--seed", type=int, default=0, help="draws the samples' values (default: 0)")
    add("--jobs", type=int, help="processes (default: one per core, if there are many operators)")
    add("--markdown", type=Path, metavar="FILE", help="also write the table as a page of the manual")
    add("--json", action="store_true", help="print the result as JSON")
    add = parser.add_argument_group("for a model").add_argument
    add(
        "--shape",
        action="append",
        type=_named_shape,
        metavar="NAME=1,3,8,8",
        help="an input's; may be repeated",
    )
    add(
        "--params", type=Path, metavar="FILE", help="default: the last checkpoint beside it, or random values"
    )
    add("--training", action="store_true", help="run in training mode")
    add("--forward-only", action="store_true", help="leave out the gradients")
    add("--tolerance", type=float, help="the relative error allowed (default: by the narrowest dtype)")
    parser.set_defaults(run=run)


def _named_shape(text: str) -> tuple[str, tuple[int, ...]]:
    name, _, lengths = text.rpartition("=")
    if not re.fullmatch(r"[1-9]\d*([,x][1-9]\d*)*", lengths):
        raise argparse.ArgumentTypeError(f"expected a shape such as data=1,3,224,224, but got {text!r}")
    return name or "data", tuple(map(int, re.split("[,x]", lengths)))


def run(options: argparse.Namespace) -> int:
    is_model = any(name.endswith(".json") for name in options.operators)
    return _check_model(options) if is_model else _check_operators(options)


def _check_model(options: argparse.Namespace) -> int:
    from remx.check import graph_paths, models, saved_models
    from remx.check.checker import devices, libraries_of
    from remx.core.errors import MXNetError, require

    try:
        require(len(options.operators) == 1, "give one model, or else operators")
        require(not (options.dtype or options.markdown), "--dtype and --markdown are for operators")
        require("probes" not in (options.path or ()), "probes are for operators")
        device, *others = options.device or ["cpu"]
        require(device in devices() and not others, f"a model runs on one device of {list(devices())}")
        file = Path(options.operators[0])
        parameters = options.params or saved_models.latest_parameters(file)
        symbol, arrays = saved_models.load(file, parameters, dict(options.shape or ()), options.seed)
        paths = ["hybridized" if path == "fused" else path for path in options.path or graph_paths.PATHS]
        with libraries_of(device):
            report = models.check_symbol(
                symbol,
                {name: array.as_in_context(devices()[device]) for name, array in arrays.items()},
                training=options.training,
                gradients=not options.forward_only,
                tolerance=options.tolerance,
                paths=paths,
                seed=options.seed,
            )
    except MXNetError as error:
        print(f"remx check: {error}", file=sys.stderr)
        return 2
    if options.json:
        # JSON has no infinity, which is the error where NaN or inf are in other places.
        findings = [
            vars(item) | {"error": item.error if math.isfinite(item.error) else None}
            for item in report.findings
        ]
        print(json.dumps({"agrees": bool(report), "findings": findings}, indent=2))
    else:
        print(f"{file}, with {parameters or 'random parameters'}", report, sep="\n")
    return int(not report)


def _check_operators(options: argparse.Namespace) -> int:
    # Importing the engine takes seconds, which `remx --help` should not.
    from remx.check import table
    from remx.check.checker import Selection, devices
    from remx.core.errors import MXNetError
    from remx.registry import OPERATORS, lookup

    try:
        names = list(dict.fromkeys(lookup(name).name for name in options.operators or sorted(OPERATORS)))
        if absent := set(options.device or ()) - devices().keys():
            raise MXNetError(f"this machine has no {absent.pop()}")
    except MXNetError as error:
        print(f"remx check: {error}", file=sys.stderr)
        return 2
    unchecked = [name for name in names if name not in cases.load()]
    names = sorted(set(names) - set(unchecked), key=str.lower)
    selection = Selection(options.seed, options.dtype, options.path, options.device)
    jobs = options.jobs or (min(usable_cores(), 8) if len(names) > 40 else 1)
    progress = tqdm(_reports(names, selection, jobs), total=len(names), unit="op", leave=False, disable=None)
    reports = sorted(progress, key=lambda report: report.op.lower())

    if options.markdown:
        options.markdown.write_text(table.as_markdown(reports), encoding="utf-8")
    (_print_json if options.json else _print_text)(reports, unchecked)
    failed = any(report.failures for report in reports)
    return int(failed or bool(unchecked) or not any(report.comparisons for report in reports))


def _print_text(reports: Sequence["Report"], unchecked: Sequence[str]) -> None:
    from remx.check import table

    print(table.as_text(reports))
    failed = [report for report in reports if report.failures]
    for report in failed:
        print(*report.failures[:_SHOWN_PER_OPERATOR], sep="\n")
        print(f"  {len(report.failures)} failures; repeat the first with: {report.failures[0].command}")
    for name in unchecked:
        print(f"{name} has no case")
    comparisons = sum(report.comparisons for report in reports)
    total = len(reports) + len(unchecked)
    print(f"{len(reports) - len(failed)} of {total} operators agree, in {comparisons} comparisons")


def _print_json(reports: Sequence["Report"], unchecked: Sequence[str]) -> None:
    operators = [
        {
            "name": report.op,
            "checked": [{"dtype": dtype, "path": path} for dtype, path in sorted(report.checked)],
            "comparisons": report.comparisons,
            "failures": [asdict(failure) | {"command": failure.command} for failure in report.failures],
        }
        for report in reports
    ]
    print(json.dumps({"operators": operators, "without_case": unchecked}, indent=2))


def _check(name: str, selection: "Selection") -> "Report":
    from remx.check.checker import check

    return check(cases.load()[name], selection)


def _reports(names: Sequence[str], selection: "Selection", jobs: int) -> Iterator["Report"]:
    if jobs == 1:
        yield from (_check(name, selection) for name in names)
        return
    os.environ["OMP_NUM_THREADS"] = "1"  # for the workers, which already fill the cores
    with ProcessPoolExecutor(jobs, multiprocessing.get_context("spawn")) as pool:
        yield from (
            done.result() for done in as_completed(pool.submit(_check, name, selection) for name in names)
        )
