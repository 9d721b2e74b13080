"""The GPU's counterpart of `runtime.compiled`: plans for one graph, one kind of input and one mode."""

import warnings
from collections.abc import Collection, Sequence
from itertools import compress
from typing import Any

from torch import Tensor

from remx.core import settings
from remx.core.context import Context, torch_device
from remx.core.errors import blame
from remx.core.sparse import dense
from remx.graph import passes
from remx.graph.gradient import Derivative
from remx.graph.typed import Graph
from remx.kernels.cuda.source import SUPPORTED
from remx.registry.pullback import Gradients
from remx.registry.signature import Signature
from remx.runtime import profile
from remx.runtime.gpu.plan import Plan
from remx.runtime.gpu.replay import Replay, obstacle


class CompiledForGpu:
    """`graph`, which has no constants, on any GPU. `fixed` are the positions of its parameters."""

    def __init__(self, graph: Graph, wanted: Sequence[bool], fixed: Collection[int]) -> None:
        self._graph, self._wanted, self._fixed = graph, wanted, frozenset(fixed)
        graph = passes.prepare_for_gpu(graph, SUPPORTED)
        # The written rules lead to the CPU's kernels. Here ATen's own gradients are the fast ones.
        self._derivative = Derivative(graph, wanted, rules={}) if any(wanted) else None
        self._forward = Plan(
            passes.optimize_for_gpu(graph if self._derivative is None else self._derivative.forward)
        )
        self._backward: dict[tuple[bool, ...], tuple[Plan, list[int]]] = {}
        self._replays: dict[Context, Replay | None] = {}

    def forward(
        self, inputs: Sequence[Tensor], weights: object, context: Context
    ) -> tuple[list[Tensor], list[Any]]:
        """The outputs, and what backward needs. Nothing is folded on a GPU, so `weights` is not read."""
        count = len(self._graph.outputs)
        replays = settings.cuda_graphs and self._derivative is None and profile.active.profile is None
        if replays and (replay := self._replay(inputs, context)) is not None:
            return replay.run(inputs), []
        results = self._forward.run(inputs, context)
        return Signature.own(results[:count], inputs), results[count:]

    def backward(
        self, saved: list[Any], gradients: Gradients, context: Context, into: Sequence[Tensor | None] = ()
    ) -> Gradients:
        """The inputs' gradients, in memory of their own rather than `into`."""
        assert self._derivative is not None
        given = tuple(gradient is not None for gradient in gradients)
        if given not in self._backward:
            graph, reached = self._derivative.backward(given)
            positions = list(compress(compress(range(len(self._wanted)), self._wanted), reached))
            self._backward[given] = Plan(passes.optimize_for_gpu(graph)), positions
        plan, positions = self._backward[given]
        # A kernel takes bare addresses, so a gradient from another device must be brought here first.
        heads = [
            dense(gradient).to(torch_device(context), output.dtype)
            for gradient, output in zip(gradients, self._graph.outputs)
            if gradient is not None
        ]
        found = dict(zip(positions, plan.run([*saved, *heads], context)))
        return [found.get(position) for position in range(len(self._wanted))]

    def reaches(self, outputs: tuple[bool, ...]) -> set[int]:
        return self._graph.inputs_behind(compress(self._graph.outputs, outputs))

    def _replay(self, inputs: Sequence[Tensor], context: Context) -> Replay | None:
        if context not in self._replays and (name := obstacle(self._forward, context)) is not None:
            message = f"MXNET_ENABLE_CUDA_GRAPHS: this graph is not replayed, since {name!r} cannot be"
            warnings.warn(message, RuntimeWarning, stacklevel=2)
            self._replays[context] = None
        known = self._replays.get(context)
        if context not in self._replays or (known is not None and not known.is_current(inputs)):
            try:
                self._replays[context] = Replay(self._forward, inputs, self._fixed, context)
            except RuntimeError as error:
                raise blame("recording a CUDA graph for MXNET_ENABLE_CUDA_GRAPHS", error) from error
        return self._replays[context]
