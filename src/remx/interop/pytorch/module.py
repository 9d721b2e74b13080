"""A model as a `torch.nn.Module`."""

from __future__ import annotations

from torch import Tensor, nn

from remx.core.errors import InvalidTypeError, MXNetError
from remx.graph.symbolic import Graph, auxiliary_of, nodes_of
from remx.interop.model import Model
from remx.interop.pytorch.walk import Walk, is_portable


class GraphModule(nn.Module):
    """Runs an MXNet graph on torch tensors, under torch's autograd. It starts in `eval()` mode.

    The state dict uses the graph's names, with `_` for any dot. Statistics, integer arrays and `frozen` names
    are buffers. `forward` takes the inputs in order or by name, and gives a tensor or a tuple of them.
    """

    def __init__(self, model: Model, frozen: frozenset[str] = frozenset()) -> None:
        super().__init__()
        if missing := sorted(_not_portable(model.graph)):
            raise MXNetError(f"cannot convert to PyTorch, as these run only in MXNet: {', '.join(missing)}")
        self.input_names = model.inputs
        self._walk = Walk(model.graph, model.np_shape)
        self._keys: dict[str, str] = {}
        state = {node.name for node in auxiliary_of(nodes_of(model.graph))} | frozen
        for name, tensor in model.parameters.items():
            key = name.replace(".", "_")
            while hasattr(self, key):
                key += "_"
            self._keys[name] = key
            if name in state or not tensor.is_floating_point():
                self.register_buffer(key, tensor.clone())
            else:
                self.register_parameter(key, nn.Parameter(tensor.clone()))
        self.eval()

    def forward(self, *inputs: Tensor, **named: Tensor) -> Tensor | tuple[Tensor, ...]:
        given = dict(zip(self.input_names, inputs)) | named
        if len(inputs) + len(named) != len(self.input_names) or given.keys() != set(self.input_names):
            came = ", ".join([f"{len(inputs)} by position", *named])
            raise InvalidTypeError(f"the model takes ({', '.join(self.input_names)}), but got {came}")
        for name, value in given.items():
            if not isinstance(value, Tensor):
                raise InvalidTypeError(f"{name} must be a torch.Tensor, but is a {type(value).__name__}")
        values = [
            given[x.name] if x.name in given else getattr(self, self._keys[x.name])
            for x in self._walk.variables
        ]
        outputs = self._walk(values, self.training)
        return outputs[0] if len(outputs) == 1 else tuple(outputs)

    def extra_repr(self) -> str:
        return f"inputs={list(self.input_names)}, operators={len(self._walk.calls)}"


def _not_portable(graph: Graph) -> set[str]:
    nodes = nodes_of(graph)
    own = {node.op.name for node in nodes if node.op is not None and not is_portable(node.op)}
    return own.union(*(_not_portable(subgraph) for node in nodes for subgraph in node.subgraphs))
