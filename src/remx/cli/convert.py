"""`remx convert`: a model as ONNX, as a `torch.export` program, or its parameters as safetensors."""

from __future__ import annotations

import argparse
import shutil
import tempfile
from pathlib import Path
from typing import Any

from tqdm import tqdm

from remx.cli._options import Report, add_model_command, between, named
from remx.core.errors import require
from remx.formats import files

_EXAMPLES = """examples:
  remx convert resnet resnet.onnx --shape batch,3,224,224          any batch size
  remx convert unet unet.onnx --shape 1,3,height:256,width:256     any size; checked at 256 and 512
  remx convert bert bert.pt2 --input tokens.npy --input segments.npy
  remx convert resnet-0000.params resnet.safetensors

The exit status is 0 if the file was written, 1 if it failed its check, and 2 if it could not be made.
Unless the status is 0, any older file of that name is left as it was."""
_FORMATS = (".onnx", ".pt2", ".safetensors", ".params")


def add_to(commands: Any) -> None:
    add = add_model_command(
        commands,
        "convert",
        _convert,
        help="write a model as ONNX, a torch.export program or safetensors",
        description="Write the model in the format that TARGET's name ends in, load that, and compare it\n"
        "with the original. A name in a --shape is a size that may vary; it is checked at two values.",
        epilog=_EXAMPLES,
    )
    add(
        "target",
        type=Path,
        metavar="TARGET",
        help=".onnx, .pt2, or for the parameters .safetensors or .params",
    )
    add(
        "--input",
        type=named,
        action="append",
        default=[],
        metavar="[INPUT=]FILE",
        help="a .npy file to check with, in place of random values; it also gives the shape",
    )
    add(
        "--tolerance",
        type=between(float, 0),
        metavar="X",
        help="the difference allowed, as a share of the largest output (default: 1e-4; with float16, 1e-2)",
    )
    add("--no-verify", action="store_true", help="do not check, as a model with random outputs needs")


def _convert(options: argparse.Namespace) -> Report:
    from remx.cli import _conversions

    target = options.target
    require(target.suffix in _FORMATS, f"the name {target} must end in one of {', '.join(_FORMATS)}")
    require(target.parent.is_dir(), f"cannot write {target}: there is no folder {target.parent}")
    require(not target.is_dir(), f"cannot write {target}: it is a folder")
    with files.reporting("write", str(target)):
        drafts = tempfile.TemporaryDirectory(prefix=".remx-", dir=target.parent)
    with (
        drafts as folder,
        tqdm(total=3 - options.no_verify, desc="reading", unit="step", leave=False, disable=None) as progress,
    ):

        def begin(step: str) -> None:
            progress.set_description(step, refresh=False)
            progress.update()

        job = _conversions.BY_SUFFIX[target.suffix](options)
        draft = Path(folder, target.name)
        begin("writing")
        job.write(draft)
        error = None
        if not options.no_verify:
            begin("verifying")
            error = job.error(draft)
        passed = error is None or error <= job.tolerance
        size = sum(part.stat().st_size for part in draft.parent.iterdir())
        if passed:
            for part in sorted(draft.parent.iterdir(), reverse=True):  # any weights before their graph
                with files.reading(part) as source, files.replacing(target.with_name(part.name)) as file:
                    shutil.copyfileobj(source, file)

    facts = {
        "file": str(target),
        "written": passed,
        "bytes": size,
        "error": error,
        "tolerance": job.tolerance,
    }
    check = (
        "not verified" if error is None else f"it differs by {error:.2g}, and {job.tolerance:g} is allowed"
    )
    text = f"wrote {target}, {size:,} bytes; {check}" if passed else f"did not write {target}: {check}"
    return Report(facts, text, int(not passed))
