"""From one function that draws a distribution to its three operators.

`_random_x` takes numbers and a shape, `_random_x_like` numbers and an array to imitate, and `_sample_x`
arrays of parameters.
"""

import inspect
import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, TypeAlias

import torch
from torch import Tensor

from remx.core import dtypes
from remx.core.context import Context
from remx.core.errors import InvalidValueError
from remx.ops.creation import requested_shape
from remx.registry import (
    FLOATS,
    NUMBERS,
    Attrs,
    DType,
    Ints,
    Shape,
    ShapeSlot,
    TypeRule,
    TypeSlot,
    equal,
    op,
    same,
    same_shape,
)

Value: TypeAlias = float | Tensor  # a parameter: one number, or a tensor that broadcasts to the result


@dataclass(frozen=True)
class Draw:
    """The result that is asked for, and where its randomness comes from."""

    shape: Shape
    dtype: DType
    device: torch.device
    generator: torch.Generator

    @property
    def working(self) -> DType:
        return dtypes.widened(self.dtype)

    def empty(self) -> Tensor:
        return torch.empty(self.shape, dtype=self.working, device=self.device)

    def spread(self, value: Value, dtype: DType | None = None) -> Tensor:
        """A parameter with one element per result."""
        return torch.as_tensor(value, dtype=dtype or self.working, device=self.device).expand(self.shape)


def check(name: str, value: Value, words: str, holds: Callable[[Any], Any]) -> None:
    """Refuse a parameter unless it is finite and `holds`, everywhere."""
    if isinstance(value, Tensor):
        good = holds(value) & value.isfinite()
        if not good.all():
            raise InvalidValueError(f"{name} must be {words}, but holds {value[~good][0].item():g}")
    elif not (math.isfinite(value) and holds(value)):
        raise InvalidValueError(f"{name} must be {words}, but is {value}")


def not_negative(name: str, value: Value) -> None:
    check(name, value, "finite and at least 0", lambda x: x >= 0)


def positive(name: str, value: Value) -> None:
    check(name, value, "finite and positive", lambda x: x > 0)


def _per_parameter_shape(inputs: Sequence[ShapeSlot], outputs: Sequence[ShapeSlot], attrs: Attrs) -> None:
    equal(inputs)
    if inputs[0].dims is not None:
        outputs[0].unify((*inputs[0].dims, *attrs.shape))


def _per_parameter_types(inputs: Sequence[TypeSlot], outputs: Sequence[TypeSlot], attrs: Attrs) -> None:
    equal(inputs)
    inputs[0].require(NUMBERS)
    outputs[0].unify(attrs.dtype or dtypes.float32)
    outputs[0].require(FLOATS)


def described(
    compute: Callable[..., Tensor], doc: str, inputs: Sequence[str], keywords: Mapping[str, tuple[Any, Any]]
) -> Callable[..., Tensor]:
    """`compute` with a docstring and a schema. `keywords` gives each one's type and default."""
    parameter = inspect.Parameter
    compute.__doc__ = doc
    compute.__signature__ = inspect.Signature(  # type: ignore[attr-defined]
        [parameter(name, parameter.POSITIONAL_OR_KEYWORD) for name in inputs]
        + [
            parameter(name, parameter.KEYWORD_ONLY, annotation=kind, default=default)
            for name, (kind, default) in keywords.items()
        ]
    )
    return compute


def distribution(
    *,
    aliases: Sequence[str] = (),
    sample_aliases: Sequence[str] = (),
    arrays: Sequence[str] = (),
    whole: Sequence[str] = (),
    like: bool = True,
) -> Callable[[Callable[..., Tensor]], Callable[..., Tensor]]:
    """Declare the operators of a function `(draw, *parameters)`, named after it.

    `arrays` renames the parameters where they are inputs, and those in `whole` are integers as attributes.
    """

    def declare(sampler: Callable[..., Tensor]) -> Callable[..., Tensor]:
        name, doc = sampler.__name__, inspect.getdoc(sampler) or ""
        numbers = {
            item.name: (int if item.name in whole else float, item.default)
            for item in list(inspect.signature(sampler).parameters.values())[1:]
        }
        supplied = {"generator": (torch.Generator, None)}

        def from_numbers(
            *, shape: Shape, ctx: Any, dtype: DType | None, device: Any, generator: Any, **values: float
        ) -> Tensor:
            return sampler(Draw(shape, dtype or dtypes.float32, device, generator), **values)

        def imitating(data: Tensor, *, generator: Any, **values: float) -> Tensor:
            return sampler(Draw(tuple(data.shape), data.dtype, data.device, generator), **values)

        def from_arrays(*values: Tensor, shape: Shape, dtype: DType | None, generator: Any) -> Tensor:
            first = values[0]
            draw = Draw((*first.shape, *shape), dtype or dtypes.float32, first.device, generator)
            aligned = (*first.shape, *(1,) * len(shape))
            return sampler(draw, *(value.to(draw.working).reshape(aligned) for value in values))

        result = {"shape": (Ints | None, None), "ctx": (Context | None, None), "dtype": (DType | None, None)}
        op(
            f"_random_{name}",
            f"random_{name}",
            *aliases,
            dtypes=same(FLOATS, out="dtype"),
            shapes=requested_shape,
            differentiable=False,
        )(described(from_numbers, doc, (), numbers | result | supplied | {"device": (torch.device, None)}))
        if like:
            text = f"{doc}\n\nThe result has the shape and dtype of `data`."
            op(
                f"_random_{name}_like",
                dtypes=same(FLOATS),
                shapes=same_shape,
                differentiable=False,
                widen=False,
            )(described(imitating, text, ["data"], numbers | supplied))
        inputs = arrays or list(numbers)
        text = (
            f"{doc}\n\nThe parameters are the arrays {' and '.join(inputs)}. Each element gets draws "
            "of `shape`, along new last axes."
        )
        op(
            f"_sample_{name}",
            f"sample_{name}",
            *sample_aliases,
            dtypes=TypeRule(NUMBERS, _per_parameter_types),
            shapes=_per_parameter_shape,
            differentiable=False,
        )(described(from_arrays, text, inputs, {"shape": (Ints, ()), "dtype": result["dtype"]} | supplied))
        return sampler

    return declare
