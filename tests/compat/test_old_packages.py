import os
import subprocess
import sys

import numpy as np
import pytest

from remx.compat import gluoncv, restore_numpy_aliases

# A package that checks its two backends in the order and with the errors that GluonCV does.
CHECK = "def _require_pytorch_version(least):\n    raise {error}('needs torch ' + least)\n"
PACKAGE = """
from .check import _require_pytorch_version
{backend}
try:
    _require_pytorch_version("1.4")
except ImportError as error:
    without_torch = str(error)
"""


@pytest.fixture
def package(tmp_path, monkeypatch):
    def write(backend, error="RuntimeError"):
        (tmp_path / "gluoncv").mkdir()
        (tmp_path / "gluoncv" / "check.py").write_text(CHECK.format(error=error))
        (tmp_path / "gluoncv" / "__init__.py").write_text(PACKAGE.format(backend=backend))
        monkeypatch.syspath_prepend(tmp_path)

    yield write
    for name in ("gluoncv", "gluoncv.check"):
        sys.modules.pop(name, None)


def test_gluoncv_after_mxnet(package):
    package("import mxnet")
    gluoncv.allow_import()
    assert __import__("gluoncv").without_torch == "needs torch 1.4"


def test_other_errors_of_the_check_pass(package):
    package("import mxnet", error="KeyError")
    gluoncv.allow_import()
    with pytest.raises(KeyError):
        __import__("gluoncv")


def test_gluoncv_before_mxnet_and_aliases_by_variable(package, tmp_path):
    package("import mxnet")
    code = "import gluoncv, numpy, torch; print(gluoncv.without_torch, numpy.float, torch.__version__[0])"
    variables = {**os.environ, "REMX_NUMPY_ALIASES": "1"}
    printed = subprocess.check_output([sys.executable, "-c", code], cwd=tmp_path, env=variables, text=True)
    assert printed == "needs torch 1.4 <class 'float'> 2\n"


@pytest.mark.skipif(np.lib.NumpyVersion(np.__version__) < "1.24.0", reason="NumPy still has the aliases")
def test_aliases_come_only_when_asked_for():
    import mxnet  # noqa: F401

    before = dict(vars(np))
    assert "float" not in before
    added = restore_numpy_aliases()
    try:
        assert np.zeros(1, np.float).dtype == "float64" and np.int is int and np.NINF < 0
        assert all(vars(np)[name] is value for name, value in before.items())
        assert restore_numpy_aliases() == []
    finally:
        for name in added:
            delattr(np, name)
