"""CPU kernels, generated from Python through LLVM.

A `kernel.Kernel` describes work and emits it with a `builder.Builder`. `jit` turns it into machine code, and
a `launch.Launch` runs a list of kernels in one native call.
"""
