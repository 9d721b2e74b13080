"""A typed graph as a list of steps. Memory is left to torch's allocator, which reuses what is let go."""

import time
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Any

from remx.core import context as contexts
from remx.core import dtypes
from remx.core.context import Context
from remx.core.errors import blame
from remx.graph.operations import Map
from remx.graph.typed import Graph, Node, Value
from remx.registry.signature import FAILURES
from remx.runtime import profile
from remx.runtime.gpu.regions import Fused


@dataclass(frozen=True)
class Step:
    node: Node
    kernel: Fused | None  # None: it runs on ATen
    finished: frozenset[Value]  # what no later step reads

    @property
    def name(self) -> str:
        return self.node.name

    @property
    def label(self) -> str:
        return str(self.node.operation)


class Plan:
    def __init__(self, graph: Graph) -> None:
        self.graph = graph
        last = {value: node for node in graph.nodes for value in (*node.inputs, *node.outputs)}
        for value in graph.outputs:
            last.pop(value, None)
        self.steps = [
            Step(
                node,
                _kernel(node),
                frozenset(value for value in (*node.inputs, *node.outputs) if last.get(value) is node),
            )
            for node in graph.nodes
        ]

    def run(self, inputs: Sequence[Any], context: Context) -> list[Any]:
        """The outputs, which may share memory with the inputs and with each other."""
        values = dict(zip(self.graph.inputs, inputs))
        report = profile.active.profile
        times = [] if report is None else [_once_idle()]
        for step in self.steps:
            node = step.node
            try:
                results = (step.kernel or node.operation).run([values[x] for x in node.inputs], context)
            except FAILURES as error:
                raise blame(f"in {node.name!r}", error) from error
            values.update(zip(node.outputs, results))
            for value in step.finished:
                del values[value]
            if times:
                times.append(_once_idle())
        if report is not None:
            report.add(self, [end - start for start, end in pairwise(times)])
        return [values[value] for value in self.graph.outputs]


def _kernel(node: Node) -> Fused | None:
    if not isinstance(node.operation, Map) or not node.outputs[0].size:
        return None
    return Fused(node.name, node.operation, [(x.shape, dtypes.name(x.dtype)) for x in node.inputs])


def _once_idle() -> float:
    contexts.synchronize()
    return time.perf_counter()
