"""For each format of `remx convert`: how to write it, and how far what was written is from the original."""

from __future__ import annotations

import argparse
import os
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import torch

from remx.cli._options import Size, refuse
from remx.cli._session import Session, by_input, read_array
from remx.core import dtypes, sparse
from remx.core.errors import MXNetError, require
from remx.core.state import state
from remx.formats import params
from remx.graph.symbolic import auxiliary_of, nodes_of
from remx.interop import model as models
from remx.interop.pytorch import program

Predict = Callable[[Mapping[str, np.ndarray]], Sequence[Any]]


class Conversion(ABC):
    tolerance: float = 0

    @abstractmethod
    def write(self, path: Path) -> None: ...

    @abstractmethod
    def error(self, path: Path) -> float:
        """The largest difference between the file and the original, relative to the original's size."""


class Parameters(Conversion):
    def __init__(self, options: argparse.Namespace) -> None:
        refuse(
            options, ("shape", "dtype", "input", "tolerance"), "has no effect: parameters are copied exactly"
        )
        if options.model.endswith((".params", ".safetensors")):
            refuse(options, ["params"], f"cannot go with the parameter file {options.model}")
            self.arrays = models.read_arrays(options.model)
            return
        model = models.load(options.model, options.params)
        states = {node.name for node in auxiliary_of(nodes_of(model.graph))}
        self.arrays = {
            f"{'aux' if name in states else 'arg'}:{name}": x for name, x in model.parameters.items()
        }

    def write(self, path: Path) -> None:
        params.save(path, list(map(params.Stored, self.arrays.values())), list(self.arrays), state.np_shape)

    def error(self, path: Path) -> float:
        loaded = models.read_arrays(path)
        if {name: x.dtype for name, x in loaded.items()} != {
            name: x.dtype for name, x in self.arrays.items()
        }:
            return np.inf
        pairs = ((sparse.dense(loaded[name]), sparse.dense(x)) for name, x in self.arrays.items())
        return max((models.relative_error(*pair) for pair in pairs), default=0)


class _Graph(Conversion):
    def __init__(self, options: argparse.Namespace) -> None:
        self.model = models.load(options.model, options.params)
        self.session = session = Session(self.model, options)
        given = {
            name: read_array(path) for name, path in by_input(self.model, "--input", options.input).items()
        }
        for name, array in given.items():
            require(array.size, f"--input for {name} is empty, so it would check nothing")
            sizes = session.sizes.setdefault(name, list(map(Size, array.shape)))
            require(
                len(sizes) == array.ndim and all(x.name or x.value == n for x, n in zip(sizes, array.shape)),
                f"--input for {name} has the shape {array.shape}, which does not fit its --shape",
            )
        self.trials = [session.typed(session.examples() | given)]
        if any(size.name for sizes in session.sizes.values() for size in sizes):
            self.trials.append(session.examples(scale=2))
        shapes = {name: x.shape for name, x in self.trials[0].items()}
        self.model.shapes(shapes)  # refuses those that do not fit
        half = dtypes.float16 in (
            *session.dtypes.values(),
            *(x.dtype for x in self.model.parameters.values()),
        )
        self.tolerance = (1e-2 if half else 1e-4) if options.tolerance is None else options.tolerance

    @abstractmethod
    def load(self, path: Path) -> Predict: ...

    def error(self, path: Path) -> float:
        errors = []
        for inputs in self.trials:
            wanted = self.session.predict(inputs)
            try:
                outputs = self.load(path)(inputs)
            except MXNetError:
                raise
            except Exception as error:  # ONNX Runtime's errors share no other base
                raise MXNetError(f"the converted model does not run: {error}") from error
            require(
                len(outputs) == len(wanted),
                f"the converted model has {len(outputs)} of {len(wanted)} outputs",
            )
            errors += [models.relative_error(*map(torch.as_tensor, pair)) for pair in zip(outputs, wanted)]
        return max(errors)


class Onnx(_Graph):
    def write(self, path: Path) -> None:
        from remx.interop.onnx import exporting

        shapes = {
            name: [size.name or size.value for size in sizes] for name, sizes in self.session.sizes.items()
        }
        exporting.write(exporting.export_model(self.model, shapes, self.session.dtypes), path)

    def load(self, path: Path) -> Predict:
        os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")
        try:
            import onnxruntime  # type: ignore[import-untyped]
        except ImportError as error:
            raise MXNetError(
                "checking the file needs onnxruntime: pip install it, or pass --no-verify"
            ) from error
        runtime = onnxruntime.InferenceSession(path, providers=["CPUExecutionProvider"])
        return lambda inputs: runtime.run(None, dict(inputs))


class Program(_Graph):
    def write(self, path: Path) -> None:
        sizes = [self.session.sizes[name] for name in self.model.inputs]
        dynamic = [[axis for axis, size in enumerate(item) if size.name] for item in sizes]
        examples = list(map(torch.from_numpy, self.trials[0].values()))
        program.write(program.export_program(self.model, examples, dynamic), path)

    def load(self, path: Path) -> Predict:
        module = torch.export.load(path).module()

        def predict(inputs: Mapping[str, np.ndarray]) -> Sequence[Any]:
            with torch.no_grad():
                outputs = module(*map(torch.from_numpy, inputs.values()))
            return outputs if isinstance(outputs, tuple) else [outputs]

        return predict


BY_SUFFIX: Mapping[str, Callable[[argparse.Namespace], Conversion]] = {
    ".onnx": Onnx,
    ".pt2": Program,
    ".safetensors": Parameters,
    ".params": Parameters,
}
