"""What the cases cannot say about decoding images."""

import io
import sys

import numpy as np
import pytest

import mxnet as mx


def decode(encoded):
    return mx.nd._internal._cvimdecode(mx.nd.array(list(encoded), dtype="uint8"))


def test_exif_orientation_is_not_applied():
    pillow = pytest.importorskip("PIL.Image")
    exif, file = pillow.Exif(), io.BytesIO()
    exif[0x0112] = 6  # a quarter turn
    pillow.new("RGB", (16, 8), (200, 100, 50)).save(file, "JPEG", exif=exif)
    np.testing.assert_allclose(decode(file.getvalue()).asnumpy(), np.full((8, 16, 3), [200, 100, 50]), atol=2)


def test_without_pillow_the_error_says_what_to_install(monkeypatch):
    monkeypatch.setitem(sys.modules, "PIL", None)
    with pytest.raises(mx.MXNetError, match="pip install pillow"):
        decode(b"BM")
