"""Ways to fill parameters before training. Also reachable as `mx.init`."""

import json
import logging
import math
import os
import re
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np

from mxnet import ndarray as nd
from mxnet import registry
from mxnet._expect import expect
from mxnet._rnn_layout import Layout
from mxnet.ndarray import NDArray
from remx.core.errors import InvalidValueError

_logger = logging.getLogger(__name__)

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
_GATES = {"rnn_relu": [""], "rnn_tanh": [""], "lstm": ["_i", "_f", "_c", "_o"], "gru": ["_r", "_z", "_o"]}


def _fill(array: NDArray, values: Any) -> None:
    # The classic view takes `[:]` whatever its number of axes; a 0-d `mx.np` array does not.
    array.as_nd_ndarray()[:] = values.as_nd_ndarray() if isinstance(values, NDArray) else values


def _draw(sampler: Callable[..., Any], first: float, second: float, array: NDArray) -> None:
    sampler(first, second, shape=array.shape, dtype=array.dtype, ctx=array.context, out=array.as_nd_ndarray())


def _require_choice(owner: object, argument: str, value: str, *choices: str) -> None:
    if value not in choices:
        raise InvalidValueError(f"{type(owner).__name__}: {argument} must be one of {choices}, got {value!r}")


def _require_axes(owner: object, name: str, array: NDArray, axes: int) -> None:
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
            _logger.info("%s starts from %s: %s", desc, own or type(self).__name__, self._print_func(arr))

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
        _fill(arr, 0)

    def _init_one(self, name: str, arr: NDArray) -> None:
        _fill(arr, 1)

    _init_bias = _init_beta = _init_quantized_bias = _init_zero
    _init_gamma = _init_one

    def _init_quantized_weight(self, name: str, arr: NDArray) -> None:
        _fill(arr, nd.random.randint(-127, 127, shape=arr.shape).asnumpy())

    def _init_bilinear(self, name: str, arr: NDArray) -> None:
        _require_axes(self, name, arr, 4)
        rows, columns = arr.shape[-2:]
        factor = math.ceil(columns / 2)
        centre = factor - (1 + factor % 2) / 2
        tent = 1 - np.abs(np.arange(max(rows, columns)) - centre) / factor
        _fill(arr, np.broadcast_to(np.outer(tent[:rows], tent[:columns]), arr.shape).copy())

    def _init_loc_bias(self, name: str, arr: NDArray) -> None:
        expect(
            arr.shape == (6,), f"{name} holds an affine transform and must have shape (6,), not {arr.shape}"
        )
        _fill(arr, np.eye(2, 3).ravel())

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


class Load:
    """Fills parameters from `param`, a file or a dict of arrays, and the others with `default_init`."""

    def __init__(
        self,
        param: str | os.PathLike | Mapping[str, NDArray],
        default_init: Any = None,
        verbose: bool = False,
    ) -> None:
        arrays: Any = nd.load(param) if isinstance(param, str | os.PathLike) else param
        expect(isinstance(arrays, Mapping), "Load: the arrays must have names")
        self.param = {re.sub("^(arg|aux):", "", name): array for name, array in arrays.items()}
        self.default_init, self.verbose = default_init, verbose

    def __call__(self, name: str, arr: NDArray) -> None:
        saved = self.param.get(name)
        if saved is None:
            expect(self.default_init is not None, f"Load: {name} was not saved, and there is no default_init")
            self.default_init(name, arr)
        else:
            expect(
                saved.shape == arr.shape, f"Load: {name} has shape {arr.shape} but was saved as {saved.shape}"
            )
            _fill(arr, saved)
        if self.verbose:
            _logger.info("%s starts from %s", name, "default_init" if saved is None else "its saved value")


class Mixed:
    """Gives each parameter to the initializer of the first regular expression that matches its name.

    >>> Mixed([".*bias", ".*"], [Zero(), Uniform(0.1)])
    """

    def __init__(self, patterns: Sequence[str], initializers: Sequence[Any]) -> None:
        expect(
            len(patterns) == len(initializers),
            f"Mixed: {len(patterns)} patterns for {len(initializers)} initializers",
        )
        self.map = list(zip(map(re.compile, patterns), initializers))

    def __call__(self, name: str, arr: NDArray) -> None:
        chosen = next((initializer for pattern, initializer in self.map if pattern.match(name)), None)
        if chosen is None:
            raise InvalidValueError(f"Mixed: no pattern matches {name}; '.*' at the end would match any name")
        chosen(name, arr)


@register
@alias("zeros")
class Zero(Initializer):
    """All zeros."""

    def __init__(self) -> None:
        super().__init__()

    _init_weight = Initializer._init_zero


@register
@alias("ones")
class One(Initializer):
    """All ones."""

    def __init__(self) -> None:
        super().__init__()

    _init_weight = Initializer._init_one


@register
class Constant(Initializer):
    """`value`: a number, or an array that broadcasts to the parameter's shape."""

    def __init__(self, value: Any) -> None:
        super().__init__(value=value)
        self.value = value

    def _init_weight(self, name: str, arr: NDArray) -> None:
        _fill(arr, np.array(self.value) if isinstance(self.value, list | tuple) else self.value)


@register
class Uniform(Initializer):
    """Uniform between `-scale` and `scale`."""

    def __init__(self, scale: float = 0.07) -> None:
        super().__init__(scale=scale)
        self.scale = scale

    def _init_weight(self, name: str, arr: NDArray) -> None:
        _draw(nd.random.uniform, -self.scale, self.scale, arr)


@register
class Normal(Initializer):
    """Normal, with mean 0 and standard deviation `sigma`."""

    def __init__(self, sigma: float = 0.01) -> None:
        super().__init__(sigma=sigma)
        self.sigma = sigma

    def _init_weight(self, name: str, arr: NDArray) -> None:
        _draw(nd.random.normal, 0, self.sigma, arr)


@register
class Orthogonal(Initializer):
    """`scale` times a random matrix, of the first axis by all others, with orthonormal rows or columns.

    `rand_type` ("uniform" or "normal") is the distribution of the matrix that is orthogonalized.
    """

    def __init__(self, scale: float = 1.414, rand_type: str = "uniform") -> None:
        _require_choice(self, "rand_type", rand_type, "uniform", "normal")
        super().__init__(scale=scale, rand_type=rand_type)
        self.scale, self.rand_type = scale, rand_type

    def _init_weight(self, name: str, arr: NDArray) -> None:
        _require_axes(self, name, arr, 1)
        rows, columns = arr.shape[0], math.prod(arr.shape[1:])
        sampler, low = (nd.random.uniform, -1) if self.rand_type == "uniform" else (nd.random.normal, 0)
        noise = sampler(low, 1, shape=(max(rows, columns), min(rows, columns))).asnumpy()
        basis, triangle = np.linalg.qr(noise.astype(np.float64))
        # QR has a sign convention, which would bias the first element of every column.
        basis *= np.copysign(self.scale, triangle.diagonal())
        _fill(arr, (basis if rows >= columns else basis.T).reshape(arr.shape))


@register
class Xavier(Initializer):
    """Random values on the scale `sqrt(magnitude / fan)`, which keeps signals alike from layer to layer.

    That scale is the bound for `rnd_type="uniform"` and the standard deviation for `"gaussian"`. The fan
    is the number of inputs of a unit (`factor_type="in"`), of outputs (`"out"`) or their mean (`"avg"`).
    """

    def __init__(self, rnd_type: str = "uniform", factor_type: str = "avg", magnitude: float = 3) -> None:
        _require_choice(self, "rnd_type", rnd_type, "uniform", "gaussian")
        _require_choice(self, "factor_type", factor_type, "avg", "in", "out")
        super().__init__(rnd_type=rnd_type, factor_type=factor_type, magnitude=magnitude)
        self.rnd_type, self.factor_type, self.magnitude = rnd_type, factor_type, float(magnitude)

    def _init_weight(self, name: str, arr: NDArray) -> None:
        _require_axes(self, name, arr, 2)
        outputs, inputs, *window = arr.shape
        channels = {"in": inputs, "out": outputs, "avg": (inputs + outputs) / 2}[self.factor_type]
        scale = math.sqrt(self.magnitude / (channels * math.prod(window) or 1))
        if self.rnd_type == "gaussian":
            _draw(nd.random.normal, 0, scale, arr)
        else:
            _draw(nd.random.uniform, -scale, scale, arr)


@register
class MSRAPrelu(Xavier):
    """He initialization for leaky rectifiers: Gaussian `Xavier` with magnitude `2 / (1 + slope**2)`."""

    def __init__(self, factor_type: str = "avg", slope: float = 0.25) -> None:
        super().__init__("gaussian", factor_type, 2 / (1 + slope * slope))
        self._kwargs = {"factor_type": factor_type, "slope": slope}


@register
class Bilinear(Initializer):
    """The kernel with which a transposed convolution enlarges an image by bilinear interpolation."""

    def __init__(self) -> None:
        super().__init__()

    _init_weight = Initializer._init_bilinear


@register
class LSTMBias(Initializer):
    """Zeros, except `forget_bias` for the forget gate, which is the second quarter of an LSTM's bias."""

    def __init__(self, forget_bias: float = 1.0) -> None:
        super().__init__(forget_bias=forget_bias)
        self.forget_bias = forget_bias

    def _init_weight(self, name: str, arr: NDArray) -> None:
        values, units = np.zeros(arr.shape), arr.shape[0] // 4
        values[units : 2 * units] = self.forget_bias
        _fill(arr, values)


@register
class FusedRNN(Initializer):
    """Fills the flat parameter vector of the `RNN` operator, giving each gate's matrix and bias to `init`.

    With `init=None` the model's own initializer is used. An LSTM's forget gates get `forget_bias`.
    """

    def __init__(
        self,
        init: Initializer | str | None,
        num_hidden: int,
        num_layers: int,
        mode: str,
        bidirectional: bool = False,
        forget_bias: float = 1.0,
    ) -> None:
        _require_choice(self, "mode", mode, *_GATES)
        self._init = None if init is None else create(init)
        self._num_hidden, self._num_layers, self._mode = num_hidden, num_layers, mode
        self._bidirectional, self._forget_bias = bidirectional, forget_bias
        names = ("num_hidden", "num_layers", "mode", "bidirectional", "forget_bias")
        super().__init__(init=self._init and self._init.dumps(), **{n: getattr(self, f"_{n}") for n in names})

    def _layout(self, inputs: int) -> dict[str, tuple[int, ...]]:
        """The pieces of the vector in order: the weights of every layer, then the biases."""
        units, directions = self._num_hidden, "lr" if self._bidirectional else "l"
        widths = {
            f"{direction}{layer}_{source}{gate}": width
            for layer in range(self._num_layers)
            for direction in directions
            for source, width in (("i2h", units * len(directions) if layer else inputs), ("h2h", units))
            for gate in _GATES[self._mode]
        }
        weights: dict[str, tuple[int, ...]] = {f"{key}_weight": (units, size) for key, size in widths.items()}
        return weights | {f"{key}_bias": (units,) for key in widths}

    def _init_weight(self, name: str, arr: NDArray) -> None:
        without_inputs, with_one = (sum(map(math.prod, self._layout(size).values())) for size in (0, 1))
        inputs, excess = divmod(arr.size - without_inputs, with_one - without_inputs)
        expect(inputs > 0 and not excess, f"FusedRNN: {name} has {arr.size} values, which fits no input size")
        model_init = getattr(name, "global_init", None)
        init: Any = self._init or model_init
        expect(init is not None, f"FusedRNN: there is no initializer for the pieces of {name}")
        pieces = []
        for piece_name, shape in self._layout(inputs).items():
            piece = nd.zeros(shape, dtype=arr.dtype)
            if piece_name.endswith("_f_bias"):
                _fill(piece, self._forget_bias)
            else:
                init(InitDesc(piece_name, global_init=model_init), piece)
            pieces.append(piece.asnumpy().ravel())
        _fill(arr, np.concatenate(pieces).reshape(arr.shape))


@register
class RNNFused(Initializer):
    """Fills the one vector of a recurrent layer part by part, each as a matrix or a vector of its own.

    A weight without an initializer here gets that of the whole model, and such a bias gets 0.
    """

    def __init__(
        self,
        mode: str,
        num_layers: int,
        state_size: int,
        bidirectional: bool = False,
        projection_size: int | None = None,
        i2h_weight_initializer: Any = None,
        h2h_weight_initializer: Any = None,
        i2h_bias_initializer: Any = None,
        h2h_bias_initializer: Any = None,
        h2r_weight_initializer: Any = None,
    ) -> None:
        _require_choice(self, "mode", mode, *_GATES)
        self._parts = {
            "i2h_weight": i2h_weight_initializer,
            "h2h_weight": h2h_weight_initializer,
            "i2h_bias": i2h_bias_initializer,
            "h2h_bias": h2h_bias_initializer,
            "h2r_weight": h2r_weight_initializer,
        }
        super().__init__(
            mode=mode,
            num_layers=num_layers,
            state_size=state_size,
            bidirectional=bidirectional,
            projection_size=projection_size,
            **{
                f"{part}_initializer": init.dumps() if isinstance(init, Initializer) else init
                for part, init in self._parts.items()
            },
        )
        self._layout = Layout(mode, num_layers, 0, state_size, bidirectional, projection_size)

    def set_initializer(self, init: Any) -> None:
        """Use `init` for the weights that have no initializer yet."""
        self._parts |= {part: init for part, own in self._parts.items() if own is None and "weight" in part}

    def _init_weight(self, name: str, arr: NDArray) -> None:
        model_wide = getattr(name, "global_init", None)
        fallback = Uniform() if model_wide is None or isinstance(model_wide, RNNFused) else model_wide
        for key, view in self._layout.of_size(arr.size).split(arr.as_nd_ndarray()).items():
            init = self._parts[key.partition("_")[2]] or ("zeros" if key.endswith("bias") else fallback)
            create(init)._init_weight(InitDesc(key), view.as_np_ndarray() if arr._numpy else view)
