"""How the `RNN` operator's one vector holds the weights and biases of all its cells."""

import math
from dataclasses import dataclass, replace
from typing import Any

from mxnet._expect import expect

# By mode, what ends the name of each gate's piece of a weight, in the order in which they are stacked.
GATES = {"rnn_relu": ("",), "rnn_tanh": ("",), "lstm": ("_i", "_f", "_c", "_o"), "gru": ("_r", "_z", "_o")}


@dataclass(frozen=True)
class Layout:
    mode: str
    num_layers: int
    input_size: int
    hidden_size: int
    bidirectional: bool = False
    projection_size: int | None = None

    def cell_shapes(self, layer: int) -> dict[str, tuple[int, ...]]:
        """The parameters of one direction of one layer."""
        rows, width = len(GATES[self.mode]) * self.hidden_size, self.projection_size or self.hidden_size
        columns = (1 + self.bidirectional) * width if layer else self.input_size
        shapes = {"i2h_weight": (rows, columns), "h2h_weight": (rows, width)}
        projection = {"h2r_weight": (width, self.hidden_size)} if self.projection_size else {}
        return {**shapes, "i2h_bias": (rows,), "h2h_bias": (rows,), **projection}

    def shapes(self) -> dict[str, tuple[int, ...]]:
        """Every part, such as `l0_i2h_weight`, in the vector's order: all weights, and then all biases."""
        parts = [
            (f"{side}{layer}_{part}", shape)
            for layer in range(self.num_layers)
            for side in "lr"[: 1 + self.bidirectional]
            for part, shape in self.cell_shapes(layer).items()
        ]
        return dict(sorted(parts, key=lambda part: part[0].endswith("bias")))

    def gate_shapes(self) -> dict[str, tuple[int, ...]]:
        """As `shapes`, with a piece for each gate, such as `l0_i2h_f_weight`. It knows no projection."""
        pieces: dict[str, tuple[int, ...]] = {}
        for name, shape in self.shapes().items():
            stem, _, kind = name.rpartition("_")
            pieces |= {f"{stem}{gate}_{kind}": (self.hidden_size, *shape[1:]) for gate in GATES[self.mode]}
        return pieces

    @property
    def size(self) -> int:
        return sum(map(math.prod, self.shapes().values()))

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
