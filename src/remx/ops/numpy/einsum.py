"""Products and sums written in Einstein's notation."""

import re
from collections.abc import Sequence
from functools import partial

import torch
from torch import Tensor

from remx.core.shapes import broadcast
from remx.ops.numpy.product import summed_products
from remx.ops.numpy.promotion import promoting
from remx.registry import NUMBERS, Attrs, Positive, Shape, op, require

_TERM = re.compile(r"([a-zA-Z]*)(\.\.\.)?([a-zA-Z]*)")


@op("_npi_einsum", dtypes=promoting(NUMBERS), count="num_args")
def einsum(*data: Tensor, num_args: Positive, subscripts: str = "", optimize: int = 0) -> Tensor:
    """The product of the inputs, summed over the letters that the result lacks: "ij,jk->ik" is `dot`.

    Without "->" the result has the letters that come once, in alphabetical order. "..." stands for further
    axes, which broadcast. The inputs are always multiplied in pairs, whatever `optimize` says.
    """
    return summed_products(partial(torch.einsum, subscripts.replace(" ", "")), *data)


def _parts(term: str) -> tuple[str, bool, str]:
    """The letters before an ellipsis, whether there is one, and the letters after it."""
    match = _TERM.fullmatch(term)
    require(match, f"{term!r} must be letters and at most one '...'")
    assert match is not None
    return match[1], bool(match[2]), match[3]


@einsum.output_shape
def _(data: Sequence[Shape], attrs: Attrs) -> Shape:
    given, arrow, wanted = attrs.subscripts.replace(" ", "").partition("->")
    terms = given.split(",")
    require(len(terms) == len(data), f"{attrs.subscripts!r} names {len(terms)} inputs, but got {len(data)}")
    sizes: dict[str, int] = {}
    further = []
    for term, shape in zip(terms, data):
        before, ellipsis, after = _parts(term)
        end = len(shape) - len(after)
        require(
            end >= len(before) if ellipsis else end == len(before), f"{term!r} does not fit shape {shape}"
        )
        further.append(shape[len(before) : end])
        for letter, size in zip(before + after, shape[: len(before)] + shape[end:]):
            if sizes.setdefault(letter, size) == 1:
                sizes[letter] = size
            require(size in (1, sizes[letter]), f"{letter!r} has the sizes {sizes[letter]} and {size}")
    middle = tuple(size or 0 for size in broadcast(*further) or ())
    if not arrow:
        wanted = "..." + "".join(letter for letter in sorted(sizes) if given.count(letter) == 1)
    before, ellipsis, after = _parts(wanted)
    letters = before + after
    require(ellipsis or not middle, f"the result {wanted!r} needs a '...' for the further axes {middle}")
    require(
        len(set(letters) & sizes.keys()) == len(letters),
        f"the result {wanted!r} must use each letter once, and only letters of the inputs",
    )
    return (*map(sizes.__getitem__, before), *middle, *map(sizes.__getitem__, after))
