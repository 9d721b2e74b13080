"""Ways to fill parameters before training. Also reachable as `mx.init`."""

from mxnet._initializers.base import InitDesc, Initializer, alias, create, register
from mxnet._initializers.by_name import Load, Mixed
from mxnet._initializers.patterns import (
    Bilinear,
    Constant,
    MSRAPrelu,
    Normal,
    One,
    Orthogonal,
    Uniform,
    Xavier,
    Zero,
)
from mxnet._initializers.recurrent import FusedRNN, LSTMBias, RNNFused
from mxnet._naming import claim_classes

__all__ = [
    "Bilinear", "Constant", "FusedRNN", "InitDesc", "Initializer", "LSTMBias", "Load", "MSRAPrelu", "Mixed",
    "Normal", "One", "Orthogonal", "RNNFused", "Uniform", "Xavier", "Zero", "alias", "create", "register",
]  # fmt: skip

claim_classes(globals())
