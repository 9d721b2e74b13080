"""The walk over the nodes of an ONNX graph, or of a subgraph."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np
import onnx
from onnx import numpy_helper

from remx.core.errors import blame
from remx.graph.symbolic import Node, Output
from remx.interop.onnx.builder import Unsupported
from remx.interop.onnx.reading import READERS, Item, Scope, Step
from remx.registry.signature import FAILURES

STANDARD_DOMAINS = ("", "ai.onnx")
# What a damaged file raises, in the package onnx or in a reader that misses an attribute.
DAMAGE = (*FAILURES, KeyError, AttributeError, onnx.checker.ValidationError)


def walk(scope: Scope, graph: onnx.GraphProto, inputs: Sequence[tuple[str, Item]]) -> None:
    """Put the graph's values into `scope`, given those of its inputs.

    A node without a counterpart becomes a variable in `scope.gaps`, and counts only if an output needs it.
    """
    scope.types.update((item.name, item.type) for item in (*graph.value_info, *graph.input, *graph.output))
    scope.values.update((tensor.name, numpy_helper.to_array(tensor)) for tensor in graph.initializer)
    scope.values.update(inputs)
    for node in graph.node:
        step = Step(scope, node)
        try:
            results = _results(step)
            if any(node.output[len(results) :]):
                raise Unsupported(f"more than {len(results)} outputs")
        except Unsupported as error:
            gap = Node(None, step.name, {})
            sources = tuple(x for name in node.input if isinstance(x := scope.find(name), Output))
            scope.gaps[gap] = node.op_type + (f", with {error}" if str(error) else ""), sources
            results = [Output(gap)] * len(node.output)
        except DAMAGE as error:
            raise blame(f"ONNX node {step.name!r} ({node.op_type})", error) from error
        scope.values.update(zip(node.output, results))


def _results(step: Step) -> Sequence[Item]:
    node = step.node
    if node.domain not in STANDARD_DOMAINS:
        raise Unsupported(f"the domain {node.domain!r}")
    if (folded := _folded(step)) is not None:
        return folded
    if node.op_type not in READERS:
        raise Unsupported
    results = READERS[node.op_type](step)
    step.require_all_read()
    if isinstance(results, list):
        return results
    is_numpy = isinstance(results, Output) and results.node.op and results.node.op.name.startswith("_np")
    # Classic operators give a 0-d result one axis, and those of `mx.np` do not.
    return [step("_np_reshape", results, newshape=(1,)) if is_numpy and step.result_dims == () else results]


def _folded(step: Step) -> list[np.ndarray] | None:
    """The outputs of a node whose inputs are all constants."""
    node = step.node
    feed = {name: step.scope.lookup(name) for name in node.input if name}
    varies = node.op_type.startswith(("Random", "Bernoulli", "Multinomial", "If", "Loop", "Scan"))
    if varies or not all(isinstance(value, np.ndarray) for value in feed.values()):
        return None
    from onnx.reference import ReferenceEvaluator  # slow to import

    wanted = [onnx.helper.make_empty_tensor_value_info(name) for name in node.output if name]
    alone = onnx.helper.make_graph([node], "folded", [], wanted)
    try:
        return list(map(np.asarray, ReferenceEvaluator(alone, {"": step.opset}).run(None, feed)))
    except (NotImplementedError, RuntimeError, TypeError):
        return None  # the reference lacks many old versions of operators
