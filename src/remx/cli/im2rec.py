"""`remx im2rec`: list a folder of images, and pack lists into record files."""

import argparse
import json
import sys
from pathlib import Path
from typing import Any

from remx.cli import _image_lists
from remx.cli._options import between, positive
from remx.core.cores import usable_cores
from remx.core.errors import MXNetError, require

_EXAMPLES = """examples:
  remx im2rec --list --recursive --train-ratio 0.9 pets photos/   writes pets_train.lst and pets_val.lst
  remx im2rec --resize 256 pets photos/                           packs both into .rec and .idx files
  remx im2rec --pack-label --pass-through voc.lst VOC/            keeps the files, and all labels of a line

The exit status is 0 if all went well, 1 if some images were left out, and 2 if the job could not be done."""


def add_to(commands: Any) -> None:
    parser = commands.add_parser(
        "im2rec",
        help="list a folder of images, or pack lists into record files",
        description="With --list, write PREFIX.lst: a line of index, label and path for each image in ROOT.\n"
        "Without it, pack every PREFIX*.lst into a .rec and an .idx file beside it.\n"
        "The lists and the options are those of MXNet's im2rec.py.",
        epilog=_EXAMPLES,
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    share = between(float, 0, 1)
    add = parser.add_argument
    add("prefix", metavar="PREFIX", help="how the lists' names begin; for packing, also a list or a folder")
    add("root", metavar="ROOT", type=Path, help="the folder that the paths in a list start from")
    add("--json", action="store_true", help="print the outcome as JSON")
    add = parser.add_argument_group("listing").add_argument
    add("--list", action="store_true", help="write lists instead of packing them")
    add("--exts", nargs="+", default=[".jpeg", ".jpg", ".png"], help="(default: .jpeg .jpg .png)")
    add("--recursive", action="store_true", help="give each folder with images a label (default: all 0)")
    add("--chunks", type=positive, default=1, help="split the images into this many lists")
    add("--train-ratio", type=share, default=1.0, help="the share for PREFIX_train.lst (default: 1)")
    add("--test-ratio", type=share, default=0.0, help="the share for PREFIX_test.lst; the rest is _val")
    add("--no-shuffle", dest="shuffle", action="store_false", help="keep the order of the file names")
    add = parser.add_argument_group("packing").add_argument
    add("--pass-through", action="store_true", help="store the files as they are, without decoding them")
    add("--resize", type=between(int, 0), default=0, help="scale the shorter side to this many pixels")
    add("--center-crop", action="store_true", help="cut out the largest central square")
    add("--encoding", choices=(".jpg", ".png"), default=".jpg", help="(default: .jpg)")
    add("--quality", type=between(int, 0, 100), default=95, help="to 100 for JPEG, 9 for PNG (default: 95)")
    add(
        "--color", type=int, choices=(-1, 0, 1), default=1, help="-1: as stored, 0: grey, 1: colour (default)"
    )
    add("--pack-label", action="store_true", help="store all labels of a line, not only the first")
    add("--num-thread", type=positive, default=usable_cores(), help="(default: one per core)")
    parser.set_defaults(run=run)


def run(options: argparse.Namespace) -> int:
    outcome: dict[str, Any] = {"files": [], "skipped": []}
    try:
        require(options.root.is_dir(), f"{options.root} is not a folder")
        (_list if options.list else _pack)(options, outcome)
    except (MXNetError, OSError) as error:
        outcome["error"] = str(error)
    if options.json:
        print(json.dumps(outcome, indent=2))
    else:
        for name, label in outcome.get("labels", {}).items():
            print(name, label)
        for file in outcome["files"]:
            print(f"{file['path']}: {file['images']} images")
    for skipped in outcome["skipped"]:
        print(f"remx im2rec: left out {skipped['cause']}", file=sys.stderr)
    if "error" in outcome:
        print(f"remx im2rec: {outcome['error']}", file=sys.stderr)
    return 2 if "error" in outcome else int(bool(outcome["skipped"]))


def _list(options: argparse.Namespace, outcome: dict[str, Any]) -> None:
    require(options.train_ratio + options.test_ratio <= 1, "--train-ratio and --test-ratio add up to over 1")
    entries, labels = _image_lists.find(options.root, options.exts, options.recursive)
    hint = "" if options.recursive else "; --recursive looks into its folders"
    require(entries, f"{options.root} has no file that ends in {', '.join(options.exts)}{hint}")
    if options.recursive:
        outcome["labels"] = labels
    if options.shuffle:
        entries = _image_lists.shuffled(entries)
    for suffix, part in _image_lists.split(entries, options.chunks, options.train_ratio, options.test_ratio):
        path = f"{options.prefix}{suffix}.lst"
        _image_lists.write(path, part)
        outcome["files"].append({"path": path, "images": len(part)})


def _pack(options: argparse.Namespace, outcome: dict[str, Any]) -> None:
    prefix = Path(options.prefix)
    folder, start = (prefix, "") if prefix.is_dir() else (prefix.parent, prefix.name)
    lists = sorted(path for path in folder.glob("*.lst") if path.name.startswith(start))
    require(lists, f"there is no list {folder / start}*.lst; --list writes one")
    # Importing the engine takes seconds, which listing and `remx --help` should not.
    from remx.cli import _image_packing

    recipe = _image_packing.Recipe(*(getattr(options, name) for name in _image_packing.Recipe._fields))
    for path in lists:
        count, skipped = _image_packing.pack(path, recipe, options.num_thread)
        outcome["files"].append({"path": str(path.with_suffix(".rec")), "images": count})
        outcome["skipped"] += skipped
