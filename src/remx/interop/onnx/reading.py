"""What a reader sees of one ONNX node, and how it adds MXNet's operators for it."""

from __future__ import annotations

from collections import ChainMap
from collections.abc import Callable, MutableMapping, Sequence
from dataclasses import dataclass, field
from typing import Any, TypeAlias, TypeVar

import numpy as np
import onnx
from onnx import helper

from remx.core import dtypes
from remx.core.errors import MXNetError
from remx.core.shapes import distinct_axes
from remx.graph.symbolic import Graph, Node, Output
from remx.interop.onnx.builder import Unsupported
from remx.registry import lookup
from remx.registry.attributes import to_text

Item: TypeAlias = Output | np.ndarray  # computed by the graph, or constant
Dims: TypeAlias = tuple[int | str | None, ...]  # a name stands for a size that each call chooses
Gap: TypeAlias = tuple[str, Graph]  # for a node without a counterpart: what is lacking, and its inputs
F = TypeVar("F", bound=Callable[..., Any])

MOST_AXES = 64  # bounds an axis where the rank is not known

# Attributes that repeat what shapes say, tune a runtime, or belong to modes that the readers refuse.
_WITHOUT_EFFECT = (
    "broadcast", "consumed_inputs", "cubic_coeff_a", "exclude_outside", "extrapolation_value", "hidden_size",
    "is_test", "nearest_mode", "num_outputs", "output_sequence", "saturate", "seed", "sorted", "stash_type",
    "storage_order",
)  # fmt: skip

# By ONNX's name: a function of a `Step` that gives one item, or a list of them.
READERS: dict[str, Callable[[Step], Any]] = {}


def reads(*names: str) -> Callable[[F], F]:
    def register(reader: F) -> F:
        READERS.update(dict.fromkeys(names, reader))
        return reader

    return register


def dims_of(kind: onnx.TypeProto | None) -> Dims | None:
    if kind is None or not kind.tensor_type.HasField("shape"):
        return None
    dims = kind.tensor_type.shape.dim
    return tuple(dim.dim_value if dim.HasField("dim_value") else dim.dim_param or None for dim in dims)


def variable(name: str, dims: Dims | None, dtype: np.dtype) -> Output:
    text = {"__dtype__": str(dtypes.code(dtypes.parse(dtype)))}
    if dims is not None:
        text["__shape__"] = to_text(tuple(size if isinstance(size, int) else 0 for size in dims) or (1,))
    return Output(Node(None, name, text))


@dataclass
class Scope:
    """The values of one ONNX graph. That of a subgraph also sees those of the graphs around it."""

    opset: int
    types: MutableMapping[str, onnx.TypeProto] = field(default_factory=dict)
    outer: Scope | None = None
    # These two are shared by all scopes of a model.
    arrays: dict[str, np.ndarray] = field(default_factory=dict)  # of the constants that became parameters
    gaps: dict[Node, Gap] = field(default_factory=dict)
    values: dict[str, Item] = field(default_factory=dict)
    nodes: set[Node] = field(default_factory=set)  # the operators made for this graph
    _variables: dict[str, Output] = field(default_factory=dict)

    def inner(self) -> Scope:
        return Scope(self.opset, ChainMap({}, self.types), self, self.arrays, self.gaps)

    def find(self, name: str) -> Item | None:
        return self.values.get(name) if name in self.values or self.outer is None else self.outer.find(name)

    def lookup(self, name: str) -> Item:
        if (value := self.find(name)) is None:
            raise MXNetError(f"the ONNX value {name!r} is used before it is defined")
        return value

    def edge(self, name: str) -> Output:
        if name not in self.values and self.outer is not None:
            return self.outer.edge(name)
        value = self.lookup(name)
        return value if isinstance(value, Output) else self.parameter(name, value)

    def owner(self, size: str) -> tuple[Output, int] | None:
        """The earliest value with an axis of this named size, and that axis."""
        if self.outer is not None and (found := self.outer.owner(size)) is not None:
            return found
        for name, value in self.values.items():
            if isinstance(value, Output) and size in (dims := dims_of(self.types.get(name)) or ()):
                return value, dims.index(size)
        return None

    def parameter(self, name: str, array: np.ndarray) -> Output:
        if name not in self._variables:
            unique = name
            while unique in self.arrays:  # subgraphs may each have a value of this name
                unique += "_"
            self.arrays[unique] = np.atleast_1d(array)
            self._variables[name] = variable(unique, array.shape, array.dtype)
        return self._variables[name]


class Step:
    def __init__(self, scope: Scope, node: onnx.NodeProto) -> None:
        self.scope, self.node, self.opset = scope, node, scope.opset
        self.name = next(filter(None, node.output), node.name)  # unlike that of the node, it is unique
        self._attributes = {item.name: item for item in node.attribute}
        self._read = set(_WITHOUT_EFFECT)
        self._made = 0

    def has(self, position: int) -> bool:
        return position < len(self.node.input) and bool(self.node.input[position])

    def __getitem__(self, position: int) -> Output:
        return self.scope.edge(self.node.input[position])

    @property
    def inputs(self) -> list[Output]:
        return [self.scope.edge(name) for name in self.node.input if name]

    def constant(self, position: int) -> np.ndarray | None:
        """The input's value, if it is there and constant."""
        value = self.scope.lookup(self.node.input[position]) if self.has(position) else None
        return value if isinstance(value, np.ndarray) else None

    def get(self, name: str, default: Any = None, position: int | None = None) -> Any:
        """An attribute, which later versions of the operator may take as the input at `position`."""
        self._read.add(name)
        if name in self._attributes:
            value = helper.get_attribute_value(self._attributes[name])
            return value.decode() if isinstance(value, bytes) else value
        if position is None or not self.has(position):
            return default
        if (array := self.constant(position)) is None:
            raise Unsupported(f"{name} computed at run time")
        return array.tolist()

    def axis(self, default: int) -> int:
        """The attribute `axis`, counted from the first axis of the first input."""
        return distinct_axes([self.get("axis", default)], len(self.dims()))[0]

    def require(self, **usual: Any) -> None:
        """Refuse a node in which these attributes have other values."""
        for name, value in usual.items():
            if (given := self.get(name, value)) != value:
                raise Unsupported(f"{name}={given!r}")

    def require_rank(self, rank: int) -> None:
        if (dims := dims_of(self.scope.types.get(self.node.input[0]))) is not None and len(dims) != rank:
            raise Unsupported(f"an input of {len(dims)} axes")

    def require_all_read(self) -> None:
        """Later versions of ONNX add attributes, and passing over one could change the result."""
        if unread := sorted(self._attributes.keys() - self._read):
            raise Unsupported(f"the attribute {unread[0]}")

    def dims(self, position: int = 0) -> Dims:
        if (array := self.constant(position)) is not None:
            return array.shape
        if (dims := dims_of(self.scope.types.get(self.node.input[position]))) is None:
            raise Unsupported("an input of unknown rank")
        return dims

    def size(self, position: int, axis: int) -> int:
        if not isinstance(size := self.dims(position)[axis], int):
            raise Unsupported(f"a dynamic size in axis {axis} of input {position}")
        return size

    @property
    def result_dims(self) -> Dims | None:
        return dims_of(self.scope.types.get(self.name))

    def dtype(self, position: int = 0) -> np.dtype:
        if (array := self.constant(position)) is not None:
            return array.dtype
        kind = self.scope.types.get(self.node.input[position])
        return helper.tensor_dtype_to_np_dtype(
            (kind and kind.tensor_type.elem_type) or onnx.TensorProto.FLOAT
        )

    def __call__(self, op: str, *inputs: Item, **attributes: Any) -> Output:
        """The output of a new node. An array among its inputs becomes a parameter."""
        return self.several(op, *inputs, **attributes)[0]

    def several(
        self, op: str, *inputs: Item, subgraphs: Sequence[Graph] = (), **attributes: Any
    ) -> list[Output]:
        operator = lookup(op)
        if operator.count is not None:
            attributes.setdefault(operator.count, len(inputs))
        edges = [x if isinstance(x, Output) else self.scope.parameter(self._fresh(), x) for x in inputs]
        text = {name: to_text(value) for name, value in attributes.items()}
        node = Node(operator, self._fresh(), text, edges, subgraphs)
        self.scope.nodes.add(node)
        return list(node.outputs)

    def _fresh(self) -> str:
        self._made += 1
        return self.name if self._made == 1 else f"{self.name}__{self._made}"

    def swap(self, data: Output, first: int, second: int) -> Output:
        return data if first == second else self("SwapAxis", data, dim1=first, dim2=second)

    def move(self, data: Output, source: int, target: int, rank: int) -> Output:
        """`data`, which has `rank` axes, with the axis `source` moved to the position `target`."""
        order = list(range(rank))
        order.insert(distinct_axes([target], rank)[0], order.pop(source))
        return data if order == sorted(order) else self("transpose", data, axes=tuple(order))

    def squeeze(self, data: Output, axes: Sequence[int]) -> Output:
        return self("squeeze", data, axis=tuple(axes))
