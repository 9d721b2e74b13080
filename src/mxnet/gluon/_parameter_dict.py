"""An ordered collection of parameters by full name."""

from __future__ import annotations

import copy
from collections import OrderedDict
from collections.abc import ItemsView, Iterator, KeysView, Mapping, ValuesView
from typing import Any

import numpy as np

from remx.core import api, dtypes

from .. import initializer
from .._expect import ExpectationError, expect
from .._keywords import takes_device
from ..context import Context
from ..ndarray import NDArray
from ._parameter import DEFAULT_INITIALIZER, Constant, Contexts, Parameter
from ._parameter_files import Path, assign_arrays, read_arrays, untagged, write_parameters


class ParameterDict:
    """Parameters by name. `get` puts `prefix` before a name, and looks in `shared` before it creates one."""

    __module__ = "mxnet.gluon.parameter"

    def __init__(self, prefix: str = "", shared: ParameterDict | None = None) -> None:
        self._prefix = prefix
        self._shared = shared
        self._params: OrderedDict[str, Parameter] = OrderedDict()

    def __repr__(self) -> str:
        rows = "\n".join(f"  {parameter!r}" for parameter in self.values())
        return f"{self._prefix} (\n{rows}\n)" if self._prefix else f"(\n{rows}\n)"

    def __getitem__(self, key: str) -> Parameter:
        if key not in self._params and "." in str(key):
            raise KeyError(f"There is no parameter '{key}': they go by name, not by path.{api.HINT}")
        return self._params[key]

    def __iter__(self) -> Iterator[str]:
        return iter(self._params)

    def __contains__(self, key: object) -> bool:
        return key in self._params

    def items(self) -> ItemsView[str, Parameter]:
        """Pairs of full name and parameter, in order of creation."""
        return self._params.items()

    def keys(self) -> KeysView[str]:
        """The full names."""
        return self._params.keys()

    def values(self) -> ValuesView[Parameter]:
        """The parameters."""
        return self._params.values()

    @property
    def prefix(self) -> str:
        """What `get` puts before the names it is given."""
        return self._prefix

    def _get_impl(self, name: str) -> Parameter | None:
        if name not in self._params and self._shared is not None and name in self._shared._params:
            self._params[name] = self._shared._params[name]
        return self._params.get(name)

    def get(self, name: str, **kwargs: Any) -> Parameter:
        """The parameter `prefix + name`, created from `kwargs` if new, and checked against them if not."""
        name = self._prefix + name
        parameter = self._get_impl(name)
        if parameter is None:
            parameter = self._params[name] = Parameter(name, **kwargs)
            return parameter
        for attribute, wanted in kwargs.items():
            if wanted is None:
                continue
            stored = getattr(parameter, attribute, None)
            if attribute == "shape" or stored is None:
                setattr(parameter, attribute, wanted)
            elif dtypes.parse(stored) != dtypes.parse(wanted) if attribute == "dtype" else stored != wanted:
                raise ExpectationError(
                    f"Cannot reuse Parameter '{name}': its {attribute} is {stored!r}, not {wanted!r}."
                )
        return parameter

    def get_constant(self, name: str, value: Any = None) -> Parameter:
        """The constant `prefix + name`, created from `value` if new, and checked against it if not."""
        name = self._prefix + name
        constant = self._get_impl(name)
        if constant is None:
            if value is None:
                raise KeyError(f"There is no constant '{name}'. Pass a value to create it.")
            constant = self._params[name] = Constant(name, value)
        elif value is not None:
            if not isinstance(constant, Constant):
                raise ExpectationError(f"Parameter '{name}' already exists and is not a constant.")
            stored = constant.value.asnumpy()
            wanted = np.asarray(value.asnumpy() if isinstance(value, NDArray) else value, dtype=stored.dtype)
            expect(np.array_equal(stored, wanted), f"Constant '{name}' already exists with another value.")
        return constant

    def update(self, other: ParameterDict | Mapping[str, Parameter]) -> None:
        """Add the parameters of `other`. A name in both must stand for the same parameter."""
        for name, parameter in other.items():
            if self._params.get(name, parameter) is not parameter:
                raise ExpectationError(f"Two different parameters are both named '{name}'.")
        self._params.update(other.items())

    @takes_device
    def initialize(
        self,
        init: Any = DEFAULT_INITIALIZER,
        ctx: Contexts = None,
        verbose: bool = False,
        force_reinit: bool = False,
    ) -> None:
        """Initialize all parameters on `ctx`. `init` serves those without an initializer of their own."""
        if verbose:
            # All calls share the default, so it must stay quiet.
            init = copy.copy(init) if init is DEFAULT_INITIALIZER else initializer.create(init)
            init.set_verbosity(verbose=verbose)
        for parameter in self.values():
            parameter.initialize(None, ctx, init, force_reinit=force_reinit)

    def zero_grad(self) -> None:
        """Set all gradients to 0."""
        for parameter in self.values():
            parameter.zero_grad()

    def reset_ctx(self, ctx: Contexts) -> None:
        """Move all parameters to `ctx`."""
        for parameter in self.values():
            parameter.reset_ctx(ctx)

    def list_ctx(self) -> list[Context]:
        """Every context that holds one of the parameters."""
        return list(dict.fromkeys(context for item in self.values() for context in item.list_ctx()))

    def setattr(self, name: str, value: Any) -> None:
        """Set one attribute on all parameters: `setattr("grad_req", "null")` freezes them."""
        for parameter in self.values():
            setattr(parameter, name, value)

    def save(self, filename: Path, strip_prefix: str = "") -> None:
        """Write the values under the parameters' names, less `strip_prefix`."""
        for name in self.keys():
            if not name.startswith(strip_prefix):
                raise ValueError(
                    f"Cannot strip the prefix '{strip_prefix}' from Parameter '{name}'. "
                    "Create child blocks inside `with self.name_scope():`, or use save_parameters."
                )
        write_parameters(filename, {name.removeprefix(strip_prefix): item for name, item in self.items()})

    @takes_device
    def load(
        self,
        filename: Path,
        ctx: Contexts = None,
        allow_missing: bool = False,
        ignore_extra: bool = False,
        restore_prefix: str = "",
        cast_dtype: bool = False,
        dtype_source: str = "current",
    ) -> None:
        """Read the values from a file written by `save`, `export` or a checkpoint. See `load_dict`."""
        arrays = read_arrays(filename)
        self.load_dict(
            arrays, ctx, allow_missing, ignore_extra, restore_prefix, filename, cast_dtype, dtype_source
        )

    @takes_device
    def load_dict(
        self,
        param_dict: Mapping[str, NDArray],
        ctx: Contexts = None,
        allow_missing: bool = False,
        ignore_extra: bool = False,
        restore_prefix: str = "",
        filename: Path | None = None,
        cast_dtype: bool = False,
        dtype_source: str = "current",
    ) -> None:
        """Take the values from arrays whose keys are the parameters' names, less `restore_prefix`.

        With `cast_dtype`, a differing type is converted: the array's to the parameter's if `dtype_source`
        is "current", and the other way round if it is "saved". `filename` only appears in errors.
        """
        for name in self.keys():
            if not name.startswith(restore_prefix):
                raise ExpectationError(f"Parameter '{name}' lacks the prefix '{restore_prefix}'.")
        assign_arrays(
            self._params,
            {restore_prefix + untagged(key): array for key, array in param_dict.items()},
            filename,
            ctx,
            allow_missing=allow_missing,
            ignore_extra=ignore_extra,
            cast_dtype=cast_dtype,
            dtype_source=dtype_source,
        )


class ParametersByPath(dict[str, Parameter], ParameterDict):
    """MXNet 2.0's plain dictionary from attribute paths to parameters, with ParameterDict's methods too."""

    _prefix, _shared = "", None

    @property
    def _params(self) -> dict[str, Parameter]:  # type: ignore[override]
        return self

    def get(self, name: str, default: Any = None, **kwargs: Any) -> Any:
        """As `dict.get`, or with the keywords of a Parameter as `ParameterDict.get`."""
        return ParameterDict.get(self, name, **kwargs) if kwargs else dict.get(self, name, default)
