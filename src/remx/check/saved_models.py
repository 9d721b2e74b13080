"""The graph in a `-symbol.json` file, with a value for each of its variables."""

import math
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np

import mxnet as mx
from mxnet.gluon._parameter_files import read_arrays, untagged
from remx.core.errors import require
from remx.interop.model import unrelated_files


def load(
    symbol_file: str, parameter_file: str | Path | None, shapes: Mapping[str, tuple[int, ...]], seed: int
) -> tuple[Any, dict[str, Any], list[str]]:
    """The symbol, its arrays, and the names of those drawn at random, which the parameter file lacks.

    `shapes` are those of the inputs, by name.
    """
    symbol = mx.sym.load(symbol_file)
    names = symbol.list_inputs()
    require(not (extra := sorted(shapes.keys() - names)), f"{symbol_file} has no input {extra}")
    stored = {} if parameter_file is None else read_arrays(parameter_file)
    arrays = {untagged(key): array for key, array in stored.items() if untagged(key) in names}
    if stored and not arrays:
        raise unrelated_files(symbol_file, str(parameter_file))
    ordered = [*symbol.list_arguments(), *symbol.list_auxiliary_states()]
    arguments, _, states = symbol.infer_shape_partial(**{x: arrays[x].shape for x in arrays} | dict(shapes))
    found = dict(zip(ordered, [*arguments, *states]))
    unknown = [name for name in ordered if name not in arrays and min(found[name] or [0]) <= 0]
    require(
        not unknown,
        f"the shape of {''.join(unknown[:1])} is not known; give it as in --shape data=1,3,224,224",
    )
    arguments, _, states = symbol.infer_type_partial(**{name: array.dtype for name, array in arrays.items()})
    random = np.random.default_rng(seed)
    drawn = [name for name in ordered if name not in arrays]
    for name, dtype in zip(ordered, [*arguments, *states]):
        if name in drawn:
            arrays[name] = mx.nd.array(_draw(name, found[name], random), dtype=dtype or "float32")
    return symbol, arrays, drawn


def _draw(name: str, shape: tuple[int, ...], random: np.random.Generator) -> np.ndarray:
    """Values that keep activations near 1 through many layers, and that are valid as labels or indices."""
    if name.endswith(("weight", "parameters")):
        return random.normal(0, math.prod(shape[1:] or shape) ** -0.5, shape)
    if name.endswith(("gamma", "var")):
        return random.uniform(0.8, 1.2, shape)
    if name.endswith(("bias", "beta", "mean")):
        return random.normal(0, 0.1, shape)
    return np.zeros(shape) if name.endswith("label") else random.uniform(0, 1, shape)
