"""Dispatch for calls that involve sparse arrays."""

from collections.abc import Sequence

from remx.core.context import Context
from remx.core.errors import MXNetError
from remx.registry import Attrs
from remx.registry.signature import Signature
from remx.runtime.array import A, Array


def invoke_sparse(
    signature: Signature, inputs: Sequence[Array], attrs: Attrs, kind: type[A], context: Context
) -> list[A]:
    raise MXNetError(f"{signature.name}: sparse arrays are not supported")
