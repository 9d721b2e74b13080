"""Fuzz the file parsers, each group in a process of its own. The exit status is 1 if any has a finding."""

import argparse
import os
import re
import subprocess
import sys
import warnings
from pathlib import Path

from tools.fuzz.targets import TARGETS

# Coverage of other modules would not guide the search, and instrumenting them takes long.
_WATCHED = ("remx.formats.", "remx.registry.attributes", "remx.runtime.control.", "pickle", "zipfile")


def _fuzz(name: str, folder: Path, seconds: int) -> None:
    import atheris

    target, corpus, current = TARGETS[name], folder / "corpus", folder / "input"
    corpus.mkdir(exist_ok=True)
    warnings.simplefilter("ignore")
    if name == "symbol":
        import mxnet  # noqa: F401  (which registers the operators)
    for number, seed in enumerate(target.seeds()):
        (corpus / f"seed-{number}").write_bytes(seed)
    current.write_bytes(b"")
    target.read(current)  # imports the parsers
    for function in _watched_functions():
        atheris.instrument_func(function)

    def test(data: bytes) -> None:
        with current.open("r+b") as file:  # some file systems flush a file that is emptied and written again
            file.write(data)
            file.truncate()
        target.read(current)

    flags = f"-max_total_time={seconds} -max_len=8192 -timeout=60 -rss_limit_mb=2048 -print_final_stats=1"
    atheris.Setup([name, str(corpus), f"-artifact_prefix={folder}/", *flags.split()], test)
    atheris.Fuzz()


def _watched_functions() -> set:
    modules = [module for name, module in sys.modules.items() if name.startswith(_WATCHED)]
    own = [
        item for m in modules for item in vars(m).values() if getattr(item, "__module__", "") == m.__name__
    ]
    methods = [item for kind in own if isinstance(kind, type) for item in vars(kind).values()]
    return {item for item in own + methods if hasattr(item, "__code__")}


def _start(name: str, options: argparse.Namespace) -> subprocess.Popen:
    (options.folder / name).mkdir(parents=True, exist_ok=True)
    arguments = [name, "--here", f"--seconds={options.seconds}", f"--folder={options.folder}"]
    with (options.folder / name / "log").open("w") as log:
        environment = os.environ | {"OMP_NUM_THREADS": "1"}
        return subprocess.Popen(
            [sys.executable, "-m", "tools.fuzz", *arguments], stdout=log, stderr=log, env=environment
        )


def main() -> int:
    parser = argparse.ArgumentParser(prog="python -m tools.fuzz", description=__doc__)
    parser.add_argument("targets", nargs="*", help=f"of {', '.join(TARGETS)} (default: all)")
    parser.add_argument("--seconds", type=int, default=600, help="for each target (default: 600)")
    parser.add_argument("--folder", type=Path, default=Path("build/fuzz"), help="keeps corpora and findings")
    parser.add_argument("--here", action="store_true", help=argparse.SUPPRESS)
    options = parser.parse_args()
    if unknown := set(options.targets) - TARGETS.keys():
        parser.error(f"there is no target {unknown.pop()}")
    if options.here:
        _fuzz(options.targets[0], options.folder / options.targets[0], options.seconds)
    failed = False
    for name, process in [(name, _start(name, options)) for name in options.targets or TARGETS]:
        _, status, usage = os.wait4(process.pid, 0)
        log = options.folder / name / "log"
        runs = re.search(r"number_of_executed_units: (\d+)", log.read_text(errors="replace"))
        clean = status == 0 and runs is not None
        failed |= not clean
        seconds = usage.ru_utime + usage.ru_stime
        print(
            f"{name}: {runs[1] if runs else 'no'} executions in {seconds:.0f} s of CPU:",
            "no finding" if clean else f"FAILED, see {log}",
            flush=True,
        )
    return int(failed)


if __name__ == "__main__":
    sys.exit(main())
