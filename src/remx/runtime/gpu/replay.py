"""Inference recorded once as a CUDA graph, and then launched in one call."""

import threading
from collections.abc import Callable, Collection, Sequence

import torch
from torch import Tensor

from remx.core.context import Context, torch_device
from remx.graph.operations import Call, View
from remx.runtime.gpu.plan import Plan

# A recording repeats only the GPU's work, so an operator in it must exchange nothing with the host, and
# read no tensor but its inputs. The tests hold these to that.
RECORDABLE = frozenset({
    "BatchNorm", "Concat", "Convolution", "Deconvolution", "FullyConnected", "Pooling", "SliceChannel",
    "SwapAxis", "batch_dot", "dot", "log_softmax", "mean", "slice", "slice_axis", "softmax", "stack", "sum",
    "transpose",
})  # fmt: skip

_recording = threading.Lock()  # torch allows one at a time in a process


def obstacle(plan: Plan, context: Context) -> str | None:
    """The name of a node that keeps `plan` from being recorded."""
    for step in plan.steps:
        operation = step.node.operation
        if isinstance(operation, Call):
            suits = operation.signature.name in RECORDABLE and not operation.has_effects
            suits &= not getattr(operation.attrs, "use_length", False)  # lengths are checked on the host
        else:
            suits = isinstance(operation, View) or bool(step.kernel and step.kernel.module(context))
        if not suits:
            return step.name
    return None


class Replay:
    """`plan` on one GPU. The inputs at `fixed` are read where they lie; the others are copied in."""

    def __init__(
        self, plan: Plan, inputs: Sequence[Tensor], fixed: Collection[int], context: Context
    ) -> None:
        self._fixed = fixed
        self._inputs = [x if position in fixed else x.clone() for position, x in enumerate(inputs)]
        self._launch, self._outputs = record(lambda: plan.run(self._inputs, context), torch_device(context))
        self._lock = threading.Lock()

    def is_current(self, inputs: Sequence[Tensor]) -> bool:
        return all(
            inputs[position].data_ptr() == self._inputs[position].data_ptr() for position in self._fixed
        )

    def run(self, inputs: Sequence[Tensor]) -> list[Tensor]:
        with self._lock:
            for position, (own, given) in enumerate(zip(self._inputs, inputs)):
                if position not in self._fixed:
                    own.copy_(given)
            self._launch()
            return [output.clone(memory_format=torch.contiguous_format) for output in self._outputs]


def record(work: Callable[[], list[Tensor]], device: torch.device) -> tuple[Callable[[], None], list[Tensor]]:
    """A function that repeats `work`, and the tensors that it writes the results to."""
    with _recording, torch.cuda.device(device):
        graph, stream = torch.cuda.CUDAGraph(), torch.cuda.Stream()
        stream.wait_stream(torch.cuda.current_stream())
        with torch.cuda.stream(stream):
            work()  # cuBLAS and cuDNN set themselves up on first use, which cannot be recorded
            with torch.cuda.graph(graph, stream=stream, capture_error_mode="thread_local"):
                outputs = work()
        torch.cuda.current_stream().wait_stream(stream)
    return graph.replay, outputs
