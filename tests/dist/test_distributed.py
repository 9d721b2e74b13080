"""Real processes train as one process does on the whole batch, however they are launched."""

import json
import os
import runpy
import shutil
import socket
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import mxnet as mx
from remx import cli

WORKER = str(Path(__file__).with_name("worker.py"))
REMX = [sys.executable, "-c", "import sys, remx.cli; sys.exit(remx.cli.main())"]
TORCHRUN = [sys.executable, "-m", "torch.distributed.run"]


@pytest.fixture(scope="module")
def expected():
    return runpy.run_path(WORKER)["train"]()


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return str(probe.getsockname()[1])


def run_all(*jobs):
    """Run each (command, variables) at the same time. Returns their statuses and what they all said."""
    shared = {**os.environ, "OMP_NUM_THREADS": "1", "REMX_DIST_TIMEOUT": "240"}
    processes = [
        subprocess.Popen(command, env=shared | variables, stderr=subprocess.PIPE, text=True)
        for command, variables in jobs
    ]
    try:
        said = "".join(process.communicate(timeout=300)[1] for process in processes)
    finally:
        for process in processes:
            process.kill()
    return [process.wait() for process in processes], said


def with_remx(size, *arguments):
    return [([*REMX, "launch", "-n", str(size), WORKER, *arguments], {})]


def with_torchrun(size, *arguments):
    place = ["--nproc-per-node", str(size), "--master-addr", "127.0.0.1", "--master-port", free_port()]
    return [([*TORCHRUN, *place, WORKER, *arguments], {})]


def with_dmlc(size, *arguments, root="127.0.0.1"):
    shared = {"DMLC_PS_ROOT_URI": root, "DMLC_PS_ROOT_PORT": free_port()}
    shared |= {"DMLC_NUM_WORKER": str(size), "DMLC_NUM_SERVER": "1"}
    roles = ["scheduler", "server", *["worker"] * size]
    return [([sys.executable, WORKER, *arguments], {**shared, "DMLC_ROLE": role}) for role in roles]


def results(folder, size):
    return [json.loads((folder / f"{rank}.json").read_text()) for rank in range(size)]


def assert_trained_alike(jobs, folder, size, expected):
    statuses, said = run_all(*jobs)
    assert not any(statuses), said
    first, *others = results(folder, size)
    assert others == [first] * (size - 1)
    for kind, weights in expected.items():
        np.testing.assert_allclose(first[kind], weights, rtol=1e-4, atol=1e-6, err_msg=kind)


@pytest.mark.parametrize("size", [2, 4])
@pytest.mark.parametrize("launcher", [with_remx, with_torchrun, with_dmlc])
def test_workers_train_as_one_process_does(launcher, size, tmp_path, expected):
    assert_trained_alike(launcher(size, "train", tmp_path), tmp_path, size, expected)


@pytest.fixture
def two_hosts():
    """How to run a command in each of two network namespaces, which are joined to each other alone."""
    names = [f"remx{os.getpid()}{side}" for side in "ab"]

    def ip(words):
        return subprocess.run(["ip", *words.split()], capture_output=True).returncode

    if not shutil.which("ip") or any(ip(f"netns add {name}") for name in names):
        pytest.skip("making network namespaces needs iproute2 and root")
    try:
        assert not ip(f"link add wire netns {names[0]} type veth peer name wire netns {names[1]}")
        for number, name in enumerate(names, 1):
            for words in (f"addr add 192.0.2.{number}/24 dev wire", "link set wire up", "link set lo up"):
                assert not ip(f"-n {name} {words}")
        yield [["ip", "netns", "exec", name] for name in names]
    finally:
        for name in names:
            ip(f"netns del {name}")


@pytest.mark.parametrize("launcher", ["torchrun", "dmlc"])
def test_two_hosts(launcher, two_hosts, tmp_path, expected):
    if launcher == "dmlc":
        jobs = with_dmlc(2, "train", tmp_path, root="192.0.2.1")
    else:
        place = [*TORCHRUN, "--nnodes", "2", "--master-addr", "192.0.2.1"]
        jobs = [([*place, "--node-rank", rank, WORKER, "train", tmp_path], {}) for rank in "01"]
    placed = [([*two_hosts[i % 2], *command], variables) for i, (command, variables) in enumerate(jobs)]
    assert_trained_alike(placed, tmp_path, 2, expected)


def test_sparse_rows_compression_mismatches_and_loopback(tmp_path):
    statuses, said = run_all(*with_remx(2, "store", tmp_path))
    assert statuses == [0], said
    for result in results(tmp_path, 2):
        assert result["rows"] == [0, -2, 0, 0, 1]
        assert result["sums"] == [[0, -1, 0, 1, 0], [1, -1, 0, 1, 0]]
        assert result["said"] == 1
        assert "out of step" in result["complaint"]
        assert sys.platform != "linux" or set(result["listening"]) == {"0100007F"}


def test_a_killed_worker_stops_the_others_and_training_resumes(tmp_path, expected):
    statuses, said = run_all(*with_dmlc(4, "resume", tmp_path))  # here no launcher steps in
    assert sorted(statuses) == [-9, 0, 0, 1, 1, 1]
    assert said.count("lost another worker") == 3
    assert sorted(path.name for path in tmp_path.glob("*.states")) == ["1.states", "2.states"]
    statuses, said = run_all(*with_remx(2, "resume", tmp_path))
    assert statuses == [0], said
    np.testing.assert_allclose(results(tmp_path, 2)[1], expected["dense"], rtol=1e-4, atol=1e-6)


def test_the_launcher_stops_the_rest_and_reports(tmp_path, capsys, monkeypatch):
    script = tmp_path / "job.py"
    script.write_text("import os, sys, time\ntime.sleep(200) if os.environ['RANK'] == '0' else sys.exit(3)")
    monkeypatch.setattr("remx.dist.launcher.GRACE_SECONDS", 1)
    assert cli.main(["launch", "-n", "2", "--json", str(script)]) == 1
    out, err = capsys.readouterr()
    assert json.loads(out) == {"statuses": [-15, 3]}
    assert "worker 1 ended with status 3" in err
    assert cli.main(["launch", "-n", "2", str(tmp_path / "missing.py")]) == 2


def test_bad_settings_are_named(monkeypatch):
    monkeypatch.setenv("DMLC_ROLE", "worker")
    monkeypatch.setenv("DMLC_PS_ROOT_URI", "127.0.0.1")
    monkeypatch.setenv("DMLC_NUM_WORKER", "two")
    with pytest.raises(mx.MXNetError, match="DMLC_NUM_WORKER, but it is 'two'"):
        mx.kv.create("dist_sync")
    with pytest.raises(mx.MXNetError, match="no store named 'dist_sink'"):
        mx.kv.create("dist_sink")
