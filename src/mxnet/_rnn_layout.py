"""How the `RNN` operator's one vector holds the weights and biases of all its cells."""

import math
from dataclasses import dataclass, replace
from typing import Any

from remx.core.errors import InvalidValueError

GATES = {"rnn_relu": 1, "rnn_tanh": 1, "lstm": 4, "gru": 3}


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
        rows, width = GATES[self.mode] * self.hidden_size, self.projection_size or self.hidden_size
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

    @property
    def size(self) -> int:
        return sum(map(math.prod, self.shapes().values()))

    def of_size(self, size: int) -> "Layout":
        """This layout, with the input size that gives the vector `size` elements."""
        fixed, with_one = (replace(self, input_size=count).size for count in (0, 1))
        input_size, rest = divmod(size - fixed, with_one - fixed)
        if rest or input_size < 1:
            raise InvalidValueError(f"no input size gives {size} parameters to {self}")
        return replace(self, input_size=input_size)

    def split(self, vector: Any) -> dict[str, Any]:
        """The parts of `vector`. Those of a classic array are views."""
        parts, start = {}, 0
        for name, shape in self.shapes().items():
            parts[name] = vector[start : start + math.prod(shape)].reshape(shape)
            start += math.prod(shape)
        return parts
