import numpy as np
import pytest

import mxnet as mx
from mxnet import gluon
from mxnet.gluon.contrib.estimator import CheckpointHandler, EarlyStoppingHandler, Estimator, LoggingHandler

X = np.random.default_rng(0).normal(size=(30, 2)).astype("float32")
DATA = gluon.data.DataLoader(gluon.data.ArrayDataset(X, (X[:, 0] > 0).astype("float32")), batch_size=7)


def estimator(rate=0.5, context=None):
    net = gluon.nn.Dense(2, in_units=2, prefix="net_")
    net.initialize("zeros", ctx=context)
    trainer = gluon.Trainer(net.collect_params(), "sgd", {"learning_rate": rate, "momentum": 0.5})
    return Estimator(net, gluon.loss.SoftmaxCELoss(), trainer=trainer, context=context)


@pytest.mark.parametrize("context", [None, [mx.cpu(0), mx.cpu(1)]])
def test_it_learns_and_logs(context, capsys):
    learner = estimator(context=context)
    learner.fit(DATA, DATA, epochs=3)
    name, accuracy = learner.val_metrics[0].get()
    assert name == "validation accuracy" and accuracy > 0.9
    assert f"{name}: {accuracy:.4f}" in capsys.readouterr().out


def test_it_stops_after_so_many_batches():
    learner = estimator()
    learner.fit(DATA, batches=7)
    assert learner.trainer.optimizer.num_update == 7


def test_resumed_training_is_the_unbroken_one(tmp_path):
    whole, resumed = estimator(), estimator()
    whole.fit(DATA, epochs=4)
    estimator().fit(DATA, epochs=2, event_handlers=CheckpointHandler(tmp_path))
    handler = CheckpointHandler(tmp_path, max_checkpoints=1, resume_from_checkpoint=True)
    resumed.fit(DATA, epochs=4, event_handlers=handler)
    np.testing.assert_array_equal(resumed.net.weight.data().asnumpy(), whole.net.weight.data().asnumpy())
    assert {path.stem for path in tmp_path.iterdir()} == {"model-epoch3batch20"}


def test_a_falling_loss_counts_as_improvement(tmp_path):
    learner = estimator()
    loss = learner.train_metrics[1]
    handlers = [CheckpointHandler(tmp_path, monitor=loss, save_best=True), EarlyStoppingHandler(loss)]
    learner.fit(DATA, epochs=3, event_handlers=handlers)
    assert handlers[0].best == loss.get()[1] and not handlers[1].stop_training
    assert (tmp_path / "model-best.params").exists()


def test_early_stopping_waits_out_its_patience():
    learner = estimator(rate=0)
    learner.fit(DATA, epochs=9, event_handlers=EarlyStoppingHandler(learner.train_metrics[0], patience=2))
    assert learner.trainer.optimizer.num_update == 3 * len(DATA)


def test_what_could_never_work_is_refused():
    with pytest.raises(ValueError, match="either epochs or batches"):
        estimator().fit(DATA, epochs=-1)
    with pytest.raises(ValueError, match="not one of"):
        estimator().fit(DATA, epochs=1, event_handlers=LoggingHandler(metrics=mx.metric.MSE()))
    with pytest.raises(mx.MXNetError, match="no batch"):
        estimator().fit(gluon.data.DataLoader([], batch_size=1), batches=1)
