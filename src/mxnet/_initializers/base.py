"""What every initializer shares: how a parameter's name picks its pattern, and the table of names."""

import json
import logging
import math
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from mxnet import ndarray as nd
from mxnet import registry
from mxnet._expect import expect
from mxnet.ndarray import NDArray
from remx.core.errors import InvalidValueError

logger = logging.getLogger("mxnet.initializer")

# How the ending of a parameter's name picks the method that fills it.
_METHOD_BY_ENDING = {
    "weight": "_init_weight",
    "bias": "_init_bias",
    "gamma": "_init_gamma",
    "beta": "_init_beta",
    "min": "_init_zero",
    "max": "_init_one",
    "weight_quantize": "_init_quantized_weight",
    "bias_quantize": "_init_quantized_bias",
    "moving_mean": "_init_zero",
    "moving_avg": "_init_zero",
    "moving_inv_var": "_init_zero",
    "moving_var": "_init_one",
}


def fill(array: NDArray, values: Any) -> None:
    # The classic view takes `[:]` whatever its number of axes; a 0-d `mx.np` array does not.
    array.as_nd_ndarray()[:] = values.as_nd_ndarray() if isinstance(values, NDArray) else values


def require_axes(owner: object, name: str, array: NDArray, axes: int) -> None:
    if array.ndim < axes:
        raise InvalidValueError(
            f"{type(owner).__name__} needs at least {axes} axes, but {name} has shape {array.shape}"
        )


def _plain(value: Any) -> Any:
    value = value.asnumpy() if isinstance(value, NDArray) else value
    return value.tolist() if isinstance(value, np.ndarray | np.generic) else value


def _root_mean_square(array: NDArray) -> str:
    return str(np.sqrt(np.square(array.asnumpy(), dtype=np.float64).mean()))


class InitDesc(str):
    """A parameter's name, with its symbol's `attrs` and the initializer chosen for the whole model."""

    attrs: Mapping[str, Any]
    global_init: Any

    def __new__(
        cls, name: str, attrs: Mapping[str, Any] | None = None, global_init: Any = None
    ) -> "InitDesc":
        described = str.__new__(cls, name)
        described.attrs, described.global_init = attrs or {}, global_init
        return described


class Initializer:
    """The base of initializers. A subclass defines `_init_weight(name, arr)`, which fills `arr` in place.

    Pass the constructor's arguments on as keywords, so that `dumps` can describe the object.
    """

    def __init__(self, **kwargs: Any) -> None:
        self._kwargs = kwargs
        self._verbose = False
        self._print_func: Callable[[NDArray], str] | None = None

    def set_verbosity(
        self, verbose: bool = False, print_func: Callable[[NDArray], str] | None = None
    ) -> "Initializer":
        """Log `print_func(array)`, by default the root mean square, for each array filled. Returns self."""
        self._verbose, self._print_func = verbose, print_func or _root_mean_square
        return self

    def _arguments(self) -> dict[str, Any]:
        """The constructor's arguments with arrays as lists, which is too slow to do before it is needed."""
        self._kwargs = {name: _plain(value) for name, value in self._kwargs.items()}
        return self._kwargs

    def dumps(self) -> str:
        """The JSON text from which `create` rebuilds this initializer."""
        return json.dumps([type(self).__name__.lower(), self._arguments()])

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, Initializer):
            return NotImplemented
        return self is other or (type(self) is type(other) and self._arguments() == other._arguments())

    def __hash__(self) -> int:
        return hash(type(self))

    def __call__(self, desc: str, arr: NDArray) -> None:
        """Fill `arr`, by the initializer in `desc.attrs["__init__"]` or else by how the name ends.

        Only a `weight` gets this initializer's own pattern; `bias` and `beta` get 0, and `gamma` gets 1.
        """
        if not isinstance(desc, InitDesc):
            self._legacy_init(desc, arr)
            return
        if desc.global_init is None:
            desc.global_init = self
        own = desc.attrs.get("__init__")
        if own:
            create(own)._init_weight(desc, arr)
        else:
            self._init_by_ending(desc, arr)
        # Subclasses in the wild often skip the base constructor.
        if getattr(self, "_verbose", False) and self._print_func:
            logger.info("%s starts from %s: %s", desc, own or type(self).__name__, self._print_func(arr))

    def _init_by_ending(self, name: str, arr: NDArray) -> None:
        methods = (method for ending, method in _METHOD_BY_ENDING.items() if name.endswith(ending))
        getattr(self, next(methods, "_init_default"))(name, arr)

    def _legacy_init(self, name: str, arr: NDArray) -> None:
        """Plain names also select by how they begin, as they did before `InitDesc`."""
        if not isinstance(name, str) or not isinstance(arr, NDArray):
            raise TypeError(
                f"expected a name and an NDArray, not {type(name).__name__} and {type(arr).__name__}"
            )
        if name.startswith("upsampling"):
            self._init_bilinear(name, arr)
        elif name.startswith("stn_loc") and name.endswith(("weight", "bias")):
            (self._init_loc_bias if name.endswith("bias") else self._init_zero)(name, arr)
        else:
            self._init_by_ending(name, arr)

    def _init_weight(self, name: str, arr: NDArray) -> None:
        raise NotImplementedError(f"{type(self).__name__} must define _init_weight(name, arr)")

    def _init_zero(self, name: str, arr: NDArray) -> None:
        fill(arr, 0)

    def _init_one(self, name: str, arr: NDArray) -> None:
        fill(arr, 1)

    _init_bias = _init_beta = _init_quantized_bias = _init_zero
    _init_gamma = _init_one

    def _init_quantized_weight(self, name: str, arr: NDArray) -> None:
        fill(arr, nd.random.randint(-127, 127, shape=arr.shape).asnumpy())

    def _init_bilinear(self, name: str, arr: NDArray) -> None:
        require_axes(self, name, arr, 4)
        rows, columns = arr.shape[-2:]
        factor = math.ceil(columns / 2)
        centre = factor - (1 + factor % 2) / 2
        tent = 1 - np.abs(np.arange(max(rows, columns)) - centre) / factor
        fill(arr, np.broadcast_to(np.outer(tent[:rows], tent[:columns]), arr.shape).copy())

    def _init_loc_bias(self, name: str, arr: NDArray) -> None:
        expect(
            arr.shape == (6,), f"{name} holds an affine transform and must have shape (6,), not {arr.shape}"
        )
        fill(arr, np.eye(2, 3).ravel())

    def _init_default(self, name: str, arr: NDArray) -> None:
        raise InvalidValueError(
            f"cannot tell how to initialize {name}: end its name with weight, bias, gamma or beta, "
            "or give the variable an initializer with init="
        )


_register = registry.get_register_func(Initializer, "initializer")
alias = registry.get_alias_func(Initializer, "initializer")
create = registry.get_create_func(Initializer, "initializer")


def register(klass: Any) -> Any:
    """A class decorator that lets an initializer be named by its class's name, in any case."""
    return _register(klass)
