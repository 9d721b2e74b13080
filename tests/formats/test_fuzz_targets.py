"""The fuzzer's targets keep up with the parsers, and hold for their seeds."""

import pytest

from tools.fuzz.targets import TARGETS


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("name", TARGETS)
def test_a_target_reads_or_refuses_each_seed(name, tmp_path, monkeypatch):
    image = pytest.importorskip("PIL.Image")
    monkeypatch.setattr(image, "MAX_IMAGE_PIXELS", image.MAX_IMAGE_PIXELS)  # which a target lowers
    seeds = TARGETS[name].seeds()
    assert len(seeds) > 5
    for number, seed in enumerate(seeds):
        (path := tmp_path / str(number)).write_bytes(seed)
        TARGETS[name].read(path)  # which asserts
