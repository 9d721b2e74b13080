"""The implementation of `mxnet.test_utils`."""
