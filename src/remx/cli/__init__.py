"""The `remx` command. Each public module here is one subcommand, which its `add_to` declares."""

import argparse
import importlib
import pkgutil
import sys
from collections.abc import Sequence

import remx


def main(argv: Sequence[str] | None = None) -> int:
    parser = argparse.ArgumentParser(prog="remx", description="Tools of remx, the successor to Apache MXNet.")
    parser.add_argument("--version", action="version", version=f"remx {remx.__version__}")
    commands = parser.add_subparsers(required=True, metavar="COMMAND")
    arguments = sys.argv[1:] if argv is None else argv
    names = [module.name for module in pkgutil.iter_modules(__path__) if not module.name.startswith("_")]
    # Only the chosen one is imported, so that `remx doctor` runs where the others' dependencies are broken.
    for name in [name for name in names if name in arguments[:1]] or names:
        importlib.import_module(f"{__name__}.{name}").add_to(commands)
    options = parser.parse_args(arguments)
    return options.run(options)
