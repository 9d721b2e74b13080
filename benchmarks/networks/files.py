"""The folder of files that every library reads for one model. Real MXNet writes it once."""

import ast
import hashlib
import shutil
import sys
import tempfile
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


def ensure(model: Model, options: Options) -> Path:
    home = options.files / model.name.replace(" ", "-")
    folder = home / _recipe(model)
    if not folder.exists():
        print(f"Writing the weights and ONNX files of {model.name}, once, to {home}", file=sys.stderr)
        shutil.rmtree(home, ignore_errors=True)
        home.mkdir(parents=True)
        # Renamed when whole, so that an interrupted export is never taken for a finished one.
        with (
            tempfile.TemporaryDirectory(dir=home) as scratch,
            Worker(MXNET, "benchmarks.networks.export", options) as worker,
        ):
            partial = Path(scratch, "partial")
            partial.mkdir()
            worker.ask("evaluate", "write", {"model": model, "folder": partial})
            partial.rename(folder)
    return folder
