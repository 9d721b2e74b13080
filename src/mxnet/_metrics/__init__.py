"""The implementation of `mxnet.metric`."""
