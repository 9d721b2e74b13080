"""A symbolic graph, ready to be called: what `hybridize()` and `bind` run."""

import threading
import warnings
from collections import OrderedDict
from collections.abc import Collection, Sequence
from typing import Any

from torch import Tensor

from remx.core import context as contexts
from remx.core import settings
from remx.core.context import Context
from remx.core.errors import InvalidTypeError, MXNetError
from remx.core.generators import generator
from remx.core.sparse import SparseTensor
from remx.core.state import state, switched
from remx.graph.inference import complete_sources
from remx.graph.lookups import split_lookups
from remx.graph.specialize import specialize
from remx.graph.symbolic import Node, Output, auxiliary_of
from remx.graph.typed import Graph, Unsupported
from remx.kernels.kernel import KernelError
from remx.kernels.target import current as current_target
from remx.registry.pullback import Pullback
from remx.runtime import nested, profile, tape
from remx.runtime.array import A, Array, wrap
from remx.runtime.compiled import Compiled, CompiledPullback
from remx.runtime.gpu.compiled import CompiledForGpu
from remx.runtime.interpreter import Interpreter, Observer
from remx.runtime.plan.execution import Arenas
from remx.runtime.plan.weights import Weights

MOST_PLANS = 64  # per graph; past that, the one unused for longest is forgotten
_PARAMETER_INPUTS = frozenset({"weight", "bias", "gamma", "beta", "moving_mean", "moving_var"})
_PARAMETER_INPUTS |= {"min_weight", "max_weight", "min_bias", "max_bias"}


class Program:
    """Compiles the graph for each kind of input that it meets, and interprets what cannot be compiled.

    `constants` names the inputs that seldom change; None means those that layers take as their parameters.
    Programs of the same `heads` that `share` use each other's plans, though not their memory or weights.
    Threads may call one program at once.
    """

    def __init__(
        self, heads: Sequence[Output], constants: Collection[str] | None = (), *, share: bool = False
    ) -> None:
        self.interpreter = Interpreter(heads)
        self.observer: Observer | None = None
        nodes, variables = self.interpreter.nodes, self.interpreter.variables
        fixed = _parameters(nodes) if constants is None else {x for x in variables if x.name in constants}
        # BatchNorm only reads its state in inference; any other state changes with every call.
        updating = (node for node in nodes if node.op is not None and node.op.updates_state)
        fixed -= auxiliary_of(node for node in updating if not hasattr(node.attrs, "use_global_stats"))
        self._fixed = [position for position, node in enumerate(variables) if node in fixed]
        self._varying = [position for position, node in enumerate(variables) if node not in fixed]
        calls = [(node.op.resolve(node.attrs), node.attrs) for node in nodes if node.op is not None]
        self._random = any(op.random for op, _ in calls)
        # Whether two predictions can differ. An operator that asks for the mode draws only in training.
        self.predicts_randomly = any(
            op.random and ("training" not in op.schema.supplied or getattr(attrs, "mode", "") == "always")
            for op, attrs in calls
        )
        # In place of a plan, a text says why there is none.
        self._plans: OrderedDict[Any, Compiled | CompiledForGpu | str] = OrderedDict()
        self._shared: OrderedDict[Any, Compiled] | None = None
        if share and heads:
            self._shared = _plans_at(heads[0].node)
        self._sources = Weights()  # for calls that treat no input as a constant
        self._weights: dict[Context, Weights] = {}
        self._arenas, self._blocks = Arenas(), Arenas()
        self._lock = threading.Lock()
        self._warned = False
        self.is_split = (parts := split_lookups(heads)) is not None
        if parts is not None:
            self._lookups, self._looked_up = Interpreter(parts.lookups), parts.results
            self._rest = Program(parts.rest, {node.name for node in fixed})

    def __call__(self, inputs: Sequence[Array], kind: type[A]) -> list[A]:
        """The outputs, of class `kind`, for one input per variable. Each plan is recorded as one step."""
        if len(inputs) != len(self.interpreter.variables):
            raise MXNetError(f"the graph has {len(self.interpreter.variables)} inputs, but got {len(inputs)}")
        try:
            tensors = [array._tensor for array in inputs]
        except AttributeError:
            raise InvalidTypeError("every input of a graph must be an array") from None
        context = contexts.for_results(inputs[0]._context if inputs else contexts.current())
        if self.observer is not None or not settings.compile:
            return self._interpret(inputs, kind, "it is monitored, or the compiler is switched off")
        if self.is_split:
            return self._in_parts(inputs, kind)
        if SparseTensor in map(type, tensors):
            return self._interpret(inputs, kind, "an input is sparse")
        if on_gpu := contexts.is_gpu(context):
            if not settings.gpu_fusion:
                return self._interpret(inputs, kind, "MXNET_USE_FUSION is off")
            if any(array._context != context for array in inputs):
                return self._interpret(inputs, kind, "the inputs are on several devices")

        sources = list(map(tape.source_of, inputs)) if state.recording else []
        wanted = tuple(map(tape.wants_gradient, sources))
        if any(sources) and not any(wanted):
            return self._interpret(inputs, kind, "it is recorded, but no gradient is asked for")
        # In training the parameters change between calls, so nothing is gained by folding them.
        folds = bool(self._fixed) and not (on_gpu or state.training or any(wanted))
        weights = self._current_weights(tensors, context) if folds else self._sources
        varying = [tensors[position] for position in self._varying] if folds else tensors
        types = tuple([(tensor.shape, tensor.dtype, tensor.is_cpu) for tensor in varying])
        np_shape = kind._numpy or state.np_shape
        key = (types, weights.types, wanted, state.training, np_shape, settings.winograd, on_gpu)
        compiled = self._compiled(key, tensors, wanted, np_shape, self._fixed if folds else (), on_gpu)
        if isinstance(compiled, str):
            return self._interpret(inputs, kind, compiled)

        random_state = generator(context).get_state() if self._random and any(wanted) else None
        if (results := compiled.forward(tensors, weights, context)) is None:
            return self._interpret(inputs, kind, "a Winograd convolution met NaN or inf")
        outputs = [wrap(kind, tensor, context) for tensor in results[0]]
        if any(wanted):
            modes = {"recording": True, "training": state.training, "np_shape": np_shape}
            pullback = CompiledPullback(
                compiled,
                results[1],
                context,
                lambda: self._replay(tensors, wanted, context, modes, random_state),
                self._warn,
            )
            tape.attach(pullback, inputs, outputs)
        return outputs

    def _in_parts(self, inputs: Sequence[Array], kind: type[A]) -> list[A]:
        values = dict(zip(self.interpreter.variables, inputs))
        values.update(zip(self._looked_up, self._lookups([values[x] for x in self._lookups.variables], kind)))
        return self._rest([values[x] for x in self._rest.interpreter.variables], kind)

    def _current_weights(self, tensors: Sequence[Tensor], context: Context) -> Weights:
        weights = self._weights.get(context)
        if weights is None or not weights.is_current([tensors[position] for position in self._fixed]):
            weights = self._weights[context] = Weights(tensors, self._fixed)
        return weights

    def _compiled(
        self,
        key: Any,
        tensors: Sequence[Tensor],
        wanted: Sequence[bool],
        np_shape: bool,
        fixed: Sequence[int],
        on_gpu: bool,
    ) -> Compiled | CompiledForGpu | str:
        with self._lock:
            if (compiled := self._plans.get(key)) is not None:
                self._plans.move_to_end(key)
                return compiled
            try:
                if on_gpu:
                    compiled = CompiledForGpu(self._typed(tensors, np_shape, ()), wanted, self._fixed)
                elif all(tensor.is_cpu for tensor in tensors):
                    compiled = self._build(key, tensors, wanted, np_shape, fixed)
                else:
                    raise Unsupported("the inputs are on several devices")
            except Unsupported as reason:
                compiled = str(reason)
            except KernelError as error:
                self._warn(error)
                compiled = str(error)
            self._plans[key] = compiled
            if len(self._plans) > MOST_PLANS:
                self._plans.popitem(last=False)
            return compiled

    def _build(
        self,
        key: Any,
        tensors: Sequence[Tensor],
        wanted: Sequence[bool],
        np_shape: bool,
        fixed: Sequence[int],
    ) -> Compiled:
        heads, shared = self.interpreter.heads, self._shared
        key = (heads, tuple(fixed), key, current_target())
        if shared is not None and (found := shared.get(key)) is not None:
            return found.using(self._arenas, self._blocks)
        compiled = Compiled(self._typed(tensors, np_shape, fixed), wanted, self._arenas, self._blocks)
        if shared is not None:
            shared[key] = compiled.using(Arenas(), Arenas())
            if len(shared) > MOST_PLANS:
                shared.popitem(last=False)
        return compiled

    def _typed(self, tensors: Sequence[Tensor], np_shape: bool, fixed: Sequence[int]) -> Graph:
        shapes, types = [tuple(x.shape) for x in tensors], [x.dtype for x in tensors]
        heads = self.interpreter.heads
        return specialize(
            heads, shapes, types, np_shape=np_shape, training=state.training, parameters=set(fixed)
        )

    def _warn(self, error: KernelError) -> None:
        if not self._warned:
            self._warned = True
            warnings.warn(
                f"This graph runs uncompiled, which is slower: {error}", RuntimeWarning, stacklevel=2
            )

    def _interpret(self, inputs: Sequence[Array], kind: type[A], reason: str) -> list[A]:
        if profile.active.profile is not None:
            profile.active.profile.interpreted.append(reason)
        completed = {}
        if self.interpreter.has_sources:
            shapes, types = [tuple(x._tensor.shape) for x in inputs], [x._tensor.dtype for x in inputs]
            completed = complete_sources(self.interpreter.nodes, shapes, types, kind._numpy or state.np_shape)
        return self.interpreter(inputs, kind, self.observer, completed)

    def _replay(
        self,
        tensors: Sequence[Tensor],
        wanted: Sequence[bool],
        context: Context,
        modes: dict[str, bool],
        random_state: Tensor | None,
    ) -> Pullback:
        """A recorded call made again by the interpreter, with the same random numbers and no effects."""
        updated = auxiliary_of(self.interpreter.nodes)
        copies = [x.clone() if node in updated else x for x, node in zip(tensors, self.interpreter.variables)]
        inputs = [
            nested.variable(x, context) if want else wrap(Array, x, context)
            for x, want in zip(copies, wanted)
        ]
        stream = generator(context)
        now = stream.get_state()
        try:
            stream.set_state(now if random_state is None else random_state)
            with switched(**modes):
                outputs = self._interpret(inputs, Array, "a second derivative is asked for")
        finally:
            stream.set_state(now)
        return nested.Nested([x if want else None for x, want in zip(inputs, wanted)], outputs, context)


def _plans_at(node: Node) -> OrderedDict[Any, Compiled]:
    if node.plans is None:
        node.plans = OrderedDict()
    plans: OrderedDict[Any, Compiled] = node.plans
    return plans


def _parameters(nodes: Sequence[Node]) -> set[Node]:
    return {
        source.node
        for node in nodes
        if node.op is not None
        for name, source in zip(node.op.input_names(node.attrs), node.inputs)
        if name in _PARAMETER_INPUTS
    }
