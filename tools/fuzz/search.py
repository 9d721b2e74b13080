"""One target under atheris, in this process, until it fails or has had its CPU time."""

import gc
import os
import sys
import time
import warnings
from pathlib import Path
from types import FunctionType
from typing import NoReturn

from tools.fuzz.targets import Target

SUMMARY = "finished: "
# Coverage of other modules would not guide the search, and instrumenting them takes long.
_WATCHED = (
    "remx.formats.",
    "remx.registry.attributes",
    "remx.runtime.control.",
    "mxnet.contrib.text._vector_files",
    "mxnet.optimizer._updater",
    "pickle",
    "zipfile",
)
_FLAGS = ("-max_len=8192", "-timeout=60", "-rss_limit_mb=2048", "-print_final_stats=1")


def _watched_functions() -> list[FunctionType]:
    """Found among all objects, since a module's names lead only to the wrapper of a decorated function."""
    return [
        item
        for item in gc.get_objects()
        if type(item) is FunctionType and item.__globals__.get("__name__", "").startswith(_WATCHED)
    ]


def search(target: Target, folder: Path, seconds: int) -> NoReturn:
    """Exit with 0 after `seconds` of CPU time. A finding is saved in `folder`, and the status is not 0."""
    import atheris

    import mxnet  # noqa: F401  (which registers the operators)

    corpus, current = folder / "corpus", folder / "input"
    corpus.mkdir(exist_ok=True)
    warnings.simplefilter("ignore")
    for number, seed in enumerate(target.seeds()):
        (corpus / f"seed-{number}").write_bytes(seed)
    current.write_bytes(b"")
    target.read(current)  # imports the parsers
    for function in _watched_functions():
        # Tracing a comparison leaks its result in atheris 3.0, and that of two tensors can be large.
        comparisons = function.__module__ != "remx.formats.stored"
        function.__code__ = atheris.patch_code(function.__code__, trace_dataflow=comparisons)
    start, executions = time.process_time(), 0

    def test(data: bytes) -> None:
        nonlocal executions
        with current.open("r+b") as file:  # some file systems flush a file that is emptied and written again
            file.write(data)
            file.truncate()
        target.read(current)
        executions += 1
        # libFuzzer's own limit is on the clock, which gives less on a busy machine.
        if (spent := time.process_time() - start) >= seconds:
            print(f"\n{SUMMARY}{executions:,} executions in {spent:.0f} s of CPU", flush=True)
            os._exit(0)

    atheris.Setup([folder.name, str(corpus), f"-artifact_prefix={folder}/", *_FLAGS], test)
    atheris.Fuzz()
    sys.exit("atheris stopped before its time was up")
