import collections
import os
import pickle

import numpy as np
import pytest

import mxnet as mx
from remx.formats import safe_pickle

BASES = (mx.lr_scheduler.LRScheduler,)


class MakesFolder:
    def __init__(self, path):
        self.path = str(path)

    def __reduce__(self):
        return os.mkdir, (self.path,)


@pytest.mark.parametrize("protocol", range(6))
def test_data_and_allowed_classes_load(protocol):
    data = [
        bytearray(b"\xff"),
        b"\xfe",
        {1},
        collections.OrderedDict(a=1),
        np.float32(0.5),
        np.int64,
        np.dtype("f2"),
    ]
    saved = pickle.dumps((data, np.arange(6.0).reshape(2, 3), mx.lr_scheduler.FactorScheduler(7)), protocol)
    loaded, array, scheduler = safe_pickle.loads(saved, BASES, "x")
    assert loaded == data
    assert array.tolist() == [[0, 1, 2], [3, 4, 5]]
    assert scheduler.step == 7


def test_a_function_is_called_only_after_opting_out(tmp_path, monkeypatch):
    data = pickle.dumps(MakesFolder(tmp_path / "made"))
    with pytest.raises(mx.MXNetError, match=r"run.states: .*mkdir.*REMX_TRUST_PICKLES=1"):
        safe_pickle.loads(data, BASES, "run.states")
    assert not (tmp_path / "made").exists()
    monkeypatch.setenv("REMX_TRUST_PICKLES", "1")
    safe_pickle.loads(data, BASES, "run.states")
    assert (tmp_path / "made").exists()


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        (pickle.dumps(mx.metric.MAE()), "MAE"),
        (pickle.dumps(np.array([None])), "type object"),
        (pickle.dumps([1, 2, 3])[:-3], "truncated"),
        (b"<html>", "HTML"),
    ],
)
def test_anything_else_is_refused(data, cause):
    with pytest.raises(mx.MXNetError, match=cause):
        safe_pickle.loads(data, BASES, "x")
