"""How the `RNN` operator's one vector holds the weights and biases of all its cells."""

import math
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any, Self, TypeVar

T = TypeVar("T")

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

    @classmethod
    def of(cls, attrs: Any, input_size: int) -> Self:
        """That of a call with these attributes."""
        return cls(
            attrs.mode,
            attrs.num_layers,
            input_size,
            attrs.state_size,
            attrs.bidirectional,
            attrs.projection_size,
        )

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
            (f"{cell}_{part}", shape)
            for layer, cell in self._cells()
            for part, shape in self.cell_shapes(layer).items()
        ]
        return dict(sorted(parts, key=lambda part: part[0].endswith("bias")))

    @property
    def size(self) -> int:
        return sum(map(math.prod, self.shapes().values()))

    def by_cell(self, parts: Iterable[T]) -> list[list[T]]:
        """`parts`, one for each of `shapes`, as a list for each layer and direction, like `cell_shapes`."""
        named = dict(zip(self.shapes(), parts, strict=True))
        return [
            [named[f"{cell}_{part}"] for part in self.cell_shapes(layer)] for layer, cell in self._cells()
        ]

    def _cells(self) -> list[tuple[int, str]]:
        sides = "lr"[: 1 + self.bidirectional]
        return [(layer, f"{side}{layer}") for layer in range(self.num_layers) for side in sides]
