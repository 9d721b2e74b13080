"""Pooling layers, in one, two and three dimensions.

Each spatial length `n` becomes `(n + 2 * padding - pool_size) / strides + 1`, rounded down, or up with
`ceil_mode`. `strides` defaults to `pool_size`. A lone integer stands for every spatial axis.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from .._checks import per_axis
from .._tensors import Namespace, Tensor, operators
from ..block import HybridBlock
from ._convolution import Lengths, check_layout


class _Pooling(HybridBlock):
    def __init__(
        self,
        pool_size: Sequence[int],
        strides: Lengths | None,
        padding: Lengths,
        ceil_mode: bool,
        global_pool: bool,
        pool_type: str,
        layout: str,
        count_include_pad: bool | None = None,
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        rank = len(pool_size)
        check_layout(layout, rank)
        self._kwargs = {
            "kernel": pool_size,
            "stride": pool_size if strides is None else per_axis("strides", strides, rank),
            "pad": per_axis("padding", padding, rank),
            "pooling_convention": "full" if ceil_mode else "valid",
            "pool_type": pool_type,
            "global_pool": global_pool,
            "layout": layout,
        }
        if count_include_pad is not None:
            self._kwargs["count_include_pad"] = count_include_pad

    def _alias(self) -> str:
        return "pool"

    def hybrid_forward(self, F: Namespace, x: Tensor) -> Tensor:
        return operators(F).Pooling(x, name="fwd", **self._kwargs)

    def __repr__(self) -> str:
        settings = self._kwargs
        shown = {"size": settings["kernel"], "stride": settings["stride"], "padding": settings["pad"]}
        shown["ceil_mode"] = settings["pooling_convention"] == "full"
        shown |= {key: settings[key] for key in ("global_pool", "pool_type", "layout")}
        return f"{type(self).__name__}({', '.join(f'{key}={value}' for key, value in shown.items())})"


class MaxPool1D(_Pooling):
    """The largest value in each window of (N, C, W)."""

    def __init__(
        self,
        pool_size: Lengths = 2,
        strides: Lengths | None = None,
        padding: Lengths = 0,
        layout: str = "NCW",
        ceil_mode: bool = False,
        **kwargs: Any,
    ) -> None:
        window = per_axis("pool_size", pool_size, 1)
        super().__init__(window, strides, padding, ceil_mode, False, "max", layout, **kwargs)


class MaxPool2D(_Pooling):
    """The largest value in each window of (N, C, H, W)."""

    def __init__(
        self,
        pool_size: Lengths = (2, 2),
        strides: Lengths | None = None,
        padding: Lengths = 0,
        layout: str = "NCHW",
        ceil_mode: bool = False,
        **kwargs: Any,
    ) -> None:
        window = per_axis("pool_size", pool_size, 2)
        super().__init__(window, strides, padding, ceil_mode, False, "max", layout, **kwargs)


class MaxPool3D(_Pooling):
    """The largest value in each window of (N, C, D, H, W)."""

    def __init__(
        self,
        pool_size: Lengths = (2, 2, 2),
        strides: Lengths | None = None,
        padding: Lengths = 0,
        ceil_mode: bool = False,
        layout: str = "NCDHW",
        **kwargs: Any,
    ) -> None:
        window = per_axis("pool_size", pool_size, 3)
        super().__init__(window, strides, padding, ceil_mode, False, "max", layout, **kwargs)


class AvgPool1D(_Pooling):
    """The mean of each window of (N, C, W). Padding counts as zeros if `count_include_pad`."""

    def __init__(
        self,
        pool_size: Lengths = 2,
        strides: Lengths | None = None,
        padding: Lengths = 0,
        layout: str = "NCW",
        ceil_mode: bool = False,
        count_include_pad: bool = True,
        **kwargs: Any,
    ) -> None:
        window = per_axis("pool_size", pool_size, 1)
        super().__init__(
            window, strides, padding, ceil_mode, False, "avg", layout, count_include_pad, **kwargs
        )


class AvgPool2D(_Pooling):
    """The mean of each window of (N, C, H, W). Padding counts as zeros if `count_include_pad`."""

    def __init__(
        self,
        pool_size: Lengths = (2, 2),
        strides: Lengths | None = None,
        padding: Lengths = 0,
        ceil_mode: bool = False,
        layout: str = "NCHW",
        count_include_pad: bool = True,
        **kwargs: Any,
    ) -> None:
        window = per_axis("pool_size", pool_size, 2)
        super().__init__(
            window, strides, padding, ceil_mode, False, "avg", layout, count_include_pad, **kwargs
        )


class AvgPool3D(_Pooling):
    """The mean of each window of (N, C, D, H, W). Padding counts as zeros if `count_include_pad`."""

    def __init__(
        self,
        pool_size: Lengths = (2, 2, 2),
        strides: Lengths | None = None,
        padding: Lengths = 0,
        ceil_mode: bool = False,
        layout: str = "NCDHW",
        count_include_pad: bool = True,
        **kwargs: Any,
    ) -> None:
        window = per_axis("pool_size", pool_size, 3)
        super().__init__(
            window, strides, padding, ceil_mode, False, "avg", layout, count_include_pad, **kwargs
        )


class GlobalMaxPool1D(_Pooling):
    """The largest value of each channel: (N, C, W) gives (N, C, 1)."""

    def __init__(self, layout: str = "NCW", **kwargs: Any) -> None:
        super().__init__((1,), None, 0, True, True, "max", layout, **kwargs)


class GlobalMaxPool2D(_Pooling):
    """The largest value of each channel: (N, C, H, W) gives (N, C, 1, 1)."""

    def __init__(self, layout: str = "NCHW", **kwargs: Any) -> None:
        super().__init__((1, 1), None, 0, True, True, "max", layout, **kwargs)


class GlobalMaxPool3D(_Pooling):
    """The largest value of each channel: (N, C, D, H, W) gives (N, C, 1, 1, 1)."""

    def __init__(self, layout: str = "NCDHW", **kwargs: Any) -> None:
        super().__init__((1, 1, 1), None, 0, True, True, "max", layout, **kwargs)


class GlobalAvgPool1D(_Pooling):
    """The mean of each channel: (N, C, W) gives (N, C, 1)."""

    def __init__(self, layout: str = "NCW", **kwargs: Any) -> None:
        super().__init__((1,), None, 0, True, True, "avg", layout, **kwargs)


class GlobalAvgPool2D(_Pooling):
    """The mean of each channel: (N, C, H, W) gives (N, C, 1, 1)."""

    def __init__(self, layout: str = "NCHW", **kwargs: Any) -> None:
        super().__init__((1, 1), None, 0, True, True, "avg", layout, **kwargs)


class GlobalAvgPool3D(_Pooling):
    """The mean of each channel: (N, C, D, H, W) gives (N, C, 1, 1, 1)."""

    def __init__(self, layout: str = "NCDHW", **kwargs: Any) -> None:
        super().__init__((1, 1, 1), None, 0, True, True, "avg", layout, **kwargs)
