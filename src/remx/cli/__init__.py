"""The `remx` command. Each public module here is one subcommand, which its `add_to` declares."""

import argparse
import importlib
import os
import pkgutil
import signal
import sys
from collections.abc import Sequence

import remx
from remx.core.errors import MXNetError

_INTERRUPTED, _READER_GONE = 128 + signal.SIGINT, 141  # as a shell reports SIGINT and SIGPIPE


def main(argv: Sequence[str] | None = None) -> int:
    """Run a command, and return its exit status. One that cannot do its job says why in a line."""
    parser = argparse.ArgumentParser(prog="remx", description="Tools of remx, the successor to Apache MXNet.")
    parser.add_argument("--version", action="version", version=f"remx {remx.__version__}")
    commands = parser.add_subparsers(required=True, metavar="COMMAND", dest="command")
    arguments = sys.argv[1:] if argv is None else argv
    names = [module.name for module in pkgutil.iter_modules(__path__) if not module.name.startswith("_")]
    # Only the chosen one is imported, so that `remx doctor` runs where the others' dependencies are broken.
    for name in [name for name in names if name in arguments[:1]] or names:
        importlib.import_module(f"{__name__}.{name}").add_to(commands)
    if not arguments:
        parser.print_help(sys.stderr)
        return 2
    options = parser.parse_args(arguments)
    try:
        status = options.run(options)
        sys.stdout.flush()
    except KeyboardInterrupt:
        return _INTERRUPTED
    except BrokenPipeError:  # as in `remx inspect net | head`; Python would try to flush again at its exit
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return _READER_GONE
    except (MXNetError, OSError, MemoryError) as error:
        print(f"remx {options.command}: {str(error) or 'out of memory'}", file=sys.stderr)
        return 2
    return status
