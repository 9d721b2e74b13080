"""`_foreach`, `_while_loop`, `_cond` and `_CachedOp`, with the attributes that MXNet's files give them.

Each subgraph is a `Program` of its own, compiled for the shapes it meets, and each run of it is one step on
the tape.
"""

from collections.abc import Callable, Mapping, Sequence
from typing import Any, ClassVar

from remx.core import context as contexts
from remx.core import dtypes
from remx.core.errors import MXNetError, blame, require
from remx.core.shapes import ShapeSlot, TypeSlot
from remx.core.state import state, switched
from remx.graph.symbolic import Graph, Subgraphs, nodes_of, variables_of
from remx.ops.axes import numbered_outputs
from remx.registry import Attrs, Ints, NonNegative, Op, Positive, op, register
from remx.runtime import conversion
from remx.runtime.array import Array
from remx.runtime.control import steps
from remx.runtime.control.wiring import Wiring, Wirings, rules, subgraphs_of, unify_dtypes, unify_shapes
from remx.runtime.invoke import copy_to


class _Body:
    """A subgraph, as a function of the node's inputs."""

    def __init__(self, wiring: Wiring, changing: Sequence[int] | None) -> None:
        from remx.runtime.program import Program  # the compiler, which eager programs need not load

        self.wiring = wiring
        constants = None
        if changing is not None:
            constants = {
                x.name for x, source in zip(wiring.variables, wiring.sources) if source not in changing
            }
        self.program = Program(wiring.graph, constants)

    def __call__(self, values: Sequence[Array]) -> list[Array]:
        return self.program([values[source] for source in self.wiring.sources], Array)

    def holds(self, name: str, values: Sequence[Array]) -> bool:
        with switched(recording=False):
            return steps.truth(name, self(values)[0])


def _bodies(name: str, wirings: Wirings, attrs: Attrs) -> Sequence[_Body]:
    if getattr(getattr(attrs, "subgraphs", None), "programs", None) is None:
        try:
            found = wirings(attrs)
        except MXNetError as error:
            raise blame(name, error) from None
        changing = [source for wiring in found for source in (*range(wiring.sliced), *wiring.carried)]
        attrs.subgraphs.programs = [_Body(wiring, changing or None) for wiring in found]
    return attrs.subgraphs.programs


def _checked(attrs: Attrs, *wirings: Wiring) -> Sequence[Wiring]:
    for wiring in wirings:
        wiring.check(attrs.num_args - len(wirings), attrs.num_outputs)
        if wiring.results and hasattr(attrs, "num_out_data"):
            require(
                wiring.stacked + len(wiring.carried) == attrs.num_outputs,
                f"num_outputs must be num_out_data plus the {len(wiring.carried)} states",
            )
    return wirings


def _outputs(attrs: Attrs) -> list[str]:
    return numbered_outputs(attrs.num_outputs)


def _step(name: str, body: _Body, values: list[Array]) -> list[Array]:
    """Run a loop's body, put the new states into `values`, and return the other results."""
    results, wiring = body(values), body.wiring
    for source, result in zip(wiring.carried, results[wiring.stacked :]):
        if (before := values[source]._tensor.dtype) is not result._tensor.dtype:
            after = dtypes.name(result._tensor.dtype)
            raise MXNetError(f"{name}: a step turns a {dtypes.name(before)} state into {after}")
        values[source] = result
    return results[: wiring.stacked]


def _finish(
    name: str, wiring: Wiring, data: Sequence[Array], values: Sequence[Array], rows: Any, length: int
) -> list[Array]:
    """A loop's outputs, from the results of its steps."""
    states = [values[source] for source in wiring.carried]
    if rows:
        stacked = [steps.stack(name, column, length) for column in zip(*rows)]
    else:
        stacked = _never_computed(name, wiring, data)
        states = [copy_to(array, array._context, Array) for array in states]
    return steps.depending_on(data, [*stacked, *states])


def _never_computed(name: str, wiring: Wiring, data: Sequence[Array]) -> list[Array]:
    """The stacked outputs of a loop that took no step: zeros, of the shapes that a step would have given."""
    shapes = [ShapeSlot(head.name, None, not state.np_shape) for head in wiring.graph]
    types = [TypeSlot(head.name) for head in wiring.graph]
    unify_shapes(wiring, [ShapeSlot(f"arg{i}", tuple(x._tensor.shape)) for i, x in enumerate(data)], shapes)
    unify_dtypes(wiring, [TypeSlot(f"arg{i}", x._tensor.dtype) for i, x in enumerate(data)], types)
    context = contexts.for_results(data[0]._context)
    outputs = []
    for shape, kind in zip(shapes[: wiring.stacked], types):
        if shape.known is None:
            raise MXNetError(
                f"{name}: no step was taken, and only a step could tell the shape of {shape.name}"
            )
        outputs.append(conversion.filled(Array, shape.known, 0, kind.dtype or dtypes.float32, context))
    return outputs


def _foreach_wirings(attrs: Attrs) -> Sequence[Wiring]:
    (body,) = subgraphs_of(attrs, 1)
    places = [*attrs.in_data_locs, *attrs.in_state_locs, *attrs.remain_locs]
    require(
        sorted(places) == list(range(len(places))), f"the locations {places} must name each variable once"
    )
    sliced, carried = len(attrs.in_data_locs), len(attrs.in_state_locs)
    sources = sorted(range(len(places)), key=places.__getitem__)
    return _checked(
        attrs, Wiring(body, sources, True, attrs.num_out_data, sliced, range(sliced, sliced + carried))
    )


@op("_foreach", "_npx_foreach", outputs=_outputs, **rules(_foreach_wirings, lambda attrs: attrs.num_args - 1))
def foreach(
    *data: Array,
    num_args: Positive,
    num_outputs: Positive,
    num_out_data: NonNegative,
    in_state_locs: Ints,
    in_data_locs: Ints,
    remain_locs: Ints,
    **nested: Any,
) -> list[Array]:
    """Runs a subgraph on each item of the first inputs, carrying states along. See `contrib.foreach`."""
    given = {"in_state_locs": in_state_locs, "in_data_locs": in_data_locs, "remain_locs": remain_locs}
    attrs = Attrs(num_args=num_args, num_outputs=num_outputs, num_out_data=num_out_data, **given, **nested)
    (body,) = _bodies("_foreach", _foreach_wirings, attrs)
    sliced, values, rows = data[: len(in_data_locs)], list(data), []
    length = steps.step_count("_foreach", sliced)
    for items in zip(*map(steps.unstack, sliced)):
        values[: len(items)] = items
        rows.append(_step("_foreach", body, values))
    return _finish("_foreach", body.wiring, data, values, rows, length)


def _while_wirings(attrs: Attrs) -> Sequence[Wiring]:
    condition, body = subgraphs_of(attrs, 2)
    sources, places = attrs.func_input_locs, attrs.func_var_locs
    require(all(0 <= place < len(sources) for place in places), f"func_var_locs {places} is out of range")
    carried = [sources[place] for place in places]
    return _checked(
        attrs,
        Wiring(condition, attrs.cond_input_locs, False),
        Wiring(body, sources, True, attrs.num_out_data, 0, carried, attrs.max_iterations),
    )


@op(
    "_while_loop",
    "_npx_while_loop",
    outputs=_outputs,
    **rules(_while_wirings, lambda attrs: attrs.num_args - 2),
)
def while_loop(
    *data: Array,
    num_args: Positive,
    num_outputs: Positive,
    num_out_data: NonNegative,
    max_iterations: Positive,
    cond_input_locs: Ints,
    func_input_locs: Ints,
    func_var_locs: Ints,
    **nested: Any,
) -> list[Array]:
    """Runs its second subgraph for as long as the first gives true. See `contrib.while_loop`."""
    given = {"cond_input_locs": cond_input_locs, "func_input_locs": func_input_locs}
    counts = {"num_args": num_args, "num_outputs": num_outputs, "num_out_data": num_out_data}
    attrs = Attrs(max_iterations=max_iterations, func_var_locs=func_var_locs, **counts, **given, **nested)
    condition, body = _bodies("_while_loop", _while_wirings, attrs)
    values, rows = list(data), list[list[Array]]()
    while len(rows) < max_iterations and condition.holds("_while_loop", values):
        rows.append(_step("_while_loop", body, values))
    return _finish("_while_loop", body.wiring, data, values, rows, max_iterations)


def _cond_wirings(attrs: Attrs) -> Sequence[Wiring]:
    condition, then, otherwise = subgraphs_of(attrs, 3)
    return _checked(
        attrs,
        Wiring(condition, attrs.cond_input_locs, False),
        Wiring(then, attrs.then_input_locs),
        Wiring(otherwise, attrs.else_input_locs),
    )


@op("_cond", "_npx_cond", outputs=_outputs, **rules(_cond_wirings, lambda attrs: attrs.num_args - 3))
def cond(
    *data: Array,
    num_args: Positive,
    num_outputs: Positive,
    cond_input_locs: Ints,
    then_input_locs: Ints,
    else_input_locs: Ints,
    **nested: Any,
) -> list[Array]:
    """Runs its second subgraph if the first gives true, and otherwise the third. See `contrib.cond`."""
    given = {"then_input_locs": then_input_locs, "else_input_locs": else_input_locs}
    attrs = Attrs(
        num_args=num_args, num_outputs=num_outputs, cond_input_locs=cond_input_locs, **given, **nested
    )
    condition, then, otherwise = _bodies("_cond", _cond_wirings, attrs)
    return steps.depending_on(data, (then if condition.holds("_cond", data) else otherwise)(data))


def _call_wirings(attrs: Attrs) -> Sequence[Wiring]:
    (graph,) = subgraphs_of(attrs, 1)
    return [Wiring(graph, range(len(variables_of(nodes_of(graph)))))]


def cached_op(*data: Array, **nested: Any) -> list[Array]:
    """Runs a subgraph once, on one input per variable. The attribute `subgraph` may hold it, as JSON."""
    (body,) = _bodies("_CachedOp", _call_wirings, Attrs(**nested))
    try:
        require(len(data) == len(body.wiring.sources), f"the subgraph has {len(body.wiring.sources)} inputs")
        return body(data)
    except MXNetError as error:
        raise blame("_CachedOp", error) from error


class CallOperator(Op):
    # The file formats stand beside the runtime, so the front end hands over the reader of JSON.
    read_graph: ClassVar[Callable[[str], Graph]]

    def parse(self, given: Mapping[str, Any]) -> Attrs:
        attrs = super().parse(given)
        if "subgraph" in given:
            attrs.subgraphs = Subgraphs([CallOperator.read_graph(given["subgraph"])])
        return attrs


_CALL_RULES = rules(_call_wirings, lambda attrs: len(_call_wirings(attrs)[0].sources))
register(
    CallOperator(
        "_CachedOp",
        cached_op,
        _CALL_RULES.pop("dtypes"),
        _CALL_RULES.pop("shapes"),
        ("_CachedOpThreadSafe",),
        outputs=lambda attrs: [head.name for head in subgraphs_of(attrs, 1)[0]],
        **_CALL_RULES,
    )
)

WIRINGS: Mapping[str, Wirings] = {
    "_foreach": _foreach_wirings,
    "_while_loop": _while_wirings,
    "_cond": _cond_wirings,
    "_CachedOp": _call_wirings,
}
