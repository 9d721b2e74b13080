"""The base class of layers and networks."""

from __future__ import annotations

import re
import warnings
from collections import OrderedDict
from collections.abc import Callable, Iterable, Mapping
from typing import Any, Self

from remx.core import api

from .._expect import expect
from .._keywords import takes_device
from ..ndarray import NDArray
from ..util import is_np_array
from ._architecture import load_architecture, save_architecture
from ._name_scope import _BlockScope
from ._parameter import DEFAULT_INITIALIZER, Contexts, Parameter
from ._parameter_dict import ParameterDict, ParametersByPath
from ._parameter_files import EXPORT_TAGS, Path, assign_arrays, read_arrays, untagged, write_parameters
from ._summary import print_summary
from ._tensors import block_mode, require_numpy_outputs
from .utils import HookHandle, _indent


class Block:
    """A layer or a network. Subclasses create children and parameters, and define `forward`.

    A block or a parameter assigned to an attribute is registered, so `collect_params`, `initialize`,
    `cast` and saving reach it. `prefix` starts the names of the block's parameters, and of children
    created in its `name_scope`. `params` is another block's dictionary, whose parameters this one shares.

    >>> class Model(Block):
    ...     def __init__(self, **kwargs):
    ...         super().__init__(**kwargs)
    ...         with self.name_scope():
    ...             self.hidden, self.output = nn.Dense(20), nn.Dense(1)
    ...     def forward(self, x):
    ...         return self.output(self.hidden(x).relu())
    """

    __module__ = "mxnet.gluon.block"
    _has_summary_row = True

    def __init__(self, prefix: str | None = None, params: ParameterDict | None = None) -> None:
        self._empty_prefix = prefix == ""
        self._prefix, self._params = _BlockScope.create(prefix, params, self._alias())
        if api.PARAMETERS_BY_PATH:
            if params is not None:
                raise TypeError("Under REMX_API=2 a block takes no `params`: call its share_parameters.")
            self._params = ParametersByPath()
        self._name = self._prefix.removesuffix("_")
        self._scope = _BlockScope(self)
        self._children: OrderedDict[str, Any] = OrderedDict()
        self._reg_params: dict[str, Parameter] = {}
        self._forward_pre_hooks: OrderedDict[int, Callable[..., Any]] = OrderedDict()
        self._forward_hooks: OrderedDict[int, Callable[..., Any]] = OrderedDict()

    def __repr__(self) -> str:
        return describe_children(self, (item for item in vars(self).items() if isinstance(item[1], Block)))

    def __setattr__(self, name: str, value: Any) -> None:
        previous = self.__dict__.get(name)
        if isinstance(previous, Block | Parameter) and not isinstance(value, type(previous)):
            raise TypeError(
                f"Attribute '{name}' holds a {type(previous).__name__}, "
                f"and cannot change to {type(value).__name__}."
            )
        if isinstance(value, Block | Parameter) and "_reg_params" not in self.__dict__:
            raise AttributeError(f"Call super().__init__() before assigning {type(self).__name__}.{name}.")
        if isinstance(value, Block):
            self.register_child(value, name)
        elif isinstance(value, Parameter):
            expect(
                api.PARAMETERS_BY_PATH or name not in self._reg_params,
                f"Parameter attribute '{name}' cannot be replaced. "
                "To share parameters, pass `params` when creating the block." + api.HINT,
            )
            self._register_parameter(name, value)
        super().__setattr__(name, value)

    def _register_parameter(self, attribute: str, parameter: Parameter) -> None:
        """Make `parameter` that of `attribute`, in place of any other."""
        replaced, own = self._reg_params.get(attribute), self._params._params
        self._reg_params[attribute] = parameter
        if api.PARAMETERS_BY_PATH:
            if parameter.name not in self._reg_params and own.get(parameter.name) is parameter:
                del own[parameter.name]  # `params.get` entered it before its attribute was known
            own[attribute] = parameter
        elif replaced is not None:
            own.pop(replaced.name, None)
            own[parameter.name] = parameter

    def __call__(self, *args: Any) -> Any:
        """Run `forward`, with the hooks before and after it."""
        if self._forward_pre_hooks:
            for hook in tuple(self._forward_pre_hooks.values()):
                hook(self, args)
        outputs = self._forward_or_graph(*args) if api.TRACES_FORWARD else self.forward(*args)
        if self._forward_hooks:
            for hook in tuple(self._forward_hooks.values()):
                hook(self, args, outputs)
        if is_np_array():
            require_numpy_outputs(outputs)
        return outputs

    def _forward_or_graph(self, *args: Any) -> Any:
        return self.forward(*args)

    forward: Callable[..., Any]

    def forward(self, *args: Any) -> Any:  # type: ignore[no-redef]
        """The computation, which subclasses define."""
        raise NotImplementedError(f"{type(self).__name__} does not define forward.")

    def _alias(self) -> str:
        """The stem of this block's automatic name."""
        return type(self).__name__.lower()

    @property
    def prefix(self) -> str:
        """What the names of this block's parameters and children start with."""
        return self._prefix

    @property
    def name(self) -> str:
        """The prefix without its final underscore."""
        return self._name

    @property
    def params(self) -> ParameterDict:
        """This block's own parameters, without those of its children."""
        return self._params

    def name_scope(self) -> _BlockScope:
        """A `with` scope in which new blocks and symbols get this block's prefix."""
        return self._scope

    def register_child(self, block: Block, name: str | None = None) -> None:
        """Make `block` a child, under `name` or the next number. Assigning to an attribute does this too."""
        if not isinstance(block, Block):
            raise TypeError(f"A child of {type(self).__name__} must be a Block, got {type(block).__name__}.")
        self._children[str(len(self._children)) if name is None else name] = block

    def register_forward_pre_hook(self, hook: Callable[..., Any]) -> HookHandle:
        """Call `hook(block, inputs)` before each `forward`, until the handle is detached."""
        return _attached(self._forward_pre_hooks, hook)

    def register_forward_hook(self, hook: Callable[..., Any]) -> HookHandle:
        """Call `hook(block, inputs, outputs)` after each `forward`, until the handle is detached."""
        return _attached(self._forward_hooks, hook)

    def register_op_hook(self, callback: Callable[..., Any], monitor_all: bool = False) -> None:
        """Call `callback(tensor name, operator name, array)` on each result inside hybridized blocks.

        The names are bytes. With `monitor_all` it also sees the operators' inputs.
        """
        for child in self._children.values():
            child.register_op_hook(callback, monitor_all)

    def apply(self, fn: Callable[[Any], Any]) -> Self:
        """Call `fn` on every descendant, children before their parent, and last on this block."""
        for child in self._children.values():
            child.apply(fn)
        fn(self)
        return self

    def collect_params(self, select: str | None = None) -> ParameterDict:
        """The parameters of this block and its descendants: by name, or under `REMX_API=2` by path.

        `select` is a regular expression that the start of a name must match, such as ".*weight|.*bias".
        """
        if api.PARAMETERS_BY_PATH:
            self.apply(Block._check_container_with_block)
            by_path = self._collect_params_with_prefix().items()
            return ParametersByPath({path: item for path, item in by_path if re.match(select or "", path)})
        self._check_container_with_block()
        collected = ParameterDict(self._params.prefix)
        collected.update({name: item for name, item in self.params.items() if re.match(select or "", name)})
        for child in self._children.values():
            collected.update(child.collect_params(select=select))
        return collected

    def _check_container_with_block(self) -> None:
        registered = set(map(id, self._children.values()))
        for name, value in vars(self).items():
            is_container = isinstance(value, list | tuple | dict) and not name.startswith("__")
            if is_container and _holds_other_block(value, registered):
                warnings.warn(
                    f'"{type(self).__name__}.{name}" is an unregistered container with Blocks: their '
                    "parameters are not collected. Call register_child on each, or use nn.Sequential.",
                    stacklevel=3,
                )

    def _collect_params_with_prefix(self, prefix: str = "") -> dict[str, Parameter]:
        """The parameters by attribute path, such as `features.0.weight`."""
        stem = prefix + "." if prefix else ""
        by_path = {stem + attribute: parameter for attribute, parameter in self._reg_params.items()}
        for attribute, child in self._children.items():
            by_path |= child._collect_params_with_prefix(stem + attribute)
        return by_path

    @takes_device
    def initialize(
        self,
        init: Any = DEFAULT_INITIALIZER,
        ctx: Contexts = None,
        verbose: bool = False,
        force_reinit: bool = False,
    ) -> None:
        """Initialize all parameters on `ctx`. `init` serves those without an initializer of their own."""
        with block_mode():
            self._distinct_params().initialize(init, ctx, verbose, force_reinit)

    def _distinct_params(self) -> ParameterDict:
        """`collect_params`, with each shared parameter under one of its paths only."""
        return ParametersByPath(_once_each(self.collect_params()))

    def zero_grad(self) -> None:
        """Set the gradients of all parameters to 0."""
        self.collect_params().zero_grad()

    def setattr(self, name: str, value: Any) -> None:
        """Set one attribute on all parameters: `setattr("grad_req", "null")` freezes them."""
        self.collect_params().setattr(name, value)

    def reset_ctx(self, ctx: Contexts) -> None:
        """Move all parameters to `ctx`."""
        self._distinct_params().reset_ctx(ctx)

    def reset_device(self, device: Contexts) -> None:
        """`reset_ctx`, under MXNet 2.0's name."""
        self.reset_ctx(device)

    def share_parameters(self, shared: Mapping[str, Parameter] | None) -> Self:
        """Use the parameters of `shared` in place of those with the same attribute paths. Returns this block.

        >>> decoder = nn.Dense(20).share_parameters({"weight": encoder.weight})
        """
        if shared is None:
            return self
        if not isinstance(shared, Mapping):
            raise ValueError(
                f"share_parameters needs a dict of parameters by path, got {type(shared).__name__}.{api.HINT}"
            )
        for path in shared.keys() - self._adopt(shared, ""):
            warnings.warn(f"{type(self).__name__} has no parameter '{path}' to share.", stacklevel=2)
        return self

    def _adopt(self, shared: Mapping[str, Parameter], stem: str) -> set[str]:
        """Take the parameters of `shared` whose paths lead here or below. Returns those paths."""
        taken = {stem + attribute for attribute in self._reg_params} & shared.keys()
        for path in taken:
            self._register_parameter(path.removeprefix(stem), shared[path])
            vars(self)[path.removeprefix(stem)] = shared[path]
        for attribute, child in self._children.items():
            taken |= child._adopt(shared, f"{stem}{attribute}.")
        return taken

    def hybridize(self, active: bool = True, **kwargs: Any) -> None:
        """Turn compilation on or off for all HybridBlocks among the descendants."""
        for child in self._children.values():
            child.hybridize(active, **kwargs)

    def cast(self, dtype: Any) -> None:
        """Convert the parameters of this block and its descendants to `dtype`."""
        for owned in (*self._children.values(), *self.params.values()):
            owned.cast(dtype)

    def summary(self, *inputs: Any) -> None:
        """Run `inputs` through the block, before `hybridize`, and print each layer's shape and size."""
        print_summary(self, inputs)

    def save_parameters(self, filename: Path, deduplicate: bool = False) -> None:
        """Write the parameters under their attribute paths, which do not depend on prefixes.

        With `deduplicate`, a shared parameter is written once.
        """
        by_path = self._collect_params_with_prefix()
        write_parameters(filename, _once_each(by_path) if deduplicate else by_path)

    @takes_device
    def load_parameters(
        self,
        filename: Path,
        ctx: Contexts = None,
        allow_missing: bool = False,
        ignore_extra: bool = False,
        cast_dtype: bool = False,
        dtype_source: str = "current",
    ) -> None:
        """Read a file written by `save_parameters`, `save_params` or `export`. It loads whole or not at all.

        With `cast_dtype`, a differing type is converted: the file's to the parameter's if `dtype_source`
        is "current", and the other way round if it is "saved".
        """
        options = {"allow_missing": allow_missing, "ignore_extra": ignore_extra}
        self._load(
            read_arrays(filename), filename, ctx, **options, cast_dtype=cast_dtype, dtype_source=dtype_source
        )

    @takes_device
    def load_dict(
        self,
        param_dict: Mapping[str, NDArray],
        ctx: Contexts = None,
        allow_missing: bool = False,
        ignore_extra: bool = False,
        cast_dtype: bool = False,
        dtype_source: str = "current",
    ) -> None:
        """`load_parameters` for arrays that are in memory."""
        options = {"allow_missing": allow_missing, "ignore_extra": ignore_extra}
        self._load(param_dict, None, ctx, **options, cast_dtype=cast_dtype, dtype_source=dtype_source)

    def _to_own_layout(self, arrays: dict[str, NDArray], stem: str) -> None:
        """Rewrite the arrays of a file, by path, where the other API lays the same values out differently."""
        for attribute, child in self._children.items():
            child._to_own_layout(arrays, f"{stem}{attribute}.")

    def _load(
        self, arrays: Mapping[str, NDArray], filename: Path | None, ctx: Contexts, **options: Any
    ) -> None:
        by_path = self._collect_params_with_prefix()
        plain = {untagged(key): array for key, array in arrays.items()}
        self._to_own_layout(plain, "")
        has_paths = any("." in key and not key.startswith(EXPORT_TAGS) for key in arrays)
        if api.PARAMETERS_BY_PATH or has_paths or plain.keys() <= by_path.keys():
            with block_mode():
                assign_arrays(by_path, plain, filename, ctx, **options)
            return
        by_name = self.collect_params()
        names = [untagged(key) for key in arrays]
        has_full_names = any(name in by_name and self.prefix + name not in by_name for name in names)
        prefix = "" if has_full_names else self.prefix
        by_name.load_dict(arrays, ctx, restore_prefix=prefix, filename=filename, **options)

    def save_params(self, filename: Path) -> None:
        """Deprecated: write the parameters under their names, less this block's prefix."""
        warnings.warn("save_params is deprecated: use save_parameters, or export.", stacklevel=2)
        self.collect_params().save(filename, strip_prefix=self.prefix)

    def load_params(
        self, filename: Path, ctx: Contexts = None, allow_missing: bool = False, ignore_extra: bool = False
    ) -> None:
        """Deprecated name of `load_parameters`."""
        warnings.warn("load_params is deprecated: use load_parameters.", stacklevel=2)
        self.load_parameters(filename, ctx, allow_missing, ignore_extra)

    def save(self, prefix: Path) -> None:
        """Write the tree of blocks with their graphs to `prefix-model.json`, and `prefix-model.params`."""
        self.save_parameters(f"{prefix}-model.params")
        save_architecture(self, f"{prefix}-model.json")

    def load(self, prefix: Path) -> None:
        """Restore what `save` wrote into this block, which must have the same tree of classes."""
        load_architecture(self, f"{prefix}-model.json")
        self.load_parameters(f"{prefix}-model.params")


def describe_children(block: Block, children: Iterable[tuple[str, Block]]) -> str:
    """The class name of `block`, and an indented line for each child."""
    rows = "\n".join(f"  ({key}): {_indent(repr(child), 2)}" for key, child in children)
    return f"{type(block).__name__}(\n{rows}\n)"


def _once_each(parameters: ParameterDict | Mapping[str, Parameter]) -> dict[str, Parameter]:
    """`parameters`, with each shared one under the last of its keys only."""
    last_keys = {parameter: key for key, parameter in parameters.items()}
    return {key: parameter for parameter, key in last_keys.items()}


def _attached(hooks: OrderedDict[int, Callable[..., Any]], hook: Callable[..., Any]) -> HookHandle:
    handle = HookHandle()
    handle.attach(hooks, hook)
    return handle


def _holds_other_block(value: Any, registered: set[int]) -> bool:
    if isinstance(value, list | tuple | dict):
        items = value.values() if isinstance(value, dict) else value
        return any(_holds_other_block(item, registered) for item in items)
    return isinstance(value, Block) and id(value) not in registered
