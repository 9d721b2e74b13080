"""What each operator must compute: samples, and a float64 NumPy reference.

The modules mirror those of `remx.ops`. Nothing here imports torch or the engine, so a reference cannot
share a mistake with the code it checks, and the same cases run on real MXNet.
"""

import importlib
import pkgutil
from dataclasses import replace

from remx.cases.model import CASES, FURTHER_SAMPLES, Case


def load() -> dict[str, Case]:
    """Every case, by the name of its operator."""
    for module in pkgutil.walk_packages(__path__, f"{__name__}."):
        importlib.import_module(module.name)
    while FURTHER_SAMPLES:
        op, samples = FURTHER_SAMPLES.popitem()
        CASES[op] = replace(CASES[op], samples=[*CASES[op].samples, *samples])
    return CASES
