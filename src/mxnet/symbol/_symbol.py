"""`Symbol`: a graph of operators, built before there are any values."""

from __future__ import annotations

import operator
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import TYPE_CHECKING, Any, ClassVar, Self

from mxnet import executor
from mxnet._shared.methods import binary_function
from mxnet.base import MXNetError, NotImplementedForSymbol
from mxnet.symbol import _binding
from mxnet.symbol._inference import Interface, Triple
from mxnet.symbol.register import SymbolBase, compose, compose_as, single_output
from mxnet.symbol.register import annotations as as_text
from remx.core import context as contexts
from remx.core.context import Context
from remx.core.state import state
from remx.formats import files, symbol_json
from remx.graph.symbolic import Node, Output, describe, nodes_of, rebuilt
from remx.registry import lookup


def call(function: str, /, *inputs: Any, **attrs: Any) -> Symbol:
    """Call an operator on classic symbols, as a user would."""
    return compose_as(Symbol, lookup(function), function, inputs, attrs)


def binary(name: str, of_symbols: str, right: str, left: str, of_numbers: Callable[[Any, Any], Any]) -> Any:
    """A function from the operators for two symbols, for a number on the right, and for one on the left."""
    return binary_function(
        name,
        SymbolBase,
        lambda x, y: call(of_symbols, x, y),
        lambda x, number: call(right, x, scalar=number),
        lambda x, number: call(left, x, scalar=number),
        of_numbers,
    )


def _reflected(function: Callable[[Any, Any], Any]) -> Callable[[Any, Any], Any]:
    return lambda self, other: function(other, self)


def _comparison(name: str, mirrored: str) -> Any:
    return binary(name, f"_{name}", f"_{name}_scalar", f"_{mirrored}_scalar", NotImplemented)


def _needs_values(name: str, alias: str | None = None) -> Callable[..., Any]:
    def method(self: Any, *args: Any) -> Any:
        raise NotImplementedForSymbol(method, alias, *args)

    method.__name__ = name
    return method


# Every graph is optimized for its device, so these names ask for nothing more.
CPU_BACKENDS = ("MKLDNN", "MKLDNN_QUANTIZE", "ONEDNN", "ONEDNN_QUANTIZE")


class Symbol(SymbolBase):
    """One or more outputs of a graph. Arithmetic between symbols does not broadcast."""

    __slots__ = ()
    __module__ = "mxnet.symbol.symbol"  # pickles store this path
    __array_priority__ = 1000.0
    _numpy_class: ClassVar[Any]  # `mx.sym.np._Symbol`, which enters itself

    if TYPE_CHECKING:  # the operators are added as methods once their namespace exists

        def __getattr__(self, name: str) -> Callable[..., Any]: ...

    # Structure

    @property
    def name(self) -> str | None:
        """The name of the node that gives the outputs, or None for a group of several nodes."""
        node = self._node
        return None if node is None else node.name

    @property
    def _node(self) -> Node | None:
        nodes = {head.node for head in self._heads}
        return nodes.pop() if len(nodes) == 1 else None

    def __repr__(self) -> str:
        if self.name is None:
            return f"<{type(self).__name__} group [{', '.join(head.node.name for head in self._heads)}]>"
        return f"<{type(self).__name__} {self.name}>"

    def list_arguments(self) -> list[str]:
        """The names of the variables, other than auxiliary states."""
        return [item.name for item in Interface(self._heads).arguments]

    def list_auxiliary_states(self) -> list[str]:
        """The names of the variables that operators update, such as BatchNorm's statistics."""
        return [item.name for item in Interface(self._heads).auxiliary]

    def list_inputs(self) -> list[str]:
        """The names of all variables."""
        return [item.name for item in Interface(self._heads).variables]

    def list_outputs(self) -> list[str]:
        return [head.name for head in self._heads]

    def __len__(self) -> int:
        return len(self._heads)

    def __iter__(self) -> Iterator[Self]:
        return (type(self)([head]) for head in self._heads)

    def __getitem__(self, index: int | str | slice) -> Any:
        """An output by position or by name, or a group of them by a slice."""
        if isinstance(index, slice):
            return type(self)(self._heads[index])
        if isinstance(index, str):
            found = [head for head in self._heads if head.name == index]
            if len(found) != 1:
                raise ValueError(f"{len(found)} outputs are named {index!r}")
            return type(self)(found)
        return type(self)([self._heads[operator.index(index)]])

    def get_internals(self) -> Self:
        """A group of every variable and every operator's outputs."""
        return type(self)([output for node in nodes_of(self._heads) for output in node.outputs])

    def get_inputs(self) -> Self:
        """A group of every variable."""
        return type(self)([Output(node) for node in nodes_of(self._heads) if node.op is None])

    def has_dynamic_shape_op(self) -> bool:
        """Whether the shape of some operator's output depends on the data."""
        return any(node.op is not None and node.op.dynamic for node in nodes_of(self._heads))

    def get_children(self) -> Self | None:
        """A group of the inputs of the outputs' nodes, or None for a variable."""
        children = [item for node in dict.fromkeys(head.node for head in self._heads) for item in node.inputs]
        return type(self)(children) if children else None

    def __call__(self, *args: Symbol, **kwargs: Any) -> Any:
        """A copy in which variables, given by position or by name, are replaced by symbols.

        The keyword `name` renames the copy.
        """
        name = kwargs.pop("name", None)
        if args and kwargs:
            raise TypeError("give the symbols by position or by name, not both")
        if not all(isinstance(item, SymbolBase) for item in (*args, *kwargs.values())):
            raise TypeError("a symbol can only be composed with symbols")
        node = self._node
        if node is not None and node.op is not None and not node.inputs and (args or kwargs):
            text = {key: value for key, value in node.text.items() if key != node.op.count}
            heads = compose(node.op, node.op.name, args, text | kwargs | {"name": name})
            return type(self)([heads[head.position] for head in self._heads])
        variables, names = Interface(self._heads).variables, self.list_inputs()
        if len(args) > len(variables) or kwargs.keys() - set(names):
            raise MXNetError(f"the symbol has the inputs {names}, but got {list(kwargs) or len(args)}")
        given = [
            *zip(variables, args),
            *((item, kwargs[item.name]) for item in variables if item.name in kwargs),
        ]
        replacements = {item.node: single_output(new, item.name) for item, new in given}
        heads = rebuilt(self._heads, replacements)
        if name and self._heads[0].node not in replacements:
            heads[0].node.name = name
        return type(self)(heads)

    def _compose(self, *args: Symbol, **kwargs: Any) -> None:
        """As a call, but this object becomes the result."""
        self._heads = self(*args, **kwargs)._heads

    def _gen_atomic_symbol(self) -> Self:
        """This symbol's operator and attributes without inputs, to be called on others."""
        if (node := self._node) is None or node.op is None:
            raise MXNetError("only the result of one operator can give an atomic symbol")
        return type(self)(Node(node.op, "", node.text, (), node.subgraphs).outputs)

    def debug_str(self) -> str:
        """The graph as text: every node, with its inputs and attributes."""
        return describe(self._heads)

    def get_backend_symbol(self, backend: str) -> Self:
        """A copy. Every graph is optimized when it runs, so MXNet's CPU backends have nothing to add."""
        if backend not in CPU_BACKENDS:
            raise MXNetError(f"there is no backend {backend!r}; the known ones are {', '.join(CPU_BACKENDS)}")
        return self()

    def optimize_for(
        self,
        backend: str,
        args: Mapping[str, Any] | None = None,
        aux: Mapping[str, Any] | None = None,
        ctx: Context | None = None,
        shape_dict: Mapping[str, Any] | None = None,
        type_dict: Mapping[str, Any] | None = None,
        stype_dict: Mapping[str, str] | None = None,
        skip_infer: bool = False,
        **kwargs: Any,
    ) -> Self:
        """As `get_backend_symbol`. Unless `skip_infer`, the given shapes and dtypes must fit the graph."""
        optimized = self.get_backend_symbol(backend)
        if not skip_infer:
            arrays, names = {**(args or {}), **(aux or {})}, set(self.list_inputs())
            shapes = {name: array.shape for name, array in arrays.items()} | dict(shape_dict or {})
            types = {name: array.dtype for name, array in arrays.items()} | dict(type_dict or {})
            self.infer_shape_partial(**{name: tuple(shapes[name]) for name in names & shapes.keys()})
            self.infer_type_partial(**{name: types[name] for name in names & types.keys()})
        return optimized

    def gradient(self, wrt: Sequence[str]) -> Self:
        """Not available, as in MXNet."""
        raise MXNetError("gradient: a symbol has no symbolic gradient; bind it and call backward")

    def __copy__(self) -> Self:
        return self()

    def __deepcopy__(self, _: Any) -> Self:
        return self()

    # Attributes

    def attr(self, key: str) -> str | None:
        """One attribute of this symbol's own node, or its "name" or "op_name". None if there is none."""
        if (node := self._node) is None:
            return None
        built_in = {"name": node.name, "op_name": "null" if node.op is None else node.op.name}
        return (built_in | self.list_attr()).get(key)

    def list_attr(self, recursive: bool = False) -> dict[str, str]:
        """The attributes of this symbol's own node."""
        if recursive:
            raise DeprecationWarning("list_attr(recursive=True) is gone; use attr_dict()")
        return _with_plain_hints(self._heads[0].node.text)

    def attr_dict(self) -> dict[str, dict[str, str]]:
        """The attributes of every node that has any, by its name."""
        return {node.name: _with_plain_hints(node.text) for node in nodes_of(self._heads) if node.text}

    def _set_attr(self, **kwargs: str) -> None:
        if not all(isinstance(value, str) for value in kwargs.values()):
            raise ValueError("an attribute must be a string")
        if (node := self._node) is None:
            raise MXNetError("a group of symbols has no attributes to set")
        node.name = kwargs.pop("name", node.name)
        node.text.update(as_text(kwargs))

    # Inference

    def infer_shape(self, *args: Any, **kwargs: Any) -> Triple:
        """The shapes of the arguments, outputs and auxiliary states, or three Nones if any stays unknown."""
        return Interface(self._heads).shapes(args, kwargs, self._np_shape, partial=False)

    def infer_shape_partial(self, *args: Any, **kwargs: Any) -> Triple:
        """As `infer_shape`, but gives whatever is known."""
        return Interface(self._heads).shapes(args, kwargs, self._np_shape, partial=True)

    def infer_type(self, *args: Any, **kwargs: Any) -> Triple:
        """The dtypes of the arguments, outputs and auxiliary states, or three Nones if any stays unknown."""
        return Interface(self._heads).dtypes(args, kwargs, partial=False)

    def infer_type_partial(self, *args: Any, **kwargs: Any) -> Triple:
        """As `infer_type`, but gives whatever is known."""
        return Interface(self._heads).dtypes(args, kwargs, partial=True)

    @property
    def _np_shape(self) -> bool:
        return state.np_shape or self._array_class is not None

    # Running

    def bind(
        self,
        ctx: Context,
        args: Any,
        args_grad: Any = None,
        grad_req: Any = "write",
        aux_states: Any = None,
        group2ctx: Mapping[str, Context] | None = None,
        shared_exec: executor.Executor | None = None,
    ) -> executor.Executor:
        """An executor on the given arrays. Each group of them is a list in order, or a dict by name."""
        return _binding.bind(self, ctx, args, args_grad, grad_req, aux_states, group2ctx)

    def simple_bind(
        self,
        ctx: Context,
        grad_req: Any = "write",
        type_dict: Mapping[str, Any] | None = None,
        stype_dict: Mapping[str, str] | None = None,
        group2ctx: Mapping[str, Context] | None = None,
        shared_arg_names: Sequence[str] | None = None,
        shared_exec: executor.Executor | None = None,
        shared_buffer: dict[str, Any] | None = None,
        **kwargs: Any,
    ) -> executor.Executor:
        """An executor on new arrays of zeros, whose shapes follow from those given by name.

        The arguments in `shared_arg_names`, their gradients and the auxiliary states are those of
        `shared_exec`. Other arrays use the memory of their namesakes in `shared_buffer` if it is enough, and
        otherwise take their place there.
        """
        sharing = _binding.Sharing(shared_arg_names, shared_exec, shared_buffer)
        return _binding.simple_bind(
            self, ctx, grad_req, kwargs, type_dict or {}, stype_dict or {}, group2ctx, sharing
        )

    _bind, _simple_bind = bind, simple_bind  # their names in MXNet 2.0

    def eval(self, ctx: Context | None = None, **kwargs: Any) -> list[Any]:
        """The outputs for the arrays given by name."""
        return self.bind(ctx or contexts.current(), kwargs).forward()

    # Files

    def tojson(self, remove_amp_cast: bool = True) -> str:
        heads = rebuilt(self._heads, {}, ("amp_cast", "amp_multicast")) if remove_amp_cast else self._heads
        return symbol_json.dumps(heads, self._np_shape)

    def save(self, fname: Any, remove_amp_cast: bool = True) -> None:
        """Write the graph as JSON, which real MXNet reads too."""
        with files.replacing(fname) as file:
            file.write(self.tojson(remove_amp_cast).encode())

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (None,), self.__getstate__()

    def __getstate__(self) -> dict[str, Any]:
        return {"handle": self.tojson(remove_amp_cast=False) if self._heads else None}

    def __setstate__(self, state: dict[str, Any]) -> None:
        self._heads = () if state["handle"] is None else symbol_json.loads(state["handle"])

    # Arithmetic

    __add__ = __radd__ = binary("add", "_Plus", "_PlusScalar", "_PlusScalar", operator.add)
    __sub__ = binary("subtract", "_Minus", "_MinusScalar", "_RMinusScalar", operator.sub)
    __mul__ = __rmul__ = binary("multiply", "_Mul", "_MulScalar", "_MulScalar", operator.mul)
    __truediv__ = binary("divide", "_Div", "_DivScalar", "_RDivScalar", operator.truediv)
    __mod__ = binary("modulo", "_Mod", "_ModScalar", "_RModScalar", operator.mod)
    __pow__ = binary("power", "_Power", "_PowerScalar", "_rpower_scalar", operator.pow)
    __rsub__, __rtruediv__, __rmod__, __rpow__ = map(_reflected, (__sub__, __truediv__, __mod__, __pow__))
    __eq__ = _comparison("equal", "equal")
    __ne__ = _comparison("not_equal", "not_equal")
    __gt__ = _comparison("greater", "lesser")
    __ge__ = _comparison("greater_equal", "lesser_equal")
    __lt__ = _comparison("lesser", "greater")
    __le__ = _comparison("lesser_equal", "greater_equal")
    __hash__ = None  # type: ignore[assignment]

    def __neg__(self) -> Symbol:
        return self * -1.0

    def __abs__(self) -> Symbol:
        return call("abs", self)

    def flatten(self, inplace: bool = False, **kwargs: Any) -> Symbol:
        """See `sym.flatten`. `inplace` lets the same code run on arrays."""
        return call("flatten", self, **kwargs)

    def expand_dims(self, axis: int, inplace: bool = False, **kwargs: Any) -> Symbol:
        """See `sym.expand_dims`. `inplace` lets the same code run on arrays."""
        return call("expand_dims", self, axis=axis, **kwargs)

    def squeeze(self, axis: Any = None, inplace: bool = False, **kwargs: Any) -> Symbol:
        """See `sym.squeeze`. `inplace` lets the same code run on arrays."""
        return call("squeeze", self, axis=axis, **kwargs)

    def astype(self, *args: Any, **kwargs: Any) -> Symbol:
        return call("cast", self, *args, **kwargs)

    def as_nd_ndarray(self) -> Symbol:
        """This symbol."""
        return self

    def as_np_ndarray(self) -> Any:
        """The same outputs as a symbol for `mx.np` arrays."""
        return self._numpy_class(self._heads)

    __bool__ = _needs_values("__bool__", "bool")
    __iadd__ = _needs_values("__iadd__", "+=")
    __isub__ = _needs_values("__isub__", "-=")
    __imul__ = _needs_values("__imul__", "*=")
    __itruediv__ = _needs_values("__itruediv__", "/=")
    as_in_context, asnumpy, asscalar, backward, copy, detach, wait_to_read = map(
        _needs_values, ("as_in_context", "asnumpy", "asscalar", "backward", "copy", "detach", "wait_to_read")
    )


def _with_plain_hints(text: Mapping[str, str]) -> dict[str, str]:
    return {hint: text[f"__{hint}__"] for hint in symbol_json.HINTS if f"__{hint}__" in text} | dict(text)
