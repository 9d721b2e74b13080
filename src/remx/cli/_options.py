"""The options and conventions of the commands that take a model. Nothing heavy is imported here."""

from __future__ import annotations

import argparse
import json
import math
import re
import sys
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

from remx.core.errors import MXNetError


@dataclass(frozen=True)
class Size:
    value: int
    name: str | None = None  # with one, the size may vary, and `value` is an example


@dataclass(frozen=True)
class Report:
    facts: dict[str, Any]  # for --json
    text: str
    status: int = 0


def named(text: str) -> tuple[str | None, str]:
    """The parts of `[NAME=]VALUE`."""
    name, equals, value = text.partition("=")
    return (name, value) if equals else (None, text)


def _shape(text: str) -> tuple[str | None, list[Size]]:
    name, value = named(text)
    sizes = []
    for item in value.strip("()[] ,").split(","):
        match = re.fullmatch(r"([1-9]\d*)|([A-Za-z]\w*)(?::([1-9]\d*))?", item.strip())
        if match is None:
            raise argparse.ArgumentTypeError(
                f"{text!r} is not a shape such as 1,3,224,224 or data=batch,3,224,224"
            )
        sizes.append(Size(int(match[1] or match[3] or 1), match[2]))
    return name, sizes


def positive(text: str) -> int:
    if not text.isdecimal() or int(text) < 1:
        raise argparse.ArgumentTypeError(f"{text!r} is not a positive integer")
    return int(text)


def add_model_command(
    commands: Any, name: str, job: Callable[[argparse.Namespace], Report], **texts: str
) -> Callable[..., Any]:
    """Declare a command with the options that all share. Returns the function that adds its own."""
    parser = commands.add_parser(name, formatter_class=argparse.RawDescriptionHelpFormatter, **texts)
    add = parser.add_argument
    add("model", metavar="MODEL", help="a checkpoint's prefix, its -symbol.json file, or an .onnx file")
    add("--params", metavar="FILE", help="its .params or .safetensors file (default: the latest beside it)")
    add(
        "--shape",
        type=_shape,
        action="append",
        default=[],
        metavar="[INPUT=]SIZES",
        help="an input's shape, such as 1,3,224,224; repeat it for several inputs",
    )
    add(
        "--dtype",
        type=named,
        action="append",
        default=[],
        metavar="[INPUT=]DTYPE",
        help="an input's dtype (default: what the parameters need, or float32)",
    )
    add("--json", action="store_true", help="print the result as JSON")

    def run(options: argparse.Namespace) -> int:
        try:
            report = job(options)
        except (MXNetError, OSError, MemoryError) as error:
            print(f"remx {name}: {error or 'out of memory'}", file=sys.stderr)
            return 2
        print(json.dumps(_finite(report.facts), indent=2) if options.json else report.text)
        return report.status

    parser.set_defaults(run=run)
    return add


def _finite(facts: Any) -> Any:
    """JSON has no NaN or inf, so they become null."""
    if isinstance(facts, dict):
        return {key: _finite(value) for key, value in facts.items()}
    if isinstance(facts, list | tuple):
        return list(map(_finite, facts))
    return None if isinstance(facts, float) and not math.isfinite(facts) else facts


def table(rows: Sequence[Sequence[str]]) -> str:
    """Aligned columns, the last of them to the right."""
    widths = [max(map(len, column)) for column in zip(*rows)]
    lines = ("  ".join([*map(str.ljust, row[:-1], widths), row[-1].rjust(widths[-1])]) for row in rows)
    return "\n".join(line.rstrip() for line in lines)
