"""The plans for one graph, one kind of input and one mode; and the pullback of a compiled call."""

import copy
import threading
from collections.abc import Callable, Iterable, Sequence
from itertools import compress
from typing import Any

from torch import Tensor

from remx.core import settings
from remx.core.context import Context
from remx.core.sparse import dense
from remx.graph import passes
from remx.graph.gradient import Derivative
from remx.graph.operations import Assign, Conv
from remx.graph.typed import Graph
from remx.kernels.formula import SUPPORTED
from remx.kernels.kernel import KernelError
from remx.registry.pullback import Gradients, Pullback
from remx.runtime import profile
from remx.runtime.gpu.compiled import CompiledForGpu
from remx.runtime.plan.execution import Arenas, Plan
from remx.runtime.plan.weights import Weights


class Saved:
    """What a recorded call keeps for its backward pass. The next call reuses the block once this is gone."""

    __slots__ = ("_pool", "block", "tensors")

    def __init__(self, pool: Arenas, size: int) -> None:
        self._pool, self.block = pool, None
        self.tensors: list[Any] = []
        if size:
            self.block = pool.take(size)

    def __del__(self) -> None:
        if self.block is not None:
            self._pool.give_back(self.block)


class Compiled:
    """`graph`, compiled to give its outputs and, if any input is `wanted`, their gradients."""

    def __init__(self, graph: Graph, wanted: Sequence[bool], arenas: Arenas, blocks: Arenas) -> None:
        self.wanted, self._arenas, self._blocks = wanted, arenas, blocks
        self._graph, self._outputs = graph, len(graph.outputs)
        self._reached: dict[tuple[bool, ...], set[int]] = {}
        self._winograd = settings.winograd
        graph = (passes.prepare if any(wanted) else passes.prepare_for_inference)(graph, SUPPORTED)
        self._derivative = Derivative(graph, wanted) if any(wanted) else None
        forward = passes.optimize(graph if self._derivative is None else self._derivative.forward)
        # With constant weights, a call that Winograd's method spoils is run again, so it must have changed
        # nothing by then. The kernels for other weights mend their own results.
        operations = [node.operation for node in forward.nodes]
        repeatable = not any(item.has_effects and not isinstance(item, Assign) for item in operations)
        winograd = self._winograd and (repeatable or Conv not in map(type, operations))
        self._forward = Plan(forward, winograd, len(forward.outputs) - self._outputs)
        self._backward: dict[tuple[bool, ...], tuple[Plan, list[int]]] = {}
        self._sources = Weights()  # a backward graph has no parameters, but may have constants
        self._lock = threading.Lock()

    def using(self, arenas: Arenas, blocks: Arenas) -> "Compiled":
        """The same plans, present and future, run in other memory."""
        other = copy.copy(self)
        other._arenas, other._blocks, other._sources = arenas, blocks, Weights()
        return other

    def forward(
        self, inputs: Sequence[Tensor], weights: Weights, context: Context
    ) -> tuple[list[Tensor], Saved] | None:
        """The outputs and what backward needs, or None if the call must be made again the plain way."""
        saved = Saved(self._blocks, self._forward.kept_bytes)
        if (results := self._run(self._forward, inputs, weights, context, saved)) is None:
            return None
        saved.tensors = results[self._outputs :]
        return results[: self._outputs], saved

    def backward(
        self, saved: Saved, gradients: Gradients, context: Context, into: Sequence[Tensor | None] = ()
    ) -> Gradients:
        given = tuple([gradient is not None for gradient in gradients])
        heads = [
            dense(gradient).to(output.dtype).contiguous()
            for gradient, output in zip(gradients, self._graph.outputs)
            if gradient is not None
        ]
        plan, positions = self._backward.get(given) or self._plan_backward(given)
        targets = [into[position] for position in positions] if into else ()
        results = self._run(plan, saved.tensors + heads, self._sources, context, saved, targets)
        assert results is not None
        found: list[Tensor | None] = [None] * len(self.wanted)
        for position, result in zip(positions, results):
            found[position] = result
        return found

    def _plan_backward(self, given: tuple[bool, ...]) -> tuple[Plan, list[int]]:
        """The plan, and the positions of the inputs whose gradients it gives."""
        assert self._derivative is not None
        with self._lock:
            if given not in self._backward:
                graph, reached = self._derivative.backward(given)
                positions = list(compress(compress(range(len(self.wanted)), self.wanted), reached))
                plan = Plan(passes.optimize(graph), self._winograd, after=self._forward)
                self._backward[given] = plan, positions
            return self._backward[given]

    def reaches(self, outputs: tuple[bool, ...]) -> set[int]:
        if outputs not in self._reached:
            self._reached[outputs] = self._graph.inputs_behind(compress(self._graph.outputs, outputs))
        return self._reached[outputs]

    def _run(
        self,
        plan: Plan,
        inputs: Sequence[Any],
        weights: Weights,
        context: Context,
        saved: Saved,
        into: Sequence[Tensor | None] = (),
    ) -> list[Any] | None:
        report = profile.active.profile
        seconds: list[float] | None = None if report is None else []
        results = plan.run(inputs, weights, self._arenas, context, saved.block, into, seconds)
        if report is not None and seconds is not None and results is not None:
            report.add(plan, seconds)
        return results


class CompiledPullback(Pullback):
    """Runs the backward plan. For a second derivative, or if that plan fails to build, it asks `replay`."""

    def __init__(
        self,
        compiled: Compiled | CompiledForGpu,
        saved: Any,  # what `compiled.forward` gave
        context: Context,
        replay: Callable[[], Pullback],
        on_failure: Callable[[KernelError], None],
    ) -> None:
        self.compiled, self.saved, self.context = compiled, saved, context
        self.replay, self.on_failure = replay, on_failure

    def __call__(self, gradients: Gradients) -> Gradients:
        return self.into(gradients, ())

    def into(self, gradients: Gradients, buffers: Iterable[Tensor | None]) -> Gradients:
        try:
            return self.compiled.backward(self.saved, gradients, self.context, list(buffers))
        except KernelError as error:
            self.on_failure(error)
            return self.replay()(gradients)

    def reaches(self, outputs: Sequence[bool]) -> set[int]:
        return self.compiled.reaches(tuple(outputs))

    def recorded(self, gradients: Gradients) -> tuple[Gradients, Pullback]:
        return self.replay().recorded(gradients)
