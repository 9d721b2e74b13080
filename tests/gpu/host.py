"""CUDA source compiled by the host's C++ compiler, and run as a grid of threads that take turns."""

import ctypes
import re
import shutil
import subprocess
import tempfile
from functools import cache
from pathlib import Path

# What CUDA has built in.
_BUILT_IN = r"""
#include <math.h>
#include <string.h>
#define __global__
#define __device__
struct { unsigned x; } gridDim, blockDim, blockIdx, threadIdx;
static double __longlong_as_double(long long bits) { double x; memcpy(&x, &bits, 8); return x; }
static unsigned __float_as_uint(float x) { unsigned bits; memcpy(&bits, &x, 4); return bits; }
static float __uint_as_float(unsigned bits) { float x; memcpy(&x, &bits, 4); return x; }
static float from_half(unsigned short bits) { _Float16 x; memcpy(&x, &bits, 2); return x; }
static unsigned short to_half(float x) { _Float16 h = x; unsigned short b; memcpy(&b, &h, 2); return b; }
static double erfinv(double y) {
    if (!(fabs(y) < 1)) return fabs(y) == 1 ? y * INFINITY : NAN;
    double x = 0;
    for (int i = 0; i < 60; i++) {
        x += (fabs(y) < 0.5 ? fabs(y) - erf(x) : erfc(x) - (1 - fabs(y))) * exp(x * x) * sqrt(M_PI) / 2;
    }
    return copysign(x, y);
}
static float erfinvf(float y) { return erfinv(y); }
extern "C" void enter(unsigned blocks, unsigned threads, unsigned number) {
    gridDim.x = blocks, blockDim.x = threads, blockIdx.x = number / threads, threadIdx.x = number % threads;
}
"""


@cache
def shared_library(source):
    compiler = shutil.which("g++") or shutil.which("clang++")
    assert compiler, "these tests need g++ 12 or clang++ 15, or later: apt-get install g++"
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "code.so")
        command = [compiler, "-x", "c++", "-", "-shared", "-fPIC", "-ffp-contract=off", "-o", path]
        done = subprocess.run(command, input=source, text=True, capture_output=True)
        assert done.returncode == 0, done.stderr
        return ctypes.CDLL(str(path))


class HostModule:
    """Stands in for `driver.Module`."""

    def __init__(self, source, device=0, options=(), exports=()):
        self._library = shared_library(_BUILT_IN + source)
        self.names = set(re.findall(r"__global__ void (\w+)", source))

    def launch(self, name, arguments, grid, block, shared=0):
        # A region must come out the same on any grid, and a small one is quick.
        blocks, threads = min(grid[0], 2), min(block[0], 3)
        for number in range(blocks * threads):
            self._library.enter(blocks, threads, number)
            getattr(self._library, name)(*arguments)
