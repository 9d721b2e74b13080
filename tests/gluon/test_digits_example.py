import importlib.util
from pathlib import Path

import pytest

import mxnet as mx

pytest.importorskip("sklearn")


@pytest.fixture
def digits(tmp_path, monkeypatch):
    spec = importlib.util.spec_from_file_location("digits", Path(__file__).parents[2] / "examples/digits.py")
    module = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    monkeypatch.setattr("sys.argv", ["digits.py", "--epochs", "6", "--output", str(tmp_path)])
    return module


def test_it_learns_and_exports_a_trained_transformer(digits, tmp_path):
    digits.main()
    assert '"SpatialTransformer"' in (tmp_path / "digits-symbol.json").read_text()
    arrays = mx.nd.load(str(tmp_path / "digits-0000.params"))
    assert arrays["arg:digits_straighten0_dense1_weight"].asnumpy().any()


def test_it_fails_without_training(digits, monkeypatch):
    monkeypatch.setattr(digits, "train", lambda *args: None)
    with pytest.raises(SystemExit, match="below 97%"):
        digits.main()
