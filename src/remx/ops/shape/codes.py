"""New shapes that are written in terms of the old one, in the notations of `nd.reshape` and `npx.reshape`."""

from dataclasses import dataclass
from typing import TypeAlias

from remx.core.shapes import product
from remx.registry import Ints, require

Sizes: TypeAlias = tuple[int | None, ...]

LEFT_OVER = -1  # in both notations


@dataclass(frozen=True)
class Notation:
    """The number that stands for each instruction. Any other is a size, or `LEFT_OVER`."""

    keep: int
    keep_all: int
    merge: int
    split: int  # the lowest
    drop: int | None = None

    def decode(self, dims: Sizes, codes: Ints, reverse: bool = False) -> Sizes:
        """The shape that `codes` make of `dims`. With `reverse`, both are read from the right."""
        if reverse:
            return self.decode(dims[::-1], codes[::-1])[::-1]
        sizes: list[int | None] = []
        left_over, pending, axis = None, list(codes), 0
        while pending:
            code = pending.pop(0)
            require(
                code >= self.split, f"{code} is neither a size nor a code, of which {self.split} is the last"
            )
            used = {self.merge: 2, self.keep_all: len(dims[axis:])}.get(code, 1)
            taken = dims[axis : axis + used]
            axis += used
            if code == LEFT_OVER:
                require(left_over is None, "only one size can be -1")
                left_over = len(sizes)
                sizes.append(1)
                continue
            if code >= 0 and code != self.keep:
                sizes.append(code)
                continue
            require(
                len(taken) == used, f"the code {code} reads past the last of the {len(dims)} axes of data"
            )
            if code == self.split:
                sizes += _split(taken[0], tuple(pending[:2]), code)
                del pending[:2]
            elif code == self.drop:
                require(
                    taken[0] in (1, None), f"the code {code} drops an axis of size 1, not of size {taken[0]}"
                )
            else:
                sizes += [product(taken)] if code == self.merge else taken
        if left_over is not None:
            # The classic notation settles on 0 there.
            require(
                self.keep == 0 or product(sizes) != 0, f"-1 beside a size of 0 could be anything, in {codes}"
            )
            sizes[left_over] = missing_size(product(dims), product(sizes))
        return tuple(sizes)


CLASSIC = Notation(keep=0, keep_all=-2, merge=-3, split=-4)
NUMPY = Notation(keep=-2, drop=-3, keep_all=-4, merge=-5, split=-6)


def missing_size(total: int | None, part: int | None) -> int | None:
    """The size that makes `part` elements up to `total`."""
    if total is None or part is None:
        return None
    return total // part if part else 0


def _split(size: int | None, parts: Ints, code: int) -> list[int | None]:
    require(
        len(parts) == 2 and parts != (LEFT_OVER, LEFT_OVER) and min(parts) >= LEFT_OVER,
        f"{code} must be followed by two sizes, at most one of them -1, but is followed by {parts}",
    )
    sizes = [missing_size(size, max(parts)) if part == LEFT_OVER else part for part in parts]
    require(size is None or product(sizes) == size, f"an axis of size {size} cannot be split into {parts}")
    return sizes
