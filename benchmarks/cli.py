"""The command line: `python -m benchmarks [SUITE...]`."""

import argparse
import importlib
import json
import pkgutil
import re
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import benchmarks.suites
from benchmarks.harness import chart, machine, report
from benchmarks.harness.options import LIBRARIES, REMX, Options
from benchmarks.harness.results import Result
from benchmarks.harness.worker import BenchmarkError
from remx.cli._options import positive
from remx.formats import files

SUITES = {
    module.name: importlib.import_module(f"benchmarks.suites.{module.name}")
    for module in pkgutil.iter_modules(benchmarks.suites.__path__)
}
_PEERS = {library.lower().replace(" ", ""): library for library in LIBRARIES if library != REMX}


def _pattern(text: str) -> re.Pattern[str]:
    try:
        return re.compile(text)
    except re.error as error:
        raise argparse.ArgumentTypeError(f"{text!r} is not a regular expression: {error}") from None


def _peers(text: str) -> tuple[str, ...]:
    names = [] if text == "none" else text.lower().split(",")
    if unknown := [name for name in names if name not in _PEERS]:
        raise argparse.ArgumentTypeError(f"there is no peer {unknown[0]!r}; choose from {', '.join(_PEERS)}")
    return (REMX, *(_PEERS[name] for name in names))


def _parser() -> argparse.ArgumentParser:
    usual = Options()
    parser = argparse.ArgumentParser(
        prog="python -m benchmarks",
        description="Time remx beside its peers. Exits with 1 if outputs disagree or a workload fails.",
    )
    add = parser.add_argument
    add("suites", nargs="*", metavar="SUITE", help=f"{', '.join(SUITES)} (default: all)")
    add(
        "-k", "--select", type=_pattern, default="", metavar="REGEX", help="only workloads whose name matches"
    )
    add("--list", action="store_true", help="print the workloads' names and stop")
    add("--peers", type=_peers, default=LIBRARIES, help=f"none, or some of {','.join(_PEERS)} (default: all)")
    add("--threads", type=positive, default=usual.threads, help="for every library (default: all cores)")
    add("--rounds", type=positive, help="in place of each suite's own number")
    add("--quick", action="store_true", help="one call each: checks the outputs, but the times mean little")
    add(
        "--scaling",
        action="store_true",
        help="operators: time remx alone, at the usual and ten times the size",
    )
    add("--mxnet-python", type=Path, default=usual.mxnet_python, metavar="FILE", help="has MXNet 1.9.1")
    add("--json", type=Path, metavar="FILE", help="write every round, the machine and the versions")
    add("--markdown", type=Path, metavar="FILE", help="write the report that is printed")
    add("--chart", type=Path, metavar="FILE.svg", help="draw the suites that ran")
    return parser


def _write(path: Path | None, text: str) -> None:
    if path:
        path.parent.mkdir(parents=True, exist_ok=True)
        with files.replacing(path) as file:
            file.write(text.encode())


def _run(chosen: dict[str, list[str]], options: Options) -> dict[str, list[Result]]:
    """Results by suite. After Ctrl-C, those so far are kept, and the run counts as failed."""
    results: dict[str, list[Result]] = {}
    for suite, names in chosen.items():
        results[suite] = []
        try:
            for result in SUITES[suite].run(names, options):
                results[suite].append(result)
                print(f"[{suite}] {report.progress_line(result)}", file=sys.stderr, flush=True)
        except KeyboardInterrupt:
            results[suite].append(Result("the rest", failure="interrupted"))
            break
    return results


def _report(results: dict[str, list[Result]], setting: str, options: Options) -> str:
    paragraphs = [setting]
    for suite, own in results.items():
        paragraphs += [f"### {suite}", *SUITES[suite].summarize(own, options)]
        if failures := [f"- {report.progress_line(result)}" for result in own if result.failure]:
            paragraphs.append("\n".join(failures))
    return "\n\n".join(paragraphs) + "\n"


def main(arguments: Sequence[str] | None = None) -> int:
    parser = _parser()
    given = parser.parse_args(arguments)
    suites = given.suites or (["operators"] if given.scaling else list(SUITES))
    if unknown := [suite for suite in suites if suite not in SUITES]:
        parser.error(f"there is no suite {unknown[0]!r}; choose from {', '.join(SUITES)}")
    if given.scaling and suites != ["operators"]:
        parser.error("--scaling is for the operators suite alone")
    matches = {suite: list(filter(given.select.search, SUITES[suite].names())) for suite in suites}
    chosen = {suite: names for suite, names in matches.items() if names}
    if not chosen:
        parser.error(f"no workload matches {given.select.pattern!r}; --list prints them")
    if given.list:
        print("\n".join(f"{suite}: {name}" for suite, names in chosen.items() for name in names))
        return 0

    used = {library for suite in chosen for library in SUITES[suite].LIBRARIES}
    options = Options(
        threads=given.threads,
        mxnet_python=given.mxnet_python.absolute(),  # resolving its link would leave the venv
        libraries=(REMX,) if given.scaling else tuple(library for library in given.peers if library in used),
        rounds=given.rounds,
        quick=given.quick,
        scaling=given.scaling,
    )
    host = machine.describe(options)
    try:
        versions = machine.versions(options.libraries, options)
    except BenchmarkError as error:
        parser.exit(
            2, f"{error}\nbenchmarks/requirements.txt lists the peers, and --peers leaves some out.\n"
        )
    results = _run(chosen, options)

    setting = report.setting(host, versions) + (" A quick run: the times mean little." if given.quick else "")
    text = _report(results, setting, options)
    print(text, end="")
    everything = [result for own in results.values() for result in own]
    record: dict[str, Any] = {"machine": host, "versions": versions, "quick": given.quick}
    record["suites"] = {suite: list(map(report.as_json, own)) for suite, own in results.items()}
    _write(given.markdown, text)
    _write(given.json, json.dumps(record, indent=1) + "\n")
    _write(given.chart, chart.svg(everything, setting))
    return int(any(result.failure for result in everything))
