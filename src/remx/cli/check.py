"""`remx check`: compare operators with their references, or a model with float64, on every path."""

import argparse
import multiprocessing
import os
from collections.abc import Iterator, Sequence
from concurrent.futures import ProcessPoolExecutor, as_completed
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Any

from tqdm import tqdm

from remx import cases
from remx.cases.model import ALL
from remx.cli._options import as_json, between, refuse, shape
from remx.core.cores import usable_cores
from remx.core.errors import require

if TYPE_CHECKING:
    from remx.check.checker import Report, Selection

_PATHS = ("eager", "hybridized", "fused", "executor", "probes")
_MODEL_OPTIONS = ("shape", "params", "training", "forward_only", "tolerance")
_SHOWN_PER_OPERATOR = 3
_EXAMPLES = """examples:
  remx check softrelu FullyConnected --dtype float16
  remx check net-symbol.json --shape data=1,3,224,224

The exit status is 0 if all agree, 1 if anything differs, and 2 if the job could not be done."""


def add_to(commands: Any) -> None:
    parser = commands.add_parser(
        "check",
        help="compare operators with their references, or a model with float64, on every path",
        description="Run each operator's samples on every path, forward and backward, and compare them\n"
        "with an independent float64 reference. Given a MODEL-symbol.json, run that model on\n"
        "every path and in float64, and name the first node where they part.",
        epilog=_EXAMPLES,
        formatter_class=argparse.RawDescriptionHelpFormatter,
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
    add("--seed", type=between(int, 0, 2**31 - 1), default=0, help="draws the samples' values (default: 0)")
    add("--jobs", type=between(int, 0), help="processes (default: one per core, if there are many operators)")
    add("--markdown", type=Path, metavar="FILE", help="also write the table as a page of the manual")
    add("--json", action="store_true", help="print the result as JSON")
    add = parser.add_argument_group("for a model").add_argument
    add(
        "--shape",
        action="append",
        type=_fixed_shape,
        metavar="NAME=1,3,8,8",
        help="an input's; may be repeated",
    )
    add(
        "--params", type=Path, metavar="FILE", help="default: the last checkpoint beside it, or random values"
    )
    add("--training", action="store_true", help="run in training mode")
    add("--forward-only", action="store_true", help="leave out the gradients")
    add(
        "--tolerance",
        type=between(float, 0),
        help="the relative error allowed (default: by the narrowest dtype)",
    )
    parser.set_defaults(run=run)


def _fixed_shape(text: str) -> tuple[str, tuple[int, ...]]:
    name, sizes = shape(text)
    if any(size.name for size in sizes):
        raise argparse.ArgumentTypeError(f"{text!r} has a name in place of a size")
    return name or "data", tuple(size.value for size in sizes)


def run(options: argparse.Namespace) -> int:
    is_model = any(name.endswith(".json") for name in options.operators)
    return _check_model(options) if is_model else _check_operators(options)


def _check_model(options: argparse.Namespace) -> int:
    from remx.check import graph_paths, models, saved_models
    from remx.check.checker import devices, libraries_of
    from remx.interop.model import find_files

    require(len(options.operators) == 1, "give one model, or else operators")
    refuse(options, ("dtype", "markdown", "jobs"), "is for operators")
    require("probes" not in (options.path or ()), "probes are for operators")
    device, *others = options.device or ["cpu"]
    require(device in devices() and not others, f"a model runs on one device of {list(devices())}")
    file, latest = find_files(options.operators[0])
    parameters = options.params or latest
    symbol, arrays, drawn = saved_models.load(file, parameters, dict(options.shape or ()), options.seed)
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
    if options.json:
        print(as_json({"agrees": bool(report), "findings": list(map(vars, report.findings)), "drawn": drawn}))
    else:
        listed = ", ".join(drawn[:5]) + f" and {len(drawn) - 5} more" * (len(drawn) > 5)
        values = f"{parameters} and random values for {listed or 'nothing'}"
        print(f"{file}, with {values if parameters else 'random parameters'}", report, sep="\n")
    return int(not report)


def _check_operators(options: argparse.Namespace) -> int:
    # Importing the engine takes seconds, which `remx --help` should not.
    from remx.check import table
    from remx.check.checker import Selection, devices
    from remx.formats import files
    from remx.registry import OPERATORS, lookup

    refuse(options, _MODEL_OPTIONS, "is for a model, which is named by its -symbol.json file")
    names = list(dict.fromkeys(lookup(name).name for name in options.operators or sorted(OPERATORS)))
    for device in options.device or ():
        require(device in devices(), f"this machine has no {device}")
    unchecked = [name for name in names if name not in cases.load()]
    names = sorted(set(names) - set(unchecked), key=str.lower)
    selection = Selection(options.seed, options.dtype, options.path, options.device)
    jobs = options.jobs or (min(usable_cores(), 8) if len(names) > 40 else 1)
    progress = tqdm(_reports(names, selection, jobs), total=len(names), unit="op", leave=False, disable=None)
    reports = sorted(progress, key=lambda report: report.op.lower())
    failed = bool(unchecked) or any(report.failures for report in reports)
    require(
        failed or any(report.comparisons for report in reports),
        "nothing was compared: no case of these operators has such a dtype and path",
    )

    (_print_json if options.json else _print_text)(reports, unchecked)
    if options.markdown:
        with files.replacing(options.markdown) as page:
            page.write(table.as_markdown(reports).encode())
    return int(failed)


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
    print(as_json({"operators": operators, "without_case": unchecked}))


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
