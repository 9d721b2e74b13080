"""Every operator's case on a fake GPU: no mixed devices, right values, and no hidden trip to the host."""

from collections import Counter

import pytest
import torch

import mxnet as mx
from remx import cases
from remx.check import expected
from remx.check.checker import Selection, check
from remx.check.paths import Call, Eager
from remx.runtime.gpu.replay import RECORDABLE
from remx.scalar import evaluate

# These copy a tensor to the host, though never the data that they transform.
COPY_TO_HOST = {
    "CTCLoss": "ATen reads the lengths on the host",
    "RNN": "ATen reads the lengths on the host",
    "_cvimdecode": "the decoder of the file's bytes runs on the host",
    "_npi_delete": "NumPy works out the places, from the array of indices",
    "_npi_insert_tensor": "NumPy works out the places, from the array of indices",
}
# Only the CPU's path mends these faults of ATen's CPU kernels, which the fake GPU also computes with.
WRONG_ONLY_WHEN_FAKE = {
    "BatchNorm": ("gradient 1: 1 of 1 elements differ", "a long float32 sum drifts"),
    **dict.fromkeys(
        ("sinh", "cosh", "_npi_sinh", "_npi_cosh"), ("it is inf, expected 2.24", "early overflow")
    ),
}


@pytest.fixture
def traffic(fake, monkeypatch):
    """Counts what passes to the host inside operators, rather than while their results are compared."""
    counts = Counter()

    def counted(method):
        def run(*arguments):
            before = fake.downloads
            result = method(*arguments)
            counts["downloads"] += fake.downloads - before
            return result

        return run

    for name in ("_forward", "_backward"):
        monkeypatch.setattr(Call, name, counted(getattr(Call, name)))
    return counts


@pytest.mark.filterwarnings("ignore:LSTM with projections")
@pytest.mark.parametrize("name", sorted(cases.load()))
def test_operator_stays_on_its_gpu(name, traffic, monkeypatch):
    monkeypatch.setattr(mx.gpu, "__defaults__", (1,))  # not the first, where a bare "cuda" would land
    case = cases.load()[name]
    integers = [dtype for dtype in case.dtypes if dtype.startswith("int")][:1]
    report = check(case, Selection(dtypes=[case.dtypes[0], *integers], paths=["eager"], devices=["gpu"]))
    known = WRONG_ONLY_WHEN_FAKE.get(name)
    failures = [str(item) for item in report.failures if known is None or known[0] not in item.problem]
    assert report.comparisons and not failures
    assert bool(traffic["downloads"]) == (name in COPY_TO_HOST)


@pytest.mark.parametrize("name", sorted(RECORDABLE))
def test_recordable_operators_exchange_nothing_with_the_host(name, fake):
    case, ran = cases.load()[name], 0
    for number, sample in enumerate(case.samples):
        dense = all(spec.stype == "default" for spec in sample.inputs) and not sample.stypes
        if dense and not sample.training and not sample.attrs.get("use_length"):
            call = Eager(expected.draw(case, number, (sample.dtypes or case.dtypes)[0], 0), mx.gpu(), {})
            before = fake.reads, fake.downloads, fake.uploads, evaluate._constant.cache_info()
            call.forward()
            assert (fake.reads, fake.downloads, fake.uploads, evaluate._constant.cache_info()) == before, (
                sample
            )
            ran += 1
    assert ran


@pytest.mark.parametrize(
    ("fault", "message"),
    [
        (lambda x: x + torch.ones(x.shape), "cpu and cuda:0"),
        (lambda x: x + x.to("cuda:1"), "cuda:0 and cuda:1"),
        (lambda x: torch.ones(9)[x.long()], "cpu and cuda:0"),
        (lambda x: torch.from_numpy(x[:].numpy()), "numpy cannot take"),
        (lambda x: x.bernoulli(0.5, generator=torch.Generator()), "generator of cpu"),
        (lambda x: x.long().flatten() @ x.long().flatten(), "not implemented"),
    ],
)
def test_the_fake_gpu_refuses_what_a_real_one_would(fake, fault, message):
    with pytest.raises((RuntimeError, TypeError), match=message):
        fault(torch.ones(2, device="cuda:0"))


def test_integer_products_are_exact_or_refused(gpu):
    x = mx.np.array([2**26 + 1, 3], "int64", gpu)
    assert mx.np.tensordot(x, x, 1).item() == (2**26 + 1) ** 2 + 9
    with pytest.raises(mx.MXNetError, match=r"must stay below 2\*\*53"):
        mx.np.einsum("i,i", x * 4, x)
