"""Random generators, one per device. They are ours, so seeding leaves the user's torch code alone."""

import os
import secrets

import torch

from remx.core.context import Context, is_gpu, torch_device

_generators: dict[tuple[bool, int], torch.Generator] = {}
_seed = secrets.randbits(32)

_DEVICE_STRIDE = 0x9E3779B1  # odd and large, so that devices never share a stream of a nearby seed


def generator(context: Context) -> torch.Generator:
    key = (is_gpu(context), context.device_id)
    if key not in _generators:
        made = torch.Generator(torch_device(context))
        _generators.setdefault(key, made.manual_seed((_seed + context.device_id * _DEVICE_STRIDE) % 2**63))
    return _generators[key]


def seed(value: int, context: Context | None = None) -> None:
    """Seed one device, whatever its number, or every device with a stream of its own."""
    global _seed
    if context is None:
        _seed = value
        _generators.clear()
    else:
        generator(context).manual_seed(value % 2**63)


def _after_fork() -> None:
    # OpenMP's threads do not survive a fork: a child that waited for them would hang.
    torch.set_num_threads(1)
    seed(secrets.randbits(32))


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_after_fork)
