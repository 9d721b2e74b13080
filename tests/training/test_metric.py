import math

import numpy as np
import pytest
from sklearn import metrics as oracle

import mxnet as mx
from mxnet import metric


def classes(count):
    scores = np.random.dirichlet(np.ones(count), 60).astype("float32")
    return np.where(np.random.rand(60) < 0.5, scores.argmax(1), np.arange(60) % count), scores


def reals():
    return np.random.randn(2, 60).astype("float32")


def on_best(score):
    return lambda label, pred: score(label, pred.argmax(1))


POOLED = [
    ("acc", {}, lambda: classes(4), on_best(oracle.accuracy_score)),
    ("top_k_acc", {"top_k": 2}, lambda: classes(4), oracle.top_k_accuracy_score),
    ("f1", {"average": "micro"}, lambda: classes(2), on_best(oracle.f1_score)),
    ("mcc", {"average": "micro"}, lambda: classes(2), on_best(oracle.matthews_corrcoef)),
    ("pcc", {}, lambda: classes(5), on_best(oracle.matthews_corrcoef)),
    ("ce", {}, lambda: classes(3), oracle.log_loss),
    ("nll_loss", {}, lambda: classes(3), oracle.log_loss),
    (
        "perplexity",
        {"ignore_label": None},
        lambda: classes(3),
        lambda *pair: math.exp(oracle.log_loss(*pair)),
    ),
    ("mae", {}, reals, oracle.mean_absolute_error),
    ("mse", {}, reals, oracle.mean_squared_error),
    ("pearsonr", {"average": "micro"}, reals, lambda *pair: np.corrcoef(*pair)[0, 1]),
    ("loss", {}, reals, lambda label, pred: pred.mean(dtype=float)),
]
BY_BATCH = [
    ("f1", lambda: classes(2), on_best(oracle.f1_score)),
    ("mcc", lambda: classes(2), on_best(oracle.matthews_corrcoef)),
    ("rmse", reals, lambda *pair: oracle.mean_squared_error(*pair) ** 0.5),
    ("pearsonr", reals, lambda *pair: np.corrcoef(*pair)[0, 1]),
]


@pytest.mark.parametrize(("name", "options", "draw", "score"), POOLED, ids=[row[0] for row in POOLED])
def test_local_and_global_values(name, options, draw, score):
    measure, first, second = metric.create(name, **options), draw(), draw()
    assert math.isnan(measure.get()[1])
    measure.update(*map(mx.nd.array, first))
    measure.reset_local()
    measure.update(*([mx.nd.array(part)] for part in second))
    assert measure.get()[1] == pytest.approx(score(*second), rel=1e-5)
    assert measure.get_global()[1] == pytest.approx(score(*map(np.concatenate, zip(first, second))), rel=1e-5)
    assert type(measure.get()[1]) is type(measure.get_global()[1]) is float
    measure.reset()
    assert math.isnan(measure.get_global()[1])


@pytest.mark.parametrize(("name", "draw", "score"), BY_BATCH, ids=[row[0] for row in BY_BATCH])
def test_means_over_batches(name, draw, score):
    measure, batches = metric.create(name), [draw(), draw()]
    for batch in batches:
        measure.update(*map(mx.nd.array, batch))
    assert measure.get()[1] == pytest.approx(np.mean([score(*batch) for batch in batches]), rel=1e-5)


def test_perplexity_leaves_out_the_ignored_label():
    measure = metric.Perplexity(ignore_label=-1)
    measure.update(mx.nd.array([[1, -1]]), mx.nd.array([[[0.75, 0.25], [0.5, 0.5]]]))
    assert measure.get() == ("perplexity", pytest.approx(4))


def test_perplexity_keeps_its_axis_in_its_configuration():
    assert metric.create(**metric.Perplexity(None, axis=1).get_config()).axis == 1


def test_a_float16_loss_does_not_overflow():
    measure = metric.Loss()
    measure.update(None, mx.nd.full(100, 1000, dtype="float16"))
    assert measure.get() == ("loss", 1000)


def test_composite_custom_and_named_arrays():
    def misses(label, pred):
        return (label != pred).sum(), label.size

    both = metric.create([metric.Accuracy(output_names=["b"]), metric.np(misses, allow_extra_outputs=True)])
    both.update_dict({"y": mx.nd.array([1, 0])}, {"a": mx.nd.array([0, 1]), "b": mx.nd.array([1, 1])})
    assert both.get_name_value() == [("accuracy", 0.5), ("misses", 1.0)]
    config = metric.create(["acc", metric.F1(average="micro")]).get_config()
    assert metric.create(**config).get_metric(1).average == "micro"


def test_a_subclass_that_adds_float32_still_gives_a_float():
    measure = metric.EvalMetric("own")
    measure.sum_metric, measure.num_inst = np.float32(3), 2
    assert repr(measure.get()) == "('own', 1.5)"


@pytest.mark.parametrize(
    ("name", "label", "cause"),
    [("acc", [0, 1], "length 2"), ("f1", [0, 1, 2], "two classes"), ("ce", [0, 1, 2], "for 2 classes")],
)
def test_bad_labels(name, label, cause):
    with pytest.raises(mx.MXNetError, match=cause):
        metric.create(name).update([mx.nd.array(label)], [mx.nd.ones((3, 2))])
