"""Memory, seeds, and the choices that cuBLAS and cuDNN are given."""

import warnings

import numpy as np
import pytest
import torch
from torch import backends
from torch.overrides import TorchFunctionMode

import mxnet as mx
from mxnet import autograd, nd
from remx import cases
from remx.check.checker import Selection, check
from remx.core import settings
from remx.ops.nn import batch_norm
from remx.registry.pullback import Traced


def choices():
    matmul, cudnn = backends.cuda.matmul, backends.cudnn
    return {
        "tf32": [owner.fp32_precision == "tf32" for owner in (matmul, cudnn.conv, cudnn.rnn)],
        "reduced": matmul.allow_fp16_reduced_precision_reduction,
        "cudnn": cudnn.enabled,
        "autotune": cudnn.benchmark,
    }


STRICT = {"tf32": [False] * 3, "reduced": False, "cudnn": True, "autotune": False}


class Spy(TorchFunctionMode):
    def __init__(self):
        super().__init__()
        self.seen = []

    def __torch_function__(self, function, types, args=(), kwargs=None):
        if function is torch.convolution:
            self.seen.append(choices())
        return function(*args, **(kwargs or {}))


def convolve(context, **attrs):
    x, weight = nd.ones((1, 1, 4, 4), context), nd.ones((1, 1, 3, 3), context)
    x.attach_grad()
    with autograd.record():
        y = nd.Convolution(x, weight, kernel=(3, 3), num_filter=1, no_bias=True, **attrs)
    y.backward()


@pytest.fixture
def users_tf32():
    before, backends.cuda.matmul.fp32_precision = backends.cuda.matmul.fp32_precision, "tf32"
    yield
    backends.cuda.matmul.fp32_precision = before


@pytest.mark.usefixtures("users_tf32")
@pytest.mark.parametrize(
    ("switches", "attrs", "changes"),
    [
        ({}, {}, {}),
        ({}, {"cudnn_off": True}, {"cudnn": False}),
        ({}, {"cudnn_tune": "fastest"}, {"autotune": True}),
        ({"cudnn_autotune": True}, {}, {"autotune": True}),
        ({"cudnn_autotune": True}, {"cudnn_tune": "off"}, {}),
        ({"tf32": True}, {}, {"tf32": [True] * 3}),
    ],
)
def test_choices_hold_in_both_directions_and_are_put_back(gpu, monkeypatch, switches, attrs, changes):
    for name, value in switches.items():
        monkeypatch.setattr(settings, name, value)
    before, spy, pull = choices(), Spy(), Traced.__call__
    with monkeypatch.context() as patch, spy:
        patch.setattr(Traced, "__call__", lambda *given: spy.seen.append(choices()) or pull(*given))
        convolve(gpu, **attrs)
    assert spy.seen == [STRICT | changes] * 2
    assert choices() == before and backends.cudnn.allow_tf32


def test_the_cpu_leaves_the_choices_alone():
    with Spy() as spy:
        convolve(mx.cpu(), cudnn_off=True)
    assert spy.seen == [choices()] != [STRICT]


@pytest.mark.parametrize(("device", "states"), [("gpu", True), ("gpu-no-cudnn", False)])
def test_check_runs_with_and_without_cudnn(gpu, device, states):
    with Spy() as spy:
        report = check(cases.load()["Deconvolution"], Selection(0, ["float32"], ["eager"], [device]))
    assert not report.failures and any(seen["cudnn"] for seen in spy.seen) == states
    assert spy.seen and settings.cudnn


class Full(TorchFunctionMode):
    def __torch_function__(self, function, types, args=(), kwargs=None):
        if getattr(function, "__name__", "") in ("to", "empty", "add", "contiguous", "convolution"):
            raise torch.OutOfMemoryError("CUDA out of memory")
        return function(*args, **(kwargs or {}))


@pytest.mark.parametrize(
    "allocate",
    [
        lambda x: nd.zeros(3, x.context),
        lambda x: nd.array([1], x.context),
        lambda x: x.copyto(mx.gpu(1)),
        lambda x: x + x,
        lambda x: x.T,
        lambda x: nd.Convolution(x, x, kernel=(2, 2), num_filter=2, no_bias=True),
        lambda x: nd.CachedOp(mx.sym.var("x").exp())(x),
    ],
)
def test_running_out_of_memory_is_an_mxnet_error(fake, allocate):
    x, before = nd.ones((2, 2, 2, 2), mx.gpu()), choices()
    with pytest.raises(mx.MXNetError, match="out of memory"), Full():
        allocate(x)
    assert choices() == before and allocate(x).context.device_type == "gpu"


def test_a_full_gpu_stays_usable(real):
    free, total = mx.context.gpu_memory_info()
    assert 0 < free <= total
    with pytest.raises(mx.MXNetError, match="out of memory"):
        nd.zeros(total, mx.gpu())
    assert nd.ones(1 << 26, mx.gpu()).max().asscalar() == 1
    held = torch.cuda.memory_reserved()
    mx.gpu().empty_cache()
    assert torch.cuda.memory_reserved() < held


def test_tf32_is_off(real):
    x = nd.full((256, 256), 1 + 2**-12, mx.gpu())  # TF32 would round it to 1
    assert abs(nd.dot(x, nd.ones_like(x)).asnumpy() - 256.0625).max() < 1e-2


def test_pinned_memory(gpu):
    on_gpu, pinned = nd.ones(3, gpu), mx.cpu_pinned()
    for x in (nd.ones(3, pinned), nd.array([1, 1, 1], pinned), on_gpu.as_in_context(pinned)):
        assert x._tensor.is_pinned() and not (x + x)._tensor.is_pinned()
        assert (x.as_in_context(gpu) + on_gpu).asnumpy().tolist() == [2, 2, 2]


def test_waitall_waits_only_for_gpus_in_use(fake, monkeypatch):
    waited = []
    nd.ones(1, mx.gpu(1))
    with monkeypatch.context() as patch:
        patch.setattr(torch.cuda, "synchronize", waited.append)
        nd.waitall()
    assert waited == [1]


def test_each_gpu_has_its_own_random_stream(fake):
    def draw(number):
        return nd.random.uniform(shape=8, ctx=mx.gpu(number)).asnumpy().tolist()

    mx.random.seed(5)
    first = draw(0), draw(1)
    mx.random.seed(5)
    assert (draw(1), draw(0)) == first[::-1] and first[0] != first[1]
    mx.random.seed(7, mx.gpu(0)), mx.random.seed(7, mx.gpu(1))
    assert draw(0) == draw(1)


def test_compute_capability(gpu):
    major, minor = torch.cuda.get_device_capability(0)
    assert divmod(mx.util.get_cuda_compute_capability(gpu), 10) == (major, minor)
    with pytest.raises(ValueError, match=r"cpu\(0\)"):
        mx.util.get_cuda_compute_capability(mx.cpu())
    with pytest.raises(mx.MXNetError, match=r"gpu\(99\) is not available"):
        mx.util.get_cuda_compute_capability(mx.gpu(99))


def test_sync_batch_norm_says_once_that_it_exchanges_nothing():
    def train(devices):
        layer = mx.gluon.contrib.nn.SyncBatchNorm(2, num_devices=devices)
        layer.initialize()
        with autograd.record():
            layer(nd.array(np.eye(2)))

    batch_norm._say_unsynchronized.cache_clear()
    with warnings.catch_warnings(record=True, action="always") as caught:
        train(1)
        assert not caught
        train(2), train(2)
    assert ["exchanges nothing" in str(item.message) for item in caught] == [True]
