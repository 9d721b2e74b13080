"""Normalizations of each sample by its own statistics."""

from typing import Any

import numpy as np

from remx.cases.model import Sample, Shape, case, fixed, positive, sample, values

OVERFLOW = "On values near 1e20 MXNet's float32 squares overflow, giving 0 or NaN; remx normalizes them."


def _huge(shape: Shape, *others: Shape, **attrs: Any) -> Sample:
    return sample(values(*shape, low=-3e20, high=3e20), *others, **attrs).but(
        dtypes=["float32"], differs=OVERFLOW
    )


def _standardized(x: Any, axis: int, eps: float) -> Any:
    mean, deviation = x.mean(axis, keepdims=True), np.sqrt(x.var(axis, keepdims=True) + eps)
    return (x - mean) / deviation, mean, deviation


def _layer_norm(
    x: Any, gamma: Any, beta: Any, *, axis: int = -1, eps: float = 1e-5, output_mean_var: bool = False
) -> Any:
    y, *extra = _standardized(x, axis, eps)
    y = np.moveaxis(np.moveaxis(y, axis, -1) * gamma + beta, -1, axis)
    return (y, *extra) if output_mean_var else y


case(
    "LayerNorm",
    _layer_norm,
    samples=[
        sample((2, 2, 5), (5,), (5,)),
        sample((2, 4, 3), (4,), (4,), axis=1, eps=0.1),
        sample((3,), (3,), (3,), axis=0),
        sample((3, 2, 2), (3,), (3,), axis=-3, output_mean_var=True).but(gradient=False),
        sample((0, 3), (3,), (3,)),
        sample(positive(1, 3000), (3000,), (3000,)),
        _huge((2, 4), (4,), (4,)),
    ],
    refused=[sample((2, 3), (2,), (3,)), sample((2, 3), (3,), (3,), axis=2)],
)


def _group_norm(
    x: Any, gamma: Any, beta: Any, *, num_groups: int = 1, eps: float = 1e-5, output_mean_var: bool = False
) -> Any:
    size = int(np.prod(x.shape[1:]))
    y, mean, deviation = _standardized(x.reshape(len(x), num_groups, size // num_groups), 2, eps)
    y = (y.reshape(len(x), len(gamma), size // len(gamma)) * gamma[:, None] + beta[:, None]).reshape(x.shape)
    return (y, mean[..., 0], deviation[..., 0]) if output_mean_var else y


case(
    "GroupNorm",
    _group_norm,
    samples=[
        sample((2, 4, 3), (2,), (2,), num_groups=2),
        sample((1, 2, 2, 2), (1,), (1,), eps=0.1),
        sample((2, 4, 2), (2,), (2,), num_groups=2, output_mean_var=True).but(gradient=False),
        sample((2, 4, 3), (4,), (4,), num_groups=2).but(
            differs="MXNet 1.9.1 takes one gamma and beta per group; remx also takes one per channel."
        ),
        sample((0, 2, 3), (2,), (2,), num_groups=2),
        _huge((1, 2, 3), (1,), (1,)),
    ],
    refused=[
        sample((2, 4, 3), (4,), (4,), num_groups=0),
        sample((2, 4, 3), (3,), (3,), num_groups=3),
        sample((2, 4, 3), (2,), (4,), num_groups=2),
        sample((2, 4), (1,), (1,)),
    ],
)
case(
    "InstanceNorm",
    lambda x, gamma, beta, eps=1e-3: _group_norm(x, gamma, beta, num_groups=x.shape[1], eps=eps),
    samples=[
        sample((2, 3, 4), (3,), (3,)),
        sample((1, 2, 2, 3), (2,), (2,), eps=0.1),
        sample((2, 2, 1), (2,), (2,)),
        sample((0, 2, 3), (2,), (2,)),
        _huge((1, 2, 4), (2,), (2,)),
    ],
    refused=[sample((2, 3), (3,), (3,)), sample((2, 3, 4), (4,), (3,))],
)


def _l2_normalization(x: Any, *, eps: float = 1e-10, mode: str = "instance") -> Any:
    axes = (1,) if mode == "channel" else tuple(range(1 if mode == "instance" else 2, x.ndim))
    return x / np.sqrt((x * x).sum(axes, keepdims=True) + eps)


case(
    "L2Normalization",
    _l2_normalization,
    samples=[
        *(sample((2, 3, 2, 2), mode=mode) for mode in ("instance", "channel", "spatial")),
        sample((3,), eps=0.5),
        sample((0, 3)),
        sample(fixed([[0, 0], [300, 400]])).but(
            gradient=False,
            differs="In float16 MXNet gives NaN for zeros and 0 above 255; remx computes in float32.",
        ),
        _huge((2, 3)),
    ],
    refused=[sample((2, 3), mode="spatial"), sample((3,), mode="channel"), sample((2, 3), mode="row")],
)


def _local_response_norm(
    x: Any, *, alpha: float = 1e-4, beta: float = 0.75, knorm: float = 2, nsize: int
) -> Any:
    channels = np.arange(x.shape[1])
    near = np.abs(channels[:, None] - channels) <= nsize // 2
    return x / (knorm + alpha / nsize * np.einsum("cd,ndhw->nchw", near, x * x)) ** beta


case(
    "LRN",
    _local_response_norm,
    samples=[
        sample((2, 5, 1, 2), nsize=3, alpha=2, beta=0.6, knorm=1),
        sample(values(1, 4, 2, 1, low=-50, high=50), nsize=5),
        sample((1, 2, 1, 2), nsize=9, alpha=3),
        sample((0, 2, 1, 2), nsize=1),
        _huge((1, 3, 1, 2), nsize=3, beta=0.5),
    ],
    refused=[sample((1, 4, 2), nsize=3), sample((1, 4, 2, 2), nsize=2), sample((1, 4, 2, 2))],
)
