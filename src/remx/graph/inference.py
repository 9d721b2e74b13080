"""Shape and dtype inference over a symbolic graph, in both directions, until nothing more is learnt."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

from remx.core import dtypes
from remx.core.dtypes import DType
from remx.core.errors import blame
from remx.core.shapes import Partial, Shape, ShapeSlot, TypeSlot, from_edge
from remx.graph.symbolic import Node, Output, variables_of
from remx.registry.attributes import Attrs, Ints, parser
from remx.registry.signature import FAILURES, lifts


def infer_shapes(
    nodes: Sequence[Node], given: Mapping[Output, Partial], np_shape: bool
) -> dict[Output, Partial]:
    """What follows from `given` and the variables' `__shape__`, which `given` overrides."""
    known: dict[Output, Partial] = {}
    for node in variables_of(nodes):
        if node.text.get("__shape__", "None") != "None":
            known[Output(node)] = from_edge(_annotation(node, "__shape__", Ints), np_shape)
    known.update((output, dims) for output, dims in given.items() if dims is not None)

    def refine(node: Node, inputs: list[Partial], outputs: list[Partial]) -> list[Partial]:
        op, attrs = node.op, node.attrs
        assert op is not None
        before = list(map(ShapeSlot, op.input_names(attrs), inputs))
        after = [ShapeSlot(*item, lifts(op, np_shape)) for item in zip(op.output_names(attrs), outputs)]
        if op.shape_rule is not None:
            op.shape_rule(before, after, attrs)
        return [slot.dims for slot in before + after]

    return _propagate(nodes, known, refine, lambda dims: dims is not None and None not in dims)


def infer_dtypes(nodes: Sequence[Node], given: Mapping[Output, DType | None]) -> dict[Output, DType | None]:
    """What follows from `given` and the variables' `__dtype__`, which `given` overrides."""
    known: dict[Output, DType | None] = {}
    for node in variables_of(nodes):
        if node.text.get("__dtype__", "-1") != "-1":
            known[Output(node)] = dtypes.from_code(_annotation(node, "__dtype__", int))
    known.update((output, dtype) for output, dtype in given.items() if dtype is not None)

    def refine(node: Node, inputs: list[DType | None], outputs: list[DType | None]) -> list[DType | None]:
        op, attrs = node.op, node.attrs
        assert op is not None
        before = list(map(TypeSlot, op.input_names(attrs), inputs))
        after = list(map(TypeSlot, op.output_names(attrs), outputs))
        op.type_rule.infer(before, after, attrs)
        return [slot.dtype for slot in before + after]

    return _propagate(nodes, known, refine, lambda dtype: dtype is not None)


def complete_sources(
    nodes: Sequence[Node], shapes: Sequence[Shape], types: Sequence[DType], np_shape: bool
) -> dict[Node, Attrs]:
    """Full attributes for the nodes without inputs whose shape or dtype is left to their surroundings."""
    sources = [node for node in nodes if node.op is not None and not node.inputs and _is_open(node, np_shape)]
    if not sources:
        return {}
    variables = list(map(Output, variables_of(nodes)))
    found_shapes = infer_shapes(nodes, dict(zip(variables, shapes)), np_shape)
    found_types = infer_dtypes(nodes, dict(zip(variables, types)))
    completed = {}
    for node in sources:
        assert node.op is not None
        values = vars(node.attrs).copy()
        if (shape := ShapeSlot("", found_shapes.get(Output(node))).known) is not None:
            values |= node.op.for_shape(shape, node.attrs)
        if "dtype" in values:
            values["dtype"] = found_types.get(Output(node)) or values["dtype"]
        completed[node] = Attrs(**values)
    return completed


def _is_open(node: Node, np_shape: bool) -> bool:
    alone = infer_shapes([node], {}, np_shape).get(Output(node))
    return alone is None or None in alone or infer_dtypes([node], {}).get(Output(node)) is None


def _annotation(node: Node, key: str, kind: Any) -> Any:
    try:
        return parser(kind)[0](node.text[key])
    except (TypeError, ValueError) as error:
        raise blame(f"{key} of {node!r}", error) from None


def _propagate(
    nodes: Sequence[Node],
    known: dict[Output, Any],
    refine: Callable[[Node, list[Any], list[Any]], list[Any]],
    complete: Callable[[Any], bool],
) -> dict[Output, Any]:
    pending = [(node, (*node.inputs, *node.outputs)) for node in nodes if node.op is not None]
    forwards = True
    learnt = True
    while pending and learnt:
        learnt = False
        unfinished = []
        for node, edges in pending if forwards else reversed(pending):
            before = [known.get(edge) for edge in edges]
            try:
                after = refine(node, before[: len(node.inputs)], before[len(node.inputs) :])
            except FAILURES as error:
                raise blame(repr(node), error) from error
            for edge, old, new in zip(edges, before, after):
                if new != old:
                    known[edge] = new
                    learnt = True
            # An input that the node reads twice may have been given two different values.
            if not all(map(complete, after)) or after != [known.get(edge) for edge in edges]:
                unfinished.append((node, edges))
        pending = unfinished if forwards else unfinished[::-1]
        forwards = not forwards
    return known
