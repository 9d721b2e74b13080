"""Evaluate expressions on torch tensors, one ATen call per primitive."""

from collections.abc import Callable, Sequence
from functools import lru_cache
from typing import Any, ClassVar

import torch
from torch import Tensor
from torch.utils._python_dispatch import _disable_current_modes

from remx.scalar.expr import PRIMITIVES, Expr, inputs_used, postorder

# From this many elements on, a generated kernel repays the moment that compiling it takes.
BULK = 1 << 15


def _divide(x: Tensor, y: Tensor) -> Tensor:
    if x.is_floating_point() or y.is_floating_point():
        return torch.div(x, y)
    # The smallest integer over -1 traps in hardware. Negating wraps, as other integer overflow does.
    return torch.where(y == -1, -x, torch.div(x, torch.where(y == -1, 1, y), rounding_mode="trunc"))


def _remainder(x: Tensor, y: Tensor) -> Tensor:
    return torch.remainder(x, y if y.is_floating_point() else torch.where(y == -1, 1, y))


def _power(x: Tensor, y: Tensor) -> Tensor:
    # Only a Python exponent reaches ATen's fast paths. Its square-root path is wrong at -inf.
    if y.ndim == 0 and y.is_cpu and y.is_floating_point() and not y.requires_grad and y.item() % 1 == 0:
        return torch.pow(x, y.item())
    return torch.pow(x, y)


def _hyperbolic(function: Callable[[Tensor], Tensor]) -> Callable[[Tensor], Tensor]:
    """ATen's vectorized sinh and cosh overflow as soon as exp does, while half of that still fits."""

    def mended(x: Tensor) -> Tensor:
        y = function(x)
        if not x.is_cpu or y.sum().isfinite():
            return y
        return torch.where(y.isinf(), 2 * function(x / 2) * torch.cosh(x / 2), y)

    return mended


_SPELLED_OTHERWISE: dict[str, Callable[..., Tensor]] = {
    "sinh": _hyperbolic(torch.sinh),
    "cosh": _hyperbolic(torch.cosh),
    "div": _divide,
    "mod": _remainder,
    "pow": _power,
    "and": torch.logical_and,
    "or": torch.logical_or,
    "not": torch.logical_not,
    "select": torch.where,
    "round_bfloat16": lambda x: x.bfloat16().to(x.dtype),
    "round_half": lambda x: x.half().to(x.dtype),
}
TORCH_FUNCTIONS = {name: _SPELLED_OTHERWISE.get(name) or getattr(torch, name) for name in PRIMITIVES}


def number(value: float, dtype: torch.dtype, device: torch.device) -> Tensor:
    """`value` as a 0-d tensor that leaves the dtype of its partner alone, unless only a float can hold it."""
    if dtype.is_floating_point or (value % 1 == 0 and abs(value) < 2**63):
        # Going through float64 turns what float32 cannot hold into inf; torch would raise.
        wide = torch.float64 if dtype.is_floating_point else torch.int64
        return torch.tensor(value, dtype=wide, device=device).to(dtype)
    return torch.scalar_tensor(value, dtype=torch.float64, device=device)


def signed(tensor: Tensor) -> Tensor:
    """`tensor` in a type that torch has arithmetic for: it has none for uint16, uint32 and uint64."""
    if tensor.dtype not in (torch.uint16, torch.uint32, torch.uint64):
        return tensor
    wide = tensor.long()
    if tensor.dtype is torch.uint64 and (wide < 0).any():
        raise ValueError("integer arithmetic on uint64 is supported only below 2**63")
    return wide


@lru_cache(maxsize=4096)
def _constant(value: float, _text: str, dtype: torch.dtype, device: torch.device) -> Tensor:
    # What is cached outlives any `torch.export` that is under way, so it must not be one of its stand-ins.
    with torch.inference_mode(False), _disable_current_modes():
        return number(value, dtype, device)


def constant(value: float, dtype: torch.dtype, device: torch.device) -> Tensor:
    """A shared `number`, which must not be written to."""
    return _constant(value, repr(value), dtype, device)  # the text tells -0.0 from 0.0


def repays_a_kernel(root: Expr) -> bool:
    """One primitive is one pass over memory on ATen too, and only its tanh and sigmoid are slow."""
    return root.op in ("tanh", "sigmoid") or any(arg.args for arg in root.args)


def single_call(root: Expr, arity: int) -> Callable[..., Tensor] | None:
    """The ATen function that `root` amounts to, if it is one primitive of its inputs in order."""
    arguments = [(arg.op, arg.value) for arg in root.args]
    return (
        TORCH_FUNCTIONS[root.op] if arguments == [("input", position) for position in range(arity)] else None
    )


class Evaluator:
    """A callable form of some expressions. A result may be an input, a constant, or smaller than the rest."""

    # The runtime's quicker way for one expression of large tensors: `(root, inputs read, the largest)`.
    in_bulk: ClassVar[Any] = None

    def __init__(self, roots: Sequence[Expr]) -> None:
        nodes = postorder(roots)
        self._bulk_root = roots[0] if len(roots) == 1 and repays_a_kernel(roots[0]) else None
        self._read = inputs_used(roots)
        register = {node: position for position, node in enumerate(nodes)}
        last_reader = {arg: node for node in nodes for arg in node.args if arg not in roots}
        self._size = len(nodes)
        self._inputs = [(register[node], int(node.value)) for node in nodes if node.op == "input"]
        self._constants = [(register[node], node.value) for node in nodes if node.op == "const"]
        self._steps = [
            (
                register[node],
                TORCH_FUNCTIONS[node.op],
                [register[arg] for arg in node.args],
                [register[arg] for arg in node.args if last_reader.get(arg) is node],
            )
            for node in nodes
            if node.args
        ]
        self._results = [register[root] for root in roots]

    def __call__(
        self, inputs: Sequence[Tensor | None], dtype: torch.dtype, device: torch.device
    ) -> list[Tensor]:
        """Evaluate on `inputs`, which have the given dtype. Those that are not read may be None."""
        if self._bulk_root is not None and self._read and self.in_bulk is not None:
            read: list[Any] = [inputs[position] for position in self._read]
            largest = max(read, key=Tensor.numel)
            if (
                largest.numel() >= BULK
                and (result := self.in_bulk(self._bulk_root, read, largest)) is not None
            ):
                return [result]
        registers: list[Any] = [None] * self._size
        for target, position in self._inputs:
            registers[target] = inputs[position]
        for target, value in self._constants:
            registers[target] = constant(value, dtype, device)
        for target, function, args, finished in self._steps:
            registers[target] = function(*[registers[arg] for arg in args])
            for arg in finished:
                registers[arg] = None
        return [registers[result] for result in self._results]
