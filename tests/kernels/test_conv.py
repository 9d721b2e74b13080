"""Convolution kernels on seeded random shapes, against sums in float64."""

import random
from dataclasses import replace

import numpy as np
import pytest
import torch

from remx.core.errors import MXNetError
from remx.kernels import jit
from remx.kernels.conv import ConvSpec, PointwiseDepthwise, fuse_depthwise, select_convolution
from remx.kernels.conv.winograd import Winograd, grids
from remx.kernels.epilogue import PER_CHANNEL, Epilogue, Extra
from remx.kernels.target import AVX2
from remx.scalar.expr import variable
from remx.scalar.functions import maximum, sqrt

X, Y, Z = map(variable, range(3))
KINDS = ["pointwise", "direct", "planar", "depthwise", "winograd"]
UNTOUCHED = 7.0


def draw_spec(kind, rng):
    def pair(*options):
        return rng.choice(options), rng.choice(options)

    def count():
        return rng.choice([1, 3, 8, 16, 24, 33, 64, rng.randint(1, 90)])

    groups = rng.choice([1, 1, 2, 3])
    fields = {"kernel": pair(1, 2, 3, 3, 5, 7, 11), "stride": pair(1, 1, 2, 3), "pad": pair(0, 1, 1, 2, 6)}
    fields |= {"dilation": pair(1, 1, 1, 2, 3), "winograd": False}
    channels, filters = count(), count()
    if kind == "pointwise":
        fields |= {"kernel": (1, 1), "pad": (0, 0), "prologue": rng.choice([None, maximum(X * Y + Z, 0)])}
    elif kind == "planar":
        channels, fields["planar"] = rng.randint(1, 4), True
    elif kind == "depthwise":
        groups, channels, filters = count(), 1, 1
    elif kind == "winograd":
        groups, kernel = 1, rng.choice([(3, 3), (3, 3), (3, 3), (5, 5), (1, 7), (7, 1), (3, 1), (2, 4)])
        fields |= {"kernel": kernel, "stride": (1, 1), "dilation": (1, 1)}
    channels, filters = groups * channels, groups * filters
    height, width = (
        max((taps - 1) * gap + 1 - 2 * pad, 1) + rng.choice([0, 2, rng.randint(0, 26)])
        for taps, gap, pad in zip(fields["kernel"], fields["dilation"], fields["pad"])
    )
    fields["input_stride"] = channels + (0 if kind == "planar" else rng.choice([0, 5]))
    fields["output_stride"] = filters + rng.choice([0, 3])
    return ConvSpec(rng.randint(1, 3), height, width, channels, filters, groups=groups, **fields)


def draw_epilogue(spec, rng):
    """An epilogue, and the same formula in NumPy."""
    bias, residual = rng.random() < 0.7, Extra(rng.choice([spec.output_stride, spec.filters + 1]))
    return rng.choice(
        [
            (Epilogue(bias), lambda x: x),
            (Epilogue(bias, maximum(X + Y, 0), (residual,)), lambda x, y: np.maximum(x + y, 0)),
            (
                Epilogue(bias, X * Y + sqrt(abs(Z)), (PER_CHANNEL, residual)),
                lambda x, y, z: x * y + np.sqrt(abs(z)),
            ),
        ]
    )


def draw_kernel(kind, rng, target):
    spec = draw_spec(kind, rng)
    epilogue, formula = draw_epilogue(spec, rng)
    if kind == "winograd":
        return Winograd(spec, epilogue, rng.choice(grids(spec)), target=target), formula
    return select_convolution(spec, epilogue, target), formula


def direct_sum(spec, image, weight):
    (rows, columns), groups = spec.output_size, spec.groups
    padded = np.pad(image.astype(np.float64), [(0, 0), spec.pad[:1] * 2, spec.pad[1:] * 2, (0, 0)])
    total = 0
    for i, j in np.ndindex(spec.kernel):
        shifted = padded[:, i * spec.dilation[0] :: spec.stride[0], j * spec.dilation[1] :: spec.stride[1]]
        window = shifted[:, :rows, :columns].reshape(spec.pixels, groups, -1)
        taps = weight[:, :, i, j].astype(np.float64).reshape(groups, spec.filters // groups, -1)
        total = total + np.einsum("pgc,gkc->pgk", window, taps)
    return total.reshape(spec.pixels, spec.filters)


def spaced(rows, stride, gap):
    """`rows` laid `stride` apart with `gap` between them, and nothing after the last."""
    wide = np.full((len(rows), stride), gap, np.float32)
    wide[:, : rows.shape[1]] = rows
    return wide.ravel()[: wide.size - stride + rows.shape[1]].copy()


def run(run_guarded, kernel, formula=lambda x: x, *, spoil=None, threads=(1, 2, 7)):
    """The kernel's output, the expected output, and the flag."""
    spec, rng = kernel.spec, np.random.default_rng(0)

    def normal(*shape):
        return rng.standard_normal(shape, np.float32)

    image, weight = normal(spec.batch, spec.height, spec.width, spec.channels), normal(*spec.weight_shape)
    if spoil:
        spoil(image, weight)
    if spec.planar:
        source = image.transpose(0, 3, 1, 2).copy()
    else:
        source = spaced(image.reshape(-1, spec.channels), spec.input_stride, np.nan)
    vectors = [normal(spec.channels) for _ in range(spec.prologue_pointers)]
    if vectors:
        image = np.maximum(image * vectors[0] + vectors[1], 0)

    output = spaced(np.full((spec.pixels, spec.filters), np.nan), spec.output_stride, UNTOUCHED)
    bias = [normal(spec.filters)] * kernel.epilogue.bias
    values, extras = [], []
    for extra in kernel.epilogue.extras:
        values.append(normal(spec.pixels if extra.stride else 1, spec.filters))
        extras.append(spaced(values[-1], extra.stride or spec.filters, UNTOUCHED))
        if extra.stride == spec.output_stride:
            output = extras[-1]
    flag = np.zeros(1, np.int32)
    packed = kernel.pack(torch.from_numpy(weight))
    assert packed.data_ptr() % 64 == 0
    arrays = [source, packed.numpy(), output, *bias, *extras, *vectors, *[flag] * kernel.has_flag]
    run_guarded(kernel, *arrays, threads=threads)
    with np.errstate(invalid="ignore"):
        expected = formula(direct_sum(spec, image, weight) + sum(bias), *values)
    return output, spaced(expected, spec.output_stride, UNTOUCHED), flag[0]


def check(run_guarded, kernel, *arguments, **options):
    output, expected, flag = run(run_guarded, kernel, *arguments, **options)
    largest = abs(expected[np.isfinite(expected)]).max(initial=1)
    tolerance = (2e-5 if kernel.has_flag else 4e-6) * largest
    np.testing.assert_allclose(output, expected, rtol=0, atol=tolerance, err_msg=repr(kernel))
    assert flag == 0
    return expected


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize("kind", KINDS)
def test_random_shapes(run_guarded, target, request, kind, seed):
    rng = random.Random(request.node.name)
    # Small caches make small shapes take several blocks and chunks.
    target = replace(target, l1_bytes=2048, l2_bytes=16384) if seed % 2 else target
    check(run_guarded, *draw_kernel(kind, rng, target))


@pytest.mark.parametrize("seed", range(4))
def test_fused_depthwise_gives_the_bits_of_its_two_parts(run_guarded, target, request, seed):
    rng, data = random.Random(request.node.name), np.random.default_rng(seed)
    second, _ = draw_kernel("depthwise", rng, target)
    two, channels = second.spec, rng.randint(2, 40)
    one = ConvSpec(two.batch, two.height, two.width, channels, two.channels, (1, 1))
    one = replace(one, input_stride=channels + 2, output_stride=two.input_stride)
    epilogue = Epilogue(True, rng.choice([maximum(X, Y), sqrt(abs(X)) + Y]), (PER_CHANNEL,))
    first = select_convolution(one, epilogue, target)
    fused = PointwiseDepthwise(first, second, target=target)

    def normal(rows, width, stride=0):
        return spaced(data.standard_normal((rows, width)), stride or width, UNTOUCHED)

    weights = [torch.from_numpy(data.standard_normal(spec.weight_shape, np.float32)) for spec in (one, two)]
    source, middle = (
        normal(one.pixels, channels, one.input_stride),
        normal(one.pixels, two.channels, two.input_stride),
    )
    early = [normal(1, two.channels), normal(1, two.channels)]
    late = [normal(1, two.filters)] * second.epilogue.bias
    late += [normal(two.pixels if e.stride else 1, two.filters, e.stride) for e in second.epilogue.extras]
    output, expected = (normal(two.pixels, two.filters, two.output_stride) for _ in range(2))
    run_guarded(first, source, first.pack(weights[0]).numpy(), middle, *early, threads=(1,))
    run_guarded(second, middle, second.pack(weights[1]).numpy(), expected, *late, threads=(1,))
    packed = [weight.numpy() for weight in fused.pack(*weights)]
    run_guarded(fused, source, *packed, output, *early, *late, threads=(1, 2, 7))
    np.testing.assert_array_equal(output, expected)


def test_depthwise_is_fused_only_where_it_can_be_and_pays():
    def fuses(size, epilogue=None, groups=96, **options):
        first = select_convolution(ConvSpec(1, size, size, 16, 96, (1, 1), **options), epilogue, AVX2)
        second = ConvSpec(1, *first.spec.output_size, 96, 96, (3, 3), pad=(1, 1), groups=groups)
        return fuse_depthwise(first, select_convolution(second, target=AVX2)) is not None

    assert fuses(112)
    assert not fuses(7)
    assert not fuses(112, groups=1)
    assert not fuses(112, stride=(2, 2))
    assert not fuses(112, Epilogue(False, X + Y, (Extra(96),)))


@pytest.mark.parametrize("grid", [(4, 4), (4, 6), (6, 6), (6, 8), (8, 4)])
def test_winograd_stays_accurate_over_many_channels(run_guarded, grid):
    kernel = Winograd(ConvSpec(1, 14, 14, 512, 80, (3, 3), pad=(1, 1)), grid=grid)
    check(run_guarded, kernel, threads=(2, 64))


@pytest.mark.parametrize(
    "spec",
    [
        ConvSpec(1, 1, 1, 1, 1, (1, 1)),
        ConvSpec(2, 1, 1, 20, 20, (3, 3), pad=(5, 5), groups=20),
        ConvSpec(1, 1, 700, 3, 3, (1, 501), groups=3),
        ConvSpec(1, 9, 9, 6, 18, (3, 3), pad=(1, 1), groups=6),
        ConvSpec(1, 5, 5, 300, 40, (1, 1), (3, 3), prologue=maximum(X * Y + Z, 0)),
        ConvSpec(70, 3, 3, 3, 17, (3, 3), planar=True),
        ConvSpec(1, 67, 67, 3, 64, (11, 11), (4, 4), (2, 2), planar=True),
        ConvSpec(1, 7, 7, 512, 48, (3, 3), pad=(1, 1), winograd=False),
    ],
    ids=lambda spec: select_convolution(spec).name,
)
def test_extreme_shapes(run_guarded, spec):
    check(run_guarded, select_convolution(spec), threads=(1, 2, 64))


def spoil_image(image, weight):
    image[0, 0, 0, 0], image[-1, 4, 6, -1], image[-1, -1, -1, 1] = np.inf, np.nan, -np.inf


def spoil_weight(image, weight):
    weight[1, 0, 0, 0] = np.inf


@pytest.mark.parametrize("spoil", [spoil_image, spoil_weight])
@pytest.mark.parametrize(
    "spec",
    [
        ConvSpec(2, 9, 21, 5, 19, (1, 1)),
        ConvSpec(2, 9, 21, 5, 19, (3, 3), pad=(1, 1), winograd=False),
        ConvSpec(2, 9, 21, 3, 19, (3, 3), (2, 2), (1, 1), planar=True),
        ConvSpec(2, 9, 21, 19, 19, (3, 3), pad=(1, 1), groups=19),
    ],
    ids=KINDS[:4],
)
def test_nan_and_inf_land_where_the_padded_sum_has_them(run_guarded, spec, spoil):
    expected = check(run_guarded, select_convolution(spec), spoil=spoil)
    assert np.isinf(expected).any() and np.isfinite(expected).any()


@pytest.mark.parametrize("value", [np.nan, np.inf, -np.inf, 3e38])
@pytest.mark.parametrize("where", [(0, 0, 0, 0), (0, 5, 3, 2), (1, 8, 9, 10), "weight"])
def test_winograd_flags_what_its_epilogue_would_hide(run_guarded, where, value):
    def spoil(image, weight):
        if where == "weight":
            weight[-1, -1, 2, 2] = value
        else:
            image[where] = value

    epilogue = Epilogue(formula=X > 0)
    kernel = Winograd(ConvSpec(2, 9, 10, 11, 13, (3, 3), pad=(1, 1)), epilogue)
    assert run(run_guarded, kernel, lambda x: x > 0, spoil=spoil)[2] == 1


def test_winograd_is_chosen_only_where_it_pays_and_is_allowed():
    def method(size, channels, **options):
        spec = ConvSpec(1, size, size, channels, channels, (3, 3), pad=(1, 1), **options)
        return select_convolution(spec, target=AVX2).method

    assert method(14, 256) == "winograd(4x4)"
    assert method(28, 128, winograd=False) == method(28, 128, stride=(2, 2)) == "direct"
    assert method(2, 512) == method(56, 3) == "direct"


def test_equal_layouts_pack_alike():
    weight, packed = torch.randn(40, 24, 3, 3), {}
    for size in (1, 2, 5, 9, 20, 21, 60):
        kernel = select_convolution(ConvSpec(1, size, size, 24, 40, (3, 3), pad=(1, 1)))
        assert torch.equal(packed.setdefault(kernel.weight_layout, kernel.pack(weight)), kernel.pack(weight))
    assert 1 < len(packed) < 7


@pytest.mark.parametrize("kind", KINDS)
def test_other_processors_compile(foreign_target, kind):
    kernel, _ = draw_kernel(kind, random.Random(kind), foreign_target)
    assert jit.to_object(kernel).startswith((b"\x7fELF", b"\xcf\xfa\xed\xfe"))


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"batch": 0}, "positive"),
        ({"pad": (-1, 0)}, "negative"),
        ({"groups": 3}, "divide"),
        ({"dilation": (4, 1)}, "larger than the padded image"),
        ({"output_stride": 5}, "closer"),
        ({"planar": True, "input_stride": 9}, "dense"),
        ({"prologue": X + 1}, "prologue"),
    ],
)
def test_bad_specs_are_refused(change, cause):
    with pytest.raises(MXNetError, match=f"Convolution: .*{cause}"):
        replace(ConvSpec(1, 8, 8, 4, 6, (3, 3)), **change)


def test_a_weight_of_another_shape_is_refused():
    with pytest.raises(MXNetError, match=r"shape \(6, 4, 3, 3\)"):
        select_convolution(ConvSpec(1, 8, 8, 4, 6, (3, 3))).pack(torch.zeros(4, 6, 3, 3))
