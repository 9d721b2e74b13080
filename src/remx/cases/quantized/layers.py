"""Cases for the layers on bytes, in terms of the references of their float namesakes."""

import json
from functools import partial
from typing import Any

import numpy as np

from remx.cases.model import CASES, constant, indices, positive, sample
from remx.cases.notes import SATURATES
from remx.cases.quantized.model import (
    BYTES,
    NEWER,
    STEPS,
    dtype_for,
    ends,
    nearest,
    quantized_case,
    reach,
    real,
    signed,
    stored,
    unsigned,
    with_range,
)  # fmt: skip

_CALIBRATED = {"min_calib_range": -3, "max_calib_range": 4}
_SIGNED, _UNSIGNED = ends(-1, 2), ends(0, 3)
_WINDOW = {"kernel": (3, 3), "pad": (1, 1), "num_filter": 3}


def _float(op: str, *inputs: Any, **attrs: Any) -> Any:
    reference = CASES[op].reference
    assert reference is not None
    return reference(*(np.asarray(x, float) for x in inputs), **attrs)


def _gives(name: str) -> Any:
    return lambda dtype, enable_float_output=False, **_: (
        "float32" if enable_float_output else with_range(name)
    )


def _product(base: str) -> Any:
    def reference(x: Any, weight: Any, bias: Any, *ranges: Any, **attrs: Any) -> Any:
        unit = reach(*ranges[:2]) / np.iinfo(dtype_for(ranges[0])).max * reach(*ranges[2:4]) / 127
        sums = _float(base, x, weight, np.rint(bias * reach(*ranges[4:]) / 127 / unit), **attrs)
        return nearest(sums, "int32"), *np.array([[-unit], [unit]]) * STEPS["int32"]

    return reference


_PARAMETER_RANGES = (*ends(-3, 3), *ends(-0.51, 0.51))
quantized_case(
    "_contrib_quantized_conv",
    _product("Convolution"),
    result=_gives("int32"),
    samples=[
        sample(unsigned(1, 4, 4, 5), signed(3, 4, 3, 3), signed(3), *_UNSIGNED, *_PARAMETER_RANGES, **_WINDOW)
    ],
    refused=[sample((1, 4, 4, 5), signed(3, 4, 3, 3), signed(3), *_UNSIGNED, *_PARAMETER_RANGES, **_WINDOW)],
    differs={
        "all": "MXNet gives sums of uint8 the range of sums of int8, and adds the bias without rescaling it."
    },
)
quantized_case(
    "_contrib_quantized_fully_connected",
    _product("FullyConnected"),
    result=_gives("int32"),
    samples=[sample(signed(2, 5), signed(3, 5), signed(3), *_SIGNED, *_PARAMETER_RANGES, num_hidden=3)],
    refused=[sample(signed(2, 5), signed(3, 4), signed(3), *_SIGNED, *_PARAMETER_RANGES, num_hidden=3)],
    differs={"all": "MXNet rescales the bias a little differently, which moves a sum by a few units."},
)


def _keeping_range(op: str, function: Any, *choices: dict[str, Any], **differs: str) -> None:
    quantized_case(
        op,
        lambda x, low, high, **attrs: (nearest(function(x, **attrs), "int32"), low, high),
        dtypes=BYTES,
        result=lambda dtype, **_: with_range(dtype),
        samples=[sample((1, 2, 4, 5), *_SIGNED, **attrs) for attrs in choices],
        refused=[sample((1, 2, 4, 5), constant([0, 1], "float32"), _SIGNED[1], **choices[0])],
        differs=differs,
    )


_keeping_range(
    "_contrib_quantized_pooling",
    partial(_float, "Pooling"),
    {"kernel": (2, 2)},
    {"kernel": (3, 3), "pool_type": "avg"},
)
_keeping_range(
    "_contrib_quantized_act",
    lambda x, act_type: x.clip(0),
    {"act_type": "relu"},
    uint8="uint8 stays uint8. MXNet calls the result int8.",
)
_keeping_range("_contrib_quantized_flatten", lambda x: x.reshape(len(x), -1), {})
_keeping_range("_contrib_quantized_reshape", lambda x, shape: x.reshape(shape), {"shape": (-1, 5)}, **NEWER)
_keeping_range("_contrib_quantized_transpose", np.transpose, {"axes": (0, 2, 3, 1)}, **NEWER)
_keeping_range(
    "_npx_quantized_reshape", lambda x, newshape: x.reshape(newshape), {"newshape": (-1, 5)}, **NEWER
)
_keeping_range("_npx_quantized_transpose", np.transpose, {"axes": (0, 2, 3, 1)}, **NEWER)

quantized_case(
    "_contrib_quantized_embedding",
    lambda rows, table, low, high, **_: (table[rows.astype(int)], low, high),
    result=_gives("int8"),
    samples=[sample(indices(2, 3, below=5), signed(5, 4), *_SIGNED, input_dim=5, output_dim=4)],
    refused=[sample(indices(2, 3, below=5), unsigned(5, 4), *_SIGNED, input_dim=5, output_dim=4)],
)


def _pair(x: Any, y: Any, *ranges: Any) -> tuple[Any, Any]:
    return real(x, *ranges[:2]), real(y, *ranges[2:])


_BOTH = (signed(2, 3), unsigned(2, 3), *_SIGNED, *_UNSIGNED)
_UNEQUAL = (signed(2, 3), unsigned(3, 3), *_SIGNED, *_UNSIGNED)
quantized_case(
    "_contrib_quantized_concat",
    lambda *inputs, **_: stored(np.hstack(_pair(*inputs)), "int8", -1, 3.1),
    result=_gives("int8"),
    samples=[sample(*_BOTH[:4], *ends(0, 3.1), num_args=2)],
    refused=[sample(*_UNEQUAL, num_args=2)],
)
for _name, _combine, _difference in (
    ("add", np.add, "The exact sum is rounded once. MXNet's can be a step away."),
    ("mul", np.multiply, "MXNet runs it only inside a graph."),
):
    quantized_case(
        f"_contrib_quantized_elemwise_{_name}",
        lambda *inputs, combine=_combine, **_: stored(combine(*_pair(*inputs)), "int8", -3, 4),
        result=_gives("int8"),
        samples=[sample(*_BOTH, **_CALIBRATED)],
        refused=[sample(*_UNEQUAL)],
        differs={"all": _difference},
    )


def _normalized(x: Any, gamma: Any, beta: Any, mean: Any, variance: Any) -> Any:
    return (((x.T.swapaxes(-1, -2) - mean) / np.sqrt(variance + 1e-3)) * gamma + beta).swapaxes(-1, -2).T


quantized_case(
    "_contrib_quantized_batch_norm",
    lambda x, *rest, **_: stored(_normalized(real(x, *rest[4:]), *rest[:4]), "int8", -3, 4),
    result=_gives("int8"),
    samples=[
        sample(signed(2, 3, 2, 2), (3,), (3,), (3,), positive(3), *_SIGNED, fix_gamma=False, **_CALIBRATED)
    ],
    refused=[sample(signed(2, 3, 2, 2), (2,), (3,), (3,), positive(3), *_SIGNED, **_CALIBRATED)],
)
_LSTM = (unsigned(3, 2, 2), (48,), (1, 2, 2), (1, 2, 2), constant([60.0]), constant([120.0]))
quantized_case(
    "_contrib_quantized_rnn",
    lambda x, *rest, **attrs: _float("RNN", (x - rest[4]) / rest[3], *rest[:3], training=False, **attrs),
    samples=[sample(*_LSTM, mode="lstm", state_size=2, num_layers=1)],
    refused=[sample(*_LSTM, mode="gru", state_size=2, num_layers=1)],
    differs={"all": "Only the input is quantized. The weights and states stay in float32."},
)


def _two_ways(op: str, base: str, *shapes: tuple[int, ...], **given: Any) -> None:
    def reference(*inputs: Any, quantized: bool = False, **_: Any) -> Any:
        count = len(shapes)
        reals = map(real, inputs, inputs[count::2], inputs[count + 1 :: 2]) if quantized else inputs
        return _float(base, *reals, **given)

    as_bytes = [*(signed(*shape) for shape in shapes), *_SIGNED * len(shapes)]
    quantized_case(
        op,
        reference,
        samples=[
            sample(*shapes, **given),
            sample(*as_bytes, quantized=True, enable_float_output=True, **given),
        ],
        refused=[sample(*as_bytes[: len(shapes)], **given)],
        differs={"all": "MXNet runs it only inside a graph."},
    )


_two_ways("_sg_mkldnn_selfatt_qk", "_contrib_interleaved_matmul_selfatt_qk", (3, 2, 12), heads=2)
_two_ways(
    "_sg_mkldnn_selfatt_valatt", "_contrib_interleaved_matmul_selfatt_valatt", (3, 2, 12), (4, 3, 3), heads=2
)
_two_ways("_sg_onednn_batch_dot", "batch_dot", (2, 3, 4), (2, 5, 4), transpose_b=True)


def _fused(op: str, base: str, x: tuple[int, ...], weight: tuple[int, ...], flag: str, **given: Any) -> None:
    """The case of a layer and a ReLU, which users meet only in files."""

    def call(mx: Any, F: Any, *inputs: Any, **attrs: Any) -> Any:
        layer = getattr(mx.sym, base)(*map(mx.sym.var, "xwb"), **given)
        inner = json.loads(mx.sym.Activation(layer, act_type="relu").tojson())
        nodes: list[Any] = [{"op": "null", "name": f"x{i}", "inputs": []} for i in range(len(inputs))]
        text = {key: str(value) for key, value in {flag: True, **attrs}.items()}
        wiring = [[i, 0, 0] for i in range(len(inputs))]
        nodes.append({"op": op, "name": "fused", "attrs": text, "inputs": wiring, "subgraphs": [inner]})
        heads = [[len(inputs), i, 0] for i in range(3 if attrs else 1)]
        outer = {
            "nodes": nodes,
            "arg_nodes": list(range(len(inputs))),
            "heads": heads,
            "attrs": inner["attrs"],
        }
        graph = mx.sym.load_json(json.dumps(outer))
        if F is mx.sym:
            return list(graph(**{f"x{i}": value for i, value in enumerate(inputs)}))
        found = mx.nd.CachedOp(graph)(*inputs)
        return found if attrs else [found]

    def reference(x: Any, weight: Any, bias: Any, *ranges: Any, **_: Any) -> Any:
        if not ranges:
            return np.maximum(_float(base, x, weight, bias, **given), 0)
        top = np.abs(weight).max(tuple(range(1, weight.ndim)), keepdims=True)
        whole, steps = nearest(weight / top * STEPS["int8"], "int8"), top / STEPS["int8"]
        return stored(
            np.maximum(_float(base, real(x, *ranges), whole * steps, bias, **given), 0), "uint8", 0, 9
        )

    options = {"quantized": True, "min_calib_range": 0, "max_calib_range": 9}
    options |= {"channel_wise_quantize": True} if base == "FullyConnected" else {}
    quantized_case(
        op,
        reference,
        call=call,
        result=lambda dtype, **attrs: with_range("uint8") if attrs else "float32",
        samples=[sample(x, weight, (3,)), sample(signed(*x), weight, (3,), *_SIGNED, **options)],
        refused=[sample(x, weight, (4,))],
        differs={"all": SATURATES},
    )


_fused("_sg_mkldnn_conv", "Convolution", (1, 2, 4, 5), (3, 2, 3, 3), "with_act", **_WINDOW)
_fused("_sg_mkldnn_fully_connected", "FullyConnected", (2, 12), (3, 12), "with_eltwise", num_hidden=3)
