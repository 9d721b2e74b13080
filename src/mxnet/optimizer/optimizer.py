"""Every optimizer, at the path by which pickles name it."""

from mxnet._naming import claim_classes
from mxnet.ndarray import abs as NDabs
from mxnet.optimizer._adaptive import (
    FTML,
    LAMB,
    LANS,
    AdaBelief,
    AdaDelta,
    AdaGrad,
    Adam,
    Adamax,
    AdamW,
    Ftrl,
    Nadam,
    RMSProp,
)
from mxnet.optimizer._base import Optimizer, create, register
from mxnet.optimizer._momentum import DCASGD, LARS, LBSGD, NAG, SGD, SGLD, Signum, Test, ccSGD
from mxnet.optimizer._updater import Updater, get_updater

__all__ = [
    "DCASGD", "FTML", "LAMB", "LANS", "LARS", "LBSGD", "NAG", "SGD", "SGLD", "AdaBelief", "AdaDelta",
    "AdaGrad", "Adam", "AdamW", "Adamax", "Ftrl", "NDabs", "Nadam", "Optimizer", "RMSProp", "Signum", "Test",
    "Updater", "ccSGD", "create", "get_updater", "register",
]  # fmt: skip

# MXNet can then read the `.states` files written here.
claim_classes(globals())
