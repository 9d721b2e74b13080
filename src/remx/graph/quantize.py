"""Rewrites a float32 graph in MXNet's quantized operators, and gives such a graph its calibrated ranges."""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass

from remx.core import dtypes
from remx.core.errors import require
from remx.graph.fused import CONVOLUTION, DENSE, SUMS, Bounds, bounds_of, operator_name
from remx.graph.symbolic import Graph, Node, Output, nodes_of
from remx.registry import lookup

# The name of a node that needs a range is that of the float graph's output, and then its suffix here.
_SUFFIXES = {"_contrib_quantize_v2": "_quantize", "_contrib_requantize": "_requantize"}
# Pooled bytes keep their range, of which the average of a large window would use only a few steps.
_MOST_AVERAGED = 9
# What is appended to a parameter's name for its int8 form, and for the ends of its range.
STORED_SUFFIXES = ("_quantize", "_quantize_min", "_quantize_max")


@dataclass(frozen=True)
class Choices:
    is_excluded: Callable[[Node], bool]
    parameters: Mapping[str, Sequence[int]]  # the shapes of the float32 ones
    out_type: str  # of `quantize_v2`
    pools_everything: bool  # quantize for the sake of pooling alone
    channel_wise: bool  # dense layers keep float32 weights, which get a step for each row


def quantized(heads: Graph, choices: Choices) -> Graph:
    """The graph with its layers fused and quantized. Until it is `calibrated`, it measures its own ranges."""
    return _Quantizer(heads, choices).result(heads)


def _call(operator: str, name: str, inputs: Sequence[Output], **text: str) -> Graph:
    return Node(lookup(operator), name, text, inputs).outputs


class _Quantizer:
    def __init__(self, heads: Graph, choices: Choices) -> None:
        self._choices, self._order = choices, nodes_of(heads)
        self._readers: dict[Output, list[Node | None]] = defaultdict(list)  # None is the caller
        for reader, sources in [*((node, node.inputs) for node in self._order), (None, heads)]:
            for source in sources:
                self._readers[source].append(reader)
        self._floats: dict[Output, Output] = {}
        self._bytes: dict[Output, Graph] = {}
        self._stored: dict[Node, Graph] = {}
        self._fused: set[Node] = set()
        self._chains: dict[Node, list[Node]] = {}  # by their last node
        for node in self._order:
            if self._starts_chain(node):
                chain = self._chain(node)
                self._fused.update(chain)
                self._chains[chain[-1]] = chain

    def result(self, heads: Graph) -> Graph:
        for node in self._order:
            if node in self._chains:
                self._fuse(self._chains[node])
            elif node in self._fused:
                continue
            elif self._keeps_bytes(node):
                operator = f"_contrib_quantized_{operator_name(node).lower()}"
                inputs = self._as_bytes(node.inputs[0])
                self._bytes[Output(node)] = _call(operator, f"quantized_{node.name}", inputs, **node.text)
            else:
                copy = Node(node.op, node.name, node.text, map(self._as_float, node.inputs), node.subgraphs)
                self._floats.update(zip(node.outputs, copy.outputs))
        return tuple(map(self._as_float, heads))

    def _as_float(self, value: Output) -> Output:
        if value not in self._floats:
            (self._floats[value],) = _call("_contrib_dequantize", value.node.name, self._bytes[value])
        return self._floats[value]

    def _as_bytes(self, value: Output) -> Graph:
        if value not in self._bytes:
            name, out_type = f"{value.name}_quantize", self._choices.out_type
            self._bytes[value] = _call("_contrib_quantize_v2", name, [self._floats[value]], out_type=out_type)
        return self._bytes[value]

    def _has_parameters(self, node: Node) -> bool:
        return all(x.node.op is None and x.name in self._choices.parameters for x in node.inputs[1:])

    def _starts_chain(self, node: Node) -> bool:
        name = operator_name(node)
        is_plain = (
            name == "Convolution" and len(node.attrs.kernel) == 2 and node.attrs.layout in (None, "NCHW")
        )
        is_layer = is_plain or name == "FullyConnected"
        return is_layer and self._has_parameters(node) and not self._choices.is_excluded(node)

    def _keeps_bytes(self, node: Node) -> bool:
        name, attrs = operator_name(node), node.attrs
        if name not in ("Pooling", "Flatten") or self._choices.is_excluded(node):
            return False
        is_bytes = node.inputs[0] not in self._floats
        if name == "Flatten":
            return is_bytes
        if attrs.pool_type == "avg" and (attrs.global_pool or math.prod(attrs.kernel) > _MOST_AVERAGED):
            return False
        is_plain = attrs.pool_type in ("max", "avg") and attrs.layout in (None, "NCHW")
        return is_plain and (is_bytes or (self._choices.pools_everything and len(attrs.kernel) == 2))

    def _chain(self, first: Node) -> list[Node]:
        """`first` and what can be fused into it: BatchNorm, a sum and an activation, in that order."""

        def is_norm(node: Node) -> bool:
            is_plain = operator_name(node) == "BatchNorm" and node.attrs.axis == 1
            return is_plain and len(node.outputs) == 1 and self._has_parameters(node)

        def is_sum(node: Node) -> bool:
            return operator_name(node) == SUMS[0]  # NumPy's sum may broadcast

        def is_activation(node: Node) -> bool:
            bounds = bounds_of(node) if operator_name(node) in ("Activation", "clip") else None
            return bounds is not None and bounds[0] == 0

        chain, is_dense = [first], operator_name(first) == "FullyConnected"
        for fits in (is_activation,) if is_dense else (is_norm, is_sum, is_activation):
            reader, *others = self._readers[Output(chain[-1])]
            if reader and not others and reader not in self._fused and fits(reader):
                if self._choices.is_excluded(reader):
                    break
                chain.append(reader)
        return chain

    def _fuse(self, chain: Sequence[Node]) -> None:
        first, result = chain[0], Output(chain[-1])
        subgraph, (data, *rest) = _subgraph(chain)
        added = [self._as_bytes(rest.pop()) for node in chain if operator_name(node) in SUMS]
        x, *ranges = self._as_bytes(data)
        arrays, text = list(map(self._as_float, rest)), _flags(chain)
        is_dense = operator_name(first) == "FullyConnected"
        if is_dense and self._choices.channel_wise:
            text["channel_wise_quantize"] = "true"
        elif is_dense:
            stored = [self._stored_form(source.node) for source in rest]
            arrays, ranges = (
                [item[0] for item in stored],
                [*ranges, *(end for item in stored for end in item[1:])],
            )
        stays_float = is_dense and not all(
            reader and self._starts_chain(reader) for reader in self._readers[result]
        )
        if stays_float:
            text["enable_float_output"] = "true"
        inputs = [
            x,
            *arrays,
            *(item[0] for item in added),
            *ranges,
            *(end for item in added for end in item[1:]),
        ]
        name = result.node.name if stays_float else f"quantized_{first.name}"
        outputs = Node(lookup(DENSE if is_dense else CONVOLUTION), name, text, inputs, [subgraph]).outputs
        if stays_float:
            self._floats[result] = outputs[0]
        else:
            self._bytes[result] = _call(
                "_contrib_requantize", f"{result.name}_requantize", outputs, out_type="auto"
            )

    def _stored_form(self, parameter: Node) -> Graph:
        if parameter not in self._stored:
            types = (dtypes.int8, dtypes.float32, dtypes.float32)
            shapes = (tuple(self._choices.parameters[parameter.name]), (1,), (1,))
            self._stored[parameter] = tuple(
                Output(
                    Node(
                        None,
                        parameter.name + suffix,
                        {"__dtype__": str(dtypes.code(dtype)), "__shape__": str(shape)},
                    )
                )
                for suffix, dtype, shape in zip(STORED_SUFFIXES, types, shapes)
            )
        return self._stored[parameter]


def _subgraph(chain: Sequence[Node]) -> tuple[Graph, list[Output]]:
    """A copy of `chain` on variables of its own, and the outputs that those stand for."""
    outer: list[Output] = []
    last: list[Output] = []
    for node in chain:
        sources = [source for source in node.inputs if source.node not in chain]
        variables = [Output(Node(None, f"{x.name}{len(outer) + i}", {})) for i, x in enumerate(sources)]
        last = [Output(Node(node.op, node.name, node.text, [*last, *variables]))]
        outer += sources
    return tuple(last), outer


def _flags(chain: Sequence[Node]) -> dict[str, str]:
    """The attributes by which MXNet knows what a subgraph holds."""
    flags = ["quantized"]
    for node in chain[1:]:
        if operator_name(chain[0]) == "FullyConnected":
            flags.append("with_eltwise")
        elif bounds_of(node) is not None:
            flags.append("with_postsum_act" if "with_sum" in flags else "with_act")
        else:
            flags.append("with_sum" if operator_name(node) in SUMS else "with_bn")
    return dict.fromkeys(flags, "true")


def _measured_output(node: Node) -> str | None:
    suffix = _SUFFIXES.get(operator_name(node))
    return node.name.removesuffix(suffix) if suffix and node.attrs.min_calib_range is None else None


def uncalibrated(heads: Graph) -> list[str]:
    """The outputs of the float graph whose ranges a quantized graph lacks."""
    return [name for node in nodes_of(heads) if (name := _measured_output(node))]


def calibrated(heads: Graph, ranges: Mapping[str, Bounds]) -> Graph:
    """A quantized graph with fixed `ranges`, in which fused layers write bytes themselves."""
    new: dict[Output, Output] = {}
    for node in nodes_of(heads):
        model, inputs, text = node, [new[source] for source in node.inputs], {}
        if (name := _measured_output(node)) is not None:
            require(name in ranges, f"calibration has not seen {name!r}")
            low, high = ranges[name]
            require(math.isfinite(high - low), f"calibration found NaN or inf in {name!r}")
            text = {"min_calib_range": f"{low:.9g}", "max_calib_range": f"{high:.9g}"}
            producer = inputs[0].node
            if operator_name(node) == "_contrib_requantize" and operator_name(producer) in (
                CONVOLUTION,
                DENSE,
            ):
                model, inputs = producer, list(producer.inputs)
        copy = Node(model.op, model.name, model.text | text, inputs, model.subgraphs)
        new.update(zip(node.outputs, copy.outputs))
    return tuple(new[head] for head in heads)
