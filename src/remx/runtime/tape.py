"""The tape: what was recorded, and the walk back through it."""

import heapq
import itertools
import weakref
from collections.abc import Container, Iterable, Iterator, Sequence
from typing import Any, TypeAlias

import torch

from remx.core import dtypes, sparse
from remx.core.errors import InvalidTypeError, InvalidValueError, MXNetError
from remx.core.sparse import Storage
from remx.registry.pullback import Linear, Pullback
from remx.runtime.array import Array, dense_class, store, wrap

_clock = itertools.count()


class Variable:
    """A leaf of the tape: where a gradient is written, and how."""

    __slots__ = ("fresh", "gradient", "request")

    def __init__(self, gradient: Array | None, request: str) -> None:
        if request not in ("write", "add", "null"):
            raise InvalidValueError(f"grad_req must be 'write', 'add' or 'null', but is {request!r}")
        self.gradient = gradient
        self.request = request
        self.fresh = False  # set by backward, cleared by whoever uses the gradient


class Entry:
    """One recorded call. Backward spends it, after which its outputs are constants."""

    __slots__ = ("__weakref__", "call", "optional", "outputs", "parents", "pullback", "time")

    def __init__(
        self, pullback: Pullback, parents: "Sequence[Source | None]", outputs: int, call: Any = None
    ) -> None:
        self.pullback: Pullback | None = pullback
        self.parents = parents
        self.outputs = outputs
        self.call = call  # (operator, attributes), where the call was one of an operator
        # The parents that are reached only if they get a gradient: the results of a call that has been
        # differentiated, which its gradient may not read and so must not spend.
        self.optional: Container[int] = ()
        self.time = next(_clock)


Source: TypeAlias = Variable | tuple[Entry, int]


def source_of(array: Array) -> Source | None:
    """Where a gradient for `array` would go next, if anywhere."""
    source = array._source
    if type(source) is tuple and source[0].pullback is None:
        return None
    return source


def wants_gradient(source: Source | None) -> bool:
    return source is not None and (type(source) is tuple or source.request != "null")  # type: ignore[union-attr]


def attach(pullback: Pullback, inputs: Sequence[Array], outputs: Sequence[Array], call: Any = None) -> None:
    """Record that `outputs` were computed from `inputs`."""
    parents = [source_of(array) for array in inputs]
    entry = Entry(pullback, parents, len(outputs), call)
    for array, parent in zip(inputs, parents):
        if parent is None:
            array._reader = weakref.ref(entry)
    for position, array in enumerate(outputs):
        array._source = (entry, position)


def require_writable(array: Array) -> None:
    """While recording, refuse to overwrite a value that the coming backward pass depends on."""
    reader = array._reader and array._reader()
    if source_of(array) is not None or (reader is not None and reader.pullback is not None):
        raise in_place_error("the array is part of the graph. Compute a new one, or call backward first")


def in_place_error(cause: str) -> MXNetError:
    # Programs look for the first words.
    start = "Inplace operations (+=, -=, x[:]=, etc) are not supported when recording with"
    return MXNetError(f"{start} autograd: {cause}")


def backward(heads: Sequence[Array], head_gradients: Sequence[Array | None], retain_graph: bool) -> None:
    """Write or add gradients into the buffer of every variable that `heads` were computed from."""
    totals = sweep(heads, head_gradients, (), retain_graph, False, in_place=True)
    for variable, total in totals.items():
        if not isinstance(variable, Variable) or variable.request == "null" or variable.gradient is None:
            continue
        if total.value is not None:
            store(variable.gradient, total.value, add=variable.request == "add")
        elif variable.request == "write":
            store(variable.gradient, zeros_like(variable.gradient._tensor))
        variable.fresh = True


def gradients(
    heads: Sequence[Array],
    head_gradients: Sequence[Array | None],
    targets: Sequence[Array],
    retain_graph: bool,
    create_graph: bool,
) -> list[Array]:
    """The gradients for `targets`, as new arrays. No variable's buffer is touched."""
    sources = [source_of(array) for array in targets]
    if not all(map(wants_gradient, sources)):
        raise MXNetError("grad: every variable needs attach_grad() before the computation is recorded")
    totals = sweep(heads, head_gradients, sources, retain_graph, create_graph)
    results = []
    for position, (array, source) in enumerate(zip(targets, sources)):
        if source not in totals:
            raise MXNetError(f"grad: the outputs were not computed from variable {position}")
        total = totals[source]
        value = sparse.dense(zeros_like(array._tensor) if total.value is None else total.value)
        tensor = value.to(array._tensor.dtype, copy=True, memory_format=torch.contiguous_format)
        results.append(wrap(dense_class(heads[0]), tensor, array._context, total.source))
    return results


def zeros_like(like: Storage) -> Storage:
    if isinstance(like, sparse.SparseTensor):
        return sparse.zeros(like.stype, like.shape, like.dtype, like.device)
    return like.new_zeros(()).expand(like.shape)


_OF_A_SUM = Linear(lambda gradient: [gradient, gradient])


class _Total:
    """A gradient being summed, and under `create_graph` its own place on the tape."""

    __slots__ = ("source", "value")

    def __init__(self) -> None:
        self.value: Storage | None = None
        self.source: Source | None = None

    def add(self, value: Storage | None, source: Source | None) -> None:
        if value is None:
            return
        if self.value is None:
            self.value, self.source = value, source
            return
        # However many uses a float16 array has, their sum is rounded once.
        self.value = sparse.add(self.value.to(value.device, dtypes.widened(value.dtype)), value)
        if source is not None:
            self.source = source if self.source is None else (Entry(_OF_A_SUM, [self.source, source], 1), 0)


def sweep(
    heads: Sequence[Array],
    head_gradients: Sequence[Array | None],
    watched: Iterable[Source | None],
    retain_graph: bool,
    create_graph: bool,
    in_place: bool = False,
) -> dict[Any, _Total]:
    """Run the pullbacks, latest first. Returns the totals of all variables reached, and of `watched`.

    With `in_place`, a variable's first share may be computed straight into its buffer.
    """
    totals: dict[Any, _Total] = {}
    queue: list[tuple[int, Entry]] = []
    visited: set[Entry] = set()
    kept = set(watched)

    def send(target: Source, value: Storage | None, source: Source | None) -> None:
        if type(target) is tuple and target[0] not in visited:
            if target[0].pullback is None:
                return
            visited.add(target[0])
            heapq.heappush(queue, (-target[0].time, target[0]))
        if target not in totals:
            totals[target] = _Total()
        totals[target].add(value, source)

    for head, given in zip(heads, head_gradients):
        if (target := source_of(head)) is None:
            raise MXNetError(
                "backward: the array was not computed from any variable under autograd.record(), or its "
                "graph has been used already. Call attach_grad() on the inputs before recording, and pass "
                "retain_graph=True to go through one graph twice"
            )
        send(
            target,
            _head_gradient(head, given),
            source_of(given) if create_graph and given is not None else None,
        )

    while queue:
        entry = heapq.heappop(queue)[1]
        assert entry.pullback is not None
        outputs = [(entry, position) for position in range(entry.outputs)]
        arrived = [(totals.get(key) if key in kept else totals.pop(key, None)) for key in outputs]
        values = [None if total is None else total.value for total in arrived]
        again = None
        if all(value is None for value in values):
            found: Sequence[Storage | None] = [None] * len(entry.parents)
        elif create_graph:
            found, pullback = entry.pullback.recorded(values)
            parents = [
                *entry.parents,
                *outputs,
                *(None if total is None else total.source for total in arrived),
            ]
            again = Entry(pullback, parents, len(found))
            again.optional = range(len(entry.parents), len(entry.parents) + entry.outputs)
        else:
            found = entry.pullback.into(values, _free_buffers(entry.parents, totals) if in_place else ())
        reached = (
            entry.pullback.reaches([total is not None for total in arrived]) if None in arrived else None
        )
        for position, (parent, value) in enumerate(zip(entry.parents, found)):
            if value is None and position in entry.optional:
                continue
            if parent is not None and (reached is None or position in reached):
                send(parent, value, None if again is None else (again, position))
        if not retain_graph:
            entry.pullback, entry.parents = None, ()
    return totals


def _free_buffers(
    parents: Sequence[Source | None], totals: Container[Source]
) -> Iterator[torch.Tensor | None]:
    """For each parent, its gradient's buffer if that is to be overwritten and nothing can still read it."""
    taken: set[int] = set()
    for parent in parents:
        buffer = None
        if type(parent) is Variable and parent.request == "write" and parent not in totals:
            array = parent.gradient
            unread = array is not None and array._source is None and array._reader is None
            if array is not None and unread and not array._sparse and id(array._tensor) not in taken:
                buffer = array._tensor
                taken.add(id(buffer))
        yield buffer


def _head_gradient(head: Array, given: Array | None) -> Storage:
    tensor = head._tensor
    if given is None:
        return torch.ones(tensor.shape, dtype=tensor.dtype, device=tensor.device)
    if not isinstance(given, Array):
        raise InvalidTypeError(f"backward: a head gradient must be an array, not {type(given).__name__}")
    if given._tensor.shape != tensor.shape:
        raise MXNetError(
            f"backward: the head gradient has shape {tuple(given._tensor.shape)}, "
            f"but its output has {tuple(tensor.shape)}"
        )
    # A copy, since it may be the very buffer that a variable's gradient is about to be written to.
    return given._tensor.to(tensor.device, tensor.dtype, copy=True)
