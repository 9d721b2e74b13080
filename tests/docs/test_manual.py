"""The code in the README and the manual runs, each page as one program."""

import os
import re
import runpy
import subprocess
import sys
import textwrap
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
# What a page's fragments take for granted.
PRELUDE = """
import mxnet as mx, remx
from mxnet import autograd, gluon
net, loss_function = gluon.nn.Dense(3), gluon.loss.SoftmaxCrossEntropyLoss()
net.initialize()
x = data = mx.nd.ones((2, 4))
label = mx.nd.zeros(2)
batches, train_one_batch = [(data, label)] * 4, lambda: net(data)
"""
OPERATOR_IMPORTS = """
import numpy as np, remx.cli
from torch import Tensor
from remx.cases.model import case, sample
from remx.registry import FLOATS, Attrs, ShapeSlot, op, same
"""


def blocks(page):
    found = re.findall(r"(?ms)^ *```python\n(.*?)^ *```", page.read_text(encoding="utf-8"))
    return list(map(textwrap.dedent, found))


def run(program, folder, launcher=(), **variables):
    (folder / "page.py").write_text(program, encoding="utf-8")
    command = [sys.executable, *launcher, "page.py"]
    done = subprocess.run(command, cwd=folder, env=os.environ | variables, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr


PAGES = [page for page in (ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))) if blocks(page)]


@pytest.mark.parametrize(
    "page", [page for page in PAGES if page.stem != "architecture"], ids=lambda page: page.stem
)
def test_a_page_runs(page, tmp_path):
    program = "\n".join(blocks(page))
    if page.stem == "mxnet2":
        run(program, tmp_path, REMX_API="2")
    elif page.stem == "mixed-precision":  # its examples are alternatives, and `amp.init` cannot be undone
        for block in blocks(page):
            run(PRELUDE + block, tmp_path)
    elif page.stem == "distributed":
        run(
            PRELUDE + program, tmp_path, ["-c", "import remx.cli; exit(remx.cli.main())", "launch", "-n", "2"]
        )
    else:
        run(PRELUDE + "net.hybridize()\n" * (page.stem == "performance") + program, tmp_path)


def test_the_architecture_page_quotes_the_source_and_its_new_operator_passes_the_check(tmp_path):
    quoted, *steps = blocks(ROOT / "docs/architecture.md")
    assert quoted in (ROOT / "src/remx/ops/pointwise/activation.py").read_text(encoding="utf-8")
    check = "raise SystemExit(remx.cli.main(['check', '_contrib_row_scale']))"
    run("\n".join([OPERATOR_IMPORTS, *steps, check]), tmp_path)


def test_the_forecasting_example_learns():
    error, naive = runpy.run_path(str(ROOT / "examples/recurrent_forecast.py"))["main"]()
    assert error < naive / 3


def test_the_site_builds_with_no_broken_link_and_has_the_docstrings(tmp_path):
    command = [sys.executable, "-m", "mkdocs", "build", "--site-dir", tmp_path]
    done = subprocess.run(command, cwd=ROOT, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    assert "finite for every finite x" in (tmp_path / "api/ndarray/index.html").read_text(encoding="utf-8")
