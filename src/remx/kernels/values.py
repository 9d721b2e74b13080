"""The values that generated code computes with. Their operators emit instructions."""

from __future__ import annotations

import math
import struct
from dataclasses import dataclass
from typing import TYPE_CHECKING, TypeAlias

if TYPE_CHECKING:
    from remx.kernels.builder import Builder

_ELEMENTS = {
    "float16": ("half", 16),
    "bfloat16": ("bfloat", 16),  # only to pass bits to an intrinsic
    "float32": ("float", 32),
    "float64": ("double", 64),
    "bool": ("i1", 1),
    **{f"int{bits}": (f"i{bits}", bits) for bits in (8, 16, 32, 64)},
}

Operand: TypeAlias = "Value | float"
Index: TypeAlias = "Value | int"


def itemsize(dtype: str) -> int:
    """The bytes in one element of `dtype`."""
    return _ELEMENTS[dtype][1] // 8


@dataclass(frozen=True, slots=True)
class Type:
    """A scalar (one lane) or a vector of `dtype`. A mask has the dtype "bool"."""

    dtype: str
    lanes: int = 1

    @property
    def is_float(self) -> bool:
        return self.dtype[0] == "f"

    @property
    def bits(self) -> int:
        return _ELEMENTS[self.dtype][1]

    @property
    def suffix(self) -> str:
        """The type as the names of LLVM's intrinsics spell it."""
        element = f"{'f' if self.is_float else 'i'}{self.bits}"
        return element if self.lanes == 1 else f"v{self.lanes}{element}"

    def __str__(self) -> str:
        element = _ELEMENTS[self.dtype][0]
        return element if self.lanes == 1 else f"<{self.lanes} x {element}>"

    def literal(self, number: float) -> str:
        """`number`, rounded to one element, in LLVM's notation."""
        if not self.is_float:
            if number != int(number):
                raise TypeError(f"{number} is not a value of {self.dtype}")
            return str(int(number))
        code = {16: "<e", 32: "<f", 64: "<d"}[self.bits]
        try:
            (number,) = struct.unpack(code, struct.pack(code, float(number)))
        except OverflowError:
            number = math.inf if number > 0 else -math.inf
        return "0x" + struct.pack(">d", number).hex()


INDEX = Type("int64")


class Value:
    """A number, a vector or a mask in generated code.

    Python numbers take the other operand's type, and a scalar is broadcast against a vector. Integers are
    signed; `//` and `%` round as Python's do, and need a positive divisor. Floats follow IEEE 754:
    `x * y + z` rounds twice.
    """

    __slots__ = ("builder", "name", "number", "type")

    def __init__(self, builder: Builder, type: Type, name: str, number: float | None = None) -> None:
        self.builder = builder
        self.type = type
        self.name = name
        self.number = number  # What every lane holds, if that is known.

    @property
    def dtype(self) -> str:
        return self.type.dtype

    @property
    def lanes(self) -> int:
        return self.type.lanes

    def __str__(self) -> str:
        return f"{self.type} {self.name}"

    def __bool__(self) -> bool:
        raise TypeError("this value is known only when the kernel runs; use Builder.when or Builder.select")

    def like(self, number: float) -> Value:
        """A constant of this value's type."""
        return self.builder.constant(number, self.dtype, self.lanes)

    def _binary(self, on_floats: str, on_ints: str, left: Operand, right: Operand) -> Value:
        x, y = self.builder.unify(left, right)
        opcode = on_floats if x.type.is_float else on_ints
        if not opcode:
            raise TypeError(f"{on_floats or on_ints} is not defined on {x.dtype}")
        if opcode in ("add", "mul") and x.number is not None:
            x, y = y, x
        if (opcode, y.number) in (("add", 0), ("sub", 0), ("mul", 1), ("ashr", 0)):
            return x
        return self.builder.pure(x.type, f"{opcode} {x}, {y.name}")

    def _compare(self, on_floats: str, on_ints: str, other: Operand) -> Value:
        x, y = self.builder.unify(self, other)
        test = f"fcmp {on_floats}" if x.type.is_float else f"icmp {on_ints}"
        return self.builder.pure(Type("bool", x.lanes), f"{test} {x}, {y.name}")

    def __add__(self, other: Operand) -> Value:
        return self._binary("fadd", "add", self, other)

    def __sub__(self, other: Operand) -> Value:
        return self._binary("fsub", "sub", self, other)

    def __rsub__(self, other: float) -> Value:
        return self._binary("fsub", "sub", other, self)

    def __mul__(self, other: Operand) -> Value:
        return self._binary("fmul", "mul", self, other)

    def __truediv__(self, other: Operand) -> Value:
        return self._binary("fdiv", "", self, other)

    def __rtruediv__(self, other: float) -> Value:
        return self._binary("fdiv", "", other, self)

    def __floordiv__(self, other: Index) -> Value:
        if isinstance(other, int) and other.bit_count() == 1:
            return self >> (other.bit_length() - 1)
        sign = self >> (self.type.bits - 1)
        return self._binary("", "udiv", self ^ sign, other) ^ sign

    def __rfloordiv__(self, other: int) -> Value:
        return self.like(other) // self

    def __mod__(self, other: Index) -> Value:
        return self - self // other * other

    def __rmod__(self, other: int) -> Value:
        return self.like(other) % self

    def __and__(self, other: Index) -> Value:
        return self._binary("", "and", self, other)

    def __or__(self, other: Index) -> Value:
        return self._binary("", "or", self, other)

    def __xor__(self, other: Index) -> Value:
        return self._binary("", "xor", self, other)

    def __lshift__(self, other: Index) -> Value:
        return self._binary("", "shl", self, other)

    def __rshift__(self, other: Index) -> Value:
        return self._binary("", "ashr", self, other)

    def shift_in_zeros(self, count: Index) -> Value:
        """A right shift that treats the value as unsigned."""
        return self._binary("", "lshr", self, count)

    __radd__, __rmul__, __rand__, __ror__, __rxor__ = __add__, __mul__, __and__, __or__, __xor__

    def __invert__(self) -> Value:
        return self ^ -1

    def __neg__(self) -> Value:
        return self.builder.pure(self.type, f"fneg {self}") if self.type.is_float else 0 - self

    def __abs__(self) -> Value:
        if self.type.is_float:
            return self.builder.intrinsic("fabs", self)
        return self.builder.select(self < 0, -self, self)

    def __lt__(self, other: Operand) -> Value:
        return self._compare("olt", "slt", other)

    def __le__(self, other: Operand) -> Value:
        return self._compare("ole", "sle", other)

    def __gt__(self, other: Operand) -> Value:
        return self._compare("ogt", "sgt", other)

    def __ge__(self, other: Operand) -> Value:
        return self._compare("oge", "sge", other)

    def __eq__(self, other: Operand) -> Value:  # type: ignore[override]
        return self._compare("oeq", "eq", other)

    def __ne__(self, other: Operand) -> Value:  # type: ignore[override]
        return self._compare("une", "ne", other)

    def is_nan(self) -> Value:
        return self._compare("uno", "", 0)

    def __getitem__(self, lane: int) -> Value:
        """One lane, as a scalar."""
        if not 0 <= lane < self.lanes:
            raise IndexError(f"lane {lane} of {self.type}")
        if self.lanes == 1:
            return self
        return self.builder.pure(Type(self.dtype), f"extractelement {self}, i32 {lane}")

    def to(self, dtype: str) -> Value:
        """The same number as another dtype. Floats become integers by truncation, and must be in range."""
        old, new = self.type, Type(dtype, self.lanes)
        if old == new:
            return self
        if "float16" in (old.dtype, dtype) and "float32" not in (old.dtype, dtype):
            # Processors convert float16 to and from float32 only, and ATen takes the same two steps.
            return self.to("float32").to(dtype)
        if dtype == "bool":
            return self != 0
        if old.dtype == "bool":
            opcode = "uitofp" if new.is_float else "zext"
        elif old.is_float != new.is_float:
            opcode = "fptosi" if old.is_float else "sitofp"
        elif old.is_float:
            opcode = "fpext" if new.bits > old.bits else "fptrunc"
        else:
            opcode = "sext" if new.bits > old.bits else "trunc"
        return self.builder.pure(new, f"{opcode} {self} to {new}")

    def view(self, dtype: str) -> Value:
        """The same bits as another dtype. The number of lanes changes if the element size does."""
        new = Type(dtype, self.lanes * self.type.bits // Type(dtype).bits)
        return self.builder.pure(new, f"bitcast {self} to {new}")


@dataclass(frozen=True, slots=True)
class Pointer:
    """The address of elements of `dtype`. Adding an integer moves it by that many elements."""

    builder: Builder
    dtype: str
    name: str

    def __str__(self) -> str:
        return f"ptr {self.name}"

    def __add__(self, offset: Index) -> Pointer:
        if isinstance(offset, int) and offset == 0:
            return self
        step = self.builder.value(offset, INDEX)
        moved = self.builder.pure(INDEX, f"getelementptr {Type(self.dtype)}, {self}, {step}")
        return Pointer(self.builder, self.dtype, moved.name)

    def __sub__(self, offset: Index) -> Pointer:
        return self + -offset

    def view(self, dtype: str) -> Pointer:
        """The same address, pointing to another dtype."""
        return Pointer(self.builder, dtype, self.name)
