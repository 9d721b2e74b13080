"""Blocks that can be traced into a graph and compiled."""

from __future__ import annotations

import os
import warnings
from collections.abc import Callable, Iterable
from typing import Any

from .. import ndarray, symbol
from .._expect import ExpectationError
from ..base import MXNetError
from ..context import Context, current_context
from ..ndarray import NDArray
from ..symbol import Symbol
from . import _first_call
from ._binding import Binding
from ._block import Block
from ._nesting import TENSOR, _flatten, _regroup, leaves_of, regroup_present, same_arguments
from ._parameter import DeferredInitializationError, Parameter
from ._parameter_dict import ParameterDict
from ._parameter_files import Path, write_parameters
from ._tensors import Namespace, Tensor, group, numpy_tensor_types
from .utils import _brief_print_list

# Every graph is optimized for its device, so these names ask for nothing more.
_CPU_BACKENDS = ("MKLDNN", "MKLDNN_QUANTIZE", "ONEDNN", "ONEDNN_QUANTIZE")


class HybridBlock(Block):
    """A block whose `hybrid_forward(F, x, ..., **parameters)` works on arrays and on symbols alike.

    At first it runs operator by operator, with `F` as `mxnet.ndarray`. After `hybridize()` the next call
    traces it once with `F` as `mxnet.symbol`, and from then on the compiled graph runs instead, so the
    method must not depend on the values or shapes of its inputs. Threads may call one block at once.

    >>> class Scale(HybridBlock):
    ...     def __init__(self, **kwargs):
    ...         super().__init__(**kwargs)
    ...         self.factor = self.params.get("factor", shape=(1,), init="ones")
    ...     def hybrid_forward(self, F, x, factor):
    ...         return F.broadcast_mul(x, factor)
    """

    __module__ = "mxnet.gluon.block"
    # Also a class attribute, because pickles written by MXNet lack it.
    _cached_op_binding: Binding | None = None

    def __init__(self, prefix: str | None = None, params: ParameterDict | None = None) -> None:
        super().__init__(prefix=prefix, params=params)
        self._active = False
        self._flags: list[tuple[str, Any]] = []
        self._backend: str | None = None
        self._backend_opts: dict[str, Any] = {}
        self._callback: Callable[..., Any] | None = None
        self._monitor_all = False
        # Once traced: (input variables, output symbol), and how the tensors were nested.
        self._cached_graph: tuple[Any, ...] = ()
        self._in_format: Any = None
        self._out_format: Any = None
        self._cached_op: Any = None
        self._cached_op_args: list[tuple[bool, Any]] = []

    def __getstate__(self) -> dict[str, Any]:
        return {**self.__dict__, "_cached_op": None, "_cached_op_args": [], "_cached_op_binding": None}

    def register_child(self, block: Block, name: str | None = None) -> None:
        if isinstance(block, Block) and not isinstance(block, HybridBlock):
            raise ValueError(
                f"The children of a HybridBlock must be HybridBlocks, but {type(block).__name__} "
                f"'{block.name}' is not. In place of Sequential, use HybridSequential."
            )
        super().register_child(block, name)
        self._clear_cached_op()

    def register_op_hook(self, callback: Callable[..., Any], monitor_all: bool = False) -> None:
        self._callback, self._monitor_all = callback, monitor_all
        if self._cached_op is not None:
            self._attach_op_hook(self._cached_op)
        super().register_op_hook(callback, monitor_all)

    def _attach_op_hook(self, compiled: Any) -> None:
        if (callback := self._callback) is not None:
            # MXNet handed over the names as bytes, so existing callbacks decode them.
            compiled._register_op_hook(
                lambda name, operator, array: callback(os.fsencode(name), os.fsencode(operator), array),
                self._monitor_all,
            )

    def cast(self, dtype: Any) -> None:
        self._clear_cached_op()
        super().cast(dtype)

    def hybridize(
        self,
        active: bool = True,
        backend: str | None = None,
        clear: bool = True,
        static_alloc: bool = False,
        static_shape: bool = False,
        inline_limit: int = 2,
        forward_bulk_size: int | None = None,
        backward_bulk_size: int | None = None,
        **kwargs: Any,
    ) -> None:
        """Turn compilation on or off, here and in all descendants. `clear` drops a graph traced earlier.

        Graphs are always fused and their memory planned, so a CPU `backend` such as "MKLDNN" and the
        tuning arguments are accepted and change nothing.
        """
        if backend is not None and backend not in _CPU_BACKENDS:
            raise MXNetError(
                f"Unknown backend {backend!r}. hybridize() needs none, and accepts {_CPU_BACKENDS}."
            )
        flags = {
            "static_alloc": static_alloc,
            "static_shape": static_shape,
            "inline_limit": inline_limit,
            "forward_bulk_size": forward_bulk_size,
            "backward_bulk_size": backward_bulk_size,
        }
        self._active, self._backend, self._backend_opts = active, backend, kwargs
        self._flags = [(flag, value) for flag, value in flags.items() if value is not None]
        if clear:
            self._clear_cached_op()
        for child in self._children.values():
            if active and (child._forward_hooks or child._forward_pre_hooks):
                warnings.warn(
                    f"The forward hooks of '{child.name}' will run only while '{self.name}' is traced, "
                    "and will see symbols.",
                    stacklevel=2,
                )
        super().hybridize(active, **dict(self._flags))

    def optimize_for(
        self,
        x: Tensor,
        *args: Any,
        backend: str | None = None,
        clear: bool = False,
        static_alloc: bool = False,
        static_shape: bool = False,
        inline_limit: int = 2,
        forward_bulk_size: int | None = None,
        backward_bulk_size: int | None = None,
        **kwargs: Any,
    ) -> None:
        """Hybridize, and trace the block for these inputs without running it, so that it can be exported."""
        tuning = (static_alloc, static_shape, inline_limit, forward_bulk_size, backward_bulk_size)
        self.hybridize(True, backend, clear, *tuning, **kwargs)
        if context_of_call(self, (x, *args)) is None:
            raise ValueError("optimize_for needs arrays as inputs, not symbols.")
        self._build_cache(x, *args)

    def export(self, path: Path, epoch: int = 0, remove_amp_cast: bool = True) -> None:
        """Write `path-symbol.json` and `path-0000.params`, for `SymbolBlock.imports` or any MXNet binding.

        The inputs are named `data`, or `data0`, `data1`, ... if there are several.
        """
        if not self._cached_graph:
            raise RuntimeError("Before export, call hybridize() and run the block at least once.")
        graph = self._graph_to_export()
        tags = dict.fromkeys(graph.list_arguments(), "arg") | dict.fromkeys(
            graph.list_auxiliary_states(), "aux"
        )
        parameters = self.collect_params()
        if unused := [name for name in parameters if name not in tags]:
            warnings.warn(f"Not in the graph, and not exported: {_brief_print_list(unused)}.", stacklevel=2)
        tagged = {f"{tags[name]}:{name}": item for name, item in parameters.items() if name in tags}
        write_parameters(f"{path}-{epoch:04d}.params", tagged)
        graph.save(f"{path}-symbol.json", remove_amp_cast=remove_amp_cast)

    def _graph_to_export(self) -> Symbol:
        return self._cached_graph[1]

    def infer_shape(self, *args: Any) -> None:
        """Fill in the unknown lengths in the parameters' shapes, from these example inputs."""
        for parameter, shape in self._infer_from_inputs("shape", args):
            if shape:
                parameter.shape = shape

    def infer_type(self, *args: Any) -> None:
        """Set the parameters' types to those that the graph needs for these example inputs."""
        for parameter, dtype in self._infer_from_inputs("dtype", args):
            if dtype is not None:
                parameter.dtype = dtype

    def _infer_from_inputs(self, attribute: str, args: tuple[Any, ...]) -> list[tuple[Parameter, Any]]:
        variables, graph = self._get_graph(*args)
        used = set(graph.list_inputs())
        arrays = [leaf for leaf in leaves_of(args) if leaf is not None]
        known = {
            variable.name: getattr(array, attribute)
            for variable, array in zip(variables, arrays)
            if variable.name in used
        }
        # Partial inference, because an operator whose output shape depends on the data leaves a gap.
        infer = graph.infer_shape_partial if attribute == "shape" else graph.infer_type_partial
        arguments, _, states = infer(**known)
        inferred = dict(zip(graph.list_arguments(), arguments or ()))
        inferred.update(zip(graph.list_auxiliary_states(), states or ()))
        return [(item, inferred[name]) for name, item in self.collect_params().items() if name in inferred]

    def _deferred_infer_shape(self, *args: Any) -> None:
        try:
            self.infer_shape(*args)
        except Exception as error:
            raise ValueError(
                f"Deferred initialization of '{self.name}' failed, because shapes cannot be inferred: {error}"
            ) from error

    def _initialize_deferred(self, parameters: Iterable[Parameter], args: tuple[Any, ...]) -> None:
        with _first_call.lock:
            if waiting := [parameter for parameter in parameters if parameter._deferred_init]:
                self._deferred_infer_shape(*args)
                for parameter in waiting:
                    parameter._finish_deferred_init()

    def _clear_cached_op(self) -> None:
        self._cached_graph = ()
        self._cached_op = self._cached_op_binding = None
        self._cached_op_args = []

    def _get_graph(self, *args: Any) -> tuple[Any, ...]:
        """The input variables and the output symbol, traced from `hybrid_forward` on first use."""
        with _first_call.lock:
            if not self._cached_graph:
                leaves, in_format = _flatten(args, "input")
                stand_ins = _variables_for(leaves)
                outputs = self._trace_hybrid_forward(_regroup(stand_ins, in_format))
                results, out_format = _flatten(outputs, "output")
                symbols = [result for result in results if result is not None]
                if not symbols or not all(isinstance(result, Symbol) for result in symbols):
                    raise TypeError(f"When traced, hybrid_forward of '{self.name}' must return symbols.")
                self._in_format, self._out_format = in_format, out_format
                self._cached_graph = [item for item in stand_ins if item is not None], group(symbols)
            return self._cached_graph

    def _trace_hybrid_forward(self, args: Iterable[Any]) -> Any:
        variables = {attribute: parameter.var() for attribute, parameter in self._reg_params.items()}
        with self.name_scope():
            return self.hybrid_forward(symbol, *args, **variables)

    def _build_cache(self, *args: Any) -> None:
        with _first_call.lock:
            if self._cached_op is not None and self._cached_op_binding is not None:
                return
            variables, graph = self._get_graph(*args)
            sources = self._sources_of_inputs(variables, graph)
            binding = Binding(sources)
            self._initialize_deferred(binding.parameters, args)
            constants = [name for name, (is_data, _) in zip(graph.list_inputs(), sources) if not is_data]
            compiled = ndarray.CachedOp(graph, self._flags, constants=constants)
            self._attach_op_hook(compiled)
            self._cached_op_args, self._cached_op, self._cached_op_binding = sources, compiled, binding

    def _sources_of_inputs(self, variables: list[Tensor], graph: Symbol) -> list[tuple[bool, Any]]:
        names = graph.list_inputs()
        positions = {variable.name: position for position, variable in enumerate(variables)}
        parameters = dict(self.collect_params().items())
        if unknown := [name for name in names if name not in positions and name not in parameters]:
            raise ExpectationError(
                f"The graph of '{self.name}' reads {_brief_print_list(unknown)}, which it has neither as "
                "inputs nor as parameters. Is a block that it calls not registered as a child?"
            )
        for kind, candidates in (("inputs", positions), ("parameters", parameters)):
            if unused := sorted(candidates.keys() - names):
                warnings.warn(
                    f"'{self.name}' does not use the {kind} {_brief_print_list(unused)}.",
                    stacklevel=6,
                )
        return [(True, positions[name]) if name in positions else (False, parameters[name]) for name in names]

    def _call_cached_op(self, *args: Any) -> Any:
        compiled, binding = self._cached_op, self._cached_op_binding
        if compiled is None or binding is None:
            self._build_cache(*args)
            return self._call_cached_op(*args)
        if len(args) == 1 and isinstance(args[0], NDArray):
            leaves: Any = args
            in_format: Any = [TENSOR]
        else:
            leaves, in_format = _flatten(args, "input")
            leaves = [leaf for leaf in leaves if leaf is not None]
        if in_format != self._in_format and not same_arguments(in_format, self._in_format):
            raise ValueError(
                f"'{self.name}' was traced with arguments nested as {self._in_format}, and is now called "
                f"with {in_format} (0 is an array, -1 is None). Call hybridize() to trace it anew."
            )
        outputs = compiled(*binding.arrays(leaves, _common_context(self, leaves)))
        if isinstance(outputs, NDArray):
            if self._out_format == TENSOR:
                return outputs
            outputs = [outputs]
        return regroup_present(outputs, self._out_format)

    def forward(self, x: Tensor, *args: Any) -> Any:
        """Run the compiled graph if hybridized, and `hybrid_forward` if not. Symbols extend a graph."""
        context = x.ctx if isinstance(x, NDArray) and not args else context_of_call(self, (x, *args))
        if context is None:
            return self._trace_hybrid_forward((x, *args))
        run = self._call_cached_op if self._active else self._call_hybrid_forward
        if context == current_context():
            return run(x, *args)
        # Arrays that the block creates belong where its inputs are.
        with context:
            return run(x, *args)

    def _call_hybrid_forward(self, *args: Any) -> Any:
        if not self._reg_params:
            return self.hybrid_forward(ndarray, *args)
        context = current_context()
        try:
            arrays = {attribute: item.data(context) for attribute, item in self._reg_params.items()}
        except DeferredInitializationError:
            self._initialize_deferred([*self._reg_params.values(), *self.params.values()], args)
            arrays = {attribute: item.data(context) for attribute, item in self._reg_params.items()}
        return self.hybrid_forward(ndarray, *args, **arrays)

    hybrid_forward: Callable[..., Any]

    def hybrid_forward(self, F: Namespace, x: Tensor, *args: Any, **kwargs: Any) -> Any:  # type: ignore[no-redef]
        """The computation, which subclasses define. Parameters arrive by the names of their attributes."""
        raise NotImplementedError(f"{type(self).__name__} does not define hybrid_forward.")


def context_of_call(block: Block, args: tuple[Any, ...]) -> Context | None:
    """The context of the first array among the nested `args`, or None if they are symbols."""
    leaves = list(leaves_of(args))
    first_array = next((leaf for leaf in leaves if isinstance(leaf, NDArray)), None)
    if (first_array is not None) == any(isinstance(leaf, Symbol) for leaf in leaves):
        kinds = [type(leaf).__name__ for leaf in leaves]
        raise ValueError(f"'{block.name}' needs either NDArrays or Symbols among its inputs, got {kinds}.")
    return None if first_array is None else first_array.ctx


def _common_context(block: Block, arrays: list[NDArray]) -> Context:
    context = arrays[0].ctx
    for array in arrays[1:]:
        if array.ctx != context:
            raise ValueError(
                f"The inputs of hybridized '{block.name}' are on both {context} and {array.ctx}."
            )
    return context


def _variables_for(leaves: list[Any]) -> list[Symbol | None]:
    """A variable in place of each tensor: `data` if there is one, else `data0`, `data1`, ..."""
    positions = [position for position, leaf in enumerate(leaves) if leaf is not None]
    if not positions:
        raise ValueError("A block cannot be traced with None for all its inputs.")
    variables: list[Symbol | None] = [None] * len(leaves)
    for number, position in enumerate(positions):
        variable = symbol.var("data" if len(positions) == 1 else f"data{number}")
        is_numpy = isinstance(leaves[position], numpy_tensor_types)
        variables[position] = variable.as_np_ndarray() if is_numpy else variable
    return variables
