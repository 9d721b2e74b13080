"""Layers that compute `gamma * (x - mean) / sqrt(variance + epsilon) + beta`, each over different axes.

`scale=False` freezes gamma and `center=False` freezes beta. `in_channels=0` takes their length from the
first input.
"""

from __future__ import annotations

import warnings
from typing import Any

from remx.core import api, dtypes

from ..._expect import expect
from ..._keywords import in_api_2
from ...context import num_gpus
from ...ndarray import NDArray
from .._tensors import Namespace, Tensor, operators
from ..block import HybridBlock
from ..parameter import Parameter, ParameterDict


class _Normalization(HybridBlock):
    _kwargs: dict[str, Any]

    def _vector(self, name: str, length: int, init: Any, learned: bool, **options: Any) -> Parameter:
        grad_req = "write" if learned else "null"
        return self.params.get(
            name, grad_req=grad_req, shape=(length,), init=init, allow_deferred_init=True, **options
        )

    def _describe(self, **extra: Any) -> str:
        settings = ", ".join(f"{key}={value!r}" for key, value in (self._kwargs | extra).items())
        return f"{type(self).__name__}({settings})"


class _BatchNorm(_Normalization):
    gamma: Parameter
    beta: Parameter
    running_mean: Parameter
    running_var: Parameter

    def __init__(
        self,
        axis: int = 1,
        momentum: float = 0.9,
        epsilon: float = 1e-5,
        center: bool = True,
        scale: bool = True,
        use_global_stats: bool = False,
        fuse_relu: bool = False,
        beta_initializer: Any = "zeros",
        gamma_initializer: Any = "ones",
        running_mean_initializer: Any = "zeros",
        running_variance_initializer: Any = "ones",
        in_channels: int = 0,
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        self._kwargs = {"axis": axis, "eps": epsilon, "momentum": momentum}
        self._kwargs |= {"fix_gamma": not scale, "use_global_stats": use_global_stats}
        self.fuse_relu = fuse_relu
        if in_channels:
            self.in_channels = in_channels
        for name, init, learned in (
            ("gamma", gamma_initializer, scale),
            ("beta", beta_initializer, center),
            ("running_mean", running_mean_initializer, False),
            ("running_var", running_variance_initializer, False),
        ):
            setattr(self, name, self._vector(name, in_channels, init, learned, differentiable=learned))

    def cast(self, dtype: Any) -> None:
        """Convert the parameters to `dtype`. For 16-bit inputs they are float32."""
        super().cast(dtypes.scalar_type(dtypes.widened(dtypes.parse(dtype))))

    def hybrid_forward(
        self, F: Namespace, x: Tensor, gamma: Tensor, beta: Tensor, running_mean: Tensor, running_var: Tensor
    ) -> Tensor:
        F = operators(F)
        normalize = F.contrib.BatchNormWithReLU if self.fuse_relu else F.BatchNorm
        return normalize(x, gamma, beta, running_mean, running_var, name="fwd", **self._kwargs)

    def __repr__(self) -> str:
        return self._describe(in_channels=self.gamma.shape[0] or None)


class BatchNorm(_BatchNorm):
    """Normalizes each channel along `axis` over the batch and all other axes.

    Training uses the batch's mean and variance, and keeps `running = momentum * running +
    (1 - momentum) * batch`. Prediction uses the running values, and so does training with `use_global_stats`.
    """

    _ends_in_relu = False

    def __init__(
        self,
        axis: int = 1,
        momentum: float = 0.9,
        epsilon: float = 1e-5,
        center: bool = True,
        scale: bool = True,
        use_global_stats: bool = False,
        beta_initializer: Any = "zeros",
        gamma_initializer: Any = "ones",
        running_mean_initializer: Any = "zeros",
        running_variance_initializer: Any = "ones",
        in_channels: int = 0,
        **kwargs: Any,
    ) -> None:
        settings = (axis, momentum, epsilon, center, scale, use_global_stats, self._ends_in_relu)
        affine = (beta_initializer, gamma_initializer)
        running = (running_mean_initializer, running_variance_initializer)
        _BatchNorm.__init__(self, *settings, *affine, *running, in_channels, **kwargs)


class BatchNormReLU(_BatchNorm):
    """BatchNorm and then ReLU, as one operator."""

    _ends_in_relu = True
    # Not a subclass of BatchNorm: code that folds or replaces BatchNorm layers would lose the ReLU.
    __init__ = BatchNorm.__init__


class InstanceNorm(_Normalization):
    """Normalizes each channel along `axis` of each sample on its own."""

    def __init__(
        self,
        axis: int = 1,
        epsilon: float = 1e-5,
        center: bool = True,
        scale: bool = False,
        beta_initializer: Any = "zeros",
        gamma_initializer: Any = "ones",
        in_channels: int = 0,
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        self._axis, self._epsilon = axis, epsilon
        self._kwargs = {"eps": epsilon, "axis": axis, "center": center, "scale": scale}
        self.gamma = self._vector("gamma", in_channels, gamma_initializer, scale)
        self.beta = self._vector("beta", in_channels, beta_initializer, center)

    def hybrid_forward(self, F: Namespace, x: Tensor, gamma: Tensor, beta: Tensor) -> Tensor:
        F = operators(F)

        def swap_channels(tensor: Tensor) -> Tensor:
            return tensor if self._axis == 1 else F.swapaxes(tensor, dim1=1, dim2=self._axis)

        return swap_channels(F.InstanceNorm(swap_channels(x), gamma, beta, eps=self._epsilon, name="fwd"))

    def __repr__(self) -> str:
        return self._describe(in_channels=self.gamma.shape[0])


class LayerNorm(_Normalization):
    """Normalizes along `axis` alone, at every position of the other axes."""

    def __init__(
        self,
        axis: int = -1,
        epsilon: float = 1e-5,
        center: bool = True,
        scale: bool = True,
        beta_initializer: Any = "zeros",
        gamma_initializer: Any = "ones",
        in_channels: int = 0,
        prefix: str | None = None,
        params: ParameterDict | None = None,
    ) -> None:
        super().__init__(prefix, params)
        self._axis, self._epsilon, self._center, self._scale = axis, epsilon, center, scale
        self._kwargs = {"eps": epsilon, "axis": axis, "center": center, "scale": scale}
        self.gamma = self._vector("gamma", in_channels, gamma_initializer, scale)
        self.beta = self._vector("beta", in_channels, beta_initializer, center)

    def hybrid_forward(self, F: Namespace, data: Tensor, gamma: Tensor, beta: Tensor) -> Tensor:
        if isinstance(data, NDArray) and -data.ndim <= self._axis < data.ndim:
            found, length = data.shape[self._axis], gamma.shape[0]
            expect(
                found == length, f"LayerNorm: axis {self._axis} has length {found}, but gamma has {length}."
            )
        return operators(F).LayerNorm(data, gamma, beta, axis=self._axis, eps=self._epsilon)

    def __repr__(self) -> str:
        return self._describe(in_channels=self.gamma.shape[0])


class GroupNorm(_Normalization):
    """Normalizes each of `num_groups` groups of channels in each sample.

    Gamma and beta are per group. Under `REMX_API=2` they are per channel, of which there are `in_channels`.
    """

    @in_api_2("num_groups epsilon center scale beta_initializer gamma_initializer in_channels")
    def __init__(
        self,
        num_groups: int = 1,
        epsilon: float = 1e-5,
        center: bool = True,
        scale: bool = True,
        beta_initializer: Any = "zeros",
        gamma_initializer: Any = "ones",
        prefix: str | None = None,
        params: ParameterDict | None = None,
        in_channels: int = 0,
    ) -> None:
        super().__init__(prefix, params)
        if in_channels and not api.GROUP_NORM_PER_CHANNEL:
            raise TypeError("GroupNorm takes no in_channels: its gamma and beta are per group." + api.HINT)
        length = in_channels if api.GROUP_NORM_PER_CHANNEL else num_groups
        self._num_groups, self._epsilon, self._center, self._scale = num_groups, epsilon, center, scale
        self._kwargs = {"eps": epsilon, "num_groups": num_groups, "center": center, "scale": scale}
        self.gamma = self._vector("gamma", length, gamma_initializer, scale)
        self.beta = self._vector("beta", length, beta_initializer, center)

    def infer_shape(self, *args: Any) -> None:
        # The operator takes either length, so it cannot say which.
        if api.GROUP_NORM_PER_CHANNEL:
            self.gamma.shape = self.beta.shape = args[0].shape[1:2]

    def hybrid_forward(self, F: Namespace, data: Tensor, gamma: Tensor, beta: Tensor) -> Tensor:
        return operators(F).GroupNorm(data, gamma, beta, num_groups=self._num_groups, eps=self._epsilon)

    def __repr__(self) -> str:
        return self._describe(**{"in_channels": self.gamma.shape[0]} if api.GROUP_NORM_PER_CHANNEL else {})


class SyncBatchNorm(BatchNorm):
    """BatchNorm over axis 1 whose statistics span the parts of a batch on `num_devices` devices."""

    def __init__(
        self,
        in_channels: int = 0,
        num_devices: int | None = None,
        momentum: float = 0.9,
        epsilon: float = 1e-5,
        center: bool = True,
        scale: bool = True,
        use_global_stats: bool = False,
        beta_initializer: Any = "zeros",
        gamma_initializer: Any = "ones",
        running_mean_initializer: Any = "zeros",
        running_variance_initializer: Any = "ones",
        **kwargs: Any,
    ) -> None:
        affine = (beta_initializer, gamma_initializer)
        running = (running_mean_initializer, running_variance_initializer)
        super().__init__(
            1, momentum, epsilon, center, scale, use_global_stats, *affine, *running, in_channels, **kwargs
        )
        del self._kwargs["axis"]
        self._kwargs |= {
            "ndev": self._get_num_devices() if num_devices is None else num_devices,
            "key": self.prefix,
        }

    def _get_num_devices(self) -> int:
        count = num_gpus()
        if count > 1:
            warnings.warn(
                f"SyncBatchNorm expects all {count} GPUs. Pass num_devices to use fewer.", stacklevel=3
            )
        return max(count, 1)

    def hybrid_forward(
        self, F: Namespace, x: Tensor, gamma: Tensor, beta: Tensor, running_mean: Tensor, running_var: Tensor
    ) -> Tensor:
        normalize = operators(F).contrib.SyncBatchNorm
        return normalize(x, gamma, beta, running_mean, running_var, name="fwd", **self._kwargs)
