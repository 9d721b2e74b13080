import pytest

import mxnet as mx
from remx.kernels.cuda import driver
from remx.runtime.gpu import regions
from tests.gpu.fake_cuda import fake_gpus
from tests.gpu.host import HostModule


@pytest.fixture
def fake(monkeypatch):
    """Two fake GPUs, whose kernels run on the host."""
    monkeypatch.setattr(regions, "_modules", {})
    monkeypatch.setattr(driver, "Module", HostModule)
    with fake_gpus() as mode:
        yield mode


@pytest.fixture
def real(monkeypatch):
    monkeypatch.setattr(regions, "_modules", {})
    if not mx.context.num_gpus():
        pytest.skip("there is no GPU")


@pytest.fixture(params=["fake", "real"])
def gpu(request):
    """`mx.gpu(0)`: once a fake one, and once a real one if the machine has it."""
    request.getfixturevalue(request.param)
    return mx.gpu()
