"""Symbols and the operators on them: `mx.sym`."""

from mxnet._shared.methods import add_fluent_methods as _add_fluent_methods
from mxnet.symbol import _internal, contrib, image, linalg, op, random, sparse
from mxnet.symbol import numpy as np
from mxnet.symbol import numpy_extension as npx
from mxnet.symbol.op import *
from mxnet.symbol.symbol import *
from mxnet.symbol.symbol import Symbol

_add_fluent_methods(Symbol, globals())
