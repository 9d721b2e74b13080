"""The implementation of `mxnet.initializer`."""
