"""The table that `Block.summary` prints."""

from __future__ import annotations

from contextlib import ExitStack
from typing import TYPE_CHECKING, Any

from .._expect import expect
from ..ndarray import NDArray
from ._parameter import Parameter

if TYPE_CHECKING:
    from ._block import Block

_WIDTH = 80


def print_summary(network: Block, inputs: tuple[Any, ...]) -> None:
    """Run `network` once, and print a row for each layer as it finishes."""
    rows = [("Input", _shapes(inputs), 0)]
    uses: list[Parameter] = []

    def record(block: Block, _: Any, outputs: Any) -> None:
        parameters = [item for item in block.params.values() if item._data is not None]
        uses.extend(parameters)
        rows.append((f"{type(block).__name__}-{len(rows)}", _shapes(outputs), _count(parameters)))

    blocks: list[Block] = []
    network.apply(blocks.append)
    with ExitStack() as hooks:
        for block in blocks:
            expect(not getattr(block, "_active", False), f"Call summary before hybridizing '{block.name}'.")
            if block._has_summary_row:
                hooks.enter_context(block.register_forward_hook(record))
        network(*inputs)

    total, unique = _count(uses), _count(list(set(uses)))
    trainable = _count([parameter for parameter in uses if parameter.grad_req != "null"])
    lines = [
        "-" * _WIDTH,
        _row("Layer (type)", "Output Shape", "Param #"),
        "=" * _WIDTH,
        *(_row(*row) for row in rows),
        "=" * _WIDTH,
        "Parameters in forward computation graph, duplicate included",
        f"   Total params: {total}",
        f"   Trainable params: {trainable}",
        f"   Non-trainable params: {total - trainable}",
        f"Shared params in forward computation graph: {total - unique}",
        f"Unique parameters in model: {unique}",
        "-" * _WIDTH,
    ]
    print("\n".join(lines))


def _row(layer: str, shape: str, count: int | str) -> str:
    return f"{layer:>20}  {shape:>42} {count:>15}"


def _count(parameters: list[Parameter]) -> int:
    return sum(parameter._data[0].size for parameter in parameters)


def _shapes(value: Any) -> str:
    def describe(item: Any) -> Any:
        if isinstance(item, list | tuple):
            return [describe(part) for part in item]
        return item.shape if isinstance(item, NDArray) else item

    text = str(describe(value))
    return text[1:-1] if isinstance(value, list | tuple) else text
