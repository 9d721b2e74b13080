"""Symbols and the operators on them: `mx.sym`."""

from mxnet._methods import add_fluent_methods as _add_fluent_methods
from mxnet.symbol import _internal, contrib, image, linalg, op, random, sparse
from mxnet.symbol import numpy as np
from mxnet.symbol import numpy_extension as npx
from mxnet.symbol._creation import *
from mxnet.symbol.op import *
from mxnet.symbol.symbol import (
    Group,
    Symbol,
    Variable,
    fromjson,
    hypot,
    load,
    load_json,
    maximum,
    minimum,
    pow,
    power,
    var,
)

_add_fluent_methods(Symbol, globals())
