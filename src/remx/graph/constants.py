"""Values that depend on nothing but parameters, held as recipes so that they can be worked out again."""

from __future__ import annotations

import hashlib
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from torch import Tensor


@dataclass(frozen=True, eq=False)
class Constant:
    """`function(*arguments)`, or without a function the graph's input at `position`."""

    key: str  # equal for equal recipes, so that plans for different shapes share a packed weight
    function: Callable[..., Tensor] | None = None
    arguments: tuple[Constant, ...] = ()
    position: int = -1

    def evaluate(self, inputs: Sequence[Tensor]) -> Tensor:
        known: dict[Constant, Tensor] = {}
        stack = [self]
        while stack:
            top = stack[-1]
            if pending := [argument for argument in top.arguments if argument not in known]:
                stack += pending
            elif stack.pop() not in known:
                values = [known[argument] for argument in top.arguments]
                known[top] = top.function(*values).contiguous() if top.function else inputs[top.position]
        return known[self]


def parameter(position: int) -> Constant:
    return Constant(f"input {position}", position=position)


def derived(description: object, function: Callable[..., Tensor], *arguments: Constant) -> Constant:
    """`function(*arguments)`. The text of `description` must tell `function` from every other."""
    text = repr((description, [argument.key for argument in arguments]))
    return Constant(hashlib.blake2b(text.encode(), digest_size=16).hexdigest(), function, arguments)
