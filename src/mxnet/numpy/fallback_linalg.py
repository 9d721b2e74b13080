"""The functions of `mx.np.linalg` that MXNet left to NumPy. Here they can be recorded and hybridized."""

from mxnet.numpy.linalg import cond, matrix_power, multi_dot

__all__ = ["cond", "matrix_power", "multi_dot"]
