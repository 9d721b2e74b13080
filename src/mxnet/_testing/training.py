"""Checks of optimizers and Gluon blocks, and a data iterator for timing them."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from mxnet import autograd
from mxnet import ndarray as nd
from mxnet._expect import expect
from mxnet._testing.comparison import assert_almost_equal, compare_ndarray_tuple
from mxnet._testing.samples import rand_ndarray
from mxnet.ndarray import NDArray


def _dense_and_stored(shape: Any, dtype: Any, stype: str, density: float | None) -> tuple[NDArray, NDArray]:
    if stype == "default":
        array = nd.array(np.random.uniform(size=shape), dtype=dtype)
        return array.copy(), array
    array = rand_ndarray(shape, stype, density, dtype)
    return array.tostype("default"), array


def compare_optimizer(
    opt1: Any,
    opt2: Any,
    shape: Any,
    dtype: Any,
    w_stype: str = "default",
    g_stype: str = "default",
    rtol: float = 1e-4,
    atol: float = 1e-5,
    compare_states: bool = True,
    ntensors: int = 1,
) -> None:
    """Fail unless one step of `opt2`, on arrays of the given storage types, equals `opt1`'s on dense ones.

    With a list of `ntensors` shapes, `opt2` updates all the weights in one call.
    """
    several = isinstance(shape, list)
    shapes = shape if several else [shape]
    expect(len(shapes) == ntensors, f"{len(shapes)} shapes for {ntensors} tensors")
    weights = list(zip(*(_dense_and_stored(each, dtype, w_stype, 1) for each in shapes)))
    grads = list(zip(*(_dense_and_stored(each, dtype, g_stype, None) for each in shapes)))
    states = [
        [optimizer.create_state_multi_precision(index, weight) for index, weight in enumerate(own)]
        for optimizer, own in zip((opt1, opt2), weights)
    ]
    if compare_states:
        compare_ndarray_tuple(states[0], states[1])
    reference, checked = ([list(range(ntensors)), *map(list, side)] for side in zip(weights, grads, states))
    for arguments in zip(*reference):
        opt1.update_multi_precision(*arguments)
    opt2.update_multi_precision(*(checked if several else [column[0] for column in checked]))
    if compare_states:
        compare_ndarray_tuple(states[0], states[1], rtol, atol)
    compare_ndarray_tuple(weights[0], weights[1], rtol, atol)


def check_gluon_hybridize_consistency(
    net_builder: Callable[[], Any],
    data_l: Sequence[NDArray],
    numpy_func: Callable[..., Any] | None = None,
    test_grad: bool = True,
    rtol: float = 1e-4,
    atol: float = 1e-4,
) -> None:
    """Fail unless a block gives the same output and input gradients eager and hybridized.

    `net_builder()` makes the block and `data_l` are its inputs. The output must also equal `numpy_func`'s.
    """
    net = net_builder()
    net.initialize()
    runs = []
    for hybridized in (False, True):
        net.hybridize(hybridized)
        inputs = [array.copy() for array in data_l]
        if test_grad:
            for array in inputs:
                array.attach_grad()
            with autograd.record():
                output = net(*inputs)
            output.backward()
        else:
            output = net(*inputs)
        gradients = {f"gradient {number}": x.grad for number, x in enumerate(inputs) if test_grad}
        runs.append({"output": output} | gradients)
    for name, eager in runs[0].items():
        assert_almost_equal(runs[1][name], eager, rtol, atol, (f"hybridized {name}", "eager"))
    if numpy_func is not None:
        wanted = numpy_func(*(array.asnumpy() for array in data_l))
        assert_almost_equal(runs[0]["output"], wanted, rtol, atol, ("output", "NumPy's"))


class DummyIter:
    """Gives the first batch of `real_iter` for ever, to time a model without the cost of reading data."""

    def __init__(self, real_iter: Any) -> None:
        self.real_iter, self.the_batch = real_iter, next(real_iter)
        for name in ("provide_data", "provide_label", "batch_size"):
            setattr(self, name, getattr(real_iter, name))

    def __iter__(self) -> "DummyIter":
        return self

    def __next__(self) -> Any:
        return self.next()

    def next(self) -> Any:
        """The batch."""
        return self.the_batch

    def reset(self) -> None:
        """There is no position to rewind."""
