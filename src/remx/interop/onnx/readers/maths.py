"""Pointwise functions, reductions and products."""

from __future__ import annotations

import math
from functools import reduce

import numpy as np

from remx.core.errors import require
from remx.graph.symbolic import Output
from remx.interop.onnx.reading import Step, reads

_UNARY = {
    **{
        name.title(): name
        for name in ("abs", "ceil", "floor", "exp", "log", "sqrt", "erf", "sign", "reciprocal")
    },
    **{
        name.title(): name
        for name in ("sin", "cos", "tan", "sinh", "cosh", "tanh", "sigmoid", "relu", "softsign")
    },
    **{f"A{name}": f"arc{name}" for name in ("sin", "cos", "tan", "sinh", "cosh", "tanh")},
    "Neg": "negative",
    "Mish": "mish",
    "IsNaN": "_npi_isnan",
    "Not": "_npi_logical_not",
    "BitwiseNot": "_npi_bitwise_not",
    "Det": "_linalg_det",
}
# The operator for two arrays, and those for a number on the right and on the left.
_BINARY = {
    "Add": ("broadcast_add", "_plus_scalar", "_plus_scalar"),
    "Sub": ("broadcast_sub", "_minus_scalar", "_rminus_scalar"),
    "Mul": ("broadcast_mul", "_mul_scalar", "_mul_scalar"),
    "Div": ("broadcast_div", "_div_scalar", "_rdiv_scalar"),
    "Pow": ("broadcast_power", "_power_scalar", "_rpower_scalar"),
}
_TESTS = {
    "Equal": "_npi_equal",
    "Greater": "_npi_greater",
    "GreaterOrEqual": "_npi_greater_equal",
    "Less": "_npi_less",
    "LessOrEqual": "_npi_less_equal",
    "Xor": "_npi_not_equal",
    "And": "_npi_multiply",  # of booleans
    "Or": "_npi_add",
    **{f"Bitwise{name.title()}": f"_npi_bitwise_{name}" for name in ("and", "or", "xor")},
    "Where": "_npi_where",
}
_FOLDS = {
    "Sum": "broadcast_add",
    "Mean": "broadcast_add",
    "Max": "broadcast_maximum",
    "Min": "broadcast_minimum",
}


@reads(*_UNARY, *_TESTS)
def _(step: Step) -> Output:
    return step((_UNARY | _TESTS)[step.node.op_type], *step.inputs)


@reads(*_BINARY)
def _(step: Step) -> Output:
    arrays, *with_number = _BINARY[step.node.op_type]
    for position, op in zip((1, 0), with_number):
        if (number := step.constant(position)) is not None and number.ndim == 0:
            return step(op, step[1 - position], scalar=number.item())
    right = step[1] if step.dtype(1) == step.dtype(0) else step("Cast", step[1], dtype=step.dtype(0))
    if step.get("axis") is not None:  # before version 7, where the right side starts
        for _ in range(len(step.dims(0)) - len(step.dims(1)) - step.axis(0)):
            right = step("expand_dims", right, axis=-1)
    return step(arrays, step[0], right)


@reads("Mod")
def _(step: Step) -> Output:
    if not step.get("fmod"):
        return step("broadcast_mod", *step.inputs)
    rest = step("broadcast_mod", *(step("abs", x) for x in step.inputs))
    return step("broadcast_mul", rest, step("sign", step[0]))


@reads(*_FOLDS)
def _(step: Step) -> Output:
    total = reduce(lambda left, right: step(_FOLDS[step.node.op_type], left, right), step.inputs)
    return step("_div_scalar", total, scalar=len(step.inputs)) if step.node.op_type == "Mean" else total


@reads("Clip")
def _(step: Step) -> Output:
    if any(step.has(position) and step.constant(position) is None for position in (1, 2)):
        raised = step("broadcast_maximum", step[0], step[1]) if step.has(1) else step[0]
        return step("broadcast_minimum", raised, step[2]) if step.has(2) else raised
    low, high = (np.ravel(step.get(*bound))[0] for bound in (("min", -math.inf, 1), ("max", math.inf, 2)))
    if step.dtype().kind == "f":
        return step("clip", step[0], a_min=min(low, high), a_max=high)
    limits = np.iinfo(step.dtype())
    return step("clip", step[0], a_min=max(min(low, high), limits.min), a_max=min(high, limits.max))


@reads("Round")
def _(step: Step) -> Output:
    return step("_npi_around", step[0])


reads("Softplus")(lambda step: step("Activation", step[0], act_type="softrelu"))
reads("LeakyRelu")(lambda step: step("LeakyReLU", step[0], act_type="leaky", slope=step.get("alpha", 0.01)))
reads("Elu")(lambda step: step("LeakyReLU", step[0], act_type="elu", slope=step.get("alpha", 1.0)))
reads("HardSwish")(lambda step: step("elemwise_mul", step[0], step("hard_sigmoid", step[0], alpha=1 / 6)))


@reads("HardSigmoid")
def _(step: Step) -> Output:
    return step("hard_sigmoid", step[0], alpha=step.get("alpha", 0.2), beta=step.get("beta", 0.5))


@reads("Selu")
def _(step: Step) -> Output:
    unscaled = step("LeakyReLU", step[0], act_type="elu", slope=step.get("alpha", 1.6732632423543772))
    return step("_mul_scalar", unscaled, scalar=step.get("gamma", 1.0507009873554805))


@reads("Gelu")
def _(step: Step) -> Output:
    step.require(approximate="none")
    return step("LeakyReLU", step[0], act_type="gelu")


@reads("PRelu")
def _(step: Step) -> Output:
    if step.opset < 7:  # one slope per channel
        return step("LeakyReLU", *step.inputs, act_type="prelu")
    below = step("broadcast_mul", step("_minimum_scalar", step[0], scalar=0), step[1])
    return step("elemwise_add", step("relu", step[0]), below)


@reads("Softmax", "LogSoftmax")
def _(step: Step) -> Output:
    op = "softmax" if step.node.op_type == "Softmax" else "log_softmax"
    axis = step.get("axis", -1 if step.opset >= 13 else 1)
    if step.opset >= 13 or axis in (-1, len(step.dims()) - 1):
        return step(op, step[0], axis=axis)
    # Older versions take all axes from `axis` on together.
    rows = step("Reshape", step[0], shape=(0,) * step.axis(1) + (-1,))
    return step("reshape_like", step(op, rows), step[0])


# What comes before the reduction, the reduction, and what comes after it.
_REDUCTIONS = {
    **{f"Reduce{name.title()}": (None, name, None) for name in ("sum", "mean", "prod", "max", "min")},
    "ReduceL1": ("abs", "sum", None),
    "ReduceL2": ("square", "sum", "sqrt"),
    "ReduceSumSquare": ("square", "sum", None),
    "ReduceLogSum": (None, "sum", "log"),
}


def _reduce(step: Step, op: str, data: Output, keepdims: bool) -> Output:
    axes = tuple(step.get("axes", (), 1))
    return (
        data
        if step.get("noop_with_empty_axes") and not axes
        else step(op, data, axis=axes, keepdims=keepdims)
    )


@reads(*_REDUCTIONS)
def _(step: Step) -> Output:
    before, op, after = _REDUCTIONS[step.node.op_type]
    result = _reduce(step, op, step(before, step[0]) if before else step[0], bool(step.get("keepdims", 1)))
    return step(after, result) if after else result


@reads("ReduceLogSumExp")
def _(step: Step) -> Output:
    shifted = step("exp", step("broadcast_sub", step[0], _reduce(step, "max", step[0], True)))
    keepdims = bool(step.get("keepdims", 1))
    total = step("log", _reduce(step, "sum", shifted, keepdims))
    return step("elemwise_add", total, _reduce(step, "max", step[0], keepdims))


@reads("ArgMax", "ArgMin")
def _(step: Step) -> Output:
    step.require(select_last_index=0)
    op = f"_npi_{step.node.op_type.lower()}"
    return step(op, step[0], axis=step.get("axis", 0), keepdims=bool(step.get("keepdims", 1)))


@reads("TopK")
def _(step: Step) -> list[Output]:
    order = {"axis": step.get("axis", -1), "is_ascend": not step.get("largest", 1)}
    count = np.ravel(step.get("k", None, 1))[0]
    return step.several("topk", step[0], k=count, ret_typ="both", dtype="int64", **order)


@reads("CumSum")
def _(step: Step) -> Output:
    step.require(exclusive=0, reverse=0)
    return step("cumsum", step[0], axis=np.ravel(step.get("axis", None, 1))[0])


reads("MatMul")(lambda step: step("_npi_matmul", *step.inputs))


@reads("Einsum")
def _(step: Step) -> Output:
    equation = step.get("equation").replace(" ", "")
    # An operand without letters is 0-d, and so has one axis here.
    terms = equation.partition("->")[0].split(",")
    require(len(terms) == len(step.inputs), f"{equation!r} does not name {len(step.inputs)} inputs")
    operands = [x if term else step("_np_reshape", x, newshape=()) for x, term in zip(step.inputs, terms)]
    return step("_npi_einsum", *operands, subscripts=equation)


@reads("Gemm")
def _(step: Step) -> Output:
    step.require_rank(2)
    alpha, beta, transposed = step.get("alpha", 1.0), step.get("beta", 1.0), bool(step.get("transB"))
    if transposed and not step.get("transA") and alpha == beta == 1 and step.constant(1) is not None:
        units = step.size(1, 0)
        if not step.has(2) or step.dims(2) == (units,):
            return step("FullyConnected", *step.inputs, num_hidden=units, no_bias=not step.has(2))
    flags = {"transpose_a": bool(step.get("transA")), "transpose_b": transposed}
    result = step("_linalg_gemm2", step[0], step[1], alpha=alpha, **flags)
    return step("broadcast_add", result, step("_mul_scalar", step[2], scalar=beta)) if step.has(2) else result
