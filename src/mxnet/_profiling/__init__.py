"""What is behind `mxnet.profiler`."""
