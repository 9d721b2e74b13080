"""Turns calls of pointwise operators on floats into `Map`s."""

from collections.abc import Collection, Sequence

from remx.core import dtypes
from remx.graph.operations import Call, Map, reshape
from remx.graph.typed import Builder, Graph, Node, Value, rewrite
from remx.registry.signature import PointwiseSignature
from remx.scalar import expr
from remx.scalar.expr import Expr


def expose_formulas(graph: Graph, primitives: Collection[str]) -> Graph:
    known: dict[str, Map | None] = {}

    def rule(builder: Builder, node: Node) -> Sequence[Value] | None:
        call, values = node.operation, (*node.inputs, *node.outputs)
        if not isinstance(call, Call) or not all(value.dtype in dtypes.FLOATS for value in values):
            return None
        if len({dtypes.widened(value.dtype) for value in values}) > 1:
            return None
        output = node.outputs[0]
        if is_copy(call):
            copy = Map((expr.variable(0),), output.shape, (output.dtype,), (expr.variable(2),))
            return builder.add(Node(node.name, copy, node.inputs, node.outputs))
        if not isinstance(call.signature, PointwiseSignature) or call.key is None:
            return None
        if (key := f"{call.key} {output.dtype}") not in known:
            known[key] = _as_map(call, call.signature, output, primitives)
        if (operation := known[key]) is None:
            return None
        inputs = tuple(
            x if x.shape == shape else builder.emit(node.name, reshape(shape), [x], shape, x.dtype)
            for x, shape in zip(node.inputs, call.signature.aligned)
        )
        return builder.add(Node(node.name, operation, inputs, node.outputs))

    return rewrite(graph, rule)


def _as_map(
    call: Call, signature: PointwiseSignature, output: Value, primitives: Collection[str]
) -> Map | None:
    value, *gradients = _bound(call, signature)
    roots = [item for item in (value, *gradients) if item is not None]
    if value is None or any(item.args and item.op not in primitives for item in expr.postorder(roots)):
        return None
    return Map((value,), output.shape, (output.dtype,), tuple(gradients))


def is_copy(call: Call) -> bool:
    name, attrs = call.signature.name, call.attrs
    if name == "Dropout":
        return attrs.mode == "training" and not call.training
    return name in ("Cast", "amp_cast")


def _bound(call: Call, signature: PointwiseSignature) -> list[Expr | None]:
    """The value and the gradients, with the call's numbers in place of the parameters."""
    formula = signature.formula
    known = {
        formula.arity + i: expr.constant(getattr(call.attrs, name))
        for i, name in enumerate(formula.parameters)
    }
    known |= {formula.output + i: expr.variable(formula.arity + i) for i in range(2)}
    roots = (formula.value, *formula.gradients)
    return [None if root is None else _small_powers(expr.substitute([root], known)[0]) for root in roots]


def _small_powers(root: Expr) -> Expr:
    """`x ** 2` as `x * x`, which is what ATen computes, and many times cheaper than the general power."""
    new: dict[Expr, Expr] = {}
    for node in expr.postorder([root]):
        args = tuple(new[arg] for arg in node.args)
        new[node] = Expr(node.op, args, node.value)
        if node.op == "sub" and all(arg.op == "const" and arg.value in (1, 2, 3) for arg in args):
            new[node] = expr.constant(args[0].value - args[1].value)  # the exponent of a derivative
        elif node.op == "pow" and args[1].op == "const" and args[1].value in (1, 2, 3):
            x = args[0]
            new[node] = (x, x * x, x * x * x)[int(args[1].value) - 1]
    return new[root]
