"""`remx doctor` and `import mxnet`, in copies of the installation that Apache MXNet's wheel has damaged."""

import base64
import hashlib
import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import remx
from remx import cli

SOURCE = Path(remx.__file__).parents[1]
REINSTALL = "pip install --force-reinstall --no-deps git+file:///src/remx@abc123"


def register(site, name, version):
    """Note what pip would have on installing the distribution `name`."""
    (folder := site / f"{name.replace('-', '_')}-{version}.dist-info").mkdir()
    (folder / "METADATA").write_text(f"Name: {name}\nVersion: {version}\n")
    digest = base64.urlsafe_b64encode(hashlib.sha256((site / "mxnet/__init__.py").read_bytes()).digest())
    (folder / "RECORD").write_text(f"mxnet/__init__.py,sha256={digest.decode().rstrip('=')},1\n")
    return folder


@pytest.fixture
def site(tmp_path):
    """A site-packages with the parts of remx that run before torch is imported."""
    for name in (
        "remx/__init__.py",
        "remx/core/installation.py",
        "mxnet/__init__.py",
        "mxnet/_installation.py",
    ):
        (tmp_path / name).parent.mkdir(exist_ok=True)
        shutil.copy(SOURCE / name, tmp_path / name)
    origin = {"url": "file:///src/remx", "vcs_info": {"vcs": "git", "commit_id": "abc123"}}
    (register(tmp_path, "remx", "0.1") / "direct_url.json").write_text(json.dumps(origin))
    return tmp_path


def python(site, code):
    return subprocess.run(
        [sys.executable, "-S", "-c", code], cwd=site, capture_output=True, text=True, env={}
    )


def diagnosis(site):
    done = python(site, "from remx.core import installation as i; print(i.diagnose(i.package_folder()))")
    assert done.returncode == 0, done.stderr
    return done.stdout


def test_remx_over_mxnet_refuses_to_import(site):
    assert diagnosis(site) == "None\n"
    (site / "mxnet/libmxnet.so").touch()
    assert f"rm {site}/mxnet/libmxnet.so" in diagnosis(site)
    register(site, "mxnet-cu112", "1.9.1")
    message = python(site, "import mxnet").stderr
    assert "ImportError: remx was installed over Apache MXNet" in message
    assert message.index("pip uninstall --yes mxnet-cu112") < message.index(REINSTALL)


def test_mxnet_over_remx_and_then_uninstalled(site):
    (site / "mxnet/__init__.py").write_text("raise SystemExit('imported')")
    record = register(site, "mxnet", "1.9.1")
    for expected in ("overwritten", "pip uninstall --yes mxnet", REINSTALL):
        assert expected in diagnosis(site)
    shutil.rmtree(record)
    (site / "mxnet/__init__.py").unlink()
    assert "is gone" in diagnosis(site)
    assert REINSTALL in diagnosis(site)


def test_the_command_survives_a_foreign_mxnet_and_fails(tmp_path):
    (tmp_path / "mxnet").mkdir()
    (tmp_path / "mxnet/__init__.py").write_text("raise SystemExit('imported')")
    code = f"import sys; sys.path.insert(0, {str(tmp_path)!r}); from remx.cli import main; sys.exit(main())"
    done = subprocess.run([sys.executable, "-c", code, "doctor", "--json"], capture_output=True, text=True)
    report = json.loads(done.stdout)
    assert (done.returncode, report["ok"], report["versions"]["status"]) == (1, False, "ok")
    assert f"finds {tmp_path / 'mxnet'}" in report["mxnet"]["summary"]


def test_an_unusable_cache_is_only_a_warning(monkeypatch, capsys):
    monkeypatch.setenv("REMX_CACHE_DIR", os.devnull)
    assert cli.main(["doctor"]) == 0
    lines = [line.split()[:2] for line in capsys.readouterr().out.splitlines()]
    assert ["warning", "cache"] in lines
    assert ["ok", "mxnet"] in lines


def test_missing_dependencies_are_a_problem():
    done = python(SOURCE, "from remx.cli import main; raise SystemExit(main(['doctor']))")
    assert (done.returncode, done.stderr) == (1, "")
    assert "numpy does not import" in done.stdout
