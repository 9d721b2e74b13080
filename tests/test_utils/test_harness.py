import os
import random
import re

import numpy as np
import pytest

import mxnet as mx
from mxnet import test_utils as tu


def draws():
    return random.random(), np.random.rand(), mx.nd.random.uniform(shape=1).asscalar()


def test_the_printed_seed_repeats_a_failure(capsys, monkeypatch):
    monkeypatch.delenv("MXNET_TEST_SEED", raising=False)
    seen = []

    @tu.with_seed()
    def failing():
        seen.append(draws())
        raise AssertionError

    tu.assert_exception(failing, AssertionError)
    seed = re.search(r"MXNET_TEST_SEED=(\d+)", capsys.readouterr().err)[1]
    tu.assert_exception(failing, AssertionError)
    monkeypatch.setenv("MXNET_TEST_SEED", seed)
    tu.assert_exception(failing, AssertionError)
    assert seen[0] == seen[2] != seen[1]


def test_a_fixed_seed_does_not_outlast_its_block():
    inside, after = set(), set()
    for _ in range(2):
        with tu.with_seed(7):
            inside.add(draws())
        after.add(draws())
    assert (len(inside), len(after)) == (1, 2)


def test_a_bad_seed_is_refused():
    with (
        tu.environment("MXNET_TEST_SEED", "seven"),
        pytest.raises(ValueError, match="'seven'"),
        tu.with_seed(),
    ):
        pass


def test_environment_is_restored_after_an_error(monkeypatch):
    monkeypatch.setenv("REMX_TEST_OLD", "old")
    with pytest.raises(KeyError), tu.environment({"REMX_TEST_OLD": None, "REMX_TEST_NEW": "new"}):
        assert os.environ["REMX_TEST_NEW"] == "new"
        os.environ["REMX_TEST_OLD"]
    assert (os.environ["REMX_TEST_OLD"], os.environ.get("REMX_TEST_NEW")) == ("old", None)


def test_retry_gives_up_after_its_attempts():
    attempts = []

    def third_time_lucky():
        attempts.append(None)
        assert len(attempts) % 3 == 0

    tu.retry(3)(third_time_lucky)()
    with pytest.raises(AssertionError):
        tu.retry(2)(third_time_lucky)()
    assert len(attempts) == 5


def test_download_keeps_what_is_there_and_leaves_nothing_after_failing(tmp_path):
    (source := tmp_path / "source.txt").write_text("first")
    path = tu.download(source.as_uri(), dirname=tmp_path / "to")
    source.write_text("second")
    assert tu.download(source.as_uri(), dirname=tmp_path / "to") == path
    assert (tmp_path / "to" / "source.txt").read_text() == "first"
    with pytest.raises(mx.MXNetError, match=r"[Cc]annot download .*absent"):
        tu.download((tmp_path / "absent").as_uri(), dirname=tmp_path / "to")
    assert os.listdir(tmp_path / "to") == ["source.txt"]


def test_data_sets_are_never_fetched(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for function in (tu.get_mnist, tu.get_mnist_pkl, tu.get_cifar10):
        with pytest.raises(mx.MXNetError, match=r"in \./data"):
            function()
