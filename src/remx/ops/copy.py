"""Operators that hand on their input, for what the graph around them does with it."""

from torch import Tensor

from remx.registry import ALL, op, same, same_shape


@op("_copyto", "_npi_copyto", dtypes=same(ALL), shapes=same_shape, widen=False)
def copyto(data: Tensor) -> Tensor:
    """A copy of `data`, usually written to `out`, which may be on another device."""
    return data


@op("_CrossDeviceCopy", dtypes=same(ALL), shapes=same_shape, widen=False)
def cross_device_copy(data: Tensor) -> Tensor:
    """A copy of `data`. It marks an edge of a graph that leads from one device to another."""
    return data


@op("_identity_with_attr_like_rhs", dtypes=same(ALL), shapes=same_shape, widen=False)
def identity_with_attr_like_rhs(lhs: Tensor, rhs: Tensor) -> Tensor:
    """A copy of `lhs`, whose shape and dtype are inferred from those of `rhs`."""
    return lhs
