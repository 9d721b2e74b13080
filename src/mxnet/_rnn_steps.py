"""The arithmetic of one recurrent step, for the cells of both `mx.rnn` and `gluon.rnn`."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

# From a tensor, and the part of the step that the result is, to the result.
Activation = Callable[[Any, str], Any]


@dataclass(frozen=True)
class Gates:
    """Combines the scores of a cell's gates with the operators of `F`.

    Node names are API, and the two libraries differ in them. `name` gives that of each part of the step, or
    None to leave it to Python's operator. `gate` is usually the sigmoid, and `squash` tanh.
    """

    F: Any
    name: Callable[[str], str | None]
    gate: Activation
    squash: Activation

    def lstm(self, scores: Sequence[Any], memory: Any, result: str = "out") -> tuple[Any, Any]:
        """The output and the new memory, from the scores of the input, forget, candidate and output gates."""
        write, forget, candidate, read = scores
        kept = self._product(self.gate(forget, "f"), memory, "mul0")
        written = self._product(self.gate(write, "i"), self.squash(candidate, "c"), "mul1")
        memory = self._sum(kept, written, "state")
        return self._product(self.gate(read, "o"), self.squash(memory, "activation0"), result), memory

    def gru(self, from_input: Sequence[Any], from_state: Sequence[Any], previous: Any) -> Any:
        """The new state, from both sources' scores of the reset, update and candidate gates."""
        reset = self.gate(self._sum(from_input[0], from_state[0], "plus0"), "r_act")
        keep = self.gate(self._sum(from_input[1], from_state[1], "plus1"), "z_act")
        recalled = self._product(reset, from_state[2], "mul0")
        candidate = self.squash(self._sum(from_input[2], recalled, "plus2"), "h_act")
        written = self._product(self._complement(keep), candidate, "mul1")
        return self._sum(written, self._product(keep, previous, "mul20"), "out")

    def _sum(self, left: Any, right: Any, part: str) -> Any:
        name = self.name(part)
        return left + right if name is None else self.F.elemwise_add(left, right, name=name)

    def _product(self, left: Any, right: Any, part: str) -> Any:
        name = self.name(part)
        return left * right if name is None else self.F.elemwise_mul(left, right, name=name)

    def _complement(self, share: Any) -> Any:
        if (name := self.name("minus0")) is None:
            return 1.0 - share
        return self.F.elemwise_sub(self.F.ones_like(share, name=self.name("ones_like0")), share, name=name)


def zoned_out(F: Any, rate: float, new: Any, old: Any) -> Any:
    """`new`, in which during training each element is that of `old` (or 0) with the probability `rate`."""
    if not rate:
        return new
    return F.where(F.Dropout(F.ones_like(new), p=rate), new, F.zeros_like(new) if old is None else old)
