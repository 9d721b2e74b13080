import pickle
import pickletools

import numpy as np
import pytest

import mxnet as mx
from mxnet import optimizer as opt

SHARED = {"learning_rate": 0.1, "wd": 0.1, "rescale_grad": 0.5, "clip_gradient": 0.8}
START, GRADIENTS = [[1, -2]], ([[0.5, 3]], [[-1, 0.25]], [[2, -0.5]])
# The weight that MXNet 1.9.1 reaches from START along GRADIENTS.
REACHED = [
    ("sgd", {}, [0.9152965, -2.006381]),
    ("sgd", {"momentum": 0.9}, [0.8920764, -2.101151]),
    ("nag", {}, [0.9152965, -2.006381]),
    ("nag", {"momentum": 0.9, "wd": 0}, [0.897525, -2.261495]),
    ("lars", {"momentum": 0.9, "eta": 0.5}, [0.9734821, -2.039794]),
    ("lbsgd", {"momentum": 0.9, "batch_scale": 2, "updates_per_epoch": 1}, [1.0035, -2.084]),
    ("lbsgd", {"warmup_strategy": "lars"}, [0.9529704, -1.981328]),
    ("signum", {"wd_lh": 0.1}, [0.871289, -2.037608]),
    ("signum", {"momentum": 0}, [0.871289, -2.037608]),
    ("dcasgd", {"lamda": 2}, [0.9116402, -2.006299]),
    ("adam", {}, [0.8657907, -2.166029]),
    ("adamax", {}, [0.8792384, -2.146778]),
    ("nadam", {}, [0.8769385, -2.049744]),
    ("lamb", {"lower_bound": 3}, [0.609243, -2.532125]),
    ("adagrad", {}, [0.8788669, -2.02439]),
    ("groupadagrad", {"wd": 0}, [0.9421515, -2.125594]),
    ("rmsprop", {}, [0.6687647, -2.098712]),
    ("rmsprop", {"centered": True}, [0.3019364, -2.63432]),
    ("adadelta", {"epsilon": 0.01}, [0.4606728, -1.626672]),
    ("ftrl", {}, [0.1693621, -0.9210339]),
    ("ftml", {}, [0.8939576, -2.046851]),
    ("test", {}, [1.75, -0.625]),
]


def trained(optimizer, dtype="float32"):
    weight, updater = mx.nd.array(START, dtype=dtype), opt.get_updater(optimizer)
    for gradient in GRADIENTS:
        updater(0, mx.nd.array(gradient, dtype=dtype), weight)
    return weight.astype("float64").asnumpy()[0]


@pytest.mark.parametrize(("name", "options", "expected"), REACHED, ids=[row[0] for row in REACHED])
@pytest.mark.parametrize(
    ("dtype", "tolerance"), [("float32", 2e-5), ("float64", 2e-5), ("float16", 1e-3), ("bfloat16", 2**-8)]
)
def test_three_steps_agree_with_mxnet(name, options, expected, dtype, tolerance):
    optimizer = opt.create(name, multi_precision=True, **SHARED | options)
    np.testing.assert_allclose(trained(optimizer, dtype), expected, rtol=tolerance)


@pytest.mark.parametrize("name", ["sgd", "nag", "lars", "lamb", "adam", "adadelta"])
@pytest.mark.parametrize(("dtype", "start"), [("float16", 4096), ("bfloat16", 512)])
def test_a_master_weight_keeps_steps_that_16_bits_would_lose(name, dtype, start):
    weight = mx.nd.full(2, start, dtype=dtype)
    options = {"lars": {"eta": 0.8 / start}, "lamb": {"upper_bound": 1}, "adadelta": {"epsilon": 1}}.get(
        name, {}
    )
    updater = opt.get_updater(opt.create(name, learning_rate=0.5, multi_precision=True, **options))
    for _ in range(10):
        updater(0, mx.nd.ones(2, dtype=dtype), weight)
    assert (weight.astype("float32").asnumpy() < start).all()


def test_weights_updated_together_move_as_they_do_alone():
    dtypes = ["float32", "float64", "float32"] * 3
    together, alone = ([mx.nd.full(2, n, dtype=dtype) for n, dtype in enumerate(dtypes)] for _ in range(2))
    gradients = [weight + 1 for weight in together]
    opt.get_updater(opt.SGD(0.9, wd=0.5))(list(range(9)), gradients, together)
    for n, (weight, gradient) in enumerate(zip(alone, gradients)):
        opt.get_updater(opt.SGD(0.9, wd=0.5))(n, gradient, weight)
        np.testing.assert_allclose(weight.asnumpy(), n - 0.01 * (1.5 * n + 1), rtol=1e-6)
        np.testing.assert_array_equal(weight.asnumpy(), together[n].asnumpy())


def test_adamax_leaves_an_element_without_gradient_alone():
    opt.get_updater(opt.Adamax(0.5))(0, mx.nd.array([0, 2]), weight := mx.nd.ones(2))
    assert weight.asnumpy().tolist() == pytest.approx([1, 0.5])


@pytest.mark.parametrize("name", ["sgd", "adam", "adamax", "nadam", "adadelta", "dcasgd"])
def test_a_negative_limit_clips_nothing(name):
    np.testing.assert_array_equal(trained(opt.create(name, clip_gradient=-1)), trained(opt.create(name)))


def test_nag_decays_the_weight_from_before_the_step():
    weight, updater = mx.nd.ones(1), opt.get_updater(opt.NAG(0.5, learning_rate=1, wd=0.25))
    updater(0, mx.nd.ones(1), weight)
    assert (weight.asscalar(), updater.states[0].asscalar()) == (-0.875, -1.25)


def test_dcasgd_with_momentum_and_no_correction_is_sgd():
    np.testing.assert_allclose(
        trained(opt.DCASGD(0.5, 0, **SHARED)), trained(opt.SGD(0.5, **SHARED)), rtol=1e-6
    )


def test_sgld_adds_noise_of_variance_lr():
    opt.get_updater(opt.SGLD(learning_rate=4))(0, mx.nd.ones(20000), weight := mx.nd.zeros(20000))
    assert (weight.asnumpy().mean(), weight.asnumpy().std()) == pytest.approx((-2, 2), abs=0.08)


def test_multipliers_come_from_names_symbols_and_the_caller():
    symbol = mx.sym.var("a_weight", lr_mult=2) + mx.sym.var("a_bias") + mx.sym.var("b_bias", wd_mult=3)
    optimizer = opt.SGD(
        learning_rate=1, wd=1, sym=symbol, param_idx2name=dict(enumerate(symbol.list_arguments()))
    )
    optimizer.set_lr_mult({"a_bias": 4, 2: 5})
    assert optimizer._get_lrs(range(4)) == [2, 4, 5, 1]
    assert optimizer._get_wds(range(4)) == [1, 0, 3, 1]


def test_a_scheduler_owns_the_rate():
    with pytest.warns(UserWarning, match="replaces"):
        optimizer = opt.SGD(learning_rate=8, lr_scheduler=mx.lr_scheduler.FactorScheduler(1, 0.5))
    trained(optimizer)
    assert optimizer.learning_rate == 2
    with pytest.raises(UserWarning, match="lr_scheduler"):
        optimizer.set_learning_rate(1)


@pytest.mark.parametrize("name", ["sgd", "adam", "nadam", "lamb", "lbsgd", "lars", "groupadagrad"])
def test_saved_states_continue_exactly(name):
    weight, first = mx.nd.array(START), opt.get_updater(opt.create(name, learning_rate=np.float32(0.25)))
    first(0, mx.nd.array(GRADIENTS[0]), weight)
    copy, second = weight.copy(), opt.get_updater(opt.Test())
    second.set_states(first.get_states(dump_optimizer=True))
    for updater, array in ((first, weight), (second, copy)):
        updater(0, mx.nd.array(GRADIENTS[1]), array)
    np.testing.assert_array_equal(copy.asnumpy(), weight.asnumpy())


def test_states_name_only_modules_that_mxnet_has():
    updater = opt.get_updater(opt.Adam(lr_scheduler=mx.lr_scheduler.CosineScheduler(9, 0.001)))
    updater(0, mx.nd.ones(1), mx.nd.ones(1))
    texts = {str(argument) for _, argument, _ in pickletools.genops(updater.get_states(True))}
    modules = {text for text in texts if text.startswith(("mxnet", "remx"))}
    assert modules == {"mxnet.optimizer.optimizer", "mxnet.lr_scheduler", "mxnet.ndarray.ndarray"}


def test_bad_input():
    with pytest.raises(ValueError, match="'adm' is not a registered optimizer"):
        opt.create("adm")
    with pytest.raises(mx.MXNetError, match="holds a list"):
        opt.get_updater(opt.SGD()).set_states(pickle.dumps([1]))
    with pytest.raises(mx.MXNetError, match=r"sgd_update: .*shape"):
        opt.get_updater(opt.SGD())(0, mx.nd.ones(3), mx.nd.ones(2))
    for dtype in ("float16", "bfloat16"):
        with pytest.warns(UserWarning, match=f"to {dtype} weights .*multi_precision"):
            trained(opt.SGD(), dtype)
