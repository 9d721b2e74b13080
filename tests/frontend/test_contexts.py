"""Contexts, and the state that threads and forked processes have of their own."""

import multiprocessing
import os
import pickle
from concurrent.futures import ThreadPoolExecutor

import pytest

import mxnet as mx
from mxnet import autograd, nd


def in_thread(function):
    with ThreadPoolExecutor(1) as pool:
        return pool.submit(function).result()


def test_a_context_is_a_value():
    assert mx.cpu(1) == mx.Context("cpu", 1) == pickle.loads(pickle.dumps(mx.cpu(1)))
    assert len({mx.cpu(), mx.cpu(0), mx.cpu(1), mx.gpu(), mx.cpu_pinned()}) == 4
    assert (str(mx.gpu(2)), mx.gpu(2).device_type, mx.gpu(2).device_id) == ("gpu(2)", "gpu", 2)


def test_new_arrays_follow_the_enclosing_block_and_results_their_inputs():
    outside = nd.ones(1)
    with mx.cpu(1):
        with mx.cpu(2):
            assert nd.arange(2).context == mx.np.zeros(1).ctx == mx.cpu(2)
        assert nd.zeros(1).context == mx.current_context() == mx.Context.default_ctx == mx.cpu(1)
        assert (outside + 1).context == mx.cpu(0)
    assert mx.current_context() == mx.cpu(0)


def test_pinned_and_shared_memory_are_not_inherited():
    for context in (mx.cpu_pinned(), mx.Context("cpu_shared")):
        x = nd.ones(2, context)
        assert (x.context, (x * 2).context) == (context, mx.cpu())


@pytest.mark.parametrize(
    "use",
    [
        lambda gpu: nd.zeros(2, gpu),
        lambda gpu: nd.array([1], gpu),
        lambda gpu: nd.arange(2, ctx=gpu),
        lambda gpu: nd.random.uniform(ctx=gpu),
        lambda gpu: nd.ones(2).as_in_context(gpu),
        lambda gpu: mx.np.ones(2, ctx=gpu),
        lambda gpu: mx.sym.var("x").simple_bind(gpu, x=(1,)),
        lambda gpu: mx.sym.var("x").bind(gpu, [nd.ones(1)]),
        lambda gpu: mx.context.gpu_memory_info(gpu.device_id),
    ],
)
def test_a_gpu_that_is_not_there_says_what_to_do(use):
    missing = mx.context.num_gpus()
    with pytest.raises(mx.MXNetError, match=rf"gpu\({missing}\) is not available.*Use mx.cpu\(\)"):
        use(mx.gpu(missing))


def test_a_new_thread_starts_from_the_defaults():
    def settings():
        x = mx.sym.relu(mx.sym.var("x"))
        modes = autograd.is_recording(), autograd.is_training(), mx.is_np_shape(), mx.is_np_array()
        return mx.current_context(), x.name.startswith("outer_"), x.attr("__stage__"), *modes

    with mx.cpu(3), mx.name.Prefix("outer_"), mx.AttrScope(__stage__="1"), autograd.record():
        assert mx.use_np(settings)() == (mx.cpu(3), True, "1", True, True, True, True)
        assert mx.use_np(in_thread)(settings) == (mx.cpu(0), False, None, False, False, False, False)


def test_a_thread_does_not_change_the_others():
    in_thread(lambda: (mx.cpu(5).__enter__(), mx.npx.set_np(), autograd.set_recording(True)))
    assert (mx.current_context(), mx.is_np_array(), autograd.is_recording()) == (mx.cpu(0), False, False)


def test_a_default_that_is_assigned_belongs_to_its_thread():
    def assign():
        mx.Context.default_ctx, mx.AttrScope.current = mx.cpu(4), mx.AttrScope(__stage__="4")
        return nd.ones(1).context, mx.sym.var("x").attr("__stage__")

    assert in_thread(assign) == (mx.cpu(4), "4")
    assert (nd.ones(1).context, mx.sym.var("x").attr("__stage__")) == (mx.cpu(0), None)


def test_threads_record_at_once():
    def slope(factor):
        x = nd.ones(3)
        x.attach_grad("add")
        for _ in range(30):
            with autograd.record():
                y = (x * factor).sum()
            y.backward()
        return x.grad.asnumpy().tolist()

    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(slope, range(8))) == [[30.0 * factor] * 3 for factor in range(8)]


def work_and_draw(results):
    x = nd.ones((300, 300))
    results.put((nd.dot(x, x).exp().size, nd.dot(x, x)[0, 0].asscalar(), nd.random.uniform().asscalar()))


@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
@pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning")
def test_forked_children_compute_and_draw_their_own_numbers():
    fork = multiprocessing.get_context("fork")
    results = fork.Queue()
    nd.dot(nd.ones((300, 300)), nd.ones((300, 300))).exp()  # starts the threads that a child lacks
    children = [fork.Process(target=work_and_draw, args=(results,), daemon=True) for _ in range(2)]
    for child in children:
        child.start()
    first, second = results.get(timeout=60), results.get(timeout=60)
    for child in children:
        child.join()
    assert first[:2] == second[:2] == (90000, 300)
    assert first[2] != second[2]
