import subprocess
import sys

import pytest

import mxnet as mx
from remx.core import settings

EAGER_SCRIPT = """
import gc, sys
import mxnet as mx

def makes_a_cycle_with_the_globals(): ...

layer = mx.gluon.nn.Dense(2)
layer.initialize()
with mx.autograd.record():
    y = layer(mx.nd.LRN(mx.nd.ones((1, 1, 4, 4)), nsize=1)).tanh()
y.backward()
never_closed = open("log.txt", "w")
print(gc.isenabled(), *sys.modules, file=never_closed)
"""
HEAVY = {
    *("PIL", "cv2", "llvmlite", "numpy.testing", "requests", "scipy", "sympy"),
    *("remx.kernels", "remx.graph.passes", "remx.runtime.program", "remx.interop"),
    *("mxnet.image", "mxnet.io", "mxnet.module", "mxnet.gluon.data", "mxnet.gluon.model_zoo"),
}

# Modules that import each other must load whichever is asked for first, so each starts in a child of its own.
FIRST_USE_SCRIPT = """
import importlib, os, traceback

for path in ("mxnet", "mxnet.gluon"):
    package = importlib.import_module(path)
    for name in sorted(set(dir(package)) - set(vars(package))):
        if not os.fork():
            try:
                print(getattr(package, name).__name__, flush=True)
            except Exception:
                traceback.print_exc()
            os._exit(0)
        os.wait()
"""


def test_an_eager_script_loads_nothing_heavy_and_loses_no_output(tmp_path):
    subprocess.run([sys.executable, "-c", EAGER_SCRIPT], cwd=tmp_path, check=True)
    collecting, *modules = (tmp_path / "log.txt").read_text().split()
    assert (collecting, "mxnet.gluon" in modules) == ("True", True)
    assert HEAVY.intersection(modules) == set()


def test_standard_submodules_that_mxnet_loads_need_no_import_of_their_own():
    script = (
        "import html, http, multiprocessing, xml, mxnet; multiprocessing.pool.Pool; "
        "multiprocessing.queues.Queue; http.cookies; http.cookiejar; html.entities; xml.parsers.expat"
    )
    ended = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert ended.returncode == 0, ended.stderr


@pytest.mark.skipif(sys.platform != "linux", reason="forks")
def test_each_deferred_submodule_can_be_the_first_one_used():
    ended = subprocess.run(
        [sys.executable, "-c", FIRST_USE_SCRIPT], capture_output=True, text=True, check=True
    )
    assert "Traceback" not in ended.stderr, ended.stderr
    assert {"mxnet.io", "mxnet.image", "mxnet.model", "mxnet.gluon.contrib"} <= set(ended.stdout.split())


@pytest.mark.parametrize(
    ("package", "names"),
    [
        (mx, {"nd", "cpu", "io", "img", "mod", "viz", "profiler", "test_utils"}),
        (mx.contrib, {"nd", "io", "text", "quant"}),
        (mx.gluon, {"nn", "Trainer", "data", "model_zoo"}),
    ],
)
def test_dir_and_star_imports_have_the_deferred_submodules(package, names):
    imported = {}
    exec(f"from {package.__name__} import *", imported)
    assert names <= imported.keys() & set(dir(package))


@pytest.mark.parametrize("default", [False, True])
@pytest.mark.parametrize(
    ("text", "wanted"), [("0", False), (" Off", False), ("2", True), ("True", True), ("", None)]
)
def test_switches_from_the_environment(text, wanted, default, monkeypatch):
    monkeypatch.setenv("REMX_TF32", text)
    assert settings.switch("REMX_TF32", default) is (default if wanted is None else wanted)


def test_a_misspelt_switch_is_refused(monkeypatch):
    monkeypatch.setenv("REMX_TF32", "flase")
    with pytest.raises(ImportError, match=r"REMX_TF32 must be .* not 'flase'"):
        settings.switch("REMX_TF32", False)
