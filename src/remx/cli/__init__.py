"""The `remx` command."""

import argparse
from collections.abc import Sequence

import remx
from remx.cli import check


def main(argv: Sequence[str] | None = None) -> int:
    parser = argparse.ArgumentParser(prog="remx", description="Tools of remx, the successor to Apache MXNet.")
    parser.add_argument("--version", action="version", version=f"remx {remx.__version__}")
    commands = parser.add_subparsers(required=True, metavar="COMMAND")
    check.add_to(commands)
    options = parser.parse_args(argv)
    return options.run(options)
