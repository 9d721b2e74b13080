"""Checkpoints: a graph in `prefix-symbol.json`, and each epoch's parameters in `prefix-0001.params`."""

import logging
from collections.abc import Mapping
from typing import Any

from mxnet import ndarray as nd
from mxnet import symbol as sym
from mxnet.ndarray import NDArray
from remx.core.errors import InvalidValueError

Params = dict[str, NDArray]


def epoch_file(prefix: Any, epoch: int, extension: str = "params") -> str:
    return f"{prefix}-{int(epoch):04d}.{extension}"


def write_params(path: Any, arg_params: Mapping[str, NDArray], aux_params: Mapping[str, NDArray]) -> None:
    roles = {"arg": arg_params, "aux": aux_params}
    nd.save(path, {f"{role}:{name}": x for role, arrays in roles.items() for name, x in arrays.items()})


def read_params(path: Any) -> tuple[Params, Params]:
    contents = nd.load(path) or {}
    if not isinstance(contents, dict):
        raise InvalidValueError(f"{path} is not a checkpoint: its arrays have no names")
    roles: dict[str, Params] = {"arg": {}, "aux": {}}
    for key, array in contents.items():
        role, _, name = key.partition(":")
        if role not in roles or not name:
            raise InvalidValueError(
                f"{path} is not a checkpoint: the name {key!r} does not start with 'arg:' or 'aux:'. "
                "From Gluon, write one with HybridBlock.export"
            )
        roles[role][name] = array
    return roles["arg"], roles["aux"]


def save_checkpoint(
    prefix: Any,
    epoch: int,
    symbol: Any,
    arg_params: Mapping[str, NDArray],
    aux_params: Mapping[str, NDArray],
    remove_amp_cast: bool = True,
) -> None:
    """Write the parameters for `epoch`, and the graph unless `symbol` is None."""
    if symbol is not None:
        symbol.save(f"{prefix}-symbol.json", remove_amp_cast=remove_amp_cast)
    write_params(path := epoch_file(prefix, epoch), arg_params, aux_params)
    logging.info('Saved checkpoint to "%s"', path)


def load_params(prefix: Any, epoch: int) -> tuple[Params, Params]:
    """The arguments and auxiliary states that were saved for `epoch`."""
    return read_params(epoch_file(prefix, epoch))


def load_checkpoint(prefix: Any, epoch: int) -> tuple[Any, Params, Params]:
    """The symbol, arguments and auxiliary states that were saved for `epoch`."""
    return sym.load(f"{prefix}-symbol.json"), *load_params(prefix, epoch)
