"""The operators of `npx` that have no classic form, and the `npx` names that 2.0 gave to classic ones."""

import importlib
import math

import torch
from torch import Tensor

from remx.core import dtypes
from remx.core.errors import InvalidValueError
from remx.core.shapes import broadcast, describe
from remx.ops.cast import amp_cast, amp_multicast
from remx.ops.index.coordinates import flat_positions
from remx.ops.index.scatter import overwrite
from remx.registry import ALL, NUMBERS, Attrs, ShapeSlot, lookup, op, register, require, same

# Module -> operator -> its name in `npx`.
_NAMES = {
    "contrib.deformable": {
        "_contrib_DeformableConvolution": "deformable_convolution",
        "_contrib_ModulatedDeformableConvolution": "modulated_deformable_convolution",
    },
    "nn.attention": {
        f"_contrib_interleaved_matmul_{part}": f"interleaved_matmul_{part}"
        for part in ("selfatt_qk", "selfatt_valatt", "encdec_qk", "encdec_valatt")
    },
    "nn.batch_norm": {
        "_contrib_BatchNormWithReLU": "batch_norm_with_relu",
        "_contrib_SyncBatchNorm": "sync_batch_norm",
    },
    "nn.ctc": {"CTCLoss": "ctc_loss"},
    "nn.normalization": {"GroupNorm": "group_norm", "InstanceNorm": "instance_norm"},
    "pointwise.activation": {"softsign": "softsign"},
    "pointwise.binary": {"add_n": "add_n", "broadcast_greater": "broadcast_greater"},
    "pointwise.unary": {
        "BlockGrad": "stop_gradient",
        "_contrib_round_ste": "round_ste",
        "_contrib_sign_ste": "sign_ste",
    },
}
for _module, _operators in _NAMES.items():
    importlib.import_module(f"remx.ops.{_module}")
    for _classic, _name in _operators.items():
        register(lookup(_classic), f"_npx_{_name}")
register(amp_cast, "_npi_amp_cast")
register(amp_multicast, "_npi_amp_multicast")


@op("_npx_constraint_check", dtypes=same([dtypes.boolean]), differentiable=False)
def constraint_check(input: Tensor, *, msg: str = "Constraint violated.") -> Tensor:
    """True if every element is; otherwise it raises a `ValueError` that says `msg`.

    Use the result, say by multiplying with it, or a hybridized block drops the check.
    """
    if not (holds := input.all()):
        raise InvalidValueError(msg)
    return holds


@constraint_check.shapes
def _(input: ShapeSlot, out: ShapeSlot, attrs: Attrs) -> None:
    out.unify(())


def _rows(a: Tensor, ind: Tensor, val: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    """A write at coordinates, as one of whole rows: a copy of `a`, the rows' positions, and the rows."""
    coordinates = torch.atleast_2d(ind)
    places = flat_positions(coordinates, a.shape)
    rest = a.shape[len(coordinates) :]
    table = a.reshape(math.prod(a.shape[: len(coordinates)]), *rest).clone()
    return table, places, val.reshape(val.shape[-table.ndim :]).expand(len(places), *rest)


@op("_npx_index_add", dtypes=same(NUMBERS, free=["ind"]))
def index_add(a: Tensor, ind: Tensor, val: Tensor) -> Tensor:
    """`a` with `val` added at a[ind[0], ind[1], ...]. What goes to one place is summed.

    `ind` is (axes, places); a vector or a number indexes the first axis. `val` broadcasts to what is indexed.
    """
    table, places, rows = _rows(a, ind, val)
    return table.index_add_(0, places, rows).reshape(a.shape)


@op("_npx_index_update", dtypes=same(ALL, free=["ind"]), widen=False)
def index_update(a: Tensor, ind: Tensor, val: Tensor) -> Tensor:
    """As `index_add`, but `val` replaces what is there. The last write to a place counts."""
    return overwrite(*_rows(a, ind, val)).reshape(a.shape)


@index_add.shapes
@index_update.shapes
def _(a: ShapeSlot, ind: ShapeSlot, val: ShapeSlot, out: ShapeSlot, attrs: Attrs) -> None:
    out.unify(a)
    if a.known is None or ind.known is None or val.known is None:
        return
    require(len(ind.known) <= 2, f"ind must have at most 2 axes, but has shape {ind.known}")
    axes, places = (1, 1, *ind.known)[-2:]
    require(1 <= axes <= len(a.known), f"ind holds coordinates for {axes} axes, but a has {a.ndim}")
    indexed = (places, *a.known[axes:])
    padded = (1,) * (len(val.known) - len(indexed)) + indexed
    require(
        broadcast(val.known, indexed) == padded,
        f"val of shape {describe(val.dims)} cannot be broadcast to {indexed}, the shape that is indexed",
    )
