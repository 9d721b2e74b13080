"""The plans for one graph, one kind of input and one mode; and the pullback of a compiled call."""

import threading
from collections.abc import Callable, Sequence
from itertools import compress
from typing import Any

from torch import Tensor

from remx.core import settings
from remx.core.context import Context
from remx.core.sparse import dense
from remx.graph import passes
from remx.graph.gradient import Derivative
from remx.graph.passes.simplify import has_effects
from remx.graph.typed import Graph
from remx.kernels.formula import SUPPORTED
from remx.kernels.kernel import KernelError
from remx.registry.pullback import Gradients, Pullback
from remx.runtime import profile
from remx.runtime.plan.execution import Arenas, Plan
from remx.runtime.plan.weights import Weights


class Compiled:
    """`graph`, compiled to give its outputs and, if any input is `wanted`, their gradients."""

    def __init__(self, graph: Graph, wanted: Sequence[bool], arenas: Arenas) -> None:
        self.wanted, self._arenas = wanted, arenas
        self._graph, self._outputs = graph, len(graph.outputs)
        self._reached: dict[tuple[bool, ...], set[int]] = {}
        graph = passes.prepare(graph, SUPPORTED)
        self._derivative = Derivative(graph, wanted) if any(wanted) else None
        forward = passes.optimize(graph if self._derivative is None else self._derivative.forward)
        self.has_effects = any(map(has_effects, forward.nodes))
        # A call that Winograd's method spoils is run again, so it must have changed nothing.
        self._forward = Plan(forward, self._outputs, winograd=settings.winograd and not self.has_effects)
        self._backward: dict[tuple[bool, ...], tuple[Plan, list[bool]]] = {}
        self._sources = Weights()  # a backward graph has no parameters, but may have constants
        self._lock = threading.Lock()

    def forward(
        self, inputs: Sequence[Tensor], weights: Weights, context: Context
    ) -> tuple[list[Tensor], list[Any]] | None:
        """The outputs and what backward needs, or None if the call must be made again the plain way."""
        results = self._run(self._forward, inputs, weights, context)
        return None if results is None else (results[: self._outputs], results[self._outputs :])

    def backward(self, saved: Sequence[Any], gradients: Gradients, context: Context) -> Gradients:
        given = tuple(gradient is not None for gradient in gradients)
        with self._lock:
            if given not in self._backward:
                assert self._derivative is not None
                graph, reached = self._derivative.backward(given)
                self._backward[given] = Plan(passes.optimize(graph), owned=0), reached
        plan, reached = self._backward[given]
        present = [dense(gradient) for gradient in gradients if gradient is not None]
        heads = [x.to(value.dtype).contiguous() for x, value in zip(present, plan.graph.inputs[len(saved) :])]
        results = iter(self._run(plan, [*saved, *heads], self._sources, context) or ())
        found = (next(results) if has_one else None for has_one in reached)
        return [next(found) if wanted else None for wanted in self.wanted]

    def reaches(self, outputs: tuple[bool, ...]) -> set[int]:
        if outputs not in self._reached:
            self._reached[outputs] = self._graph.inputs_behind(compress(self._graph.outputs, outputs))
        return self._reached[outputs]

    def _run(self, plan: Plan, inputs: Sequence[Any], weights: Weights, context: Context) -> list[Any] | None:
        if (report := profile.active.profile) is None:
            return plan.run(inputs, weights, self._arenas, context)
        seconds: list[float] = []
        if (results := plan.run(inputs, weights, self._arenas, context, seconds)) is not None:
            report.add(plan, seconds)
        return results


class CompiledPullback(Pullback):
    """Runs the backward plan. For a second derivative, or if that plan fails to build, it asks `replay`."""

    def __init__(
        self,
        compiled: Compiled,
        saved: Sequence[Any],
        context: Context,
        replay: Callable[[], Pullback],
        on_failure: Callable[[KernelError], None],
    ) -> None:
        self.compiled, self.saved, self.context = compiled, saved, context
        self.replay, self.on_failure = replay, on_failure

    def __call__(self, gradients: Gradients) -> Gradients:
        try:
            return self.compiled.backward(self.saved, gradients, self.context)
        except KernelError as error:
            self.on_failure(error)
            return self.replay()(gradients)

    def reaches(self, outputs: Sequence[bool]) -> set[int]:
        return self.compiled.reaches(tuple(outputs))

    def recorded(self, gradients: Gradients) -> tuple[Gradients, Pullback]:
        return self.replay().recorded(gradients)
