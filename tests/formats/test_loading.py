"""Arrays too large for the plain way of reading, which the other tests and the fuzzer take."""

import numpy as np
import pytest
import torch

import mxnet as mx
from remx.formats import loading


@pytest.mark.parametrize("threads", [1, 3])
def test_large_arrays_among_small_ones(tmp_path, monkeypatch, threads):
    monkeypatch.setattr(torch, "get_num_threads", lambda: threads)
    draws, page = np.random.default_rng(0), loading.HUGE_PAGE
    saved = [draws.integers(0, 256, size, "uint8") for size in (page - 1, page, 3, page + 5, 2 * page - 7, 9)]
    mx.nd.save(tmp_path / "a.params", [mx.nd.array(values, dtype="uint8") for values in saved])
    for array, values in zip(mx.nd.load(tmp_path / "a.params"), saved, strict=True):
        assert array._tensor.data_ptr() % 64 == 0
        assert np.array_equal(array.asnumpy(), values)


def test_a_file_that_shrinks_under_the_threads_is_noticed(tmp_path):
    (tmp_path / "a").write_bytes(bytes(loading.HUGE_PAGE + 10))
    memory = loading.pages(loading.HUGE_PAGE + 5)
    with open(tmp_path / "a", "rb") as file, loading.reading_threads(2) as threads:
        assert loading.read_into(memory, file.fileno(), 5, threads)
        assert not loading.read_into(memory, file.fileno(), 6, threads)
