"""Operators on bytes. MXNet's results saturate or round otherwise, so it is compared in the `int8` suite."""

from collections.abc import Iterator
from functools import partial

from benchmarks.operators.draw import Dense, chosen, constant, floats, positive, whole
from benchmarks.operators.workload import Growth, Workload, call

_timed = partial(call, alone="MXNet's integers are not exactly comparable")


def _bytes(*shape: int) -> Dense:
    return whole(*shape, low=-127, high=128, dtype="int8")


def workloads(n: int) -> Iterator[Workload]:
    shape, ends, one = (n, 64, 56, 56), (constant([-2]), constant([2])), constant([2])
    image, rows, weight = _bytes(*shape), _bytes(64 * n, 512), _bytes(512, 512)
    calibrated = {"min_calib_range": -2, "max_calib_range": 2}

    yield _timed("_contrib_quantize", floats(*shape), *ends)
    yield _timed("_contrib_quantize_v2", floats(*shape))
    yield _timed("_contrib_quantize_asym", floats(*shape))
    yield _timed("_contrib_dequantize", image, *ends)
    yield _timed("_contrib_requantize", whole(*shape, high=1 << 30, dtype="int32"), *ends)
    yield _timed("_contrib_calibrate_entropy", whole(8001, high=99), floats(8002), growth=Growth.CONSTANT)

    layer = {"kernel": (3, 3), "num_filter": 64, "no_bias": True}
    yield _timed("_contrib_quantized_conv", image, _bytes(64, 64, 3, 3), *ends * 2, **layer)
    yield _timed("_contrib_quantized_fully_connected", rows, weight, *ends * 2, num_hidden=512, no_bias=True)
    yield _timed("_contrib_quantized_pooling", image, *ends, kernel=(2, 2), stride=(2, 2))
    yield _timed("_contrib_quantized_act", image, *ends, act_type="relu")
    yield _timed("_contrib_quantized_batch_norm", image, *[positive(64)] * 4, *ends, **calibrated)
    yield _timed("_contrib_quantized_concat", image, image, *ends * 2, num_args=2)
    yield _timed("_contrib_quantized_elemwise_add", image, image, *ends * 2, **calibrated)
    yield _timed("_contrib_quantized_elemwise_mul", image, image, *ends * 2, **calibrated)
    yield _timed(
        "_contrib_quantized_embedding", whole(512 * n, high=512), weight, *ends, input_dim=512, output_dim=512
    )
    yield _timed("_contrib_quantized_flatten", image, *ends)
    yield _timed("_contrib_quantized_reshape", image, *ends, shape=(-1, 56))
    yield _timed("_contrib_quantized_transpose", image, *ends, axes=(0, 2, 3, 1))
    lstm = (whole(32 * n, 8, 64, high=256, dtype="uint8"), floats(8 * 64 * 65), *[floats(1, 8, 64)] * 2)
    yield _timed(
        "_contrib_quantized_rnn", *lstm, *[constant([128])] * 2, mode="lstm", state_size=64, num_layers=1
    )

    projected = floats(128, n, 3 * 256)
    yield _timed("_sg_mkldnn_selfatt_qk", projected, heads=4)
    yield _timed("_sg_mkldnn_selfatt_valatt", projected, floats(4 * n, 128, 128), heads=4)
    yield _timed("_sg_onednn_batch_dot", *[floats(4 * n, 128, 128)] * 2)

    yield _timed("_contrib_intgemm_maxabsolute", floats(*shape))
    yield _timed("_contrib_intgemm_prepare_data", floats(*shape), one)
    yield _timed("_contrib_intgemm_prepare_weight", floats(512 * n, 512), one)
    yield _timed("_contrib_intgemm_take_weight", _bytes(512 * n, 512), chosen(64 * n, 512 * n, "int32"))
    yield _timed("_contrib_intgemm_fully_connected", rows, weight, one, num_hidden=512, no_bias=True)
