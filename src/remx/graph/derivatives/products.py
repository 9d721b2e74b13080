"""Gradients of matrix products, which are matrix products."""

from remx.graph.derivatives.rule import Backward, RowSum, Share, gradient
from remx.graph.emit import Emitter
from remx.graph.operations import Call
from remx.graph.typed import Node, Value
from remx.registry import Attrs


def _outer_products(emit: Emitter, left: Value, right: Value) -> Value:
    return emit.call("dot", left, right, transpose_a=True)


def column_sums(emit: Emitter, matrix: Value) -> Value:
    return emit.sum_to(matrix, matrix.shape[1:])


@gradient("FullyConnected")
def _fully_connected(node: Node, attrs: Attrs) -> Backward:
    x, weight, *bias = node.inputs
    hidden, features = weight.shape

    def backward(emit: Emitter, grad: Value) -> list[Share]:
        rows = emit.reshape(grad, (grad.size // hidden, hidden))
        return [
            emit.call("dot", grad, weight),
            RowSum(_outer_products, (rows, emit.reshape(x, (x.size // features, features)))),
            *(RowSum(column_sums, (rows,)) for _ in bias),
        ]

    return backward


@gradient("dot", "batch_dot")
def _product(node: Node, attrs: Attrs) -> Backward | None:
    assert isinstance(node.operation, Call)
    name, (a, b) = node.operation.signature.name, node.inputs
    if name == "dot" and (len(a.shape), len(b.shape)) != (2, 2):
        return None
    turn_a, turn_b = attrs.transpose_a, attrs.transpose_b

    def backward(emit: Emitter, grad: Value) -> list[Share]:
        def product(left: Value, right: Value, turn_left: bool, turn_right: bool) -> Value:
            return emit.call(name, left, right, transpose_a=turn_left, transpose_b=turn_right)

        return [
            product(b, grad, turn_b, True) if turn_a else product(grad, b, False, not turn_b),
            product(grad, a, True, turn_a) if turn_b else product(a, grad, not turn_a, False),
        ]

    return backward
