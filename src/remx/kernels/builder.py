"""The layer that every kernel is written on: vectors, memory, loops and threads, as LLVM IR text.

    first, last = b.share(rows)
    with b.loop(first, last) as row:
        total = b.variable(b.zeros())
        with b.loop(0, width, b.lanes) as i:
            total.value += b.load(x + row * width + i)
        b.store(out + row, b.sum(total.value))

Python's own `for` and `if` run while the kernel is generated, so they unroll and specialize.
"""

from __future__ import annotations

import contextlib
import itertools
import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from typing import Any, Generic, TypeVar

from remx.kernels.target import Target
from remx.kernels.values import INDEX, Index, Operand, Pointer, Type, Value, itemsize

Held = TypeVar("Held", Value, Pointer)
Item = TypeVar("Item")
Result = TypeVar("Result")

ENTRY_POINT = "kernel"


class Variable(Generic[Held]):
    """A register whose `value` can be assigned inside loops and branches, and read after them."""

    def __init__(self, slot: Pointer, initial: Held) -> None:
        self._slot = slot
        self._initial: Held = initial
        self.value = initial

    @property
    def value(self) -> Held:
        b, like = self._slot.builder, self._initial
        if isinstance(like, Pointer):
            return replace(like, name=b.instruction(INDEX, f"load ptr, {self._slot}").name)
        return b.instruction(like.type, f"load {like.type}, {self._slot}")

    @value.setter
    def value(self, new: Held | float) -> None:
        b, like = self._slot.builder, self._initial
        checked = new if isinstance(like, Pointer) else b.value(new, like.type)
        b.statement(f"store {checked}, {self._slot}")


class Builder:
    """Collects the body of one kernel.

    The body runs once on each of `threads` threads, with `thread` counting from 0. `scratch` holds float32,
    is 64-byte aligned, is the same on every thread, and is uninitialized on entry.
    """

    def __init__(self, target: Target) -> None:
        self.target = target
        self.lanes = target.lanes
        self.thread = Value(self, INDEX, "%thread")
        self.threads = Value(self, INDEX, "%threads")
        self.scratch = Pointer(self, "float32", "%scratch")
        self._globals: dict[str, None] = {}
        self._allocations: list[str] = []
        self._lines: list[str] = []
        self._count = 0
        # Results that dominate the current block, one dictionary for each open loop or branch.
        self._known: list[dict[str, Value]] = [{}]

    # Instructions

    def statement(self, text: str) -> None:
        """Append an instruction that has no result."""
        self._lines.append(text)

    def instruction(self, type: Type, text: str) -> Value:
        """Append an instruction whose result has `type`."""
        name = f"%{self._fresh()}"
        self._lines.append(f"{name} = {text}")
        return Value(self, type, name)

    def pure(self, type: Type, text: str) -> Value:
        """Like `instruction`, but reuse an earlier result of the same text."""
        for known in self._known:
            if text in known:
                return known[text]
        result = self._known[-1][text] = self.instruction(type, text)
        return result

    def intrinsic(self, name: str, *operands: Operand) -> Value:
        """One of LLVM's lane-wise intrinsics: "sqrt", "floor", "ceil", "trunc", "rint", "copysign", ..."""
        values = self.unify(*operands)
        type = values[0].type
        return self.pure(type, self._call(type, f"llvm.{name}.{type.suffix}", *values))

    def call(self, type: Type, function: str, *arguments: Value) -> Value:
        """An intrinsic of one processor, by its full name. It must have no effects."""
        return self.pure(type, self._call(type, function, *arguments))

    def perform(self, function: str, *arguments: Value | Pointer) -> None:
        """An intrinsic of one processor that has effects and no result."""
        self.statement(self._call("void", function, *arguments))

    def _call(self, result: Type | str, function: str, *arguments: object) -> str:
        texts = [str(argument) for argument in arguments]
        types = [text[: text.index(">") + 1] if text[0] == "<" else text.split()[0] for text in texts]
        self._globals[f"declare {result} @{function}({', '.join(types)})"] = None
        return f"call {result} @{function}({', '.join(texts)})"

    def _fresh(self) -> str:
        self._count += 1
        return f"v{self._count}"

    def argument(self, position: int, dtype: str) -> Pointer:
        """The kernel's pointer argument at `position`, looked up in the launch's table."""
        pair = Pointer(self, "int64", "%operands") + 2 * position
        slot, offset = self.load(pair, lanes=1), self.load(pair + 1, lanes=1)
        base = self.instruction(INDEX, f"load ptr, {Pointer(self, 'int64', '%addresses') + slot}")
        return (Pointer(self, "int8", base.name) + offset).view(dtype)

    def module(self) -> str:
        """The finished IR."""
        parameters = "ptr %addresses, ptr %operands, i64 %thread, i64 %threads, ptr %scratch, ptr %team"
        header = f'define void @{ENTRY_POINT}({parameters}) nounwind "prefer-vector-width"="512" {{'
        return "\n".join(
            [*self._globals, header, "entry:", *self._allocations, *self._lines, "ret void", "}"]
        )

    # Values

    def constant(self, number: float, dtype: str = "float32", lanes: int | None = None) -> Value:
        """`number` in every lane. Here and below, `lanes` defaults to what fills a register."""
        type = Type(dtype, lanes or self.lanes_of(dtype))
        text = type.literal(number)
        return Value(self, type, text if type.lanes == 1 else f"splat ({Type(dtype)} {text})", number)

    def zeros(self, dtype: str = "float32", lanes: int | None = None) -> Value:
        return self.constant(0, dtype, lanes)

    def vector(self, numbers: Sequence[float], dtype: str = "float32") -> Value:
        """A constant with one number for each lane."""
        if len(numbers) == 1:
            return self.constant(numbers[0], dtype, 1)
        return Value(self, Type(dtype, len(numbers)), f"<{_elements(numbers, dtype)}>")

    def lanes_of(self, dtype: str) -> int:
        """How many of `dtype` fill a register. Narrow dtypes are computed in 32 bits."""
        return self.target.vector_bytes // max(itemsize(dtype), 4)

    def value(self, operand: Any, type: Type = INDEX) -> Value:
        """A Python number, a scalar or a vector as a value of `type`."""
        if not isinstance(operand, Value):
            return self.constant(operand, type.dtype, type.lanes)
        if operand.dtype != type.dtype or operand.lanes not in (1, type.lanes):
            raise TypeError(f"expected {type}, got {operand.type}")
        return self.splat(operand, type.lanes)

    def unify(self, *operands: Operand) -> list[Value]:
        """`operands` as values of one type. Python numbers alone give int64 or float32 scalars."""
        types = [operand.type for operand in operands if isinstance(operand, Value)]
        if not types:
            types = [Type("float32") if any(isinstance(operand, float) for operand in operands) else INDEX]
        widest = max(types, key=lambda type: type.lanes)
        return [self.value(operand, widest) for operand in operands]

    def splat(self, scalar: Value, lanes: int | None = None) -> Value:
        """`scalar` in every lane."""
        lanes = lanes or self.lanes_of(scalar.dtype)
        if scalar.lanes == lanes:
            return scalar
        if scalar.number is not None:
            return self.constant(scalar.number, scalar.dtype, lanes)
        type = Type(scalar.dtype, lanes)
        return self.shuffle(self.pure(type, f"insertelement {type} poison, {scalar}, i32 0"), [0] * lanes)

    def variable(self, initial: Any) -> Variable[Any]:
        """A variable that starts as `initial`: a value, a pointer or a Python number."""
        if not isinstance(initial, Pointer):
            (initial,) = self.unify(initial)
        return Variable(self._allocate("ptr" if isinstance(initial, Pointer) else str(initial.type)), initial)

    # Arithmetic

    def fma(self, x: Operand, y: Operand, z: Operand) -> Value:
        """`x * y + z`, rounded once."""
        return self.intrinsic("fma", x, y, z)

    def select(self, mask: Value | bool, if_true: Any, if_false: Any) -> Any:
        """Lane by lane, one of two values. A scalar mask also chooses between vectors or pointers."""
        if not isinstance(mask, Value):
            return if_true if mask else if_false
        if isinstance(if_true, Pointer):
            return replace(if_true, name=self.pure(INDEX, f"select {mask}, {if_true}, {if_false}").name)
        x, y = self.unify(if_true, if_false)
        if mask.lanes > 1:
            x, y = self.splat(x, mask.lanes), self.splat(y, mask.lanes)
        return self.pure(x.type, f"select {mask}, {x}, {y}")

    def maximum(self, x: Any, y: Any) -> Any:
        """The larger value; NaN if either is. Two Python numbers give a Python number."""
        return self._extreme(x, y, lambda first, second: first > second)

    def minimum(self, x: Any, y: Any) -> Any:
        """The smaller value; NaN if either is. Two Python numbers give a Python number."""
        return self._extreme(x, y, lambda first, second: first < second)

    def _extreme(self, x: Any, y: Any, beats: Callable[[Any, Any], Any]) -> Any:
        if not isinstance(x, Value) and not isinstance(y, Value):
            return x if beats(x, y) or math.isnan(x) else y
        x, y = self.unify(x, y)
        if y.number is not None:
            x, y = y, x
        # This form is one instruction on x86. It lets a NaN in y through, but not one in x.
        result = self.select(beats(x, y), x, y)
        if not x.type.is_float or (x.number is not None and not math.isnan(x.number)):
            return result
        return self.select(x.is_nan(), x, result)

    # Across lanes

    def shuffle(self, x: Value, picks: Sequence[int], y: Value | None = None) -> Value:
        """A vector whose lane `i` is lane `picks[i]` of `x` followed by `y`."""
        if len(picks) == 1:
            return x[picks[0]] if y is None or picks[0] < x.lanes else y[picks[0] - x.lanes]
        if x.lanes == 1:
            if y is None:
                return self.splat(x, len(picks))
            return self.select(self.vector(picks, "bool"), y, x)
        other = f"{x.type} poison" if y is None else y
        return self.pure(
            Type(x.dtype, len(picks)), f"shufflevector {x}, {other}, {self.vector(picks, 'int32')}"
        )

    def first_lanes(self, count: Index, lanes: int | None = None) -> Value:
        """A mask of the lanes below `count`."""
        positions = range(lanes or self.lanes)
        if isinstance(count, int):
            return self.vector([lane < count for lane in positions], "bool")
        return self.vector(positions, "int32") < count.to("int32")

    def fold(self, x: Value, combine: Callable[[Value, Value], Value]) -> Value:
        """The lanes of `x`, a power of two, combined by halves into a scalar."""
        while x.lanes > 1:
            half = x.lanes // 2
            x = combine(self.shuffle(x, range(half)), self.shuffle(x, range(half, x.lanes)))
        return x

    def sum(self, x: Value) -> Value:
        return self.fold(x, Value.__add__)

    def max(self, x: Value) -> Value:
        return self.fold(x, self.maximum)

    def any(self, mask: Value) -> Value:
        """Whether some lane of `mask` is set."""
        if mask.lanes == 1:
            return mask
        return self.pure(Type("bool"), self._call("i1", f"llvm.vector.reduce.or.{mask.type.suffix}", mask))

    # Memory. Addresses need only the alignment of one element.

    def load(
        self, address: Pointer, count: Index | None = None, *, lanes: int | None = None, fill: float = 0
    ) -> Value:
        """A vector, or a scalar if `lanes` is 1.

        With `count`, only that many elements are read and the other lanes hold `fill`. A count that is a
        Python int makes better code.
        """
        type = Type(address.dtype, lanes or self.lanes_of(address.dtype))
        align = itemsize(type.dtype)
        if count is None or (isinstance(count, int) and count >= type.lanes):
            return self.instruction(type, f"load {type}, {address}, align {align}")
        filler = self.constant(fill, type.dtype, type.lanes)
        if isinstance(count, int) and count <= 0:
            return filler
        mask = self.first_lanes(count, type.lanes)
        function = f"llvm.masked.load.{type.suffix}.p0"
        return self.instruction(type, self._call(type, function, address, f"i32 {align}", mask, filler))

    def broadcast(self, address: Pointer, lanes: int | None = None) -> Value:
        """The element at `address` in every lane."""
        return self.splat(self.load(address, lanes=1), lanes)

    def gather(self, address: Pointer, offsets: Sequence[Index], lanes: int | None = None) -> Value:
        """The elements at `offsets` from `address`, and zeros in any further lanes."""
        result = self.zeros(address.dtype, lanes)
        for lane, offset in enumerate(offsets):
            element = self.load(address + offset, lanes=1)
            if result.lanes == 1:
                return element
            result = self.pure(result.type, f"insertelement {result}, {element}, i32 {lane}")
        return result

    def store(self, address: Pointer, value: Value, count: Index | None = None) -> None:
        """Write `value`, converted to the pointer's dtype; with `count`, only its first lanes."""
        value = value.to(address.dtype)
        align = itemsize(address.dtype)
        if count is None or (isinstance(count, int) and count >= value.lanes):
            self.statement(f"store {value}, {address}, align {align}")
        elif isinstance(count, int) and (count <= 0 or "avx512f" not in self.target.enabled):
            # AVX2's masked store is microcoded on AMD, and NEON has none.
            if count > 0:
                self.store(address, self.shuffle(value, range(count)))
        else:
            mask, function = self.first_lanes(count, value.lanes), f"llvm.masked.store.{value.type.suffix}.p0"
            self.statement(self._call("void", function, value, address, f"i32 {align}", mask))

    def prefetch(self, address: Pointer, *, level: int = 1, write: bool = False) -> None:
        """Ask for the line at `address`, which need not be valid, in the cache of `level`."""
        hints = (f"i32 {int(write)}", f"i32 {4 - level}", "i32 1")
        self.statement(self._call("void", "llvm.prefetch.p0", address, *hints))

    def stack(self, count: int, dtype: str = "float32") -> Pointer:
        """A few kilobytes at most of this thread's own memory, 64-byte aligned."""
        return self._allocate(f"[{count} x {Type(dtype)}]").view(dtype)

    def table(self, numbers: Sequence[float], dtype: str = "float32") -> Pointer:
        """Constants in read-only memory."""
        name, array = f"@{self._fresh()}", f"[{len(numbers)} x {Type(dtype)}]"
        self._globals[f"{name} = private constant {array} [{_elements(numbers, dtype)}], align 64"] = None
        return Pointer(self, dtype, name)

    def _allocate(self, type: str) -> Pointer:
        name = f"%{self._fresh()}"
        self._allocations.append(f"{name} = alloca {type}, align 64")
        return Pointer(self, "int8", name)

    # Control flow. A value made inside a block cannot be used after it: assign it to a variable.

    @contextlib.contextmanager
    def loop(self, start: Index, stop: Index | None = None, step: Index = 1) -> Iterator[Value]:
        """`for i in range(start, stop, step)`, with a positive step."""
        if stop is None:
            start, stop = 0, start
        if (
            isinstance(start, int)
            and isinstance(stop, int)
            and isinstance(step, int)
            and stop - start <= step
        ):
            with self.when(start < stop):
                yield self.value(start)
            return
        counter, label = self.variable(start), self._fresh()
        with self.when(start < stop):
            self.statement(f"br label %{label}\n{label}:")
            index = counter.value
            yield index
            counter.value = following = self.pure(INDEX, f"add nsw {index}, {self.value(step).name}")
            self.statement(f"br {following < stop}, label %{label}, label %{label}.done\n{label}.done:")

    @contextlib.contextmanager
    def when(self, condition: Value | bool, *, rarely: bool = False) -> Iterator[None]:
        """`if condition:`, for a scalar mask. Its `else` is `when(~condition)`."""
        label, test = self._fresh(), self.value(condition, Type("bool"))
        weights = ', !prof !{!"branch_weights", i32 1, i32 2000}' if rarely else ""
        self.statement(f"br {test}, label %{label}, label %{label}.end{weights}\n{label}:")
        self._known.append({})
        yield
        self._known.pop()
        self.statement(f"br label %{label}.end\n{label}.end:")

    def interleave(self, section: Callable[[Item], Result], items: Sequence[Item]) -> list[Result]:
        """`[section(item) for item in items]`, with the sections' instructions taking turns.

        A processor looks only so far ahead, so long dependent chains overlap only if they are written side by
        side. The sections must not depend on each other. Those that branch stay in sequence.
        """
        outer, listings, results = self._lines, [], []
        for item in items:
            self._lines = []
            self._known.append({})
            results.append(section(item))
            self._known.pop()
            listings.append(self._lines)
        self._lines = outer
        if any(line.startswith("br ") for listing in listings for line in listing):
            outer.extend(itertools.chain(*listings))
        else:
            outer.extend(line for turn in itertools.zip_longest(*listings) for line in turn if line)
        return results

    # Threads

    def share(self, count: Index) -> tuple[Value, Value]:
        """The start and stop of this thread's part of `range(count)`. Parts differ by one item at most."""
        return self.thread * count // self.threads, (self.thread + 1) * count // self.threads

    def barrier(self) -> None:
        """Wait until every thread is here, and see what they wrote. All threads must make the same calls."""
        with self.when(self.threads > 1):
            wait = self.instruction(INDEX, "load ptr, ptr %team")
            self.statement(f"call void {wait.name}(ptr %team, i64 %threads)")


def _elements(numbers: Sequence[float], dtype: str) -> str:
    element = Type(dtype)
    return ", ".join(f"{element} {element.literal(number)}" for number in numbers)
