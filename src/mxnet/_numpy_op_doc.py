"""Under each `_np_` operator's name, the function that documents it."""

from mxnet import numpy
from mxnet._functions import names_in

globals().update((f"_np_{name}", getattr(numpy, name)) for name, _ in names_in("_np_"))
