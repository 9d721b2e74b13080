"""A model as a `torch.export` program. It holds only ATen calls, so it loads without remx."""

from __future__ import annotations

from collections.abc import Sequence

import torch
from torch import Tensor

from remx.core.errors import MXNetError
from remx.formats import files
from remx.interop.model import Model
from remx.interop.pytorch.module import GraphModule


def export_program(
    model: Model, examples: Sequence[Tensor], dynamic: Sequence[Sequence[int]]
) -> torch.export.ExportedProgram:
    """The model in prediction mode. `dynamic` lists, for each input, the axes whose size may vary."""
    # The exporter takes a size of 1 to be fixed.
    examples = [
        x.repeat([2 if axis in axes and size == 1 else 1 for axis, size in enumerate(x.shape)])
        for x, axes in zip(examples, dynamic)
    ]
    shapes = tuple(dict.fromkeys(axes, torch.export.Dim.DYNAMIC) for axes in dynamic)
    try:
        with torch.no_grad():
            program = torch.export.export(GraphModule(model), tuple(examples), dynamic_shapes=(shapes,))
    except (RuntimeError, ValueError, AssertionError) as error:
        cause = "\n".join(str(error).strip().splitlines()[:2])
        raise MXNetError(f"torch.export cannot trace the model: {cause}") from error
    program.example_inputs = None  # a pickle, which loading would have to trust
    return program


def write(program: torch.export.ExportedProgram, path: files.Path) -> None:
    with files.replacing(path) as file:
        torch.export.save(program, file)
