"""The functions of `mx.np.linalg` that NumPy itself computes. They cannot be recorded or hybridized."""

import numpy as np

from mxnet.numpy._numpy_calls import falling_back

__all__ = ["cond", "matrix_power", "multi_dot"]

cond = falling_back(np.linalg.cond, "linalg.cond")
matrix_power = falling_back(np.linalg.matrix_power, "linalg.matrix_power")
multi_dot = falling_back(np.linalg.multi_dot, "linalg.multi_dot")
