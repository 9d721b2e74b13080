"""Calling the operators behind `np.random` and `npx.random`."""

from typing import Any

from mxnet.base import numeric_types
from mxnet.numpy._dispatch import Tensor, call, default_float
from remx.core.context import Context
from remx.core.state import state


def draw(
    name: str, parameters: dict[str, Any], size: Any, dtype: Any, ctx: Context | None, out: Any = None
) -> Tensor:
    """A parameter that is an array becomes an input, and its attribute says "None"."""
    numbers = {
        key: value if isinstance(value, numeric_types) else "None" for key, value in parameters.items()
    }
    arrays = [value for value in parameters.values() if not isinstance(value, numeric_types)]
    if out is not None:
        size, dtype = out.shape if size is None else size, out.dtype if dtype is None else dtype
    elif dtype is None and state.np_default_dtype:
        dtype = default_float()
    return call(f"_npi_{name}", *arrays, **numbers, size=size, dtype=dtype, ctx=ctx, out=out)
