"""The `remx` command. Each public module here is one subcommand, which its `add_to` declares."""

import argparse
import importlib
import pkgutil
from collections.abc import Sequence

import remx


def main(argv: Sequence[str] | None = None) -> int:
    parser = argparse.ArgumentParser(prog="remx", description="Tools of remx, the successor to Apache MXNet.")
    parser.add_argument("--version", action="version", version=f"remx {remx.__version__}")
    commands = parser.add_subparsers(required=True, metavar="COMMAND")
    for module in pkgutil.iter_modules(__path__):
        if not module.name.startswith("_"):
            importlib.import_module(f"{__name__}.{module.name}").add_to(commands)
    options = parser.parse_args(argv)
    return options.run(options)
