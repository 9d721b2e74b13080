"""The options and conventions that the commands share. Nothing heavy is imported here."""

from __future__ import annotations

import argparse
import json
import math
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

from remx.core.errors import require

_MOST_ELEMENTS = 2**48  # more than any machine can address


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


def shape(text: str) -> tuple[str | None, list[Size]]:
    """The parts of `[INPUT=]SIZES`. Plain numbers may also be joined by x."""
    name, value = named(text)
    if re.fullmatch(r"[\d,x]+", value) and not re.search(r"(?<!\d)x", value):
        value = value.replace("x", ",")
    sizes = []
    for item in value.strip("()[] ,").split(","):
        match = re.fullmatch(r"([1-9]\d*)|([A-Za-z]\w*)(?::([1-9]\d*))?", item.strip())
        if match is None:
            raise argparse.ArgumentTypeError(
                f"{text!r} is not a shape such as 1,3,224,224 or data=batch,3,224,224"
            )
        sizes.append(Size(int(match[1] or match[3] or 1), match[2]))
    if math.prod(size.value for size in sizes) > _MOST_ELEMENTS:
        raise argparse.ArgumentTypeError(f"{text!r} has more elements than any memory holds")
    return name, sizes


def positive(text: str) -> int:
    if not text.isdecimal() or int(text) < 1:
        raise argparse.ArgumentTypeError(f"{text!r} is not a positive integer")
    return int(text)


def between(kind: type, low: float, high: float = math.inf) -> Callable[[str], Any]:
    """The type of an option that takes a number from `low` to `high`."""

    def number(text: str) -> Any:
        if not low <= (value := kind(text)) <= high:
            bounds = f"at least {low}" if high == math.inf else f"between {low} and {high}"
            raise argparse.ArgumentTypeError(f"{text} is not {bounds}")
        return value

    return number


def refuse(options: argparse.Namespace, names: Sequence[str], reason: str) -> None:
    """Raise if one of these options was given, where it would have no effect."""
    for name in names:
        value = getattr(options, name)
        require(value is None or value is False or value == [], f"--{name.replace('_', '-')} {reason}")


def as_json(facts: Any) -> str:
    return json.dumps(_finite(facts), indent=2)


def add_model_command(
    commands: Any, name: str, job: Callable[[argparse.Namespace], Report], **texts: str
) -> Callable[..., Any]:
    """Declare a command with the options that all share. Returns the function that adds its own."""
    parser = commands.add_parser(name, formatter_class=argparse.RawDescriptionHelpFormatter, **texts)
    add = parser.add_argument
    add("model", metavar="MODEL", help="a checkpoint's prefix or one of its files, or an .onnx file")
    add("--params", metavar="FILE", help="its .params or .safetensors file (default: the latest beside it)")
    add(
        "--shape",
        type=shape,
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
        report = job(options)
        print(as_json(report.facts) if options.json else report.text)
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
