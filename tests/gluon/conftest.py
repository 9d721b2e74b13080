import numpy as np
import pytest

import mxnet as mx


@pytest.fixture(autouse=True)
def fresh_names():
    with mx.name.NameManager():
        yield


@pytest.fixture
def draw():
    """Standard normal float32 NumPy arrays, the same in every run."""
    generator = np.random.default_rng(0)
    return lambda *shape: generator.standard_normal(shape).astype("float32")


@pytest.fixture(params=[False, True], ids=["eager", "hybridized"])
def prepared(request):
    """Initializes a block, and in one of the two runs hybridizes it."""

    def prepare(block, init=None):
        block.initialize(init or mx.init.Normal(0.5))
        block.hybridize(request.param)
        return block

    return prepare


@pytest.fixture
def numpy_mode():
    with mx.util.np_shape(True), mx.util.np_array(True):
        yield
