"""The one helper that MXNet kept beside its operators' examples."""

from typing import Any


class SymbolDoc:
    @staticmethod
    def get_output_shape(sym: Any, **input_shapes: Any) -> dict[str, tuple[int, ...]]:
        """The shape of each output, by name."""
        return dict(zip(sym.list_outputs(), sym.infer_shape(**input_shapes)[1]))
