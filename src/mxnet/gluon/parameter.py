"""The arrays that blocks learn, and collections of them."""

from ._parameter import Constant, DeferredInitializationError, Parameter
from ._parameter_dict import ParameterDict
from ._tensors import tensor_types

__all__ = ["Constant", "DeferredInitializationError", "Parameter", "ParameterDict", "tensor_types"]
