"""The `RNN` operator's vector of parameters, as cells, layers and initializers take it apart."""

import math
from dataclasses import replace
from typing import Any

from mxnet._expect import expect
from remx.core import recurrent
from remx.core.recurrent import GATES


class Layout(recurrent.Layout):
    def gate_shapes(self) -> dict[str, tuple[int, ...]]:
        """As `shapes`, with a piece for each gate, such as `l0_i2h_f_weight`. It knows no projection."""
        pieces: dict[str, tuple[int, ...]] = {}
        for name, shape in self.shapes().items():
            stem, _, kind = name.rpartition("_")
            pieces |= {f"{stem}{gate}_{kind}": (self.hidden_size, *shape[1:]) for gate in GATES[self.mode]}
        return pieces

    def of_size(self, size: int, name: str = "the vector") -> "Layout":
        """This layout, with the input size that gives the vector `size` elements."""
        fixed, with_one = (replace(self, input_size=count).size for count in (0, 1))
        input_size, rest = divmod(size - fixed, with_one - fixed)
        expect(input_size > 0 and not rest, f"{name} has {size} values, which fits no input size of {self}")
        return replace(self, input_size=input_size)

    def split(self, vector: Any, by_gate: bool = False) -> dict[str, Any]:
        """The parts of `vector`, or their gates' pieces. Those of a classic array are views."""
        parts, start = {}, 0
        for name, shape in (self.gate_shapes() if by_gate else self.shapes()).items():
            parts[name] = vector[start : start + math.prod(shape)].reshape(shape)
            start += math.prod(shape)
        return parts
