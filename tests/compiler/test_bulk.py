"""Large eager calls run a generated kernel, and agree with the small ones that `remx check` covers."""

import numpy as np
import pytest

import mxnet as mx
from remx import cases
from remx.check import expected
from remx.check.compare import GRADIENT_TOLERANCES, TOLERANCES, mismatch
from remx.check.paths import function_of
from remx.kernels.flat import Flat
from remx.kernels.launch import Launch
from remx.runtime import bulk
from remx.scalar.evaluate import BULK

NAMES = ["clip", "round", "rint", "sign", "cbrt", "rsqrt", "softsign", "mish", "hard_sigmoid", "smooth_l1"]
NAMES += ["_greater", "_lesser_equal_scalar", "_maximum", "elemwise_div", "_power", "where", "add_n", "tanh"]


def value_and_gradients(trial, repeats):
    inputs = [mx.nd.array(np.tile(x.ravel(), repeats), dtype=x.dtype) for x in trial.inputs]
    for x in inputs:
        x.attach_grad()
    with mx.autograd.record():
        y = function_of(mx.nd, trial.case.op)(*inputs, **trial.attrs)
    y.backward()
    return [array.asnumpy() for array in (y, *(x.grad for x in inputs))]


@pytest.mark.parametrize("dtype", ["float32", "float64"])
@pytest.mark.parametrize("name", NAMES)
def test_large_arrays_agree_with_small_ones(name, dtype):
    case = cases.load()[name]
    for number, sample in enumerate(case.samples):
        trial = expected.draw(case, number, dtype, 0)
        if (
            sample.np_shape
            or len({x.shape for x in trial.inputs}) > 1
            or dtype not in (sample.dtypes or [dtype])
        ):
            continue
        repeats = BULK // trial.inputs[0].size + 2
        pairs = zip(value_and_gradients(trial, repeats), value_and_gradients(trial, 1))
        for position, (large, small) in enumerate(pairs):
            tolerance, scale = (GRADIENT_TOLERANCES[dtype], 1) if position else (TOLERANCES[dtype], 1e-2)
            if sample.gradient or not position:
                assert mismatch(large, np.tile(small, repeats), small.dtype.name, tolerance, scale) is None


def test_one_kernel_serves_every_length_and_scalar(monkeypatch):
    built = []
    monkeypatch.setattr(bulk, "Launch", lambda calls: built.append(calls[0][0]) or Launch(calls))
    bulk._launch.cache_clear()
    for extra in range(40):
        x = np.arange(BULK + extra, dtype="float32")
        np.testing.assert_array_equal(mx.nd.clip(mx.nd.array(x), extra, 9e9).asnumpy(), x.clip(extra))
    assert [type(kernel) for kernel in built] == [Flat]
