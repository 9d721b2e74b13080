"""`remx run`: a model's predictions for images or .npy files."""

from __future__ import annotations

import argparse
import os
import sys
import zipfile
from typing import TYPE_CHECKING, Any

import numpy as np
from tqdm import tqdm

from remx.cli._options import Report, add_model_command, named, positive, refuse
from remx.core.errors import MXNetError, blame, require
from remx.formats import files

if TYPE_CHECKING:
    from remx.cli._session import Session

_EXAMPLES = """examples:
  remx run resnet cat.jpg dog.jpg --shape 1,3,224,224 --imagenet --labels synset.txt
  remx run mlp batch.npy --output results.npz
  remx run bert data0=tokens.npy data1=segments.npy --json

The exit status is 0 if all went well, 1 if some files failed, and 2 if the job could not be done."""
_IMAGENET = (123.675, 116.28, 103.53), (58.395, 57.12, 57.375)


def _numbers(text: str) -> tuple[float, ...]:
    try:
        numbers = tuple(map(float, text.split(",")))
    except ValueError:
        numbers = (np.nan,)
    if not np.isfinite(numbers).all():
        raise argparse.ArgumentTypeError(f"{text!r} is not a number, or several with commas")
    return numbers


def _is_array(path: str) -> bool:
    return path.lower().endswith(".npy")


def add_to(commands: Any) -> None:
    add = add_model_command(
        commands,
        "run",
        _run,
        help="run a model on images or .npy files",
        description="Predict for each file in turn. A model with several inputs takes one file for each.\n"
        "A .npy file is passed as it is. An image becomes a batch of one, with RGB values from 0 to 255;\n"
        "if the input has a shape, the image is scaled to cover it and cropped in the middle.",
        epilog=_EXAMPLES,
    )
    add("files", nargs="+", metavar="[INPUT=]FILE", help="images or .npy files")
    add("--mean", type=_numbers, metavar="R,G,B", help="subtracted from an image's pixels (default: 0)")
    add("--std", type=_numbers, metavar="R,G,B", help="then divides them (default: 1)")
    add("--imagenet", action="store_true", help="the mean and std that Gluon's model zoo was trained with")
    add("--bgr", action="store_true", help="then put the channels in OpenCV's order")
    add("--top", type=positive, default=5, metavar="K", help="classes shown for a row of scores (default: 5)")
    add("--labels", metavar="FILE", help="the names of the classes, one on each line")
    add("--output", metavar="FILE", help="save all outputs to this .npz file")
    add("--gpu", type=int, metavar="ID", help="run on this GPU")


def _run(options: argparse.Namespace) -> Report:
    from remx.cli._session import Session, by_input
    from remx.formats import listings
    from remx.interop.model import load

    session = Session(load(options.model, options.params), options)
    model = session.model
    given = [(None, item) if os.path.exists(item) else named(item) for item in options.files]
    if all(_is_array(path) for _, path in given):
        refuse(options, ("mean", "std", "imagenet", "bgr"), "is for images; a .npy file is passed as it is")
    calls = [
        by_input(model, "a file", part)
        for part in ([[x] for x in given] if len(model.inputs) == 1 else [given])
    ]
    require(
        len(calls[0]) == len(model.inputs), f"the model needs a file for each of {', '.join(model.inputs)}"
    )
    labels = listings.read_names(options.labels) if options.labels else []

    results: list[dict[str, Any]] = []
    saved: dict[str, Any] = {}
    for number, call in enumerate(tqdm(calls, unit="file", leave=False, disable=None)):
        try:
            outputs = session.predict(
                {name: _read(session, name, path, options) for name, path in call.items()}
            )
        except MXNetError as error:
            subject = ", ".join(call.values())
            tqdm.write(f"remx run: {error if subject in str(error) else blame(subject, error)}", sys.stderr)
            results.append({"files": call, "error": str(error)})
            continue
        widths = [y.shape[1] for y in outputs if y.ndim == 2]
        require(
            not options.labels or len(labels) in widths,
            f"--labels has {len(labels)} lines, but no output has so many classes; they have {widths}",
        )
        summaries = [_summary(*item, labels, options.top) for item in zip(model.outputs, outputs)]
        results.append({"files": call, "outputs": summaries})
        if options.output:
            saved |= {
                f"{number}/{name}" if len(calls) > 1 else name: y for name, y in zip(model.outputs, outputs)
            }
    done = [result for result in results if "outputs" in result]
    if options.output and done:
        _save(options.output, saved)
    return Report(
        {"results": results}, "\n".join(map(_as_text, done)), int(len(done) < len(calls)) + (not done)
    )


def _save(path: str, arrays: dict[str, np.ndarray]) -> None:
    """As `np.savez`, which cannot take an array named `file`."""
    with files.replacing(path) as file, zipfile.ZipFile(file, "w") as archive:
        for name, array in arrays.items():
            with archive.open(f"{name}.npy", "w", force_zip64=True) as member:
                np.save(member, array)


def _read(session: Session, name: str, path: str, options: argparse.Namespace) -> np.ndarray:
    from remx.cli._session import read_array
    from remx.formats import images

    if _is_array(path):
        return read_array(path)
    shape = session.shape(name) if name in session.sizes else session.stored_shape(name) or (1, 3, None, None)
    require(len(shape) == 4, f"{path}: an image needs an input with 4 axes, but {name} has {len(shape)}")
    channels_last = shape[1] not in (1, 3, None) and shape[3] in (1, 3)
    channels, height, width = (shape[3], *shape[1:3]) if channels_last else shape[1:]
    with files.reading(path) as file:
        pixels = images.decode(file.read(), int(channels != 1), path)
    if height and width:
        library = images.pillow()
        fitted = library.ImageOps.fit(
            library.Image.fromarray(pixels), (width, height), library.Image.BILINEAR
        )
        pixels = np.asarray(fitted)
    pixels = np.atleast_3d(pixels)[..., ::-1]
    usual = _IMAGENET if options.imagenet else ((0.0,), (1.0,))
    mean, std = options.mean or usual[0], options.std or usual[1]
    require(
        {len(mean), len(std)} <= {1, pixels.shape[2]} and all(std),
        f"{path}: --mean and --std need one value or {pixels.shape[2]}, and --std no zero",
    )
    pixels = ((pixels - np.array(mean)) / np.array(std))[None, ..., :: -1 if options.bgr else 1]
    return pixels if channels_last else pixels.transpose(0, 3, 1, 2)


def _summary(name: str, output: np.ndarray, labels: list[str], top: int) -> dict[str, Any]:
    summary: dict[str, Any] = {"name": name, "shape": output.shape, "dtype": output.dtype.name}
    if output.size:
        summary |= {"min": output.min().item(), "max": output.max().item()}
    if output.ndim == 2 and output.shape[1] > 1:
        summary["top"] = [
            [
                {"class": int(i), "score": row[i].item()}
                | ({"label": labels[i]} if len(labels) == len(row) else {})
                for i in np.argsort(-row.astype("float64"), kind="stable")[:top]
            ]
            for row in output
        ]
    return summary


def _as_text(result: dict[str, Any]) -> str:
    lines = [", ".join(result["files"].values())]
    for output in result["outputs"]:
        spread = f", from {output['min']:.6g} to {output['max']:.6g}" if "min" in output else ""
        lines.append(f"  {output['name']}: {output['dtype']} {output['shape']}{spread}")
        if len(output.get("top", ())) == 1:
            lines += [
                f"  {x['score']:12.6g}  {x['class']} {x.get('label', '')}".rstrip() for x in output["top"][0]
            ]
    return "\n".join(lines)
