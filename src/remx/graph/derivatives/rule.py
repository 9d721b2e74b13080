"""What a gradient rule is. Rules see only calls whose values are not empty and whose results are float32."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import TypeAlias

from remx.graph.emit import Emitter
from remx.graph.typed import Node, Value
from remx.registry import Attrs


@dataclass(frozen=True)
class RowSum:
    """`total(emit, *matrices)`, which adds up one term for each row of the matrices.

    Where a weight is used at every time step, the steps' matrices are joined and `total` is taken once.
    """

    total: Callable[..., Value]
    matrices: tuple[Value, ...]


# One use's part of a gradient, in any shape of the right size. None is zero.
Share: TypeAlias = Value | RowSum | None
# `(emit, *the outputs' gradients)` gives a share for each input. Those that nobody wants are dropped unrun.
# Of several outputs, some may have None for a gradient. Whatever it reads of the forward graph is saved.
Backward: TypeAlias = Callable[..., Sequence[Share]]
# Adds the forward nodes, and gives their outputs and the way back. One that gives None must add nothing.
Rule: TypeAlias = Callable[[Emitter, Node, Attrs], tuple[Sequence[Value], Backward] | None]

RULES: dict[str, Rule] = {}


def derivative(*names: str) -> Callable[[Rule], Rule]:
    """Declare the rule for these operators. `emit.builder.add(node)` keeps the forward call as it is."""

    def declare(rule: Rule) -> Rule:
        RULES.update(dict.fromkeys(names, rule))
        return rule

    return declare


def gradient(*names: str) -> Callable[[Callable[[Node, Attrs], Backward | None]], Rule]:
    """`derivative` for a rule that keeps the forward call, and so gives the way back alone."""

    def declare(way_back: Callable[[Node, Attrs], Backward | None]) -> Rule:
        def rule(emit: Emitter, node: Node, attrs: Attrs) -> tuple[Sequence[Value], Backward] | None:
            backward = way_back(node, attrs)
            return None if backward is None else (emit.builder.add(node), backward)

        return derivative(*names)(rule)

    return declare
