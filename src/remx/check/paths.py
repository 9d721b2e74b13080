"""The ways a user can run an operator. Only MXNet's public API is used, so real MXNet can run these too."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any

import numpy as np

import mxnet as mx
from remx.check.expected import Trial


def function_of(namespace: Any, name: str) -> Callable[..., Any]:
    """The operator `name` in `mx.nd` or `mx.sym`, whichever submodule holds it."""
    if name.startswith(("_np_", "_npi_", "_npx_")):
        family, short = name[1:].split("_", 1)
        homes = {"np": namespace.np._op, "npi": namespace.np._internal, "npx": namespace.npx._op}

        def on_numpy_arrays(*inputs: Any, **attrs: Any) -> Any:
            if "out" in attrs:
                attrs["out"] = [item.as_np_ndarray() for item in attrs["out"]]
            results = getattr(homes[family], short)(*(item.as_np_ndarray() for item in inputs), **attrs)
            if not isinstance(results, list):
                return results.as_nd_ndarray()
            classic = [item.as_nd_ndarray() for item in results]
            return classic if namespace is mx.nd else mx.sym.Group(classic)

        return on_numpy_arrays
    for prefix in ("contrib", "linalg", "image", "sparse", "random"):
        if name.startswith(f"_{prefix}_") and not hasattr(namespace._internal, name):
            return getattr(getattr(namespace, prefix), name.removeprefix(f"_{prefix}_"))
    return getattr(namespace._internal if name.startswith("_") else namespace.op, name)


def listed(results: Any) -> list[Any]:
    return list(results) if isinstance(results, list | tuple) else [results]


class Call:
    """One run of a trial on a path: new arrays, `forward`, and later `backward`."""

    def __init__(self, trial: Trial, context: Any, shared: dict[Any, Any], np_shape: bool = False) -> None:
        self.trial, self.context = trial, context
        self.np_shape = np_shape or trial.sample.np_shape or trial.case.op.startswith("_np")
        self.shared = shared  # lives across the trials of a case, as a block does across calls
        with self.scope():
            self.inputs = [self.array(x, spec.stype) for x, spec in zip(trial.inputs, trial.sample.inputs)]
        self.outputs: list[Any] = []
        self.gradients: list[Any] = [None] * len(self.inputs)

    @contextmanager
    def scope(self) -> Iterator[None]:
        with mx.np_shape(self.np_shape), self.context:
            yield

    def array(self, values: np.ndarray, stype: str = "default") -> Any:
        array = mx.nd.array(values, ctx=self.context, dtype=values.dtype)
        return array if stype == "default" else array.tostype(stype)

    def forward(self, request: str = "null", earlier: Sequence[np.ndarray | None] = ()) -> None:
        """Compute `outputs`. Unless `request` is null, record them; gradient buffers start as `earlier`."""
        with self.scope():
            if request != "null":
                self.gradients = [
                    None if values is None else self.array(values, spec.gradient_stype)
                    for values, spec in zip(earlier, self.trial.sample.inputs)
                ]
            self.outputs = self._forward(request)

    def backward(self, heads: Sequence[np.ndarray]) -> None:
        with self.scope():
            self._backward([self.array(head) for head in heads])

    def _forward(self, request: str) -> list[Any]:
        for array, gradient in zip(self.inputs, self.gradients):
            if gradient is not None:
                mx.autograd.mark_variables([array], [gradient], request)
        training = self.trial.sample.training
        with (mx.autograd.pause if request == "null" else mx.autograd.record)(train_mode=training):
            return listed(self._compute())

    def _backward(self, heads: list[Any]) -> None:
        mx.autograd.backward(self.outputs, heads, train_mode=self.trial.sample.training)

    def _compute(self) -> Any:
        return self._apply(mx.nd, self.inputs)

    def _apply(self, namespace: Any, inputs: Sequence[Any]) -> Any:
        case = self.trial.case
        if case.call is None:
            return function_of(namespace, case.op)(*inputs, **self.trial.attrs)
        outputs = case.call(mx, namespace, *inputs, **self.trial.attrs)
        return outputs if namespace is mx.nd else mx.sym.Group(outputs)


class Eager(Call):
    """`mx.nd.op(...)`."""


class Hybridized(Call):
    """The operator alone in a graph, as `hybridize()` runs it. All inputs but the first are parameters."""

    def symbol(self) -> Any:
        variables = [mx.sym.var(f"input{position}") for position in range(len(self.inputs))]
        return self._surrounded(variables)

    def _surrounded(self, variables: list[Any]) -> Any:
        return self._apply(mx.sym, variables)

    def by_name(self, arrays: Sequence[Any]) -> Mapping[str, Any]:
        return {f"input{position}": array for position, array in enumerate(arrays) if array is not None}

    def _compute(self) -> Any:
        key = (type(self), repr(self.trial.attrs), *(values.dtype for values in self.trial.inputs))
        if key not in self.shared:
            symbol = self.symbol()
            names = symbol.list_inputs()
            self.shared[key] = mx.nd.CachedOp(symbol, constants=set(names) - {"input0"}), names
        graph, names = self.shared[key]
        arrays = self.by_name(self.inputs)
        return graph(*(arrays[name] for name in names))


class Fused(Hybridized):
    """The operator between exact pointwise neighbours, for the compiler to fuse it with."""

    def _surrounded(self, variables: list[Any]) -> Any:
        bare = super()._surrounded(variables)
        state = bare.list_auxiliary_states()
        floats = [values.dtype.kind == "f" for values in self.trial.inputs]
        inputs = [x * 1 if on and x.name not in state else x for x, on in zip(variables, floats)]
        outputs = super()._surrounded(inputs)
        kinds = self.trial.result_dtypes(len(outputs.list_outputs()))
        return mx.sym.Group([y * 1 if kind.startswith("float") else y for y, kind in zip(outputs, kinds)])


class Executor(Hybridized):
    """Through symbol JSON, then `bind`."""

    def _forward(self, request: str) -> list[Any]:
        symbol = mx.sym.load_json(self.symbol().tojson(remove_amp_cast=False))
        arrays, gradients = self.by_name(self.inputs), self.by_name(self.gradients)
        self.executor = symbol.bind(self.context, arrays, gradients, grad_req=request, aux_states=arrays)
        self.inferred = [(output.shape, output.dtype) for output in self.executor.outputs]
        return self.executor.forward(is_train=self.trial.sample.training)

    def _backward(self, heads: list[Any]) -> None:
        self.executor.backward(heads, is_train=self.trial.sample.training)


PATHS: Mapping[str, type[Call]] = {
    "eager": Eager,
    "hybridized": Hybridized,
    "fused": Fused,
    "executor": Executor,
}
