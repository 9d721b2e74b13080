"""The folder of files that every library reads for one model. Real MXNet writes it once."""

import ast
import fcntl
import hashlib
import shutil
import sys
from pathlib import Path

from benchmarks.harness.options import MXNET, Options
from benchmarks.harness.worker import Worker
from benchmarks.networks.catalog import BERT, Model

INPUT, PARAMETERS, SYMBOL, WEIGHTS = "input.npy", "gluon.params", "symbol.json", "weights.npz"


def _recipe(model: Model) -> str:
    """Changes whenever the code that writes the model's files does."""
    sources = ["export.py", *(["bert.py", "bert_onnx.py"] if model.network == BERT else [])]
    code = "".join(ast.unparse(ast.parse(Path(__file__).with_name(name).read_text())) for name in sources)
    return hashlib.sha256(code.encode()).hexdigest()[:12]


def _write(model: Model, folder: Path, options: Options) -> None:
    print(f"Writing the weights and ONNX files of {model.name}, once, to {folder.parent}", file=sys.stderr)
    shutil.rmtree(folder.parent, ignore_errors=True)  # what an older recipe or an interrupted run left
    partial = folder.with_suffix(".partial")
    partial.mkdir(parents=True)
    with Worker(MXNET, "benchmarks.networks.export", options) as worker:
        worker.ask("evaluate", "write", {"model": model, "folder": partial})
    partial.rename(folder)


def ensure(model: Model, options: Options) -> Path:
    """The model's folder, which is whole if it exists. Two runs at once take turns."""
    name = model.name.replace(" ", "-")
    folder = options.files / name / _recipe(model)
    options.files.mkdir(parents=True, exist_ok=True)
    with open(options.files / f"{name}.lock", "w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not folder.exists():
            _write(model, folder, options)
    return folder
