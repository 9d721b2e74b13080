"""How a node's inputs and outputs meet those of its subgraphs, and the inference that follows from it."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

from remx.core.dtypes import ALL
from remx.core.errors import require
from remx.core.shapes import Partial, ShapeSlot, TypeSlot
from remx.graph.inference import infer_dtypes, infer_shapes
from remx.graph.symbolic import Graph, Output, auxiliary_of, nodes_of, variables_of
from remx.registry import Attrs, TypeRule


@dataclass(frozen=True)
class Wiring:
    """One subgraph of a node."""

    graph: Graph
    sources: Sequence[int]  # for each of its variables, the node's input that feeds it
    results: bool = True  # its heads are the node's outputs; otherwise it is a condition
    stacked: int = 0  # that many heads give one item of their output per step
    sliced: int = 0  # that many of the node's inputs give one item per step
    carried: Sequence[int] = ()  # the node's inputs that the other heads replace after each step
    length: int | None = None  # of the stacked outputs, if the sliced inputs do not decide it

    @property
    def variables(self) -> list[Output]:
        return list(map(Output, variables_of(nodes_of(self.graph))))

    def check(self, inputs: int, outputs: int) -> None:
        """A file may hold anything."""
        variables, heads = len(self.variables), outputs if self.results else 1
        require(
            len(self.sources) == variables and all(0 <= source < inputs for source in self.sources),
            f"the locations {list(self.sources)} do not fit {variables} variables and {inputs} inputs",
        )
        require(len(self.graph) == heads, f"a subgraph has {len(self.graph)} outputs, but needs {heads}")


Wirings = Callable[[Attrs], Sequence[Wiring]]


def subgraphs_of(attrs: Attrs, count: int) -> Sequence[Graph]:
    found = getattr(attrs, "subgraphs", ())
    require(
        len(found) == count, f"it needs {count} subgraphs, but has {len(found)}; use the functions of contrib"
    )
    return found


def state_of(wirings: Sequence[Wiring]) -> list[int]:
    """The node's inputs that operators inside it update."""
    found = set()
    for wiring in wirings:
        updated = auxiliary_of(nodes_of(wiring.graph))
        found |= {source for source, x in zip(wiring.sources, wiring.variables) if x.node in updated}
    return sorted(found)


def _item(whole: ShapeSlot, lifted: bool) -> Partial:
    if whole.dims is None:
        return None
    require(whole.dims, f"{whole.name} has no axis to loop over")
    return whole.dims[1:] or ((1,) if lifted else ())


def unify_shapes(wiring: Wiring, inputs: Sequence[ShapeSlot], outputs: Sequence[ShapeSlot]) -> None:
    lifted = outputs[0].lifted
    results = outputs if wiring.results else ()
    for source, slot in zip(wiring.carried, results[wiring.stacked :]):
        slot.unify(inputs[source])
    # Each is an edge of the subgraph, its slot, and whether the slot has one more axis, for the steps.
    links = [(x, inputs[i], i < wiring.sliced) for x, i in zip(wiring.variables, wiring.sources)]
    links += [(y, slot, i < wiring.stacked) for i, (y, slot) in enumerate(zip(wiring.graph, results))]
    given: dict[Output, Partial] = {}
    for edge, slot, steps in links:
        given[edge] = given.get(edge) or (_item(slot, lifted) if steps else slot.dims)
    found = infer_shapes(nodes_of(wiring.graph), given, not lifted)
    lengths = [wiring.length, *(slot[0] for _, slot, steps in links if steps)]
    length = next((size for size in lengths if size is not None), None)
    for edge, slot, steps in links:
        if (dims := found.get(edge)) is not None:
            vector = lifted and slot.ndim == 1
            slot.unify(dims if not steps else (length,) if vector else (length, *dims))
    for source, slot in zip(wiring.carried, results[wiring.stacked :]):
        slot.unify(inputs[source])


def unify_dtypes(wiring: Wiring, inputs: Sequence[TypeSlot], outputs: Sequence[TypeSlot]) -> None:
    results = outputs if wiring.results else ()
    for source, slot in zip(wiring.carried, results[wiring.stacked :]):
        slot.unify(inputs[source])
    links = [*zip(wiring.variables, (inputs[i] for i in wiring.sources)), *zip(wiring.graph, results)]
    found = infer_dtypes(nodes_of(wiring.graph), {edge: slot.dtype for edge, slot in links})
    for edge, slot in links:
        slot.unify(found.get(edge))


def rules(wirings: Wirings, inputs: Callable[[Attrs], int]) -> dict[str, Any]:
    """The options of `op` for an operator with subgraphs."""

    def through_each(unify: Callable[..., None]) -> Callable[[Any, Any, Attrs], None]:
        def rule(before: Any, after: Any, attrs: Attrs) -> None:
            for wiring in wirings(attrs):
                unify(wiring, before, after)

        return rule

    return {
        "shapes": through_each(unify_shapes),
        "dtypes": TypeRule(ALL, through_each(unify_dtypes)),
        "inputs": lambda attrs: [f"arg{position}" for position in range(inputs(attrs))],
        "state": lambda attrs: [f"arg{position}" for position in state_of(wirings(attrs))],
        "on_arrays": True,
        "pure": False,
    }
