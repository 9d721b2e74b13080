"""The base of symbolic recurrent cells, and sequences as lists of steps or as one symbol."""

from collections.abc import Iterator, Mapping
from typing import Any

from mxnet import ndarray as nd
from mxnet import symbol as sym
from mxnet._expect import expect


def _normalize_sequence(
    length: int | None, inputs: Any, layout: str, merge: bool | None, in_layout: str | None = None
) -> tuple[Any, int]:
    """`inputs` as one symbol if `merge`, as a list if it is False, else as it is; and the axis of time."""
    axis, source_axis = layout.find("T"), (in_layout or layout).find("T")
    expect(inputs is not None, "unroll needs inputs: a symbol, or a list with one for each step")
    expect(min(axis, source_axis) >= 0, f"the layout {layout!r} has no time axis T")
    if not isinstance(inputs, sym.Symbol):
        expect(length in (None, len(inputs)), f"unroll: there are {len(inputs)} inputs for {length} steps")
        if not merge:
            return inputs, axis
        return sym.concat(*(sym.expand_dims(x, axis=axis) for x in inputs), dim=axis), axis
    if merge is False:
        expect(len(inputs.list_outputs()) == 1, "unroll takes a group of symbols only as a list")
        return list(sym.split(inputs, axis=source_axis, num_outputs=length, squeeze_axis=1)), axis
    return inputs if axis == source_axis else sym.swapaxes(inputs, dim1=axis, dim2=source_axis), axis


class RNNParams:
    """Variables by name. Cells that are given the same one share their weights."""

    def __init__(self, prefix: str = "") -> None:
        self._prefix = prefix
        self._params: dict[str, Any] = {}

    def get(self, name: str, **kwargs: Any) -> Any:
        """The variable `prefix + name`, made with `kwargs` when first asked for."""
        if (key := self._prefix + name) not in self._params:
            self._params[key] = sym.var(key, **kwargs)
        return self._params[key]


class BaseRNNCell:
    """One step of a recurrent network: `cell(inputs, states)` gives the output and the next states."""

    _num_hidden: int

    def __init__(self, prefix: str = "", params: RNNParams | None = None) -> None:
        self._prefix, self._own_params, self._modified = prefix, params is None, False
        self._params = RNNParams(prefix) if params is None else params
        self.reset()

    def reset(self) -> None:
        """Number steps and initial states from 0 again, for a new graph."""
        self._counter = self._init_counter = -1
        for cell in getattr(self, "_cells", ()):
            cell.reset()

    def __call__(self, inputs: Any, states: Any) -> tuple[Any, Any]:
        raise NotImplementedError(f"{type(self).__name__} cannot take a single step; use unroll")

    @property
    def params(self) -> RNNParams:
        """The cell's variables."""
        self._own_params = False
        return self._params

    @property
    def state_info(self) -> list[Any]:
        """The `shape` and `__layout__` of each state. The batch size is 0, for unknown."""
        raise NotImplementedError(f"{type(self).__name__} does not define state_info")

    @property
    def state_shape(self) -> list[Any]:
        return [info["shape"] for info in self.state_info]

    @property
    def _gate_names(self) -> tuple[str, ...]:
        return ()

    def _require_unwrapped(self) -> None:
        expect(not self._modified, "this cell is wrapped in a modifier cell; use that one instead")

    def begin_state(self, func: Any = sym.zeros, **kwargs: Any) -> list[Any]:
        """The initial states, each made by `func(name=..., shape=..., **kwargs)`."""
        self._require_unwrapped()
        states = []
        for info in self.state_info:
            self._init_counter += 1
            states.append(
                func(name=f"{self._prefix}begin_state_{self._init_counter}", **kwargs | (info or {}))
            )
        return states

    def _gated_names(self) -> Iterator[tuple[str, list[str]]]:
        """The name of each parameter, with the names of its gates' pieces."""
        for stem in (f"{self._prefix}i2h", f"{self._prefix}h2h") if self._gate_names else ():
            for kind in ("weight", "bias"):
                yield f"{stem}_{kind}", [f"{stem}{gate}_{kind}" for gate in self._gate_names]

    def unpack_weights(self, args: Mapping[str, Any]) -> dict[str, Any]:
        """A copy of `args` with an array for each gate, the form common to fused and plain cells."""
        result, size = dict(args), getattr(self, "_num_hidden", 0)
        for name, pieces in self._gated_names():
            whole = result.pop(name)
            result |= {piece: whole[i * size : (i + 1) * size].copy() for i, piece in enumerate(pieces)}
        return result

    def pack_weights(self, args: Mapping[str, Any]) -> dict[str, Any]:
        """The inverse of `unpack_weights`."""
        result = dict(args)
        for name, pieces in self._gated_names():
            result[name] = nd.concat(*map(result.pop, pieces), dim=0)
        return result

    def unroll(
        self,
        length: int,
        inputs: Any,
        begin_state: Any = None,
        layout: str = "NTC",
        merge_outputs: bool | None = None,
    ) -> tuple[Any, Any]:
        """The outputs of `length` steps, and the last states.

        `inputs` is a list of steps, or one symbol in `layout`. `merge_outputs` asks for one symbol or for a
        list; None takes whichever comes without work.
        """
        self.reset()
        steps, _ = _normalize_sequence(length, inputs, layout, False)
        states, outputs = self.begin_state() if begin_state is None else begin_state, []
        for step in steps:
            output, states = self(step, states)
            outputs.append(output)
        return _normalize_sequence(length, outputs, layout, merge_outputs)[0], states

    def _get_activation(self, inputs: Any, activation: Any, **kwargs: Any) -> Any:
        if isinstance(activation, str):
            return sym.Activation(inputs, act_type=activation, **kwargs)
        return activation(inputs, **kwargs)
