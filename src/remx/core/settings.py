"""Switches for the compiler. Each starts from an environment variable, and may be assigned at any time."""

import os


def _enabled(variable: str) -> bool:
    return os.environ.get(variable, "1").strip().lower() not in ("0", "false", "off", "no")


# Off, graphs run one eager operator at a time: slower, but nothing is compiled for each new input shape.
compile = _enabled("REMX_COMPILE")
# Off, convolutions sum directly: slower, and a few times more exact.
winograd = _enabled("REMX_WINOGRAD")
