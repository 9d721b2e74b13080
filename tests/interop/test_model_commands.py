"""`remx run`, `inspect`, `convert` and `bench`."""

import json
import subprocess
import sys
from pathlib import Path

import numpy as np
import PIL.Image
import pytest
import torch
from numpy.testing import assert_allclose

import mxnet as mx
from remx.cli import main


@pytest.fixture
def remx(capsys, tmp_path, monkeypatch):
    """Runs a command with --json beside the model, and gives its exit status, result and complaints."""
    monkeypatch.chdir(tmp_path)

    def run(command):
        status = main([*command.split(), "--json"])
        printed = capsys.readouterr()
        return status, json.loads(printed.out or "null"), printed.err

    return run


def test_help_imports_neither_mxnet_nor_torch():
    code = """import sys, remx.cli
try: remx.cli.main(['--help'])
finally: print({'mxnet', 'torch'} & set(sys.modules))"""
    lines = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout
    assert "convert" in lines and lines.endswith("set()\n")


def test_run_classifies_an_image_and_goes_on_after_a_bad_file(remx, convnet, prefix):
    PIL.Image.new("RGB", (20, 12), (200, 100, 0)).save("orange.png")
    Path("bad.png").write_text("no image")
    Path("names.txt").write_text("a\nb\nc\nd\ne\n")
    status, facts, complaints = remx(
        "run net bad.png orange.png --shape 1,3,8,8 --mean 100 --std 50 --labels names.txt"
    )
    scores = convnet(mx.nd.array([2, 0, -2]).reshape(1, 3, 1, 1).broadcast_to((1, 3, 8, 8))).asnumpy()[0]
    best = facts["results"][1]["outputs"][0]["top"][0][0]
    assert (status, best["label"], best["score"]) == (
        1,
        "abcde"[scores.argmax()],
        pytest.approx(scores.max()),
    )
    assert "bad.png" in complaints and "error" in facts["results"][0]


def test_run_saves_the_outputs_for_an_array(remx, convnet, prefix):
    np.save("x.npy", x := np.random.rand(2, 3, 8, 8))
    assert remx("run net-symbol.json x.npy --output y.npz")[0] == 0
    assert_allclose(np.load("y.npz")["net_dense0_fwd"], convnet(mx.nd.array(x)).asnumpy(), atol=1e-6)


def test_inspect_needs_no_weights(remx, prefix):
    trained = remx("inspect net --shape 2,3,8,8")
    Path("net-0000.params").unlink()
    assert remx("inspect net --shape 2,3,8,8") == trained
    facts = trained[1]
    assert [layer["parameters"] for layer in facts["layers"]] == [112, 16, 0, 0, 0, 0, 25]
    assert (
        facts["outputs"] == [{"name": "net_dense0_fwd", "shape": [2, 5]}] and facts["parameter_count"] == 153
    )


def test_inspect_shows_an_output_layer_as_written(remx):
    mx.sym.SoftmaxOutput(mx.sym.var("data"), name="p").save("p-symbol.json")
    facts = remx("inspect p --shape 2,3")[1]
    assert [layer["operator"] for layer in facts["layers"]] == ["SoftmaxOutput"]
    assert [(x["name"], x["shape"]) for x in facts["inputs"]] == [("data", [2, 3]), ("p_label", [2])]


def test_inspect_draws_the_graph(remx, prefix):
    pytest.importorskip("graphviz")
    assert remx("inspect net --shape 1,3,8,8 --plot net.dot")[0] == 0
    assert "net_conv0_fwd" in Path("net.dot").read_text()


def test_bench_reports_ordered_times(remx, prefix):
    status, facts, _ = remx("bench net --shape 1,3,8,8 --runs 4")
    assert (status, facts["runs"]) == (0, 4) and 0 < facts["min_ms"] <= facts["median_ms"] <= facts["p90_ms"]


def test_convert_writes_onnx_that_the_other_commands_read(remx, prefix, run_onnx):
    status, facts, _ = remx("convert net net.onnx --shape batch,3,8,8")
    assert status == 0 and facts["error"] < 1e-5
    assert run_onnx("net.onnx", data=np.ones((7, 3, 8, 8), "float32"))[0].shape == (7, 5)
    assert remx("inspect net.onnx")[1]["outputs"][0]["shape"] == [None, 5]


def test_convert_writes_a_program_of_aten_calls_alone(remx, convnet, prefix):
    assert remx("convert net net.pt2 --shape batch,3,8,8")[0] == 0
    program, x = torch.export.load("net.pt2"), mx.nd.random.normal(shape=(7, 3, 8, 8))
    assert {node.target.namespace for node in program.graph.nodes if node.op == "call_function"} == {"aten"}
    assert_allclose(program.module()(torch.from_dlpack(x)).detach(), convnet(x).asnumpy(), atol=1e-5)


def test_a_program_can_suppress_boxes(remx):
    mx.sym.contrib.box_nms(mx.sym.var("data"), overlap_thresh=0.1).save("nms-symbol.json")
    mx.nd.save("nms-0000.params", {})
    status, facts, _ = remx("convert nms nms.pt2 --shape batch,40,6")
    assert (status, facts["error"]) == (0, 0)


def test_converted_parameters_serve_as_the_checkpoint(remx, prefix):
    np.save("x.npy", np.random.rand(1, 3, 8, 8))
    before = remx("run net x.npy")
    assert remx("convert net-0000.params net.safetensors")[1]["error"] == 0
    Path("net-0000.params").unlink()
    assert remx("run net x.npy") == before


def test_a_conversion_that_fails_its_check_leaves_the_old_file(remx, prefix, run_onnx, monkeypatch):
    from remx.interop.onnx.translation import CONVERTERS, Converter

    monkeypatch.setitem(CONVERTERS, "Activation", Converter(lambda g, data, attrs: -data, True))
    Path("net.onnx").write_text("old")
    status, facts, _ = remx("convert net net.onnx --shape 1,3,8,8")
    assert (status, facts["written"], Path("net.onnx").read_text()) == (1, False, "old")
    assert not list(Path().glob(".remx*"))


@pytest.mark.parametrize(
    ("command", "message"),
    [
        ("inspect absent", "absent-symbol.json"),
        ("bench net", "give it as --shape data="),
        ("bench net --shape image=1,3,8,8", "inputs, which are data"),
        ("convert net net.onnx --shape 1,2,8,8", "net_conv0_fwd"),
        ("convert net net.h5", "must end in"),
        ("run net absent.npy", "absent.npy"),
        ("inspect net --plot net.doc", "must end in"),
        ("inspect net --shape data=1,3,8,8 --shape data=2,3,8,8", "twice"),
        ("run net damaged.npy", "cannot load damaged.npy"),
        ("run net x.npy --imagenet", "--imagenet is for images"),
        ("run net x.npy --labels net-symbol.json", "no output has so many classes"),
        ("convert net net.onnx --input x.npy --shape 1,3,9,9", "does not fit its --shape"),
        ("convert net net.onnx --input empty.npy", "would check nothing"),
        ("convert net net.safetensors --dtype float16", "--dtype has no effect"),
        ("check relu --training", "--training is for a model"),
        ("check relu --dtype bool", "nothing was compared"),
        ("check net-symbol.json --shape 1,3,8,8 --params other.params", "no array in other.params"),
    ],
)
def test_a_job_that_cannot_be_done_exits_with_2(remx, prefix, command, message):
    np.save("x.npy", np.ones((1, 3, 8, 8)))
    np.save("empty.npy", np.ones((0, 3, 8, 8)))
    Path("damaged.npy").write_bytes(Path("x.npy").read_bytes().replace(b"(1,", b"((,"))
    mx.nd.save("other.params", {"0.weight": mx.nd.ones(1)})
    status, _, complaints = remx(command)
    assert status == 2 and message in complaints


@pytest.mark.parametrize(
    "command",
    [
        "check relu --jobs -1",
        "check relu --seed -1",
        "convert net net.onnx --tolerance nan",
        "bench net --shape 99999999999999999999,3",
        "run net cat.png --mean nan",
    ],
)
def test_a_number_out_of_range_is_refused(remx, command, capsys):
    with pytest.raises(SystemExit, match="2"):
        remx(command)
    assert command.split()[-2] in capsys.readouterr().err.splitlines()[-1]


def test_convert_replaces_a_file_as_every_save_does(remx, prefix):
    Path("real.params").write_text("old")
    Path("real.params").chmod(0o600)
    Path("link.params").symlink_to("real.params")
    assert remx("convert net link.params")[0] == 0
    assert Path("link.params").is_symlink() and Path("real.params").stat().st_mode & 0o777 == 0o600
    assert mx.nd.load("real.params").keys() == mx.nd.load("net-0000.params").keys()


def test_run_saves_outputs_of_any_name_and_labels_those_that_fit(remx):
    x = mx.sym.var("data")
    twins = [mx.sym.tile(x, reps=(1, count), name="file") for count in (1, 2)]
    mx.sym.Group(twins).save("twins-symbol.json")
    mx.nd.save("twins-0007.params", {})
    np.save("x.npy", [[1, 2]])
    Path("names.txt").write_text("a\nb\n")
    status, facts, _ = remx("run twins-0007.params x.npy --output y.npz --labels names.txt")
    assert [y["top"][0][0].get("label") for y in facts["results"][0]["outputs"]] == ["b", None]
    saved = {name: y.tolist() for name, y in np.load("y.npz").items()}
    assert (status, saved) == (0, {"file": [[1, 2]], "file_1": [[1, 2, 1, 2]]})


def test_a_reader_that_leaves_early_gets_no_traceback():
    command = [sys.executable, "-S", "-c", "from remx.cli import main; raise SystemExit(main(['doctor']))"]
    source = Path(mx.__file__).parents[1]
    with subprocess.Popen(command, cwd=source, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as process:
        process.stdout.close()
        assert (process.stderr.read(), process.wait()) == (b"", 141)


def test_check_prints_json(remx):
    status, facts, _ = remx("check relu --dtype float32 --path eager")
    (report,) = facts["operators"]
    assert (status, report["name"], report["failures"]) == (0, "relu", []) and report["comparisons"]
