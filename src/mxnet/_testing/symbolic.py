"""Checks of a symbol's outputs and gradients, through executors.

A `location` gives the arguments' values, as a dict by name or a list in the order of `list_arguments()`.
NumPy arrays in it are converted to `dtype`, or keep their own with `dtype="asnumpy"`.
"""

import json
import time
import traceback
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from mxnet import ndarray as nd
from mxnet._expect import expect
from mxnet._testing.comparison import (
    Tolerance,
    assert_almost_equal,
    default_numeric_eps,
    get_tolerance,
    get_tols,
)
from mxnet.context import Context, current_context
from mxnet.ndarray import NDArray
from mxnet.symbol import Symbol
from remx.core.errors import InvalidValueError

Arrays = dict[str, NDArray]


def _by_name(values: Any, names: Sequence[str]) -> dict[str, Any]:
    return dict(values) if isinstance(values, Mapping) else dict(zip(names, values))


def _as_ndarray(value: Any, ctx: Context, dtype: Any) -> NDArray:
    if isinstance(value, NDArray):
        return value
    value = np.asarray(value)
    return nd.array(
        value, ctx=ctx, dtype=value.dtype if isinstance(dtype, str) and dtype == "asnumpy" else dtype
    )


def _parse_location(sym: Symbol, location: Any, ctx: Context, dtype: Any = np.float32) -> Arrays:
    names = sym.list_arguments()
    values = _by_name(location, names)
    if set(values) != set(names):
        raise InvalidValueError(f"the symbol takes {names}, but values were given for {list(values)}")
    return {name: _as_ndarray(values[name], ctx, dtype) for name in names}


def _parse_aux_states(sym: Symbol, aux_states: Any, ctx: Context, dtype: Any = np.float32) -> Arrays | None:
    if aux_states is None:
        return None
    names = sym.list_auxiliary_states()
    values = _by_name(aux_states, names)
    if set(values) != set(names):
        raise InvalidValueError(f"the symbol's auxiliary states are {names}, but {list(values)} were given")
    return {name: _as_ndarray(values[name], ctx, dtype) for name in names}


def _like(array: NDArray, values: Any, stype: str = "default") -> NDArray:
    full = np.broadcast_to(np.asarray(values), array.shape).astype(array.dtype)
    dense = nd.array(full, ctx=array.context, dtype=array.dtype)
    return dense if stype == "default" else dense.tostype(stype)


def _assign(array: NDArray, values: Any) -> None:
    _like(array, values, array.stype).copyto(array.as_nd_ndarray())


class _Gradients:
    """Gradient buffers that start as noise, so that writing, adding and leaving alone can be told apart."""

    def __init__(
        self, arguments: Arrays, requests: Mapping[str, str], stypes: Mapping[str, str] | None, noise: float
    ) -> None:
        self.requests, self.arrays = requests, {}
        for name, request in requests.items():
            if request not in ("write", "add", "null"):
                raise InvalidValueError(f"grad_req of {name} must be write, add or null, not {request!r}")
            stype = (stypes or {}).get(name) or "default"
            start = np.random.normal(0, noise, arguments[name].shape)
            sparse_write = stype != "default" and request == "write"
            self.arrays[name] = _like(arguments[name], 0 if sparse_write else start, stype)
        self.before = {name: array.asnumpy() for name, array in self.arrays.items()}

    def check(
        self, name: str, expected: Any, source: str, rtol: Tolerance, atol: Tolerance, equal_nan: bool = False
    ) -> None:
        got, before, request = self.arrays[name].asnumpy(), self.before[name], self.requests[name]
        if request == "null":
            assert_almost_equal(before, got, 0, 0, (f"the untouched gradient of {name}", "its value now"))
            return
        names = (f"the {source} gradient of {name}", f"backward's ({request})")
        assert_almost_equal(expected, got - before if request == "add" else got, rtol, atol, names, equal_nan)


def simple_forward(sym: Symbol, ctx: Context | None = None, is_train: bool = False, **inputs: Any) -> Any:
    """Run `sym` on float32 `inputs`. Returns its output as a NumPy array, or a list if it has several."""
    ctx = ctx or current_context()
    executor = sym.bind(ctx, args={name: nd.array(value, ctx=ctx) for name, value in inputs.items()})
    outputs = [output.asnumpy() for output in executor.forward(is_train=is_train)]
    return outputs if len(outputs) > 1 else outputs[0]


def check_symbolic_forward(
    sym: Symbol,
    location: Any,
    expected: Any,
    rtol: Tolerance = None,
    atol: Tolerance = None,
    aux_states: Any = None,
    ctx: Context | None = None,
    equal_nan: bool = False,
    dtype: Any = np.float32,
) -> list[NDArray]:
    """Fail unless the outputs in predict mode are `expected` (a list, or a dict by name). Returns them."""
    ctx = ctx or current_context()
    arguments = _parse_location(sym, location, ctx, dtype)
    executor = sym.bind(ctx, args=arguments, aux_states=_parse_aux_states(sym, aux_states, ctx, dtype))
    outputs, names = executor.forward(is_train=False), sym.list_outputs()
    wanted = [expected[name] for name in names] if isinstance(expected, Mapping) else expected
    for name, value, output in zip(names, wanted, outputs):
        assert_almost_equal(value, output, rtol, atol, (f"the expected {name}", "forward's"), equal_nan)
    return outputs


def check_symbolic_backward(
    sym: Symbol,
    location: Any,
    out_grads: Any,
    expected: Any,
    rtol: Tolerance = None,
    atol: Tolerance = None,
    aux_states: Any = None,
    grad_req: Any = "write",
    ctx: Context | None = None,
    grad_stypes: Mapping[str, str] | None = None,
    equal_nan: bool = False,
    dtype: Any = np.float32,
) -> Arrays:
    """Fail unless backward from `out_grads` gives the `expected` gradients. Returns the gradient arrays.

    `expected` and `grad_req` go by argument, as lists or dicts; one `grad_req` may stand for all.
    """
    ctx, names = ctx or current_context(), sym.list_arguments()
    arguments, wanted = _parse_location(sym, location, ctx, dtype), _by_name(expected, names)
    requests = dict.fromkeys(names, grad_req) if isinstance(grad_req, str) else _by_name(grad_req, names)
    gradients = _Gradients(arguments, {name: requests.get(name, "null") for name in wanted}, grad_stypes, 1)
    states = _parse_aux_states(sym, aux_states, ctx, dtype)
    executor = sym.bind(ctx, arguments, gradients.arrays, gradients.requests, states)
    outputs = executor.forward(is_train=True)
    if isinstance(out_grads, Mapping):
        out_grads = [out_grads[name] for name in sym.list_outputs()]
    if isinstance(out_grads, list | tuple):
        out_grads = [_as_ndarray(head, ctx, output.dtype) for head, output in zip(out_grads, outputs)]
    executor.backward(out_grads)
    for name, value in wanted.items():
        gradients.check(name, value, "expected", rtol, atol, equal_nan)
    return gradients.arrays


def _differences(
    executor: Any,
    name: str,
    states: Mapping[str, Any],
    eps: Tolerance,
    is_train: bool,
    weights: Sequence[Any],
) -> np.ndarray:
    """Central differences, by argument `name`, of the sum of the outputs times `weights`."""
    argument = executor.arg_dict[name]
    point, slopes = argument.asnumpy().copy(), np.zeros(argument.shape)
    if point.dtype.kind != "f":
        return slopes.astype(np.float32)
    half_step = get_tolerance(point, eps, default_numeric_eps()) / 2

    def outputs_at(index: tuple[int, ...], value: float) -> tuple[float, list[np.ndarray]]:
        moved = point.copy()
        moved[index] = value
        _assign(argument, moved)
        for state, start in states.items():
            _assign(executor.aux_dict[state], start)
        outputs = executor.forward(is_train=is_train)
        return float(moved[index]), [output.asnumpy().astype(np.float64) for output in outputs]

    for index in np.ndindex(point.shape):
        # The divisor is the step that survives rounding, and at least one unit in the last place does.
        centre, reach = float(point[index]), max(half_step, abs(float(np.spacing(point[index]))))
        (high, above), (low, below) = outputs_at(index, centre + reach), outputs_at(index, centre - reach)
        rise = sum(((up - down) * weight).sum() for up, down, weight in zip(above, below, weights))
        slopes[index] = rise / (high - low)
    _assign(argument, point)
    return slopes.astype(point.dtype)


def numeric_grad(
    executor: Any,
    location: Mapping[str, Any],
    aux_states: Mapping[str, Any] | None = None,
    eps: Tolerance = 1e-4,
    use_forward_train: bool = True,
    dtype: Any = np.float32,
) -> dict[str, np.ndarray]:
    """The gradient of the sum of `executor`'s first output at `location`, by central differences."""
    for name, value in location.items():
        _assign(executor.arg_dict[name], value)
    states = {name: np.asarray(value) for name, value in (aux_states or {}).items()}
    return {
        name: _differences(executor, name, states, eps, use_forward_train, [1]).astype(dtype)
        for name in location
    }


def check_numeric_gradient(
    sym: Symbol,
    location: Any,
    aux_states: Any = None,
    numeric_eps: Tolerance = None,
    rtol: Tolerance = None,
    atol: Tolerance = None,
    grad_nodes: Any = None,
    use_forward_train: bool = True,
    ctx: Context | None = None,
    grad_stype_dict: Mapping[str, str] | None = None,
    dtype: Any = np.float32,
) -> None:
    """Fail unless backward agrees with central differences of a randomly weighted sum of the outputs.

    `grad_nodes` lists the arguments to check (all by default), or maps each to its `grad_req`.
    """
    ctx = ctx or current_context()
    arguments, states = (
        _parse_location(sym, location, ctx, dtype),
        _parse_aux_states(sym, aux_states, ctx, dtype),
    )
    start = {name: array.asnumpy() for name, array in (states or {}).items()}
    if not isinstance(grad_nodes, Mapping):
        grad_nodes = dict.fromkeys(arguments if grad_nodes is None else grad_nodes, "write")
    gradients = _Gradients(arguments, grad_nodes, grad_stype_dict, 0.01)
    # Copies, because one array may be bound to two arguments that must move separately.
    own = {name: array.copy() for name, array in arguments.items()}
    executor = sym.bind(ctx, own, gradients.arrays, dict(grad_nodes), states)
    outputs = executor.forward(is_train=use_forward_train)
    heads = [_like(output, np.random.uniform(0.1, 1.1, output.shape)) for output in outputs]
    executor.backward(heads, is_train=use_forward_train)
    weights = [head.asnumpy() for head in heads]
    for name, request in grad_nodes.items():
        numeric = None
        if request != "null":
            numeric = _differences(executor, name, start, numeric_eps, use_forward_train, weights)
        gradients.check(name, numeric, "numeric", rtol, atol)


def _precision(arrays: Sequence[NDArray]) -> int:
    return min((np.dtype(a.dtype).itemsize for a in arrays if np.dtype(a.dtype).kind == "f"), default=0)


def check_consistency(
    sym: Symbol | Sequence[Symbol],
    ctx_list: Sequence[Mapping[str, Any]],
    scale: float = 1.0,
    grad_req: Any = "write",
    arg_params: Mapping[str, Any] | None = None,
    aux_params: Mapping[str, Any] | None = None,
    rtol: Tolerance = None,
    atol: Tolerance = None,
    raise_on_err: bool = True,
    ground_truth: Mapping[str, Any] | None = None,
    equal_nan: bool = False,
    use_uniform: bool = False,
    rand_type: Any = np.float64,
) -> Mapping[str, Any]:
    """Fail unless `sym` (or a list of symbols, one each) computes the same under every entry of `ctx_list`.

    An entry holds arguments of `simple_bind`: `{"ctx": mx.cpu(), "data": (2, 3), "type_dict": {...}}`.
    Arguments not in `arg_params` are random, times `scale`. Outputs are compared in both modes, and
    gradients with the outputs as head gradients; under `grad_req="add"` a second pass must double them.
    The standard is `ground_truth` or else the most precise entry, and is returned as a dict by name.
    """
    expect(len(ctx_list) > 1, "check_consistency needs at least two entries to compare")
    symbols = [sym] * len(ctx_list) if isinstance(sym, Symbol) else list(sym)
    expect(len(symbols) == len(ctx_list), f"{len(symbols)} symbols for {len(ctx_list)} entries")
    inputs, outputs = symbols[0].list_arguments(), symbols[0].list_outputs()
    expect(all(each.list_arguments() == inputs for each in symbols), "the symbols' arguments differ")
    executors = [each.simple_bind(grad_req=grad_req, **entry) for each, entry in zip(symbols, ctx_list)]
    requests = dict.fromkeys(inputs, grad_req) if isinstance(grad_req, str) else _by_name(grad_req, inputs)
    trained = [name for name in inputs if requests.get(name, "null") != "null"]

    for name in inputs:
        arrays = [executor.arg_dict[name] for executor in executors]
        value = (arg_params or {}).get(name)
        if value is None:
            draw, low = (np.random.uniform, -scale) if use_uniform else (np.random.normal, 0)
            # Values that the narrowest entry holds exactly give every entry the same problem.
            narrowest = min((np.dtype(array.dtype) for array in arrays), key=lambda dtype: dtype.itemsize)
            value = draw(low, scale, arrays[0].shape).astype(rand_type).astype(narrowest)
        for array in arrays:
            _assign(array, value)
    for executor in executors:
        for name, array in executor.aux_dict.items():
            _assign(array, (aux_params or {}).get(name, 0))
        for name in trained:
            _assign(executor.grad_dict[name], 0)

    def run(executor: Any, is_train: bool) -> Arrays:
        results = [output.copy() for output in executor.forward(is_train=is_train)]
        if is_train:
            executor.backward(results)
        gradients = {name: executor.grad_dict[name].copy() for name in trained if is_train}
        return dict(zip(outputs, results)) | gradients

    def compare(stage: str, results: Sequence[Arrays], standard: Mapping[str, Any]) -> None:
        for number, result in enumerate(results):
            for name in [name for name in result if name in standard]:
                # A float32 weight's gradient is no better than the float16 data it was computed from.
                coarsest = min(
                    [result[name], *executors[number].outputs], key=lambda a: _precision([a]) or 16
                )
                names = (f"{name} of entry {number} ({stage})", "the standard")
                try:
                    tolerances = get_tols(coarsest, standard[name], rtol, atol)
                    assert_almost_equal(result[name], standard[name], *tolerances, names, equal_nan)
                except AssertionError:
                    if raise_on_err:
                        raise
                    traceback.print_exc()

    results = [run(executor, False) for executor in executors]
    best = max(range(len(results)), key=lambda number: _precision(list(results[number].values())))
    compare("predict", results, ground_truth or results[best])
    if trained:
        results = [run(executor, True) for executor in executors]
        compare("train", results, ground_truth or results[best])
    doubled = {name: results[best][name].asnumpy() * 2 for name in trained if requests[name] == "add"}
    if doubled:
        compare("added twice", [run(executor, True) for executor in executors], doubled)
    return ground_truth or results[best]


def check_speed(
    sym: Symbol,
    location: Mapping[str, Any] | None = None,
    ctx: Context | None = None,
    N: int = 20,
    grad_req: Any = None,
    typ: str = "whole",
    **kwargs: Any,
) -> float:
    """Mean seconds per run, of forward and backward (`typ="whole"`) or of `"forward"` alone.

    Without a `location`, the arguments are random and `kwargs` give their shapes.
    """
    if typ not in ("whole", "forward"):
        raise InvalidValueError(f"typ must be 'whole' or 'forward', not {typ!r}")
    shapes = {name: value.shape for name, value in (location or {}).items()}
    executor = sym.simple_bind(ctx or current_context(), grad_req=grad_req or "write", **(kwargs | shapes))
    for name, array in executor.arg_dict.items():
        _assign(
            array, location[name] if location and name in location else np.random.normal(size=array.shape)
        )

    def seconds(runs: int) -> float:
        start = time.perf_counter()
        for _ in range(runs):
            results = executor.forward(is_train=typ == "whole")
            if typ == "whole":
                executor.backward(results)
        nd.waitall()
        return (time.perf_counter() - start) / runs

    seconds(1)
    return seconds(N)


def same_symbol_structure(sym1: Symbol, sym2: Symbol) -> bool:
    """Whether two symbols apply the same operators in the same order, whatever their names."""
    first, second = ([node["op"] for node in json.loads(sym.tojson())["nodes"]] for sym in (sym1, sym2))
    return first == second
