"""A block made from a graph, such as an exported model."""

from __future__ import annotations

import json
import os
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from remx.core import api

from .. import symbol
from .._expect import expect
from .._keywords import takes_device
from ..base import MXNetError
from ..symbol import Symbol
from ._hybrid_block import HybridBlock
from ._inputs import context_of_call
from ._nesting import _flatten, regroup_present, same_arguments
from ._parameter import Contexts, Parameter
from ._parameter_dict import ParameterDict, ParametersByPath
from ._parameter_files import Path
from ._tensors import Tensor, group, in_current_mode, is_half_precision, numpy_tensor_types, substitute

_DENSE_STORAGE = (None, "0", "-1")


class SymbolBlock(HybridBlock):
    """Runs the graph from the variables `inputs` to `outputs`. Its other variables become parameters.

    They are taken from `params` where it has them. To cut a feature extractor out of a network:

    >>> data = mx.sym.var("data")
    >>> features = net(data).get_internals()["net_pool0_fwd_output"]
    >>> extractor = SymbolBlock(features, data, params=net.collect_params())
    """

    __module__ = "mxnet.gluon.block"

    @staticmethod
    @takes_device
    def imports(
        symbol_file: Path,
        input_names: str | Sequence[str],
        param_file: Path | None = None,
        ctx: Contexts = None,
        allow_missing: bool = False,
        ignore_extra: bool = False,
    ) -> SymbolBlock:
        """Load a model written by `HybridBlock.export` or as a checkpoint.

        >>> net = SymbolBlock.imports("net-symbol.json", ["data"], "net-0000.params")
        """
        graph = in_current_mode(symbol.load(os.fspath(symbol_file)))
        names = [input_names] if isinstance(input_names, str) else input_names
        block = SymbolBlock(graph, [in_current_mode(symbol.var(name)) for name in names])
        if param_file is not None:
            block.collect_params().load(
                param_file, ctx, allow_missing, ignore_extra, cast_dtype=True, dtype_source="saved"
            )
        return block

    def __init__(self, outputs: Any, inputs: Any, params: ParameterDict | None = None) -> None:
        super().__init__(prefix=None, params=None)
        self._prefix, self._params = "", ParameterDict("", shared=_by_variable_name(params))
        if isinstance(inputs, Symbol):
            inputs = [inputs] if len(inputs.list_outputs()) == 1 else list(inputs)
        if isinstance(outputs, list | tuple) and len(outputs) == 1:
            (outputs,) = outputs
        variables, self._in_format = _flatten(inputs, "input")
        results, self._out_format = _flatten(outputs, "output")
        variables = [variable for variable in variables if variable is not None]
        for variable in variables:
            expect(
                isinstance(variable, Symbol) and len(variable.get_internals().list_outputs()) == 1,
                f"The inputs of a SymbolBlock must be variables, got {variable!r}.",
            )
        graph = group([result for result in results if result is not None])
        self._cached_graph = variables, graph
        self._create_graph_parameters(variables, graph.as_nd_ndarray())
        shared_start = len(os.path.commonprefix(list(self._params)))  # noqa: RUF071 (names, not paths)
        if api.PARAMETERS_BY_PATH:
            shared_start, self._params = 0, ParametersByPath(self._params.items())
        self._reg_params = {name[shared_start:]: parameter for name, parameter in self._params.items()}

    def _create_graph_parameters(self, inputs: list[Symbol], graph: Symbol) -> None:
        internals = graph.get_internals()
        nodes = dict(zip(internals.list_outputs(), internals))
        states = graph.list_auxiliary_states()
        dtypes = _variable_types(inputs, graph)
        input_names = {variable.name for variable in inputs}
        for name in (*graph.list_arguments(), *states):
            if name in input_names:
                continue
            expect(
                nodes[name].attr("__storage_type__") in _DENSE_STORAGE,
                f"SymbolBlock supports only dense parameters, and '{name}' is sparse.",
            )
            if self._params._get_impl(name) is None:
                grad_req = "null" if name in states else "write"
                dtype = dtypes.get(name) or np.float32
                parameter = self._params.get(name, grad_req=grad_req, dtype=dtype, allow_deferred_init=True)
                parameter._var = nodes[name]

    def __repr__(self) -> str:
        inputs, graph = self._cached_graph
        return f"{type(self).__name__}(\n{graph} : {len(inputs)} -> {len(graph.list_outputs())}\n)"

    def _clear_cached_op(self) -> None:
        graph = self._cached_graph
        super()._clear_cached_op()
        self._cached_graph = graph

    def _traces_on_symbols(self) -> bool:
        return True

    def _graph_for_inference(self, args: tuple[Any, ...]) -> tuple[Any, Symbol, Mapping[str, Parameter]]:
        inputs, graph = self._cached_graph
        return inputs, graph, dict(self.params.items())

    def _graph_with(self, inputs: dict[str, Symbol]) -> Symbol:
        # With the parameters' own variables, two uses of this block in one graph share their weights.
        variables = {name: parameter.var() for name, parameter in self.params.items()}
        return substitute(self._cached_graph[1], variables | inputs)

    def forward(self, x: Tensor, *args: Any) -> Any:
        """Run the graph on arrays, or attach a copy of it to symbols."""
        if context_of_call(self, (x, *args)) is not None:
            return self._call_cached_op(x, *args)
        leaves, in_format = _flatten([x, *args], "input")
        expect(
            same_arguments(in_format, self._in_format),
            f"'{self.name}' takes arguments nested as {self._in_format}, got {in_format}.",
        )
        names = [variable.name for variable in self._cached_graph[0]]
        graph = self._graph_with(dict(zip(names, (leaf for leaf in leaves if leaf is not None))))
        outputs = list(graph.as_nd_ndarray())
        if isinstance(graph, numpy_tensor_types):
            outputs = [output.as_np_ndarray() for output in outputs]
        return regroup_present(outputs, self._out_format)

    def cast(self, dtype: Any) -> None:
        """Convert the parameters to `dtype`. For float16 and bfloat16, those of BatchNorm become float32."""
        self._clear_cached_op()
        wide = _batch_norm_parameters(self._cached_graph[1]) if is_half_precision(dtype) else set()
        for name, parameter in self.params.items():
            parameter.cast(np.float32 if name in wide else dtype)
        for child in self._children.values():
            child.cast(dtype)
        retyped = {name: parameter._variable(name) for name, parameter in self.params.items()}
        self._cached_graph = self._cached_graph[0], substitute(self._cached_graph[1], retyped)


def _by_variable_name(params: ParameterDict | Mapping[str, Parameter] | None) -> ParameterDict | None:
    """`params`, under their keys and under the names that `var()` gives them in a graph."""
    if params is None or (isinstance(params, ParameterDict) and not api.PARAMETERS_BY_PATH):
        return params
    return ParametersByPath({str(item.var().name): item for item in params.values()} | dict(params.items()))


def _variable_types(inputs: list[Tensor], graph: Symbol) -> dict[str, Any]:
    """The types of the graph's variables, as far as annotations on them and on `inputs` settle them."""
    names = graph.list_arguments()
    annotated = [item for item in inputs if item.name in names and item.attr("__dtype__") is not None]
    known = {variable.name: variable.infer_type()[0][0] for variable in annotated}
    try:
        arguments, _, states = graph.infer_type_partial(**known)
    except MXNetError:
        # Annotations go stale when MXNet casts a block. The saved arrays then decide.
        return {}
    return dict(zip(names, arguments or ())) | dict(zip(graph.list_auxiliary_states(), states or ()))


def _batch_norm_parameters(graph: Symbol) -> set[str]:
    nodes = json.loads(graph.tojson())["nodes"]
    entries = [entry for node in nodes if "BatchNorm" in node["op"] for entry in node["inputs"][1:]]
    return {nodes[entry[0]]["name"] for entry in entries}
