"""The lengths of padded sequences."""

from torch import Tensor

from remx.core.errors import MXNetError


def checked_lengths(name: str, lengths: Tensor, limit: int) -> Tensor:
    """`lengths` as integers on the host, where ATen reads them."""
    lengths = lengths.cpu().double()
    inside = (lengths >= 0) & (lengths <= limit)
    if not inside.all():
        raise MXNetError(f"{name} must be between 0 and {limit}, but one is {lengths[~inside][0]:g}")
    return lengths.long()
