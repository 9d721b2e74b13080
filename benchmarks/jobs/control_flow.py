"""Operators that run a function of the user's. Those for control flow exist only in graphs, so in a block."""

from collections.abc import Callable
from typing import Any

import mxnet as mx


def _cell(F: Any, state: Any, weight: Any) -> Any:
    return F.tanh(F.dot(state, weight))


def _foreach(F: Any, inputs: Any, state: Any, weight: Any) -> Any:
    def step(x: Any, states: list[Any]) -> tuple[Any, list[Any]]:
        following = _cell(F, x + states[0], weight)
        return following, [following]

    return F.contrib.foreach(step, inputs, [state])[0]


def _while_loop(F: Any, counter: Any, state: Any, weight: Any, *, steps: int) -> Any:
    def step(count: Any, current: Any) -> tuple[list[Any], list[Any]]:
        following = _cell(F, current, weight)
        return [following], [count + 1, following]

    outputs, _ = F.contrib.while_loop(lambda count, _: count < steps, step, [counter, state], steps)
    return outputs[0]


def _cond(F: Any, choice: Any, state: Any, weight: Any) -> Any:
    return F.contrib.cond(choice > 0, lambda: _cell(F, state, weight), lambda: state * 2)


FUNCTIONS: dict[str, Callable[..., Any]] = {"_foreach": _foreach, "_while_loop": _while_loop, "_cond": _cond}


def hybridized(operator: str, attributes: dict[str, Any]) -> Any:
    block = mx.gluon.nn.HybridLambda(lambda F, *inputs: FUNCTIONS[operator](F, *inputs, **attributes))
    block.hybridize()
    return block


def register_square(name: str) -> None:
    """Register a `Custom` operator."""

    class Square(mx.operator.CustomOp):
        def forward(self, is_train: bool, req: Any, in_data: Any, out_data: Any, aux: Any) -> None:
            self.assign(out_data[0], req[0], in_data[0] * in_data[0])

    @mx.operator.register(name)
    class SquareProp(mx.operator.CustomOpProp):
        def create_operator(self, ctx: Any, in_shapes: Any, in_dtypes: Any) -> Square:
            return Square()
