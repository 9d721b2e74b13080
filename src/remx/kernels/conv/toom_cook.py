"""One-dimensional Winograd transforms: their matrices, from interpolation points, and their vector code."""

from collections.abc import Sequence
from dataclasses import dataclass
from fractions import Fraction
from functools import cache
from math import prod
from typing import TypeAlias

from remx.kernels.values import Value

Matrix: TypeAlias = tuple[tuple[float, ...], ...]

# Points besides 0 and infinity, by transform length. Each is taken with both signs, which halves the
# additions. They are exact in binary, and so are the input and output matrices that follow from them.
# At length 6 these have a quarter of the rounding error of the usual 1 and 2.
_POINTS = {
    4: (Fraction(1),),
    6: (Fraction(11, 16), Fraction(3, 2)),
    8: (Fraction(1, 2), Fraction(1), Fraction(2)),
}
LENGTHS = tuple(_POINTS)


@dataclass(frozen=True)
class Transform:
    """Correlates `length` inputs `d` with `taps` weights `g` as `output @ ((weight @ g) * (input @ d))`."""

    input: Matrix
    weight: Matrix
    output: Matrix

    @property
    def length(self) -> int:
        return len(self.input)

    @property
    def outputs(self) -> int:
        return len(self.output)

    def of_input(self, values: Sequence[Value]) -> list[Value]:
        """`input @ values`. The rows of opposite points differ only in the sign of their odd terms."""
        if self.length == 1:
            return list(values)
        results = [_combine(self.input[0], values)]
        for row in self.input[1:-1:2]:
            point = row[-3]
            even = _combine(row[::2], values[::2])
            odd = _combine([factor / point for factor in row[1::2]], values[1::2])
            results += [_combine((1, factor), (even, odd)) for factor in (point, -point)]
        return [*results, _combine(self.input[-1], values)]

    def of_products(self, values: Sequence[Value]) -> list[Value]:
        """`output @ values`."""
        return _from_points(self.output, values)

    def of_weight(self, values: Sequence[Value]) -> list[Value]:
        """`weight @ values`."""
        return _to_points(self.weight, values)

    def of_output_gradient(self, values: Sequence[Value]) -> list[Value]:
        """`output.T @ values`: the gradient of the products."""
        return _to_points(tuple(zip(*self.output)), values)

    def to_weight_gradient(self, values: Sequence[Value]) -> list[Value]:
        """`weight.T @ values`: the gradient of the taps, from that of the transformed weight."""
        return _from_points(tuple(zip(*self.weight)), values)


def _to_points(matrix: Matrix, values: Sequence[Value]) -> list[Value]:
    """`matrix @ values`, with a row for each point. Opposite points differ in the sign of their odd terms."""
    if len(matrix) == 1:
        return list(values)
    results = [_combine(matrix[0], values)]
    for row in matrix[1:-1:2]:
        even, odd = (_combine(row[start::2], values[start::2]) for start in (0, 1))
        results += [even + odd, even - odd]
    return [*results, _combine(matrix[-1], values)]


def _from_points(matrix: Matrix, values: Sequence[Value]) -> list[Value]:
    """The same with a column for each point. Even rows need sums of opposite points, odd rows differences."""
    if len(values) == 1:
        return list(values)
    pairs = list(zip(values[1:-1:2], values[2::2]))
    folded = [x + y for x, y in pairs], [x - y for x, y in pairs]
    return [
        _combine((row[0], *row[1:-1:2], row[-1]), (values[0], *folded[power % 2], values[-1]))
        for power, row in enumerate(matrix)
    ]


def _combine(factors: Sequence[float], values: Sequence[Value]) -> Value:
    """The sum of each factor times its value, leaving out zeros and starting from a factor of 1."""
    terms = [(factor, value) for factor, value in zip(factors, values, strict=True) if factor]
    (factor, total), *rest = sorted(terms, key=lambda term: term[0] != 1)
    if factor != 1:
        total *= factor
    for factor, value in rest:
        if abs(factor) == 1:
            total = total + value if factor > 0 else total - value
        else:
            total = value.builder.fma(value, factor, total)
    return total


def _polynomial(roots: list[Fraction], size: int) -> tuple[float, ...]:
    """The first `size` coefficients of the monic polynomial with these roots, constant term first."""
    coefficients = [Fraction(1)] + [Fraction(0)] * (size - 1)
    for root in roots:
        coefficients = [low - root * same for low, same in zip([Fraction(0), *coefficients], coefficients)]
    return tuple(map(float, coefficients))


@cache
def transform(length: int, taps: int) -> Transform:
    """The transform that gives `length - taps + 1` outputs for `length` products."""
    if length == 1:
        return Transform(((1.0,),), ((1.0,),), ((1.0,),))
    points = [Fraction(0), *(sign * point for point in _POINTS[length] for sign in (1, -1))]
    others = [[other for other in points if other != point] for point in points]
    outputs = length - taps + 1
    weight = [
        tuple(float(point**tap / prod(point - other for other in rest)) for tap in range(taps))
        for point, rest in zip(points, others)
    ]
    return Transform(
        input=tuple(_polynomial(roots, length) for roots in (*others, points)),
        weight=(*weight, tuple(float(tap == taps - 1) for tap in range(taps))),
        output=tuple(
            (*(float(point**power) for point in points), float(power == outputs - 1))
            for power in range(outputs)
        ),
    )
