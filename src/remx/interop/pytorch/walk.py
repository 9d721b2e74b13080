"""A graph run on bare tensors, so that torch's autograd and its exporter see every operator."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor

from remx.core import context as contexts
from remx.core import dtypes
from remx.core.errors import blame
from remx.core.sparse import dense
from remx.formats import symbol_json
from remx.graph.symbolic import Graph, Node, Output, nodes_of, variables_of
from remx.interop.pytorch import plain
from remx.interop.pytorch.control import CONTROL, Body
from remx.interop.sizes import result_dtypes, source_attributes
from remx.registry import Attrs, Op, PointwiseOp
from remx.registry.pullback import record
from remx.registry.signature import FAILURES, Signature, lifts, signature_of
from remx.runtime.control.subgraphs import WIRINGS


def is_portable(op: Op) -> bool:
    return not op.on_arrays or op.name in CONTROL


class Walk:
    def __init__(self, graph: Graph, np_shape: bool) -> None:
        self.graph, self.np_shape = graph, np_shape
        self.nodes = nodes_of(graph)
        self.variables = variables_of(self.nodes)
        self.calls = [node for node in self.nodes if node.op is not None]
        self._last_reader = {x: node for node in self.calls for x in node.inputs if x not in graph}
        self._completed: tuple[Any, dict[Node, Attrs]] = (None, {})

    def __deepcopy__(self, memo: Any) -> Walk:
        return self  # the graph never changes

    def __reduce__(self) -> tuple[Any, ...]:
        # As text, since pickle would recurse as deep as the graph is.
        return _restore, (symbol_json.dumps(self.graph, self.np_shape), self.np_shape)

    def __call__(self, inputs: Sequence[Tensor], training: bool) -> list[Tensor]:
        """The heads' values, for one tensor per variable."""
        values = dict(zip(map(Output, self.variables), inputs))
        completed = self._source_attributes(inputs)
        device = inputs[0].device if inputs else torch.device("cpu")
        for node in self.calls:
            arguments = [values[source] for source in node.inputs]
            try:
                results = self._call(node, completed.get(node, node.attrs), arguments, training, device)
            except FAILURES as error:
                raise blame(f"in {node!r}", error) from error
            values.update(zip(node.outputs, results))
            for source in node.inputs:
                if self._last_reader.get(source) is node:
                    values.pop(source, None)
        return [values[head] for head in self.graph]

    def _source_attributes(self, inputs: Sequence[Tensor]) -> dict[Node, Attrs]:
        key = [x.shape for x in inputs], [x.dtype for x in inputs]
        if torch.compiler.is_exporting():  # sizes may be symbols, which comparing would pin down
            return source_attributes(self.nodes, *key, self.np_shape)
        if (known := self._completed)[0] != key:
            known = self._completed = key, source_attributes(self.nodes, *key, self.np_shape)
        return known[1]

    def _call(
        self, node: Node, attrs: Attrs, inputs: Sequence[Tensor], training: bool, device: torch.device
    ) -> Sequence[Tensor]:
        declared = node.op
        assert declared is not None
        if declared.name in CONTROL:
            wirings = WIRINGS[declared.name](attrs)
            bodies = [Body(wiring, Walk(wiring.graph, self.np_shape), training) for wiring in wirings]
            return CONTROL[declared.name](inputs, attrs, *bodies)
        op, exporting = declared.resolve(attrs), torch.compiler.is_exporting()
        if not exporting:
            signature = signature_of(declared, attrs, inputs, self.np_shape)  # which checks the inputs
            if isinstance(op, PointwiseOp) or op.gradient_rule is not None:
                return _WrittenGradient.apply(signature, attrs, training, *inputs)
        inputs = inputs if op.differentiable else [x.detach() for x in inputs]
        types = result_dtypes(declared, attrs, [x.dtype for x in inputs])
        if isinstance(op, PointwiseOp):
            results: Any = plain.formula(op, attrs, inputs)
        else:
            # Without a generator of ours, torch draws from its own, which `torch.manual_seed` sets.
            supplies = {"training": training, "generator": None, "device": device}
            keywords = vars(attrs) | {name: supplies[name] for name in op.schema.supplied}
            operands = op.spread([x.to(dtypes.widened(x.dtype)) if op.widen else x for x in inputs], attrs)
            form = plain.FORMS.get(op.name) if exporting else None
            results = form(*operands, attrs) if form else None
            results = op.compute(*operands, **keywords) if results is None else results
        results = results if isinstance(results, tuple | list) else [results]
        for position, new in zip(declared.state_positions(attrs), results[len(types) :]):
            if new is not None:
                inputs[position].data.copy_(new.detach())
        lifted = lifts(declared, self.np_shape)
        results = [y.reshape(1) if lifted and not y.ndim else y for y in results[: len(types)]]
        return [y if y.dtype is dtype else y.to(dtype) for y, dtype in zip(results, types)]


def _restore(text: str, np_shape: bool) -> Walk:
    return Walk(symbol_json.loads(text, np_shape=np_shape), np_shape)


class _WrittenGradient(torch.autograd.Function):
    """For operators whose gradient is stated, because that of their formula would be wrong at some points."""

    @staticmethod
    def forward(ctx: Any, signature: Signature, attrs: Attrs, training: bool, *inputs: Tensor) -> Any:
        context, wanted = contexts.of_tensor(inputs[0]), ctx.needs_input_grad[3:]
        plain_inputs = [x.detach().contiguous() for x in inputs]
        outputs, ctx.pullback = record(signature, attrs, plain_inputs, wanted, context, training)
        return tuple(y.detach() for y in outputs)  # the pullback holds the originals, and so no cycle forms

    @staticmethod
    @torch.autograd.function.once_differentiable
    def backward(ctx: Any, *heads: Tensor) -> Any:
        gradients = ctx.pullback([head.contiguous() for head in heads])
        return None, None, None, *(None if item is None else dense(item) for item in gradients)
