from pathlib import Path

import numpy as np
import pytest

import mxnet as mx
from mxnet import autograd, gluon

DATA = Path(__file__).parents[1] / "training" / "data"  # written by the MXNet release in each name
TWO = [mx.cpu(0), mx.cpu(1)]


def parameter(name="x", contexts=None, **options):
    made = gluon.Parameter(name, shape=(2,), **options)
    made.initialize("zeros", ctx=contexts or mx.cpu())
    return made


def backward(*parameters):
    """Give copy n of each parameter the gradient n + 1."""
    with autograd.record():
        outputs = [copy * (n + 1) for each in parameters for n, copy in enumerate(each.list_data())]
    autograd.backward(outputs)


def values(each):
    return [copy.asnumpy()[0] for copy in each.list_data()]


@pytest.mark.parametrize(
    ("options", "on_store"),
    [
        ({}, True),
        ({"update_on_kvstore": False}, False),
        ({"kvstore": "local"}, True),
        ({"kvstore": "teststore"}, False),
    ],
)
def test_gradients_are_summed_over_devices(options, on_store, tmp_path):
    x = parameter(contexts=TWO, lr_mult=2)
    trainer = gluon.Trainer([x], "sgd", {"learning_rate": 0.5, "momentum": 0.5}, **options)
    backward(x)
    trainer.step(3)
    assert values(x) == [-1, -1]
    assert trainer._update_on_kvstore == on_store

    trainer.save_states(tmp_path / "states")
    trainer = gluon.Trainer([x], "adam", **options)
    trainer.load_states(tmp_path / "states")
    trainer.set_learning_rate(1)
    backward(x)
    trainer.step(3)
    assert values(x) == [-3.5, -3.5]


def test_each_device_counts_its_own_steps():
    x = parameter(contexts=TWO)
    trainer = gluon.Trainer([x], "adam", {"learning_rate": 1}, update_on_kvstore=False)
    backward(x)
    trainer.step(1)
    assert values(x) == pytest.approx([-1, -1], rel=1e-5)
    assert trainer.optimizer.num_update == 1


def test_gradients_can_be_changed_between_the_halves_of_a_step():
    x = parameter(contexts=TWO)
    trainer = gluon.Trainer([x], "sgd", {"learning_rate": 1, "rescale_grad": 4}, update_on_kvstore=False)
    backward(x)
    trainer.allreduce_grads()
    for gradient in x.list_grad():
        gradient += 1
    trainer.update(2)
    assert values(x) == [-8, -8]
    with pytest.raises(AssertionError, match="update_on_kvstore=False"):
        gluon.Trainer([x], "sgd").allreduce_grads()


def test_a_stale_gradient_stops_the_step_or_is_skipped():
    used, unused, frozen = parameter("a"), parameter("b"), parameter("c", grad_req="null")
    trainer = gluon.Trainer([used, unused, frozen], "sgd", {"learning_rate": 1})
    backward(used, unused)
    trainer.step(1)
    backward(used)
    with pytest.raises(UserWarning, match=r"reached b on cpu\(0\)"):
        trainer.step(1)
    assert values(used) == [-1]
    trainer.step(1, ignore_stale_grad=True)
    assert values(used) + values(unused) + values(frozen) == [-2, -1, 0]


def test_a_repeated_parameter_steps_once_and_namesakes_step_apart():
    first, second = parameter(contexts=TWO), parameter(contexts=TWO, lr_mult=2)
    trainer = gluon.Trainer([first, first, second], "sgd", {"learning_rate": 1})
    backward(first, second)
    trainer.step(1)
    assert values(first) + values(second) == [-3, -3, -6, -6]


def test_setting_a_parameter_reaches_the_store():
    x = parameter(contexts=TWO)
    trainer = gluon.Trainer([x], "sgd", {"learning_rate": 1})
    for start in (0, 10):
        x.set_data(mx.nd.full(2, start))
        backward(x)
        trainer.step(1)
        assert values(x) == [start - 3] * 2


def test_drawing_or_casting_a_parameter_anew_reaches_the_store():
    x = parameter(contexts=TWO)
    trainer = gluon.Trainer([x], "sgd", {"learning_rate": 1})
    for change, expected in (
        (lambda: None, -3),
        (lambda: x.initialize(mx.init.Constant(10), TWO, force_reinit=True), 7),
        (lambda: x.cast("float64"), 4),
    ):
        change()
        backward(x)
        trainer.step(1)
        assert values(x) == [expected] * 2


@pytest.mark.parametrize("on_store", [False, True])
def test_several_devices_skip_a_stale_gradient_too(on_store):
    used, unused = parameter("a", TWO), parameter("b", TWO)
    trainer = gluon.Trainer([used, unused], "sgd", {"learning_rate": 1}, update_on_kvstore=on_store)
    for reached in ([used, unused], [used]):
        backward(*reached)
        trainer.step(1, ignore_stale_grad=True)
    assert values(used) + values(unused) == [-6, -6, -3, -3]


def test_copies_that_came_after_the_trainer_are_refused():
    x = parameter()
    trainer = gluon.Trainer([x], "sgd")
    x.reset_ctx(TWO)
    backward(x)
    with pytest.raises(mx.MXNetError, match="new one after reset_ctx"):
        trainer.step(1)
    assert values(x) == [0, 0]


@pytest.mark.parametrize("release", ["v1.3.1", "v1.9.1"])
def test_a_run_saved_by_mxnet_continues_as_it_did_there(release):
    net = gluon.nn.HybridSequential(prefix="mlp_")
    with net.name_scope():
        net.add(gluon.nn.Dense(5, activation="tanh", in_units=4), gluon.nn.Dense(3, in_units=5))
    net.load_parameters(DATA / f"{release}_adam_schedule.params")
    trainer = gluon.Trainer(net.collect_params(), "adam")
    trainer.load_states(DATA / f"{release}_adam_schedule.states")
    with np.load(DATA / f"{release}_adam_schedule.expected.npz") as expected:
        for _ in range(2):
            with autograd.record():
                loss = (net(mx.nd.array(expected["x"])) - 0.5).square()
            loss.backward()
            trainer.step(len(loss))
        for name, each in net.collect_params().items():
            np.testing.assert_allclose(each.data().asnumpy(), expected[f"after_{name}"], atol=1e-5)


def test_bad_input(tmp_path):
    x = parameter()
    with pytest.raises(ValueError, match="given a NDArray"):
        gluon.Trainer([x.data()], "sgd")
    with pytest.raises(AssertionError, match="same contexts"):
        gluon.Trainer([x, parameter("y", TWO)], "sgd")
    with pytest.raises(AssertionError, match="optimizer_params"):
        gluon.Trainer([x], mx.optimizer.SGD(), {"wd": 1})
    trainer = gluon.Trainer([x], "sgd", {"learning_rate": 3})
    trainer.save_states(path := tmp_path / "cut.states")
    path.write_bytes(path.read_bytes()[:-9])
    with pytest.raises(mx.MXNetError, match=r"cut\.states"):
        trainer.load_states(path)
    assert trainer.learning_rate == 3


@pytest.mark.parametrize("contexts", [[mx.cpu()], TWO])
@pytest.mark.parametrize("stype", ["default", "row_sparse"])
@pytest.mark.parametrize("optimizer", ["sgd", "adam", "adagrad"])
def test_a_sparse_gradient_moves_only_its_rows(contexts, stype, optimizer):
    table = gluon.Parameter("table", shape=(4, 2), stype=stype, grad_stype="row_sparse")
    table.initialize("ones", ctx=contexts)
    trainer = gluon.Trainer([table], optimizer, {"learning_rate": 0.25, "wd": 1})
    rows = [mx.nd.array([1, 3], ctx=context) for context in contexts]
    with autograd.record():
        weights = [
            table.data(ids.context) if stype == "default" else table.row_sparse_data(ids) for ids in rows
        ]
        outputs = [mx.nd.Embedding(ids, weight, 4, 2, sparse_grad=True) for ids, weight in zip(rows, weights)]
    autograd.backward(outputs)
    trainer.step(len(contexts))
    moved = 0.75 if optimizer == "adam" else 0.5
    np.testing.assert_allclose(table._reduce().asnumpy()[:, 0], [1, moved, 1, moved], rtol=1e-5)
