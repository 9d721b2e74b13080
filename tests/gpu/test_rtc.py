"""`mx.rtc`, and through it the calls to NVIDIA's driver."""

import ctypes

import numpy as np
import pytest

import mxnet as mx
from mxnet import nd
from remx.kernels.cuda import driver
from tests.gpu.fake_cuda import fake_gpus
from tests.gpu.host import shared_library

SOURCE = """
template <typename T> __global__ void scale(const T* x, T* y, T factor) {
    y[threadIdx.x] = x[threadIdx.x] * factor;
}
"""
SIGNATURE = "const float *x, float* y, float factor"

# A driver with the prototypes of cuda.h, which notes what it is given and does the kernel's work.
DRIVER = r"""
#include <string.h>
extern "C" {
long seen[10];
long context;
int cuInit(unsigned flags) { return flags; }
int cuDeviceGet(int* device, int number) { *device = number + 10; return 0; }
int cuDevicePrimaryCtxRetain(long* made, int device) { *made = (1L << 40) + device; return 0; }
int cuCtxPushCurrent_v2(long pushed) { context = pushed; return 0; }
int cuCtxPopCurrent_v2(long* popped) { *popped = context; context = 0; return 0; }
int cuGetErrorString(int status, const char** text) { *text = "named symbol not found"; return 0; }
int cuModuleLoadData(long* module, const char* image) {
    *module = 1L << 41;
    return !context || memcmp(image, "\177ELF", 4);
}
int cuModuleGetFunction(long* function, long module, const char* name) {
    *function = 1L << 42;
    return module == 1L << 41 && !strcmp(name, "_Z5scaleIfEvPKT_PS0_S0_") ? 0 : 500;
}
int cuLaunchKernel(long function, unsigned gx, unsigned gy, unsigned gz, unsigned bx, unsigned by,
                   unsigned bz, unsigned shared, long stream, void** arguments, void** extra) {
    long given[] = {gx, gy, gz, bx, by, bz, shared, stream, context};
    memcpy(seen, given, sizeof given);
    for (unsigned i = 0; i < bx; i++) {
        (*(float**)arguments[1])[i] = (*(float**)arguments[0])[i] * *(float*)arguments[2];
    }
    return function != 1L << 42 || extra;
}
}
"""


@pytest.fixture
def mock_driver(monkeypatch):
    library = shared_library(DRIVER)
    monkeypatch.setattr(driver, "_library", lambda: library)
    monkeypatch.setattr(driver, "_primary_context", driver._primary_context.__wrapped__)
    with fake_gpus():
        yield library


@pytest.fixture(scope="module")
def module():
    return mx.rtc.CudaModule(SOURCE, exports=["scale<float>"])


def test_a_launch_reaches_the_driver(mock_driver):
    kernel = mx.rtc.CudaModule(SOURCE, exports="scale<float>").get_kernel("scale<float>", SIGNATURE)
    x, y = nd.array([1, 2, 3], mx.gpu(1)), nd.zeros(3, mx.gpu(1))
    kernel.launch([x, y, 2], mx.gpu(1), (7, 6, 5), (3, 2, 1), 64)
    assert y.asnumpy().tolist() == [2, 4, 6]
    seen = list((ctypes.c_long * 9).in_dll(mock_driver, "seen"))
    assert seen == [7, 6, 5, 3, 2, 1, 64, 101, (1 << 40) + 11]
    assert ctypes.c_long.in_dll(mock_driver, "context").value == 0


def test_a_launch_on_a_gpu(real):
    kernel = mx.rtc.CudaModule(SOURCE, exports="scale<float>").get_kernel("scale<float>", SIGNATURE)
    x, y = nd.array([1, 2, 3], mx.gpu()), nd.zeros(3, mx.gpu())
    kernel.launch([x, y, np.float64(2)], mx.gpu(), (1, 1, 1), (3, 1, 1))
    assert y.asnumpy().tolist() == [2, 4, 6]


def test_options_reach_the_compiler_and_errors_the_user():
    source = 'extern "C" __global__ void fill(int* x) { *x = VALUE; }'
    mx.rtc.CudaModule(source, options="-DVALUE=1")
    with pytest.raises(mx.MXNetError, match=r'(?s)CudaModule.*"VALUE" is undefined'):
        mx.rtc.CudaModule(source)


@pytest.mark.parametrize(
    ("signature", "error"), [("float **x", ValueError), ("const *x", ValueError), ("bool x", TypeError)]
)
def test_bad_signatures(module, signature, error):
    with pytest.raises(error, match="get_kernel"):
        module.get_kernel("scale<float>", signature)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda x: {"ctx": mx.cpu()}, "only on a GPU"),
        (lambda x: {"args": [x, x]}, "takes 3 arguments"),
        (lambda x: {"args": [x, x, x]}, "argument 2 must be a number"),
        (lambda x: {"args": [1, x, 1]}, "argument 0 must be a dense array"),
        (lambda x: {"args": [x, x.astype("int32"), 1]}, "must be float32, but is int32"),
        (lambda x: {"args": [x, nd.ones(3), 1]}, r"argument 1 is on cpu\(0\)"),
        (lambda x: {"grid_dims": (1, 1)}, "grid_dims must be three"),
        (lambda x: {}, "named symbol not found"),
    ],
)
def test_bad_launches(module, mock_driver, change, message):
    x = nd.ones(3, mx.gpu())
    call = {"args": [x, x, 1], "ctx": mx.gpu(), "grid_dims": (1, 1, 1), "block_dims": (3, 1, 1)}
    with pytest.raises(mx.MXNetError, match=f"the kernel absent: .*{message}"):
        module.get_kernel("absent", SIGNATURE).launch(**call | change(x))
