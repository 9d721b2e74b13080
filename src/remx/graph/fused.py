"""MXNet's fused layers: a convolution or dense layer and what follows it, kept as a node's subgraph."""

from __future__ import annotations

import math
from collections.abc import Mapping
from dataclasses import dataclass

import torch
from torch import Tensor

from remx.core import dtypes, quantized
from remx.core.dtypes import DType
from remx.core.errors import require
from remx.graph.symbolic import Node
from remx.registry import Attrs, PointwiseOp

CONVOLUTION, DENSE = "_sg_mkldnn_conv", "_sg_mkldnn_fully_connected"
FIRST_OPERATORS = {CONVOLUTION: "Convolution", DENSE: "FullyConnected"}
SUMS = ("elemwise_add", "_npi_add")
STATISTICS = ("gamma", "beta", "moving_mean", "moving_var")
_NEVER_NEGATIVE = ("relu", "sigmoid", "softrelu", "square", "sqrt", "exp", "abs")

Bounds = tuple[float, float]
UNBOUNDED: Bounds = (-math.inf, math.inf)


def operator_name(node: Node) -> str:
    return "null" if node.op is None else node.op.name


def _function_name(node: Node) -> str:
    return getattr(node.attrs, "act_type", operator_name(node))


def bounds_of(node: Node) -> Bounds | None:
    """What an activation clips to, if that is all it does."""
    if _function_name(node) == "relu":
        return 0, math.inf
    is_clip = operator_name(node) == "clip" and node.attrs.a_min <= node.attrs.a_max
    return (node.attrs.a_min, node.attrs.a_max) if is_clip else None


@dataclass(frozen=True)
class FusedLayer:
    """`product`, perhaps a `norm`, and then `steps`: activations and at most one sum with a further input."""

    attrs: Attrs
    product: Node
    norm: Node | None
    steps: tuple[Node, ...]

    @classmethod
    def of(cls, name: str, attrs: Attrs) -> FusedLayer:
        """What a node of the operator `name` does."""
        graphs = list(getattr(attrs, "subgraphs", ()))
        require(len(graphs) == 1 and len(graphs[0]) == 1, "it needs one subgraph with one output")
        chain = [graphs[0][0].node]
        while calls := [source.node for source in chain[0].inputs if source.node.op is not None]:
            require(len(calls) == 1, f"its subgraph branches at {chain[0]!r}")
            chain.insert(0, calls[0])
        product, *steps = chain
        first = FIRST_OPERATORS[name]
        require(operator_name(product) == first, f"its subgraph starts with {product!r}, not with {first}")
        norm = (
            steps.pop(0) if steps and name == CONVOLUTION and operator_name(steps[0]) == "BatchNorm" else None
        )
        others = [
            x
            for x in steps
            if len(x.inputs) > 1 or not isinstance(x.op and x.op.resolve(x.attrs), PointwiseOp)
        ]
        require(
            len(others) <= 1 and all(operator_name(node) in SUMS for node in others),
            f"only activations and one sum can be fused, but its subgraph has {others}",
        )
        require(norm is None or norm.attrs.axis == 1, "its BatchNorm must be along axis 1")
        require(
            getattr(product.attrs, "layout", None) not in ("NWC", "NHWC", "NDHWC"), "channels must come first"
        )
        return cls(attrs, product, norm, tuple(steps))

    @property
    def has_sum(self) -> bool:
        return any(operator_name(node) in SUMS for node in self.steps)

    @property
    def stores_bytes(self) -> bool:
        """Whether its weight and bias come as int8. Otherwise they are float32, and quantized here."""
        is_dense = operator_name(self.product) == "FullyConnected"
        return self.attrs.quantized and is_dense and not self.attrs.channel_wise_quantize

    @property
    def parameter_names(self) -> list[str]:
        own = ["weight"] if self.product.attrs.no_bias else ["weight", "bias"]
        ranges = [f"{end}_{name}" for name in own for end in ("min", "max")] if self.stores_bytes else []
        return [*own, *(STATISTICS if self.norm else ()), *ranges]

    @property
    def input_names(self) -> list[str]:
        arrays = [name for name in self.parameter_names if not name.startswith(("min_", "max_"))]
        names = ["data", *arrays, *["sum"] * self.has_sum]
        if self.attrs.quantized:
            names += ["min_data", "max_data", *self.parameter_names[len(arrays) :]]
            names += ["min_sum", "max_sum"] * self.has_sum
        return names

    @property
    def calibration(self) -> Bounds | None:
        ends = self.attrs.min_calib_range, self.attrs.max_calib_range
        return None if None in ends else ends

    @property
    def dtype(self) -> DType:
        """That of the result."""
        if not self.attrs.quantized or self.attrs.enable_float_output:
            return dtypes.float32
        if self.calibration is None:
            return dtypes.int32
        last = self.steps[-1] if self.steps else self.product
        unsigned = _function_name(last) in _NEVER_NEGATIVE or (bounds_of(last) or UNBOUNDED)[0] >= 0
        return dtypes.uint8 if unsigned else dtypes.int8

    def real_parameters(self, given: Mapping[str, Tensor]) -> tuple[Tensor, Tensor]:
        """The float32 weight and bias, with the normalization folded in."""
        weight = given["weight"]
        bias = given["bias"].reshape(-1) if "bias" in given else weight.new_zeros(len(weight))
        if self.norm is None:
            return weight, bias
        gamma, beta, mean, variance = (given[name] for name in STATISTICS)
        scale = (variance + self.norm.attrs.eps).rsqrt() * (1 if self.norm.attrs.fix_gamma else gamma)
        return weight * scale.reshape(-1, *[1] * (weight.ndim - 1)), (bias - mean) * scale + beta

    def integer_parameters(self, given: Mapping[str, Tensor]) -> tuple[Tensor, Tensor, Tensor]:
        """The int8 weight; and for each output channel the weight's step and the float32 bias."""
        if not self.stores_bytes:
            weight, bias = self.real_parameters(given)
            return *quantized.by_row(weight), bias
        weight = given["weight"]
        steps = quantized.step(dtypes.int8, given["min_weight"], given["max_weight"]).expand(len(weight))
        if "bias" not in given:
            return weight, steps, torch.zeros_like(steps)
        return (
            weight,
            steps,
            quantized.to_real(given["bias"].reshape(-1), given["min_bias"], given["max_bias"]),
        )

    def stored(self, real: Tensor) -> tuple[Tensor, ...]:
        """The node's outputs, given the real values of its result."""
        if self.dtype is dtypes.float32:
            return (real,)
        if self.calibration is None:
            return quantized.to_wide_integers(real)
        return quantized.to_integers(real, self.dtype, *quantized.range_of(real, *self.calibration))
