import collections
import os
import pickle
from pathlib import Path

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


SCHEDULER = b"cmxnet.lr_scheduler\nFactorScheduler\n"
HUGE = b"\x8a\x06\0\0\0\0\0\x01"  # 2**40


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        (SCHEDULER + b"N}Vplanted\nK\x01s\x86b.", "would alter a"),
        (b"c_codecs\nencode\n}b.", "would alter a function"),
        (b"cbuiltins\nbytearray\n" + HUGE + b"\x85R.", "expected bytes"),
        (b"cbuiltins\nlist\ncbuiltins\nrange\n" + HUGE + b"\x85R\x85R.", "a call that data does not need"),
        (b"\x80\x05\x96" + (2**40).to_bytes(8, "little"), "truncated"),
        (b"})" + b"\x85" * 20_000 + b"Ns.", "more than 10000 others"),
        (b"cnumpy\ndtype\nVf8\n\x85R(K\x03V<\nN)}K\x08K\x01K\x3ftb.", "not a plain one"),
        (SCHEDULER + b")\x81K\x01a.", "would add items"),
        (b"(" + SCHEDULER + b"K\x01o.", "damaged"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_allowed_names_cannot_be_misused(data, cause):
    with pytest.raises(mx.MXNetError, match=cause):
        safe_pickle.loads(data, BASES, "x")
    assert not hasattr(mx.lr_scheduler.FactorScheduler, "planted")


def test_a_large_memo_number_takes_no_memory():
    assert safe_pickle.loads(b"K\x07r\xff\xff\xff\x7f.", BASES, "x") == 7


@pytest.mark.parametrize("name", ["v1.3.1_trainer_sgd.states", "v1.9.1_trainer_adam_schedule.states"])
def test_states_of_real_releases_load(name):
    updater = mx.optimizer.get_updater(mx.optimizer.AdaGrad())
    updater.set_states((Path(__file__).parent / "data" / name).read_bytes())
    assert type(updater.optimizer).__name__.lower() in name
    assert updater.optimizer.num_update > 0
    assert sorted(updater.states) == [0, 1, 2, 3]
