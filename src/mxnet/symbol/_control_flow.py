"""Loops and branches on symbols. The user's functions are called once, to build subgraphs."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any

from mxnet._shared.nesting import iteration_limit, leaves, require_count, shaped_like, step_result
from mxnet.attribute import AttrScope
from mxnet.base import _as_list
from mxnet.name import NameManager
from mxnet.symbol.register import annotations
from mxnet.symbol.symbol import Symbol
from remx.formats import symbol_json
from remx.graph.symbolic import Graph, Node, Output, nodes_of, variables_of
from remx.registry import lookup
from remx.runtime.control.subgraphs import CallOperator

__all__ = ["cond", "foreach", "while_loop"]

_MARK = "__subgraph_name__"
CallOperator.read_graph = symbol_json.loads


def _ungrouped(nested: Any) -> Any:
    """A symbol with several outputs counts as a list of them."""
    if isinstance(nested, list | tuple):
        return list(map(_ungrouped, nested))
    several = isinstance(nested, Symbol) and len(nested._heads) > 1
    return [type(nested)([head]) for head in nested._heads] if several else nested


def _copy(source: Output) -> Output:
    return Output(Node(lookup("_copy"), NameManager.current.get(None, "identity"), {}, [source]))


class _Trace:
    """Makes a subgraph of what a function builds."""

    def __init__(self, name: str, outer: Sequence[Output] = ()) -> None:
        enclosing = AttrScope.current.get(None).get(_MARK)
        name = name if enclosing is None else f"{enclosing}${name}"
        self.mark = f"{name}{AttrScope._subgraph_names[name]}"
        AttrScope._subgraph_names[name] += 1
        # What the function is given in place of `outer`.
        self.placeholders = [
            Output(Node(None, f"{source.node.name}-{position}", {_MARK: self.mark}))
            for position, source in enumerate(outer)
        ]

    @contextmanager
    def scope(self) -> Iterator[None]:
        with AttrScope(**{_MARK: self.mark}):
            yield

    def cut(self, heads: Sequence[Output]) -> tuple[Graph, list[Output]]:
        """A copy of what was built in the scope, and what each of its variables stands for.

        Variables, and nodes that were there before, are computed outside and come in as inputs.
        """
        copies = {placeholder: placeholder for placeholder in self.placeholders}
        inside = {placeholder.node for placeholder in self.placeholders}
        meanings = dict(copies)

        def inner(source: Output) -> Output:
            if source not in copies:
                copies[source] = Output(
                    Node(None, source.name, source.node.text if source.node.op is None else {})
                )
                meanings[copies[source]] = source
            return copies[source]

        for node in nodes_of(heads):
            # A `SymbolBlock` brings nodes of its own, which carry no mark.
            marked = f"{node.text.get(_MARK)}$".startswith(f"{self.mark}$")
            if node.op is not None and (marked or any(source.node in inside for source in node.inputs)):
                copy = Node(node.op, node.name, node.text, map(inner, node.inputs), node.subgraphs)
                copies.update(zip(node.outputs, copy.outputs))
                inside.add(node)
        graph: list[Output] = []
        for head in map(
            inner, heads
        ):  # MXNet cannot run a subgraph that returns an input, or one value twice
            graph.append(_copy(head) if head.node.op is None or head in graph else head)
        return tuple(graph), [meanings[Output(node)] for node in variables_of(nodes_of(graph))]

    def places(self, needed: Sequence[Output], subject: str) -> list[int]:
        """Which variable of the subgraph each placeholder is. Files have no way to say that it is none."""
        for position, placeholder in enumerate(self.placeholders):
            if placeholder not in needed:
                raise AssertionError(f"{subject} must use all that it is given, but ignores item {position}")
        return list(map(needed.index, self.placeholders))


class _Call:
    """Converts between symbols, in nested lists, and outputs of the graph."""

    def __init__(self, name: str) -> None:
        self.name = name
        self.kind: type[Symbol] = Symbol

    def flat(self, nested: Any, subject: str) -> list[Output]:
        symbols = leaves(nested, Symbol, f"{self.name}: {subject}")
        self.kind = next((type(symbol) for symbol in symbols if type(symbol) is not Symbol), self.kind)
        return [symbol._heads[0] for symbol in symbols]

    def nested(self, template: Any, outputs: Sequence[Output]) -> Any:
        return shaped_like(template, (self.kind([output]) for output in outputs))

    def condition(self, value: Any, subject: str) -> list[Output]:
        heads = self.flat(_ungrouped(value), subject)
        require_count(f"{self.name}: the outputs of {subject}", len(heads), 1)
        return heads

    def node(self, subgraphs: Sequence[Graph], inputs: Sequence[Output], attrs: Mapping[str, Any]) -> Graph:
        op = lookup(f"_{self.name}")
        counts = {"num_args": len(subgraphs) + len(inputs), "num_outputs": len(subgraphs[-1])}
        text = annotations({**counts, **attrs, **AttrScope.current.get(None)})
        return Node(op, NameManager.current.get(None, op.name), text, inputs, subgraphs).outputs


def _locations(needed: Sequence[Output], inputs: list[Output], known: dict[Output, int]) -> list[int]:
    """Where each of `needed` is among `inputs`, to which those that are not yet `known` are added."""
    for source in needed:
        if source not in known:
            known[source] = len(inputs)
            inputs.append(source)
    return [known[source] for source in needed]


def foreach(body: Callable[[Any, Any], Any], data: Any, init_states: Any, name: str = "foreach") -> Any:
    """Run `body(data[i], states) -> (outputs, states)` for each `i`.

    Gives the stacked outputs and the last states. Each of `data`, the states and the outputs may be a symbol
    or nested lists of symbols. `body` must use every item and state, and keep the states' shapes and dtypes.
    """
    call, data, init_states = _Call("foreach"), _ungrouped(data), _ungrouped(init_states)
    sequences, states = call.flat(data, "data"), call.flat(init_states, "init_states")
    if not sequences:
        raise ValueError("foreach: data must hold at least one symbol")
    trace = _Trace(name, [*sequences, *states])
    items, carried = trace.placeholders[: len(sequences)], trace.placeholders[len(sequences) :]
    with trace.scope():
        result = body(call.nested(data, items), call.nested(init_states, carried))
    outputs, new_states = _ungrouped(step_result(result, "foreach: body"))
    stacked, last = call.flat(outputs, "the outputs"), call.flat(new_states, "the new states")
    require_count("foreach: the new states", len(last), len(states))
    graph, needed = trace.cut([*stacked, *last])
    places = trace.places(needed, "foreach: body")
    captured = [source for source in needed if source not in trace.placeholders]
    attrs = {
        "num_out_data": len(stacked),
        "in_data_locs": places[: len(items)],
        "in_state_locs": places[len(items) :],
        "remain_locs": list(map(needed.index, captured)),
    }
    results = call.node([graph], [*sequences, *states, *captured], attrs)
    return call.nested(outputs, results), call.nested(new_states, results[len(stacked) :])


def while_loop(
    cond: Callable[..., Any],
    func: Callable[..., Any],
    loop_vars: Any,
    max_iterations: Any = None,
    name: str = "while_loop",
) -> Any:
    """Run `func(*loop_vars) -> (outputs, loop_vars)` while `cond(*loop_vars)`, up to `max_iterations`.

    Gives the outputs, stacked and padded with zeros to `max_iterations` rows, and the last `loop_vars`, all
    of which `func` must use, and whose shapes and dtypes it must keep.
    """
    call, loop_vars, limit = _Call("while_loop"), _ungrouped(loop_vars), iteration_limit(max_iterations)
    inputs = call.flat(loop_vars, "loop_vars")
    if not inputs:
        raise ValueError("while_loop: loop_vars must hold at least one symbol")
    test, step = _Trace(f"{name}_cond", inputs), _Trace(f"{name}_func", inputs)
    with test.scope():
        holds = cond(*_as_list(call.nested(loop_vars, test.placeholders)))
    with step.scope():
        result = func(*_as_list(call.nested(loop_vars, step.placeholders)))
    outputs, new_vars = _ungrouped(step_result(result, "while_loop: func"))
    stacked, last = call.flat(outputs, "the outputs"), call.flat(new_vars, "the new loop_vars")
    require_count("while_loop: the new loop_vars", len(last), len(inputs))
    condition, tested = test.cut(call.condition(holds, "cond"))
    graph, needed = step.cut([*stacked, *last])
    known = {x: position for trace in (test, step) for position, x in enumerate(trace.placeholders)}
    attrs = {
        "num_out_data": len(stacked),
        "max_iterations": limit,
        "cond_input_locs": _locations(tested, inputs, known),
        "func_input_locs": _locations(needed, inputs, known),
        "func_var_locs": step.places(needed, "while_loop: func"),
    }
    results = call.node([condition, graph], inputs, attrs)
    return call.nested(outputs, results), call.nested(loop_vars, results[len(stacked) :])


def cond(pred: Any, then_func: Callable[[], Any], else_func: Callable[[], Any], name: str = "cond") -> Any:
    """What `then_func()` builds if the one element of `pred` is not zero, or else `else_func()`.

    Only the chosen branch runs. Both give the same number of outputs, of the same shapes and dtypes.
    """
    call = _Call("cond")
    parts = {"cond": _Trace(f"{name}_pred").cut(call.condition(pred, "pred"))}
    for branch, function in (("then", then_func), ("else", else_func)):
        trace = _Trace(f"{name}_{branch}")
        with trace.scope():
            outputs = _ungrouped(function())
        parts[branch] = trace.cut(call.flat(outputs, f"the outputs of {branch}_func"))
    require_count("cond: the outputs of else_func", len(parts["else"][0]), len(parts["then"][0]))
    inputs: list[Output] = []
    known: dict[Output, int] = {}
    attrs = {f"{key}_input_locs": _locations(needed, inputs, known) for key, (_, needed) in parts.items()}
    return call.nested(outputs, call.node([graph for graph, _ in parts.values()], inputs, attrs))
