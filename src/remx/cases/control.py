"""Cases for the operators that run subgraphs or Python code, through the functions that users call."""

from functools import cache
from typing import Any

import numpy as np

from remx.cases.model import case, constant, fixed, sample

_WIDE = ("float32", "float64")


def _foreach(mx: Any, F: Any, xs: Any, ys: Any, state: Any, weight: Any) -> Any:
    def body(items: Any, total: Any) -> Any:
        total = F.tanh(total * weight + items[0])
        return [total * items[1], items[0]], total

    outputs, last = F.contrib.foreach(body, [xs, ys], state)
    return [*outputs, last]


def _scanned(xs: Any, ys: Any, state: Any, weight: Any) -> Any:
    outputs = []
    for x, y in zip(xs, ys):
        state = np.tanh(state * weight + x)
        outputs.append(state * y)
    return np.array(outputs), xs, state


case(
    "_foreach",
    _scanned,
    call=_foreach,
    samples=[sample((3, 2), (3, 2), (2,), (2,)), sample((1, 2, 2), (1, 2, 2), (2, 2), (2, 2))],
    refused=[sample((3, 2), (4, 2), (2,), (2,))],
    dtypes=_WIDE,
)


def _while_loop(mx: Any, F: Any, count: Any, x: Any, weight: Any, limit: int, steps: int) -> Any:
    history, last = F.contrib.while_loop(
        lambda n, v: n > 0, lambda n, v: (v * v, [n - 1, F.sin(v * weight)]), [count, x], max_iterations=limit
    )
    return [F.slice_axis(history, axis=0, begin=0, end=steps), last[1]]


def _repeated(count: Any, x: Any, weight: Any, limit: int, steps: int) -> Any:
    history = []
    for _ in range(min(int(count[0]), limit)):
        history.append(x * x)
        x = np.sin(x * weight)
    return np.array(history), x


case(
    "_while_loop",
    _repeated,
    call=_while_loop,
    samples=[
        sample(constant([2]), (3,), (3,), limit=4, steps=2),
        sample(constant([9]), (2, 2), (2, 2), limit=3, steps=3),
    ],
    refused=[sample(constant([2, 2]), (3,), (3,), limit=4, steps=2)],
    dtypes=_WIDE,
)
case(
    "_cond",
    lambda flag, x, y: x * y if flag[0] else np.exp(x) - y,
    call=lambda mx, F, flag, x, y: [F.contrib.cond(flag, lambda: x * y, lambda: F.exp(x) - y)],
    samples=[sample(constant([flag]), (2, 3), (2, 3)) for flag in (0, 1, -2)],
    refused=[sample(constant([1, 1]), (2,), (2,))],
    dtypes=_WIDE,
)


def _cached_op(mx: Any, F: Any, *inputs: Any) -> Any:
    x, y = mx.sym.var("x"), mx.sym.var("y")
    inner = mx.sym.Group([mx.sym.sin(x) * y, x - y])
    return list(F._internal._CachedOp(*inputs, subgraph=inner.tojson()))


case(
    "_CachedOp",
    lambda x, y: (np.sin(x) * y, x - y),
    call=_cached_op,
    samples=[
        sample((2, 3), (2, 3)).but(
            differs="MXNet crashes when this operator is called on arrays and differentiated; remx runs it."
        )
    ],
    refused=[sample((2, 3), (3, 2))],
    dtypes=_WIDE,
)


@cache
def _register_scaled_product(mx: Any) -> str:
    class Product(mx.operator.CustomOp):
        scale: float

        def forward(self, is_train: bool, req: Any, in_data: Any, out_data: Any, aux: Any) -> None:
            self.factors = [x * self.scale for x in in_data]
            self.assign(out_data[0], req[0], self.factors[0] * in_data[1])

        def backward(
            self, req: Any, out_grad: Any, in_data: Any, out_data: Any, in_grad: Any, aux: Any
        ) -> None:
            for target, request, factor in zip(in_grad, req, self.factors[::-1]):
                self.assign(target, request, out_grad[0] * factor)

    class Description(mx.operator.CustomOpProp):
        def __init__(self, scale: str) -> None:
            super().__init__()
            self.scale = float(scale)

        def list_arguments(self) -> list[str]:
            return ["lhs", "rhs"]

        def infer_shape(self, in_shape: Any) -> Any:
            return [in_shape[0]] * 2, [in_shape[0]], []

        def create_operator(self, ctx: Any, in_shapes: Any, in_dtypes: Any) -> Any:
            made = Product()
            made.scale = self.scale
            return made

    mx.operator.register("remx_check_product")(Description)
    return "remx_check_product"


case(
    "Custom",
    lambda x, y, scale: scale * x * y,
    call=lambda mx, F, x, y, scale: [F.Custom(x, y, scale=scale, op_type=_register_scaled_product(mx))],
    samples=[sample((2, 3), (2, 3), scale=2), sample((2, 3), fixed(np.eye(2, 3)), scale=2)],
    refused=[sample((2, 3), (3,), scale=2), sample((2,), (2,), scale="twice")],
)
