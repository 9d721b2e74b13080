"""Formulas of the scalar language as CUDA C. It needs no header, and with a few macros it is also C++."""

import hashlib
import math
import struct
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from remx.core.shapes import Shape
from remx.scalar.expr import Expr, postorder

# `x * y + z` must round twice, as it does unfused.
OPTIONS = ("--fmad=false",)

_PRELUDE = r"""
#ifdef __CUDACC__
__device__ inline float from_half(unsigned short bits) {
    float x;
    asm("cvt.f32.f16 %0, %1;" : "=f"(x) : "h"(bits));
    return x;
}
__device__ inline unsigned short to_half(float x) {
    unsigned short bits;
    asm("cvt.rn.f16.f32 %0, %1;" : "=h"(bits) : "f"(x));
    return bits;
}
#endif

template <typename T> __device__ inline T with_sign_of(T divisor, T rest) {
    return rest != 0 && (rest < 0) != (divisor < 0) ? rest + divisor : rest;
}

__device__ inline float round_bfloat16(float x) {
    const unsigned bits = __float_as_uint(x);
    return x != x ? x : __uint_as_float((bits + 0x7fff + (bits >> 16 & 1)) & 0xffff0000);
}

__device__ inline double digamma(double x) {
    const double pi = 3.141592653589793;
    double sum = 0;
    if (x == 0) return -1 / x;
    if (x < 0) {
        if (x == floor(x)) return __longlong_as_double(0x7ff8000000000000LL);
        sum = -pi / tan(pi * (x - rint(x)));
        x = 1 - x;
    }
    for (; x < 16; x += 1) sum -= 1 / x;
    const double r = 1 / (x * x);
    const double tail = 1.0 / 12 - r * (1.0 / 120 - r * (1.0 / 252 - r * (1.0 / 240 - r / 132)));
    return sum + log(x) - 0.5 / x - r * tail;
}
"""

_LIBRARY = (
    "floor", "ceil", "trunc", "sqrt", "exp", "expm1", "log", "log1p", "log2", "log10", "sin", "cos", "tan",
    "asin", "acos", "atan", "sinh", "cosh", "tanh", "asinh", "acosh", "atanh", "erf", "erfc", "erfinv",
    "lgamma",
)  # fmt: skip
_INFIX = {
    "add": "+", "sub": "-", "mul": "*", "div": "/", "lt": "<", "le": "<=", "eq": "==", "ne": "!=",
    "and": "&&", "or": "||",
}  # fmt: skip

# {f} is the suffix of the library's float32 functions, or nothing.
_RULES: Mapping[str, str] = {
    **{name: name + "{f}({0})" for name in _LIBRARY},
    **{name: name + "{f}({0}, {1})" for name in ("pow", "hypot", "atan2", "copysign")},
    **{name: f"{{0}} {symbol} {{1}}" for name, symbol in _INFIX.items()},
    "neg": "-{0}",
    "not": "!{0}",
    "abs": "fabs{f}({0})",
    "mod": "with_sign_of({1}, fmod{f}({0}, {1}))",
    # fmax and fmin would drop a NaN.
    "maximum": "{0} > {1} || {0} != {0} ? {0} : {1}",
    "minimum": "{0} < {1} || {0} != {0} ? {0} : {1}",
    "select": "{0} ? {1} : {2}",
    "sigmoid": "1 / (1 + exp{f}(-{0}))",
    "digamma": "digamma({0})",
    "round_bfloat16": "round_bfloat16({0})",
    "round_half": "from_half(to_half({0}))",
}
SUPPORTED = frozenset(_RULES)

NUMBER = "number"  # in place of a dtype: an input that is one float64, passed by value
_STORED = {"float16": "unsigned short", "float32": "float", "float64": "double"}

# For each input, the axes of the result along which it varies. Along the others it is repeated.
Pattern = tuple[tuple[bool, ...], ...]


def collapse(shape: Shape, inputs: Sequence[Shape]) -> tuple[Shape, Pattern]:
    """`shape` with as few axes as tell how `inputs` are broadcast to it, so that many shapes share code."""
    padded = [(1,) * (len(shape) - len(own)) + tuple(own) for own in inputs]
    sizes: list[int] = []
    columns: list[tuple[bool, ...]] = []
    for axis, size in enumerate(shape):
        column = tuple(own[axis] != 1 for own in padded)
        if size == 1:
            continue
        if columns and columns[-1] == column:
            sizes[-1] *= size
        else:
            sizes.append(size)
            columns.append(column)
    return tuple(sizes or [1]), tuple(zip(*columns or [(True,) * len(inputs)]))


@dataclass(frozen=True, eq=False)
class Region:
    """A kernel that computes `exprs` for each element of contiguous arrays.

    Its arguments are the inputs, the outputs, and then the collapsed sizes as 64-bit integers.
    """

    exprs: tuple[Expr, ...]
    inputs: tuple[str, ...]  # dtypes
    outputs: tuple[str, ...]
    pattern: Pattern
    huge: bool = False  # 32 bits cannot count its elements; a GPU divides 64-bit integers slowly

    @property
    def rank(self) -> int:
        return len(self.pattern[0]) if self.pattern else 1

    @cached_property
    def name(self) -> str:
        """Equal for regions with equal code."""
        return "region_" + hashlib.blake2b(self._definition.encode(), digest_size=10).hexdigest()

    @property
    def source(self) -> str:
        return f'extern "C" __global__ void {self.name}{self._definition}'

    @cached_property
    def _definition(self) -> str:
        index = "unsigned long long" if self.huge else "unsigned"
        parameters = [
            *(
                f"double in{i}" if dtype == NUMBER else f"const {_STORED[dtype]}* __restrict__ in{i}"
                for i, dtype in enumerate(self.inputs)
            ),
            *(f"{_STORED[dtype]}* __restrict__ out{i}" for i, dtype in enumerate(self.outputs)),
            *(f"long long size{axis}" for axis in range(self.rank)),
        ]
        lines = [
            f"({', '.join(parameters)}) {{",
            f"    typedef {index} index;",
            f"    const index count = {' * '.join(f'size{axis}' for axis in range(self.rank))};",
            "    const index step = (index)gridDim.x * blockDim.x;",
            "    for (index i = (index)blockIdx.x * blockDim.x + threadIdx.x; i < count; i += step) {",
            *(f"        {line}" for line in self._statements()),
            "    }",
            "}",
        ]
        return "\n".join(lines)

    def _statements(self) -> Iterable[str]:
        real, suffix = ("double", "") if self.outputs[0] == "float64" else ("float", "f")
        names: dict[Expr, str] = {}
        for node in postorder(self.exprs):
            if node.op == "input":
                text = self._read(int(node.value))
            elif node.op == "const":
                text = _literal(node.value, real)
            else:
                text = _RULES[node.op].format(*(names[arg] for arg in node.args), f=suffix)
            names[node] = f"t{len(names)}"
            yield f"const {'bool' if node.is_mask else real} {names[node]} = {text};"
        for position, (root, dtype) in enumerate(zip(self.exprs, self.outputs)):
            yield f"out{position}[i] = {f'to_half({names[root]})' if dtype == 'float16' else names[root]};"

    def _read(self, position: int) -> str:
        if self.inputs[position] == NUMBER:
            return f"in{position}"
        element = f"in{position}[{_offset(self.pattern[position])}]"
        return f"from_half({element})" if self.inputs[position] == "float16" else element


def translation_unit(regions: Iterable[Region]) -> str:
    return "\n".join([_PRELUDE, *{region.name: region.source for region in regions}.values(), ""])


def _offset(varies: Sequence[bool]) -> str:
    """Where an input holds the value for element `i` of the result."""
    if all(varies):
        return "i"
    offset = "0"
    for axis in (axis for axis, own in enumerate(varies) if own):
        inner = "".join(f" / (index)size{later}" for later in range(axis + 1, len(varies)))
        coordinate = f"i{inner} % (index)size{axis}"
        offset = coordinate if offset == "0" else f"({offset}) * (index)size{axis} + {coordinate}"
    return offset


def _literal(value: float, real: str) -> str:
    with np.errstate(over="ignore"):
        value = float(np.float32(value) if real == "float" else value)
    if math.isfinite(value):
        return repr(value)
    return f"__longlong_as_double({struct.unpack('<q', struct.pack('<d', value))[0]}LL)"
