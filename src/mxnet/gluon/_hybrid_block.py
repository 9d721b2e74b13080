"""Blocks that can be traced into a graph and compiled."""

from __future__ import annotations

import os
import warnings
import weakref
from collections.abc import Callable, Iterable, Mapping
from typing import Any

from remx.core import api
from remx.core.state import state, switched

from .. import ndarray, symbol
from ..base import MXNetError
from ..context import current_context
from ..ndarray import NDArray
from ..symbol import Symbol
from ..symbol._symbol import CPU_BACKENDS
from . import _first_call
from ._binding import Binding, sources_of_inputs
from ._block import Block
from ._export import export_graph
from ._inputs import common_context, context_of_call, inferred_from, variables_for
from ._nesting import TENSOR, _flatten, _regroup, leaves_of, regroup_present, same_arguments
from ._parameter import DeferredInitializationError, Parameter
from ._parameter_dict import ParameterDict
from ._parameter_files import Path
from ._recording import recorded_outputs
from ._tensors import Namespace, Tensor, block_mode, group, numpy_tensor_types
from .utils import _brief_print_list, shape_is_known

_TRACED: weakref.WeakSet[HybridBlock] = weakref.WeakSet()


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

    Under `REMX_API=2` a subclass may define `forward(x, ...)` on arrays instead, which is traced by running
    it once. If its parameters have unknown lengths, it also defines `infer_shape(x, ...)` to set them.
    """

    __module__ = "mxnet.gluon.block"
    # Also a class attribute, because pickles written by MXNet lack it.
    _cached_op_binding: Binding | None = None
    _shapes_inferred = False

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

    def _register_parameter(self, attribute: str, parameter: Parameter) -> None:
        if (replaced := self._reg_params.get(attribute)) is not None:
            # A block does not know its parents, whose graphs would go on reading the old parameter.
            for block in list(_TRACED):
                if replaced in block._collect_params_with_prefix().values():
                    block._clear_cached_op()
        super()._register_parameter(attribute, parameter)

    def register_op_hook(self, callback: Callable[..., Any], monitor_all: bool = False) -> None:
        self._callback, self._monitor_all = callback, monitor_all
        if self._cached_op is not None:
            self._attach_op_hook(self._cached_op)
        super().register_op_hook(callback, monitor_all)

    def _attach_op_hook(self, compiled: Any) -> None:
        if (callback := self._callback) is not None:
            # MXNet 1.9 handed over the names as bytes, so existing callbacks decode them.
            encode: Callable[[str], Any] = str if api.HOOK_NAMES_ARE_TEXT else os.fsencode
            compiled._register_op_hook(
                lambda name, operator, array: callback(encode(name), encode(operator), array),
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
        kwargs.pop("partition_if_dynamic", None)
        if api.TRACES_FORWARD and isinstance(backend, bool):
            # By position, 2.0 has partition_if_dynamic and static_alloc where 1.9 has backend and clear.
            backend, clear = None, True
        if backend is not None and backend not in CPU_BACKENDS:
            raise MXNetError(
                f"Unknown backend {backend!r}. hybridize() needs none, and accepts {CPU_BACKENDS}."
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
                    f"and will see {api.either('symbols', 'the values of that one call')}.",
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

    def export(self, path: Path | None, epoch: int = 0, remove_amp_cast: bool = True) -> tuple[Any, Any]:
        """Write `path-symbol.json` and `path-0000.params`, for `SymbolBlock.imports` or any MXNet binding.

        The inputs are named `data`, or `data0`, `data1`, ... if there are several. Returns the two file
        names. With None for `path` it writes nothing, and returns the symbol and the arrays.
        """
        if not self._cached_graph:
            raise RuntimeError("Before export, call hybridize() and run the block at least once." + api.HINT)
        return export_graph(self._graph_to_export(), self.collect_params(), path, epoch, remove_amp_cast)

    def _graph_to_export(self) -> Symbol:
        return self._cached_graph[1]

    def infer_shape(self, *args: Any) -> None:
        """Fill in the unknown lengths in the parameters' shapes, from these example inputs."""
        if api.TRACES_FORWARD and not self._traces_on_symbols():
            if unknown := [key for key, item in self._reg_params.items() if not shape_is_known(item.shape)]:
                raise RuntimeError(
                    f"The shapes of {_brief_print_list(unknown)} in {type(self).__name__} are unknown. "
                    "Give them to the parameters, or set them in an infer_shape(self, *inputs) method."
                )
            return
        for parameter, shape in self._infer_from_inputs("shape", args):
            if shape:
                parameter.shape = shape

    def infer_type(self, *args: Any) -> None:
        """Set the parameters' types to those that the graph needs for these example inputs."""
        for parameter, dtype in self._infer_from_inputs("dtype", args):
            if dtype is not None:
                parameter.dtype = dtype

    def _traces_on_symbols(self) -> bool:
        """Whether this block and all its descendants define `hybrid_forward`."""
        own = type(self).hybrid_forward is not HybridBlock.hybrid_forward
        return own and all(child._traces_on_symbols() for child in self._children.values())

    def _graph_for_inference(self, args: tuple[Any, ...]) -> tuple[Any, Symbol, Mapping[str, Parameter]]:
        """The input variables, the graph, and the parameters by their names in it."""
        if not (api.TRACES_FORWARD and self._traces_on_symbols()):
            variables, graph = self._get_graph(*args)
            return variables, graph, dict(self.collect_params().items())
        # Running `forward` on arrays would need the very shapes that are sought.
        variables, graph, _, _ = self._trace(args, on_arrays=False)
        return variables, graph, {str(item.var().name): item for item in self.collect_params().values()}

    def _infer_from_inputs(self, attribute: str, args: tuple[Any, ...]) -> list[tuple[Parameter, Any]]:
        variables, graph, parameters = self._graph_for_inference(args)
        inferred = inferred_from(attribute, args, variables, graph)
        return [(item, inferred[name]) for name, item in parameters.items() if name in inferred]

    def _deferred_infer_shape(self, *args: Any) -> None:
        try:
            self._infer_own_shapes(*args)
        except Exception as error:
            raise ValueError(
                f"Deferred initialization of '{self.name}' failed, because shapes cannot be inferred: {error}"
            ) from error

    def _infer_own_shapes(self, *args: Any) -> None:
        self.infer_shape(*args)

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
        """The input variables and the output symbol, traced on first use."""
        with _first_call.lock:
            if not self._cached_graph:
                variables, graph, self._in_format, self._out_format = self._trace(args, api.TRACES_FORWARD)
                self._cached_graph = variables, graph
                _TRACED.add(self)
            return self._cached_graph

    def _trace(self, args: tuple[Any, ...], on_arrays: bool) -> tuple[list[Symbol], Symbol, Any, Any]:
        """The input variables, the output symbol, and how the inputs and the outputs are nested."""
        leaves, in_format = _flatten(args, "input")
        stand_ins = variables_for(leaves)
        if on_arrays:
            self._prepare_parameters(args)
            outputs = recorded_outputs(self, args, stand_ins)
        else:
            outputs = self._trace_hybrid_forward(_regroup(stand_ins, in_format))
        results, out_format = _flatten(outputs, "output")
        symbols = [result for result in results if result is not None]
        if not symbols or not all(isinstance(result, Symbol) for result in symbols):
            raise TypeError(f"When traced, hybrid_forward of '{self.name}' must return symbols.{api.HINT}")
        return [item for item in stand_ins if item is not None], group(symbols), in_format, out_format

    def _trace_hybrid_forward(self, args: Iterable[Any]) -> Any:
        variables = {attribute: parameter.var() for attribute, parameter in self._reg_params.items()}
        with self.name_scope():
            return self.hybrid_forward(symbol, *args, **variables)

    def _build_cache(self, *args: Any) -> None:
        with _first_call.lock:
            if self._cached_op is not None and self._cached_op_binding is not None:
                return
            variables, graph = self._get_graph(*args)
            _TRACED.add(self)  # its graph may have come from a file or a copy
            sources = sources_of_inputs(self, variables, graph)
            binding = Binding(sources)
            self._initialize_deferred(binding.parameters, args)
            constants = [name for name, (is_data, _) in zip(graph.list_inputs(), sources) if not is_data]
            compiled = ndarray.CachedOp(graph, self._flags, constants=constants)
            self._attach_op_hook(compiled)
            self._cached_op_args, self._cached_op, self._cached_op_binding = sources, compiled, binding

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
        outputs = compiled(*binding.arrays(leaves, common_context(self, leaves)))
        if isinstance(outputs, NDArray):
            if self._out_format == TENSOR:
                return outputs
            outputs = [outputs]
        return regroup_present(outputs, self._out_format)

    def _prepare_parameters(self, args: tuple[Any, ...]) -> None:
        """For a block that defines `forward`: call `infer_shape` once, and initialize what waited for it."""
        if type(self).hybrid_forward is not HybridBlock.hybrid_forward:
            waiting = [item for item in self._reg_params.values() if item._deferred_init]
            self._initialize_deferred(waiting, args)
            return
        with _first_call.lock, switched(trace=None):
            if not self._shapes_inferred:
                self._infer_own_shapes(*args)
            for parameter in self._reg_params.values():
                parameter._finish_deferred_init()
            self._shapes_inferred = True

    def _forward_or_graph(self, *args: Any) -> Any:
        """Under `REMX_API=2`, what a call runs between its hooks."""
        context = context_of_call(self, args)
        if context is None:
            return self.forward(*args)
        if not state.np_array and any(isinstance(leaf, numpy_tensor_types) for leaf in leaves_of(args)):
            with block_mode():
                return self._forward_or_graph(*args)
        if any(item._deferred_init for item in self._reg_params.values()) or not self._shapes_inferred:
            self._prepare_parameters(args)
            self._shapes_inferred = True
        with context:
            return (
                self._call_cached_op(*args) if self._active and state.trace is None else self.forward(*args)
            )

    def forward(self, x: Tensor, *args: Any) -> Any:
        """Run the compiled graph if hybridized, and `hybrid_forward` if not. Symbols extend a graph."""
        context = x.ctx if isinstance(x, NDArray) and not args else context_of_call(self, (x, *args))
        if context is None:
            return self._trace_hybrid_forward((x, *args))
        run = self._call_cached_op if self._active and not api.TRACES_FORWARD else self._call_hybrid_forward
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
