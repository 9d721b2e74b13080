import subprocess
import sys

SCRIPT = """
import gc, sys
import mxnet as mx

def makes_a_cycle_with_the_globals(): ...

x = mx.nd.ones((1, 1, 4, 4))
x.attach_grad()
with mx.autograd.record():
    y = mx.nd.LRN(x, nsize=1)
y.backward()
never_closed = open("log.txt", "w")
print(gc.isenabled(), sorted({"PIL", "cv2", "scipy", "sympy"} & set(sys.modules)), file=never_closed)
"""


def test_a_short_script_loads_nothing_heavy_and_loses_no_output(tmp_path):
    subprocess.run([sys.executable, "-c", SCRIPT], cwd=tmp_path, check=True)
    assert (tmp_path / "log.txt").read_text() == "True []\n"
