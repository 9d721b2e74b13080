"""remx and real MXNet open each other's files."""

import runpy
import subprocess
from pathlib import Path

import pytest

from benchmarks.harness.options import Options

SCRIPT = Path(__file__).with_name("exchange.py")
MXNET = Options().mxnet_python

pytestmark = pytest.mark.skipif(not MXNET.exists(), reason="`make oracle` installs real MXNet")


def test_mxnet_opens_what_remx_writes(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    runpy.run_path(SCRIPT)["write"]()
    subprocess.run([MXNET, SCRIPT, "read", tmp_path], check=True)


def test_remx_opens_what_mxnet_writes(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    subprocess.run([MXNET, SCRIPT, "write", tmp_path], check=True)
    runpy.run_path(SCRIPT)["read"]()
