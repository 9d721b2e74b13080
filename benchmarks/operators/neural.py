"""Neural network operators, at the shapes of real layers."""

from collections.abc import Iterator

from benchmarks.operators.draw import Dense, constant, floats, positive, shares, weights, whole
from benchmarks.operators.workload import GPU_ONLY, NOT_IN_MXNET, SYMBOL_ONLY, Workload, call

_SAME = {"kernel": (3, 3), "pad": (1, 1)}


def _convolution(n: int) -> Iterator[Workload]:
    def layer(
        name: str, label: str, data: tuple[int, ...], weight: tuple[int, ...], **attributes: object
    ) -> Workload:
        inputs = floats(*data), weights(*weight), floats(weight[0])
        return call(name, *inputs, label=label, num_filter=weight[0], **{"kernel": weight[2:], **attributes})

    yield layer("Convolution", "3x3", (4 * n, 64, 56, 56), (64, 64, 3, 3), pad=(1, 1))
    yield layer("Convolution", "1x1", (4 * n, 512, 28, 28), (128, 512, 1, 1))
    yield layer("Convolution", "stem", (4 * n, 3, 224, 224), (64, 3, 7, 7), stride=(2, 2), pad=(3, 3))
    yield layer("Convolution", "depthwise", (4 * n, 144, 56, 56), (144, 1, 3, 3), pad=(1, 1), num_group=144)
    yield layer("Convolution", "1-D", (32 * n, 64, 256), (64, 64, 3), dilate=(2,))
    yield layer("Convolution", "3-D", (n, 64, 8, 28, 28), (64, 64, 3, 3, 3), pad=(1, 1, 1))
    yield layer("Convolution_v1", "", (2 * n, 64, 56, 56), (64, 64, 3, 3), pad=(1, 1))
    yield call(
        "Deconvolution", floats(4 * n, 128, 28, 28), weights(128, 64, 4, 4),
        kernel=(4, 4), stride=(2, 2), pad=(1, 1), num_filter=64,
    )  # fmt: skip
    yield call("FullyConnected", floats(128 * n, 768), weights(3072, 768), floats(3072), num_hidden=3072)

    maps, offsets, filters = floats(n, 128, 28, 28), floats(n, 18, 28, 28), weights(128, 128, 3, 3)
    deformable = {**_SAME, "num_filter": 128, "no_bias": True}
    yield call("_contrib_DeformableConvolution", maps, offsets, filters, **deformable)
    mask = floats(n, 9, 28, 28, low=0)
    yield call("_contrib_ModulatedDeformableConvolution", maps, offsets, mask, filters, **deformable)
    yield call("im2col", maps, **_SAME)
    yield call("col2im", floats(n, 128 * 9, 28 * 28), output_size=(28, 28), **_SAME)
    yield call("Correlation", maps, maps, max_displacement=4, pad_size=4)


def _pooling_and_resizing(n: int) -> Iterator[Workload]:
    large, maps = floats(2 * n, 64, 112, 112), floats(2 * n, 256, 28, 28)
    yield call("Pooling", large, label="max", stride=(2, 2), **_SAME)
    yield call("Pooling", large, label="average", pool_type="avg", kernel=(2, 2), stride=(2, 2))
    yield call("Pooling", floats(8 * n, 2048, 7, 7), label="global", pool_type="avg", global_pool=True)
    yield call("Pooling", floats(n, 64, 8, 56, 56), label="3-D", kernel=(2, 2, 2), stride=(2, 2, 2))
    yield call("Pooling_v1", large, stride=(2, 2), **_SAME)
    yield call("_contrib_AdaptiveAvgPooling2D", floats(n, 512, 60, 60), output_size=(6, 6))
    yield call("_contrib_BilinearResize2D", maps, height=56, width=56)
    yield call("UpSampling", maps, label="nearest", scale=2, sample_type="nearest")
    yield call(
        "UpSampling", floats(2 * n, 64, 28, 28), weights(64, 1, 4, 4),
        label="bilinear", scale=2, sample_type="bilinear", num_filter=64, num_args=2,
    )  # fmt: skip

    images, transforms, size = floats(8 * n, 32, 64, 64), floats(8 * n, 6), (64, 64)
    yield call("BilinearSampler", images, floats(8 * n, 2, *size))
    yield call("GridGenerator", floats(32 * n, 6), transform_type="affine", target_shape=(128, 128))
    yield call(
        "SpatialTransformer", images, transforms,
        target_shape=size, transform_type="affine", sampler_type="bilinear",
    )  # fmt: skip


def _normalization(n: int) -> Iterator[Workload]:
    maps, scale, shift = floats(8 * n, 64, 56, 56), positive(64), floats(64)
    batch_norm = (maps, scale, shift, shift, scale)
    for name in ("BatchNorm", "_contrib_BatchNormWithReLU"):
        yield call(name, *batch_norm, fix_gamma=False)
    yield call("BatchNorm_v1", *batch_norm, fix_gamma=False, alone=SYMBOL_ONLY)
    yield call("_contrib_SyncBatchNorm", *batch_norm, fix_gamma=False, key="benchmark")
    yield call("InstanceNorm", maps, scale, shift)
    yield call("GroupNorm", maps, positive(32), floats(32), num_groups=32)
    yield call("LayerNorm", floats(8 * n, 128, 768), positive(768), floats(768))
    yield call("L2Normalization", floats(2048 * n, 512), label="embeddings")
    yield call("L2Normalization", floats(n, 512, 38, 38), label="channels", mode="channel")
    yield call("LRN", floats(4 * n, 96, 55, 55), nsize=5)
    yield call("Dropout", floats(1024 * n, 1024), mode="always", random=True)


def _softmax_and_losses(n: int) -> Iterator[Workload]:
    rows = 1024 * n
    scores, classes = floats(rows, 1000, low=-4, high=4), whole(rows, high=1000)
    yield from (call(name, scores) for name in ("softmax", "log_softmax", "softmin", "SoftmaxActivation"))
    yield from (
        call(name, scores, classes) for name in ("SoftmaxOutput", "SVMOutput", "softmax_cross_entropy")
    )
    for name in ("masked_softmax", "masked_log_softmax"):
        yield call(name, scores, whole(rows, 1000, high=4), alone=NOT_IN_MXNET)
    for kind in ("Linear", "Logistic", "MAE"):
        yield call(f"{kind}RegressionOutput", scores, scores)
    yield call("CTCLoss", floats(150, 32 * n, 29), whole(32 * n, 40, low=1, high=29))


def _sequences(n: int) -> Iterator[Workload]:
    def recurrent(mode: str, gates: int, states: list[Dense]) -> Workload:
        parameters = floats(gates * 256 * (256 + 256 + 2), low=-1 / 16, high=1 / 16)
        steps = floats(35 * n, 32, 256)
        return call("RNN", steps, parameters, *states, label=mode, mode=mode, state_size=256, num_layers=1)

    yield recurrent("lstm", 4, 2 * [floats(1, 32, 256)])
    yield recurrent("gru", 3, [floats(1, 32, 256)])

    one, two, three = (floats(128, 4 * n, parts * 768) for parts in (1, 2, 3))
    attention = shares(4 * n * 12, 128, 128)
    yield call("_contrib_interleaved_matmul_selfatt_qk", three, heads=12)
    yield call("_contrib_interleaved_matmul_selfatt_valatt", three, attention, heads=12)
    yield call("_contrib_interleaved_matmul_encdec_qk", one, two, heads=12)
    yield call("_contrib_interleaved_matmul_encdec_valatt", two, attention, heads=12)

    steps, scores, gaps = floats(n, 512, 4, 64), floats(n, 512, 4, 33), constant([1, 1, 2, 2])
    for name, inputs in (
        ("score", (steps, steps, gaps)),
        ("context", (scores, steps, gaps)),
        ("mask_like", (scores, gaps, whole(n, low=256, high=512))),
    ):
        yield call(f"_contrib_sldwin_atten_{name}", *inputs, w=16, symmetric=True, alone=NOT_IN_MXNET)
    yield call("_contrib_dynamic_reshape", steps, constant([0, -1]), alone=NOT_IN_MXNET)

    batch, kinds, events = 32 * n, 8, 200
    yield call(
        "_contrib_hawkesll", positive(batch, kinds), floats(kinds, low=0.1, high=0.5), positive(kinds),
        positive(batch, kinds), positive(batch, events), whole(batch, events, high=kinds, dtype="int32"),
        whole(batch, low=100, high=events), constant(batch * [2 * events]),
    )  # fmt: skip
    yield call(
        "_contrib_count_sketch", floats(512 * n, 2048), whole(1, 2048, high=1024),
        lambda random: 2 * whole(1, 2048, high=2)(random) - 1, out_dim=1024, alone=GPU_ONLY,
    )  # fmt: skip


def _control_flow(n: int) -> Iterator[Workload]:
    """The functions that these run are in `jobs.control_flow`."""
    state, weight = floats(32, 256), weights(256, 256)
    yield call("_foreach", floats(35 * n, 32, 256), state, weight)
    yield call("_while_loop", constant([0]), state, weight, steps=35 * n)
    yield call("_cond", constant([1]), floats(1024 * n, 256), weight)
    yield call("Custom", floats(1024 * n, 1024), op_type="benchmark_square")


def workloads(n: int) -> Iterator[Workload]:
    for family in (
        _convolution,
        _pooling_and_resizing,
        _normalization,
        _softmax_and_losses,
        _sequences,
        _control_flow,
    ):
        yield from family(n)
