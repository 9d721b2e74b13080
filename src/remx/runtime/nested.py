"""A piece of tape as one pullback: how a compiled call is differentiated twice, through the interpreter."""

from collections.abc import Sequence

from remx.core.context import Context
from remx.core.sparse import Storage
from remx.registry.pullback import Gradients, Pullback
from remx.runtime import tape
from remx.runtime.array import Array, wrap


def variable(value: Storage, context: Context) -> Array:
    return wrap(Array, value, context, tape.Variable(None, "write"))


class Nested(Pullback):
    """From `results` back to the variables `leaves`, on a tape of their own."""

    def __init__(
        self, leaves: Sequence[Array | None], results: Sequence[Array | None], context: Context
    ) -> None:
        self.leaves, self.results, self.context = leaves, results, context

    def __call__(self, gradients: Gradients) -> Gradients:
        return [None if array is None else array._tensor for array in self._walk(gradients, False)[1]]

    def recorded(self, gradients: Gradients) -> tuple[Gradients, Pullback]:
        heads, found = self._walk(gradients, True)
        again = Nested([*self.leaves, *[None] * len(heads), *heads], found, self.context)
        return [None if array is None else array._tensor for array in found], again

    def _walk(
        self, gradients: Gradients, create_graph: bool
    ) -> tuple[list[Array | None], list[Array | None]]:
        heads = [None if gradient is None else variable(gradient, self.context) for gradient in gradients]
        live = [
            (result, head)
            for result, head in zip(self.results, heads)
            if result is not None and head is not None and tape.source_of(result) is not None
        ]
        sources = [None if leaf is None else leaf._source for leaf in self.leaves]
        totals = tape.sweep([y for y, _ in live], [head for _, head in live], sources, True, create_graph)
        found = [totals.get(source) for source in sources]
        return heads, [
            None
            if total is None or total.value is None
            else wrap(Array, total.value, self.context, total.source)
            for total in found
        ]
