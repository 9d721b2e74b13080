"""Helpers for testing operators and models.

>>> with with_seed():
...     x = rand_ndarray(rand_shape_nd(3))
...     assert_almost_equal(mx.nd.tanh(x), np.tanh(x.asnumpy()))

A test that fails under `with_seed` prints the `MXNET_TEST_SEED` that repeats it.
"""

# Test suites rely on `from mxnet.test_utils import *` for these modules too, so there is no __all__.
# ruff: noqa: F401

import bz2
import errno
import gzip
import json
import logging
import numbers
import os
import platform
import struct
import sys
import time
import traceback
import zipfile
from collections import OrderedDict
from contextlib import contextmanager

import numpy as np
import numpy.random as rnd
import numpy.testing as npt

import mxnet as mx
from mxnet._testing.comparison import (
    almost_equal,
    assert_allclose,
    assert_almost_equal,
    assert_almost_equal_ignore_nan,
    assert_almost_equal_with_err,
    assert_exception,
    checkShapes,
    compare_ndarray_tuple,
    default_atols,
    default_dtype,
    default_numeric_eps,
    default_rtols,
    effective_dtype,
    get_atol,
    get_etol,
    get_rtol,
    get_tolerance,
    get_tols,
    locationError,
    same,
    same_array,
)
from mxnet._testing.downloads import (
    download,
    download_model,
    get_bz2_data,
    get_cifar10,
    get_im2rec_path,
    get_mnist,
    get_mnist_iterator,
    get_mnist_pkl,
    get_mnist_ubyte,
    get_zip_data,
)
from mxnet._testing.generators import (
    chi_square_check,
    gen_buckets_probs_with_ppf,
    mean_check,
    var_check,
    verify_generator,
)
from mxnet._testing.harness import (
    default_context,
    default_device,
    discard_stderr,
    environment,
    has_tvm_ops,
    is_aarch64_run,
    is_cd_run,
    is_op_runnable,
    list_gpus,
    retry,
    set_default_context,
    set_default_device,
    with_seed,
)
from mxnet._testing.references import assign_each, assign_each2, collapse_sum_like, np_reduce
from mxnet._testing.samples import (
    create_2d_np_tensor,
    create_2d_tensor,
    create_sparse_array,
    create_sparse_array_zd,
    create_vector,
    get_identity_mat,
    get_identity_mat_batch,
    new_matrix_with_real_eigvals_2d,
    new_matrix_with_real_eigvals_nd,
    new_orthonormal_matrix_2d,
    new_sym_matrix_with_real_eigvals_2d,
    new_sym_matrix_with_real_eigvals_nd,
    rand_coord_2d,
    rand_ndarray,
    rand_shape_2d,
    rand_shape_3d,
    rand_shape_nd,
    rand_sparse_ndarray,
    random_arrays,
    random_sample,
    random_uniform_arrays,
    shuffle_csr_column_indices,
)
from mxnet._testing.symbolic import (
    _parse_aux_states,
    _parse_location,
    check_consistency,
    check_numeric_gradient,
    check_speed,
    check_symbolic_backward,
    check_symbolic_forward,
    numeric_grad,
    same_symbol_structure,
    simple_forward,
)
from mxnet._testing.training import DummyIter, check_gluon_hybridize_consistency, compare_optimizer
from mxnet.context import Context, current_context
from mxnet.device import current_device
from mxnet.ndarray import array
from mxnet.symbol import Symbol
from mxnet.symbol.numpy import _Symbol as np_symbol
from mxnet.util import getenv, setenv, use_np, use_np_default_dtype
