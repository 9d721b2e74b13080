"""Convolutions with unpacked weights and their gradients, on seeded random shapes, against float64."""

import random
from dataclasses import replace

import numpy as np
import pytest
import torch

from remx.kernels import jit
from remx.kernels.conv import ConvSpec, training
from remx.kernels.conv.training.data_gradient import DenseDataGradient
from remx.kernels.conv.training.repair import Repaired
from remx.kernels.conv.training.weight_gradient import DirectWeightGradient, WinogradWeightGradient
from remx.kernels.epilogue import Epilogue, Extra
from remx.kernels.kernel import KernelError
from remx.kernels.target import host
from remx.scalar.expr import variable
from remx.scalar.functions import maximum

X, Y = map(variable, range(2))
UNTOUCHED = 7.0
RESNET = ConvSpec(2, 14, 14, 32, 48, (3, 3), pad=(1, 1))


def draw_spec(kind, rng):
    def pair(*options):
        return rng.choice(options), rng.choice(options)

    channels, filters = (rng.choice([3, 16, 24, 33, 64, rng.randint(2, 90)]) for _ in range(2))
    fields = {"kernel": pair(1, 2, 3, 3, 5), "stride": pair(1, 2, 2, 3), "pad": pair(0, 1, 1, 2, 4)}
    fields |= {"dilation": pair(1, 1, 1, 2), "winograd": kind == "winograd"}
    if kind == "pointwise":
        fields |= {"kernel": (1, 1), "pad": (0, 0), "stride": rng.choice([(1, 1), (2, 2)])}
    elif kind == "planar":
        channels, fields["planar"], fields["kernel"] = rng.randint(1, 4), True, pair(1, 3, 7, 9)
    elif kind == "depthwise":
        filters = fields["groups"] = channels
        fields["stride"] = rng.choice([(1, 1), fields["stride"]])
    elif kind == "winograd":
        channels, filters = rng.randint(40, 90), rng.randint(40, 90)
        fields |= {"kernel": rng.choice([(3, 3), (3, 3), (5, 5), (2, 4)]), "pad": pair(0, 1)}
        fields |= {"stride": (1, 1), "dilation": (1, 1)}
    height, width = (
        max((taps - 1) * gap + 1 - 2 * pad, 1) + rng.choice([7, 22] if kind == "winograd" else [0, 3, 19])
        for taps, gap, pad in zip(fields["kernel"], fields["dilation"], fields["pad"])
    )
    fields["input_stride"] = channels + (0 if kind == "planar" else rng.choice([0, 5]))
    fields["output_stride"] = filters + rng.choice([0, 3])
    return ConvSpec(rng.randint(1, 3), height, width, channels, filters, **fields)


def spaced(images, stride, gap):
    """NCHW `images` as pixels `stride` apart, with `gap` between them and nothing after the last."""
    rows = np.moveaxis(images, 1, -1).reshape(-1, images.shape[1])
    wide = np.full((len(rows), stride), gap, np.float32)
    wide[:, : rows.shape[1]] = rows
    return wide.ravel()[: wide.size - stride + rows.shape[1]].copy()


class Problem:
    """Operands for `spec`, and its output and gradients in float64."""

    def __init__(self, spec, spoil=None):
        rng = np.random.default_rng(0)
        shapes = [(spec.batch, spec.channels, spec.height, spec.width), spec.weight_shape]
        shapes.append((spec.batch, spec.filters, *spec.output_size))
        self.spec = spec
        self.x, self.w, self.dy = (rng.standard_normal(shape, np.float32) for shape in shapes)
        if spoil:
            spoil(self)
        x, w = (torch.from_numpy(array).double().requires_grad_() for array in (self.x, self.w))
        y = torch.conv2d(x, w, None, spec.stride, spec.pad, spec.dilation, spec.groups)
        self.y = y.detach().numpy()
        self.dx, self.dw = (
            g.numpy() for g in torch.autograd.grad(y, (x, w), torch.from_numpy(self.dy).double())
        )
        self.source = self.x if spec.planar else spaced(self.x, spec.input_stride, np.nan)
        self.gradient = spaced(self.dy, spec.output_stride, np.nan)

    def check_forward(self, run_guarded, target):
        spec, bias = self.spec, np.linspace(-1, 1, self.spec.filters, dtype=np.float32)
        kernel = training.select_forward(spec, Epilogue(True), target)
        output = spaced(np.full_like(self.y, np.nan), spec.output_stride, UNTOUCHED)
        run_guarded(kernel, self.source, self.w, output, bias)
        assert_close(kernel, output, spaced(self.y + bias[:, None, None], spec.output_stride, UNTOUCHED))
        return kernel

    def check_data_gradient(self, run_guarded, target):
        spec, other = self.spec, np.random.default_rng(1).standard_normal(self.x.shape, np.float32)
        epilogue = Epilogue(False, X + maximum(Y, 0), (Extra(spec.channels + 1),))
        kernel = training.select_data_gradient(replace(spec, planar=False), epilogue, target)
        output = spaced(np.full_like(self.x, np.nan), spec.input_stride, UNTOUCHED)
        run_guarded(kernel, self.gradient, self.w, output, spaced(other, spec.channels + 1, np.nan))
        assert_close(kernel, output, spaced(self.dx + np.maximum(other, 0), spec.input_stride, UNTOUCHED))
        return kernel

    def check_weight_gradient(self, run_guarded, target):
        kernel = training.select_weight_gradient(self.spec, target)
        # Each number of threads has bits of its own.
        for threads in [(1,), (3, 3)]:
            output = np.full_like(self.w, np.nan)
            run_guarded(kernel, self.source, self.gradient, output, threads=threads)
            assert_close(kernel, output, self.dw)
        return kernel

    def check(self, run_guarded, target):
        checks = self.check_forward, self.check_data_gradient, self.check_weight_gradient
        return [check(run_guarded, target) for check in checks]


def assert_close(kernel, output, expected):
    largest = abs(expected[np.isfinite(expected)]).max(initial=1)
    tolerance = (2e-5 if isinstance(kernel, Repaired) else 4e-6) * largest
    np.testing.assert_allclose(output, expected, rtol=0, atol=tolerance, err_msg=repr(kernel))


@pytest.mark.parametrize("kind", ["pointwise", "direct", "planar", "depthwise", "winograd"])
def test_random_shapes(run_guarded, target, request, kind):
    rng = random.Random(request.node.name)
    # Small caches make small shapes take several blocks and chunks.
    target = replace(target, l1_bytes=2048, l2_bytes=16384) if rng.random() < 0.5 else target
    Problem(draw_spec(kind, rng)).check(run_guarded, target)


@pytest.mark.parametrize(
    "spec",
    [
        ConvSpec(3, 7, 7, 136, 150, (3, 3), pad=(1, 1)),
        ConvSpec(2, 15, 14, 130, 140, (3, 3), (2, 2), (1, 1)),
        ConvSpec(1, 1, 1, 5, 7, (1, 1), (3, 3), (1, 1)),
        ConvSpec(2, 9, 9, 1, 1, (3, 3), (2, 2), (1, 1)),
    ],
    ids=["few patches", "few pixels", "only padding is seen", "one channel"],
)
def test_edges_of_the_blocking(run_guarded, spec):
    Problem(spec).check(run_guarded, None)


@pytest.mark.parametrize("stride", [1, 2])
def test_depthwise_on_images_that_overflow_the_cache(run_guarded, stride):
    spec = ConvSpec(2, 20, 19, 20, 20, (3, 3), (stride, stride), (1, 1), groups=20)
    Problem(spec).check(run_guarded, replace(host(), l2_bytes=4096))


@pytest.mark.parametrize("value", [np.nan, np.inf])
def test_winograd_keeps_nan_and_inf_where_they_belong(run_guarded, value):
    def spoil(problem):
        problem.x[0, 3, 0, 0] = problem.dy[1, 5, 6, 7] = value

    problem = Problem(RESNET, spoil)
    assert all(isinstance(kernel, Repaired) for kernel in problem.check(run_guarded, None))
    assert np.isfinite(problem.dw[0, 3, 2]).all() and not np.isfinite(problem.dw[0, 3, 0, 0])


def test_winograd_needs_no_repair_on_finite_data(run_guarded):
    problem = Problem(replace(RESNET, filters=37, output_stride=37))
    kernel = WinogradWeightGradient(problem.spec)
    output, flag = np.zeros_like(problem.w), np.zeros(1, np.int32)
    run_guarded(kernel, problem.source, problem.gradient, output, flag, threads=(2,))
    assert flag[0] == 0
    np.testing.assert_allclose(output, problem.dw, rtol=0, atol=2e-5 * abs(problem.dw).max())


def test_winograd_can_be_switched_off():
    spec = replace(RESNET, winograd=False)
    for select in (training.select_forward, training.select_data_gradient, training.select_weight_gradient):
        assert "winograd" in select(RESNET).name
        assert "winograd" not in select(spec).name


def test_groups_are_refused():
    spec = replace(RESNET, groups=2)
    for build in (training.select_forward, DenseDataGradient, DirectWeightGradient):
        with pytest.raises(KernelError, match="group"):
            build(spec)


def test_compiles_for_other_processors(foreign_target):
    depthwise = ConvSpec(1, 9, 9, 20, 20, (3, 3), (2, 2), (1, 1), groups=20)
    for spec in (RESNET, depthwise):
        for select in (
            training.select_forward,
            training.select_data_gradient,
            training.select_weight_gradient,
        ):
            assert jit.to_object(select(spec, target=foreign_target))
