import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.special import expit, log_softmax, softmax, xlogy

import mxnet as mx
from mxnet import autograd, nd
from mxnet.gluon import loss

SCORES = np.array([[0.5, -2.0, 0.0], [3.0, 1.5, -0.25]])
SIGNS = np.array([[1.0, -1.0, 1.0], [-1.0, 1.0, 1.0]])
BITS = (SIGNS + 1) / 2
SHARES = softmax(SIGNS, axis=1)
GAP = np.abs(SCORES - SIGNS)
CROSS_ENTROPY = np.logaddexp(0, -SCORES * SIGNS)

# The loss, its prediction and label, and the terms that it averages.
MEANS = {
    "L2": (loss.L2Loss, {}, SCORES, SIGNS.ravel(), GAP**2 / 2),
    "L1": (loss.L1Loss, {}, SCORES, SIGNS, GAP),
    "Huber": (loss.HuberLoss, {"rho": 2}, SCORES, SIGNS, np.where(GAP > 2, GAP - 1, GAP**2 / 4)),
    "Hinge": (loss.HingeLoss, {"margin": 2}, SCORES, SIGNS, np.maximum(2 - SCORES * SIGNS, 0)),
    "SquaredHinge": (loss.SquaredHingeLoss, {}, SCORES, SIGNS, np.maximum(1 - SCORES * SIGNS, 0) ** 2),
    "Logistic": (loss.LogisticLoss, {}, SCORES, SIGNS, CROSS_ENTROPY),
    "Logistic-binary": (loss.LogisticLoss, {"label_format": "binary"}, SCORES, BITS, CROSS_ENTROPY),
    "BCE": (loss.SigmoidBCELoss, {}, SCORES, BITS, CROSS_ENTROPY),
    "BCE-sigmoid": (loss.SigmoidBCELoss, {"from_sigmoid": True}, expit(SCORES), BITS, CROSS_ENTROPY),
    "CE": (loss.SoftmaxCELoss, {}, SCORES, [2, 0], -log_softmax(SCORES, 1)[[0, 1], [2, 0], None]),
    "CE-dense": (
        loss.SoftmaxCELoss,
        {"sparse_label": False, "from_logits": True},
        SCORES,
        SHARES,
        -(SCORES * SHARES).sum(1, keepdims=True),
    ),
    # Summed, so three times the mean.
    "KL": (
        loss.KLDivLoss,
        {"from_logits": False},
        SCORES,
        SHARES,
        3 * SHARES * (np.log(SHARES) - log_softmax(SCORES, 1)),
    ),
}


def value(block, *inputs):
    return block(*(None if item is None else nd.array(item) for item in inputs)).asnumpy()


@pytest.mark.parametrize("case", MEANS)
def test_weighted_means(prepared, case):
    kind, options, pred, label, terms = MEANS[case]
    weighted = value(prepared(kind(weight=3, **options)), pred, label, [[0.5], [2]])
    assert_allclose(weighted, 3 * terms.mean(axis=1) * [0.5, 2], rtol=1e-5)


@pytest.mark.parametrize("case", MEANS)
def test_numpy_mode(numpy_mode, case):
    kind, options, pred, label, terms = MEANS[case]
    result = kind(**options)(mx.np.array(pred, dtype="float32"), mx.np.array(label, dtype="float32"))
    assert isinstance(result, mx.np.ndarray)
    assert_allclose(result.asnumpy(), terms.mean(axis=1), rtol=1e-5)


def test_batch_axis():
    assert_allclose(value(loss.L1Loss(batch_axis=1), SCORES, SIGNS), GAP.mean(axis=0))


@pytest.mark.parametrize("from_sigmoid", [False, True])
def test_positive_weight(from_sigmoid):
    pred = expit(SCORES) if from_sigmoid else SCORES
    expected = (CROSS_ENTROPY * np.where(BITS, [2, 3, 4], 1)).mean(axis=1)
    assert_allclose(
        value(loss.SigmoidBCELoss(from_sigmoid), pred, BITS, None, [[2, 3, 4]]), expected, rtol=1e-5
    )


def test_binary_cross_entropy_at_zero_and_far_out(prepared):
    scores = nd.array([0, 0, 200, -200, 15])
    scores.attach_grad()
    with autograd.record():
        losses = prepared(loss.SigmoidBCELoss())(scores, nd.array([0, 1, 0, 1, 1]))
    losses.backward()
    assert_allclose(losses.asnumpy(), [np.log(2), np.log(2), 200, 200, np.exp(-15)], rtol=1e-5)
    assert_allclose(scores.grad.asnumpy(), [0.5, -0.5, 1, -1, 0], atol=1e-6)


def test_triplet(prepared):
    result = value(prepared(loss.TripletLoss(margin=2)), np.zeros((2, 2)), [[1, 1], [1, 0]], [[1, 0], [2, 2]])
    assert result.tolist() == [3, 0]


def test_poisson_with_stirling_term_takes_zero_counts(prepared):
    rates, counts = np.array([[0.5, 2.0, 4.0]]), np.array([[0.0, 1.0, 5.0]])
    plain = (rates - xlogy(counts, rates)).mean()
    stirling = 5 * np.log(5) - 5 + np.log(2 * np.pi * 5) / 2
    assert_allclose(
        value(prepared(loss.PoissonNLLLoss(from_logits=False)), rates, counts), [plain], rtol=1e-5
    )
    full = prepared(loss.PoissonNLLLoss(compute_full=True))
    assert_allclose(value(full, np.log(rates), counts), [plain + stirling / 3], rtol=1e-5)


def test_cosine_embedding(prepared):
    first, second = [[3, 4]] * 3 + [[0, 0]], [[1, 0], [1, 0], [-1, 0], [1, 0]]
    result = value(prepared(loss.CosineEmbeddingLoss(margin=0.1)), first, second, [1, -1, -1, 1])
    assert_allclose(result, [[0.4], [0.5], [0], [1]], atol=1e-6)


def test_smoothed_metric_learning(prepared, draw):
    first, second = draw(3, 2), draw(3, 2)
    logs = log_softmax(-((first[:, None] - second) ** 2).sum(axis=2), axis=1)
    target = np.where(np.eye(3), 0.7, 0.15)
    expected = (target * (np.log(target) - logs)).sum(axis=1)
    assert_allclose(value(prepared(loss.SDMLLoss()), first, second), expected, rtol=1e-5)


def test_ctc_counts_alignments(prepared):
    # With equal scores, each of the 3 ** steps paths is as likely. In three steps 6 spell "a" and 5 "ab".
    scores, labels = np.zeros((2, 3, 3)), np.array([[0, -1], [0, 1]])
    assert_allclose(value(prepared(loss.CTCLoss()), scores, labels), -np.log([6 / 27, 5 / 27]), rtol=1e-5)
    time_first = prepared(loss.CTCLoss("TNC", "TN"))
    shortened = value(time_first, scores.swapaxes(0, 1), [[0, 0], [1, 1]], [2, 2], [1, 2])
    assert_allclose(shortened, -np.log([3 / 9, 1 / 9]), rtol=1e-5)
