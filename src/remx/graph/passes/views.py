"""Turns calls that only rearrange their input into `View`s, which cost nothing where strides can say them."""

from collections.abc import Sequence
from dataclasses import replace

from torch import Tensor

from remx.graph.operations import Call, View, reshape
from remx.graph.typed import Builder, Graph, Node, Value, rewrite

RESHAPES = {"Reshape", "Flatten", "expand_dims", "squeeze", "reshape_like"}
RESHAPES |= {"_np_reshape", "_npx_reshape", "_npi_expand_dims", "_np_squeeze"}
VIEWS = {"transpose", "SwapAxis", "slice", "slice_axis", "slice_like", "SliceChannel", "_split_v2", "Crop"}
VIEWS |= {"broadcast_to", "broadcast_axis", "broadcast_like", "_np_transpose", "_npi_broadcast_to"}
VIEWS |= {"_np_moveaxis", "_npi_split", "_npi_hsplit", "_npi_dsplit"}


def expose_reshapes(graph: Graph) -> Graph:
    def rule(builder: Builder, node: Node) -> Sequence[Value] | None:
        call = node.operation
        if not isinstance(call, Call) or call.signature.name not in RESHAPES:
            return None
        if getattr(call.attrs, "order", "C") != "C" or node.inputs[0].dtype is not node.outputs[0].dtype:
            return None
        return builder.add(replace(node, operation=reshape(node.outputs[0].shape), inputs=node.inputs[:1]))

    return rewrite(graph, rule)


def expose_views(graph: Graph) -> Graph:
    """Their gradient rules need their attributes, so this runs after differentiation."""

    def rule(builder: Builder, node: Node) -> Sequence[Value] | None:
        call = node.operation
        if not isinstance(call, Call) or call.signature.name not in VIEWS:
            return None

        def select(*inputs: Tensor) -> Sequence[Tensor]:
            results = call.signature.op.compute(*inputs, **vars(call.attrs))
            results = [results] if isinstance(results, Tensor) else results
            return [result.reshape(output.shape) for result, output in zip(results, node.outputs)]

        given = ", ".join(f"{name}={value}" for name, value in vars(call.attrs).items())
        return builder.add(replace(node, operation=View(f"{call}[{given}]", select)))

    return rewrite(graph, rule)
