"""Values that a float cannot hold, and state that a save could drop, on every route outside the operators."""

import copy
import pickle

import numpy as np
import pytest

import mxnet as mx
from mxnet import gluon, nd

BIG = {"int32": 2**24 + 1, "int64": 2**53 + 1}
KEYS = [
    1,
    -1,
    slice(1, 3),
    slice(None, None, -2),
    (1, 0),
    (slice(None), 1),
    [0, 2],
    ([0, 2], [1, 0]),
    Ellipsis,
]
OPTIMIZERS = sorted(name for name in mx.optimizer.Optimizer.opt_registry if name[0] != "_" and name != "test")


def saved(x, folder):
    nd.save(str(folder / "x"), x)
    return nd.load(str(folder / "x"))[0]


def through_a_store(x, folder):
    store = mx.kv.create()
    store.init(0, nd.zeros_like(x))
    store.push(0, x)
    store.pull(0, out=(out := nd.zeros_like(x)))
    return out


def through_a_parameter(x, folder):
    parameter = gluon.Constant("weight", x)
    parameter.initialize(ctx=[mx.cpu(0), mx.cpu(1)])
    return parameter._reduce()


def loaded(samples, **options):
    return next(iter(gluon.data.DataLoader(samples, batch_size=len(samples), **options)))


ROUTES = {
    "save": saved,
    "pickle": lambda x, _: pickle.loads(pickle.dumps(x)),
    "deepcopy": lambda x, _: copy.deepcopy(x),
    "list": lambda x, _: nd.array(x.asnumpy().tolist(), dtype=x.dtype),
    "np list": lambda x, _: mx.np.array(x.asnumpy().tolist(), dtype=x.dtype),
    "full": lambda x, _: nd.full(x.shape, int(x.asnumpy().flat[0]), dtype=x.dtype),
    "np full": lambda x, _: mx.np.full(x.shape, int(x.asnumpy().flat[0]), dtype=x.dtype),
    "scalar": lambda x, _: nd.zeros_like(x) + int(x.asnumpy().flat[0]),
    "np scalar": lambda x, _: mx.np.zeros(x.shape, x.dtype) + int(x.asnumpy().flat[0]),
    "symbol": lambda x, _: mx.sym.load_json((mx.sym.var("x") * 0 + int(x.asnumpy().flat[0])).tojson()).eval(
        x=x
    )[0],
    "csr": lambda x, _: x.tostype("csr").tostype("default"),
    "row_sparse": lambda x, _: x.tostype("row_sparse").tostype("default"),
    "store": through_a_store,
    "parameter": through_a_parameter,
    "split": lambda x, _: nd.concat(*gluon.utils.split_data(x, 3, even_split=False), dim=0),
    "NDArrayIter": lambda x, _: next(mx.io.NDArrayIter(x, x, 4, shuffle=True)).label[0],
    "NDArrayIter padding": lambda x, _: next(mx.io.NDArrayIter(x[:3], batch_size=4)).data[0],
    "DataLoader": lambda x, _: loaded(gluon.data.ArrayDataset(x), shuffle=True),
    "DataLoader of NumPy": lambda x, _: loaded(list(x.asnumpy()), num_workers=1, thread_pool=True),
}


@pytest.mark.parametrize("dtype", BIG)
@pytest.mark.parametrize("route", ROUTES)
def test_a_big_integer_arrives_whole(route, dtype, tmp_path):
    want = np.full((4, 2), BIG[dtype], dtype)
    np.testing.assert_array_equal(
        ROUTES[route](nd.array(want, dtype=dtype), tmp_path).asnumpy(), want, strict=True
    )


@pytest.mark.parametrize("array", [nd.array, mx.np.array])
@pytest.mark.parametrize("key", KEYS, ids=str)
def test_assignment_is_exact_and_reads_before_it_writes(array, key):
    for dtype, big in BIG.items():
        want = np.arange(8, dtype=dtype).reshape(4, 2)
        x = array(want, dtype=dtype)
        want[key], x[key] = big, big
        np.testing.assert_array_equal(x.asnumpy(), want)
    want = np.arange(8.0).reshape(4, 2)
    x, shape = array(want), want[key].shape or (1,)
    size = int(np.prod(shape))
    want[key] = want.reshape(-1)[8 - size :].reshape(want[key].shape).copy()
    x[key] = x.reshape(-1)[8 - size :].reshape(shape)
    np.testing.assert_array_equal(x.asnumpy(), want)


def trained(name, dtype, steps, interrupt=None):
    parameter = gluon.Parameter("weight", shape=(3, 1), dtype=dtype, init="ones")
    parameter.initialize()

    def new_trainer():
        schedule = mx.lr_scheduler.FactorScheduler(1, 0.9, base_lr=0.125)
        return gluon.Trainer([parameter], name, {"lr_scheduler": schedule})

    trainer = new_trainer()
    for step in range(steps):
        if interrupt is not None and step == 2:
            trainer.save_states(interrupt)
            (trainer := new_trainer()).load_states(interrupt)
        with mx.autograd.record():
            total = (parameter.data() * nd.array([[0], [2.0**-14], [-1 - step]], dtype=dtype)).sum()
        total.backward()
        mx.random.seed(step)
        trainer.step(1)
    return parameter.data().asnumpy()


@pytest.mark.parametrize("name", OPTIMIZERS)
def test_an_optimizer_goes_on_from_its_saved_states(name, tmp_path):
    np.testing.assert_array_equal(
        trained(name, "float32", 4, tmp_path / "states"), trained(name, "float32", 4)
    )


@pytest.mark.filterwarnings("ignore:small updates")
@pytest.mark.parametrize(
    "name", [name for name in OPTIMIZERS if name != "sgld"]
)  # its noise follows the dtype
def test_a_first_float16_step_is_the_float32_one(name):
    np.testing.assert_allclose(trained(name, "float16", 1), trained(name, "float32", 1), atol=4e-3)


@pytest.mark.parametrize("dtype", ["float16", "float32"])
def test_no_uniform_sampler_reaches_its_upper_bound(dtype):
    low = 512 if dtype == "float16" else 2**22
    bounds = [nd.array([value], dtype=dtype) for value in (low, low + 1)]
    for drawn in (
        nd.random.uniform(low, low + 1, 200, dtype),
        nd.random.uniform(*bounds, 200, dtype),
        nd.random.uniform_like(nd.zeros(200, dtype=dtype), low, low + 1),
        mx.np.random.uniform(low, low + 1, 200, dtype),
        mx.np.random.uniform(bounds[0].as_np_ndarray(), low + 1, 200, dtype),
        mx.np.random.uniform(*(bound.as_np_ndarray() for bound in bounds), 200, dtype),
    ):
        assert set(drawn.asnumpy().tolist() if drawn.ndim == 1 else drawn.asnumpy()[0].tolist()) <= {
            low,
            low + 0.5,
        }


def test_a_sampler_refuses_in_an_array_what_it_refuses_as_a_number():
    for name, parameters in {
        "normal": (0, -1),
        "gamma": (-1, 1),
        "exponential": (-1,),
        "poisson": (-1,),
    }.items():
        for given in (parameters, [nd.array([number]) for number in parameters]):
            with pytest.raises(mx.MXNetError, match=r"must (not )?be"):
                getattr(nd.random, name)(*given)
    with pytest.raises(mx.MXNetError, match="probability"):
        nd.image.random_flip_left_right(nd.ones((2, 2, 3)), p=-1)
