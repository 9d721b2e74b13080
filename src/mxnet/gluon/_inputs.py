"""The tensors that a block is called with: where they are, and what stands for them in a graph."""

from __future__ import annotations

from typing import Any

from .. import symbol
from ..context import Context
from ..ndarray import NDArray
from ..symbol import Symbol
from ._block import Block
from ._nesting import leaves_of
from ._tensors import numpy_tensor_types


class _MixedInputsError(ValueError, TypeError):
    """Programs for MXNet 1.9 catch the first, and those for 2.0 the second."""


def context_of_call(block: Block, args: tuple[Any, ...]) -> Context | None:
    """The context of the first array among the nested `args`, or None if they are symbols."""
    leaves = list(leaves_of(args))
    first_array = next((leaf for leaf in leaves if isinstance(leaf, NDArray)), None)
    if (first_array is not None) == any(isinstance(leaf, Symbol) for leaf in leaves):
        kinds = [type(leaf).__name__ for leaf in leaves]
        raise _MixedInputsError(
            f"'{block.name}' needs either NDArrays or Symbols among its inputs, got {kinds}."
        )
    return None if first_array is None else first_array.ctx


def common_context(block: Block, arrays: list[NDArray]) -> Context:
    """The context that all of `arrays` are on."""
    context = arrays[0].ctx
    for array in arrays[1:]:
        if array.ctx != context:
            raise ValueError(
                f"The inputs of hybridized '{block.name}' are on both {context} and {array.ctx}."
            )
    return context


def variables_for(leaves: list[Any]) -> list[Symbol | None]:
    """A variable in place of each tensor: `data` if there is one, else `data0`, `data1`, ..."""
    positions = [position for position, leaf in enumerate(leaves) if leaf is not None]
    if not positions:
        raise ValueError("A block cannot be traced with None for all its inputs.")
    variables: list[Symbol | None] = [None] * len(leaves)
    for number, position in enumerate(positions):
        variable = symbol.var("data" if len(positions) == 1 else f"data{number}")
        is_numpy = isinstance(leaves[position], numpy_tensor_types)
        variables[position] = variable.as_np_ndarray() if is_numpy else variable
    return variables


def inferred_from(
    attribute: str, args: tuple[Any, ...], variables: list[Symbol], graph: Symbol
) -> dict[str, Any]:
    """The "shape" or "dtype" of each variable of `graph`, if `variables` stand for the arrays in `args`."""
    used = set(graph.list_inputs())
    arrays = [leaf for leaf in leaves_of(args) if leaf is not None]
    known = {
        str(variable.name): getattr(array, attribute)
        for variable, array in zip(variables, arrays)
        if variable.name in used
    }
    # Partial inference, because an operator whose output shape depends on the data leaves a gap.
    infer = graph.infer_shape_partial if attribute == "shape" else graph.infer_type_partial
    arguments, _, states = infer(**known)
    inferred = dict(zip(graph.list_arguments(), arguments or ()))
    return inferred | dict(zip(graph.list_auxiliary_states(), states or ()))
