"""Your own CUDA kernels, compiled while the program runs."""

from collections.abc import Sequence
from typing import Any

from mxnet.context import Context
from remx.core.context import parse as _parse_context
from remx.runtime.gpu.user_kernels import UserModule, parse_signature

__all__ = ["CudaKernel", "CudaModule"]


def _listed(value: str | Sequence[str]) -> tuple[str, ...]:
    return (value,) if isinstance(value, str) else tuple(value)


class CudaModule:
    """CUDA C, compiled by NVRTC with the flags in `options`. A compiler error is raised as `MXNetError`.

    A kernel is found by name if it is `extern "C"`, or if `exports` lists it, such as `"scale<float>"`.
    """

    def __init__(
        self, source: str, options: str | Sequence[str] = (), exports: str | Sequence[str] = ()
    ) -> None:
        self._module = UserModule(source, _listed(options), _listed(exports))

    def get_kernel(self, name: str, signature: str) -> "CudaKernel":
        """The kernel `name`, whose parameters are as in `"const float *x, float *y, int count"`.

        A pointer takes an array, and anything else a number. Nothing checks `signature` against the source.
        """
        return CudaKernel(self._module, name, signature)


class CudaKernel:
    """What `CudaModule.get_kernel` returns."""

    def __init__(self, module: UserModule, name: str, signature: str) -> None:
        self._module, self._name, self._parameters = module, name, parse_signature(signature)

    def launch(
        self,
        args: Sequence[Any],
        ctx: Context,
        grid_dims: Sequence[int],
        block_dims: Sequence[int],
        shared_mem: int = 0,
    ) -> None:
        """Queue the kernel on `ctx`, after the work that is already there. Autograd does not see it.

        `grid_dims` and `block_dims` have three sizes each, and `shared_mem` is in bytes for each block.
        """
        context = _parse_context(ctx)
        self._module.launch(self._name, self._parameters, args, context, grid_dims, block_dims, shared_mem)
