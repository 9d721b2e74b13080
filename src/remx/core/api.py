"""Which of MXNet's two APIs this process has, where they conflict. `REMX_API` chooses, before the import."""

import os
from typing import TypeVar

T = TypeVar("T")


def _level() -> int:
    chosen = os.environ.get("REMX_API", "").strip() or "1"
    if chosen not in ("1", "2"):
        raise ImportError(f"REMX_API must be 1 (MXNet 1.9) or 2 (MXNet 2.0), not {chosen!r}")
    return int(chosen)


LEVEL = _level()


def either(in_1: T, in_2: T) -> T:
    """The value for this process's API."""
    return in_1 if LEVEL == 1 else in_2


# The conflicts. docs/mxnet2.md says what each means to a program.
VERSION = either("1.9.1", "2.0.0")
NUMPY_MODE = either(False, True)  # as each thread starts
PARAMETERS_BY_PATH = either(False, True)  # `0.weight`, not `dense0_weight`
TRACES_FORWARD = either(False, True)  # `hybridize()` records `forward`, not `hybrid_forward`
KEEPS_INTERMEDIATES = either(False, True)  # `attach_grad` does not cut the graph
SAVES_NPZ = either(False, True)  # blocks write zips of .npy files
WRITES_NAMES_OF_2 = either(False, True)  # symbol files say `_npi_sum`, not `_np_sum`
RATE_FIRST = either(False, True)  # the optimizers' signatures, defaults and formulas
UPDATES_LISTS = either(False, True)  # `Optimizer.update` takes lists of weights
GROUP_NORM_PER_CHANNEL = either(False, True)
ONE_RNN_PARAMETER = either(False, True)  # `rnn_param`, not `l0_i2h_weight` and the rest
KL_DIVERGENCE_IS_MEAN = either(False, True)
LOSSES_ARE_VECTORS = either(False, True)  # the Poisson and cosine losses too have shape (N,)
SEQUENTIAL_UNPACKS = either(False, True)  # several outputs become the next layer's several arguments
HOOK_NAMES_ARE_TEXT = either(False, True)  # operator hooks get str, not bytes
MULTINOMIAL_COUNTS = either(False, True)  # `nd.random.multinomial` gives counts, not indices
NPX_SIGNATURES_2 = either(False, True)  # `npx.fully_connected` ignores its bias by default, and so on
HALF_FROM_BYTES = either(False, True)  # `np.sqrt` and its kin give float16 for int8, uint8 and bool
ARRAY_KEEPS_DTYPE = either(True, False)  # `np.array` of a NumPy array has its dtype, not the default float
FULL_KEEPS_INTEGERS = either(False, True)  # `np.full` with an integer is int64
GRID_DTYPE = either("int32", "int64")  # of `np.indices`
DTYPE_OBJECTS = either(False, True)  # `np.float32` is a dtype, not a class

# Ends the message of an error that a 2.0 program is likely to have caused.
HINT = either(" If this program was written for MXNet 2.0, set REMX_API=2 before importing mxnet.", "")
