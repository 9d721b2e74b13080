import json
from xml.etree import ElementTree

import pytest

from benchmarks import cli
from benchmarks.harness import chart, machine, report
from benchmarks.harness.options import MXNET, OPENVINO, REMX
from benchmarks.harness.results import Result, Timing
from benchmarks.suites import engine

NET = Result(
    "net <1>",
    (
        Timing(REMX, "", (0.008, 0.009, 0.010, 0.011, 0.5), 30_000_000),
        Timing(MXNET, "static", (0.040,), 10_000_000),
        Timing(MXNET, "MKLDNN", (0.020,), 20_000_000),
        Timing(OPENVINO, "", (0.025,), 40_000_000),
    ),
)


@pytest.mark.parametrize(
    ("seconds", "text"),
    [(2.5, "2.50 s"), (0.282, "282 ms"), (0.0084, "8.40 ms"), (0.0009996, "1.00 ms"), (9e-7, "0.900 µs")],
)
def test_duration(seconds, text):
    assert report.duration(seconds) == text


def test_times_are_medians_against_each_peers_best_variant():
    assert report.time_table([NET, Result("broken", failure="disagree")]) == [
        ["Workload", "remx", "MXNet", "OpenVINO", "Fastest peer", "Speedup"],
        ["net <1>", "10.0 ms ±10%", "20.0 ms (2.00x)", "25.0 ms (2.50x)", "MXNet, MKLDNN", "2.00x"],
    ]


def test_memory_is_that_of_the_variant_whose_time_is_shown():
    assert report.markdown(report.memory_table([NET])).splitlines() == [
        "| Workload |  remx | MXNet | OpenVINO |",
        "| -------- | ----: | ----: | -------: |",
        "| net <1>  | 30 MB | 20 MB |    40 MB |",
    ]


def test_bars_are_as_long_as_the_speed():
    root = ElementTree.fromstring(chart.svg([NET, Result("broken", failure="disagree")], "a & b"))
    ours, *peers = [float(bar.get("width")) for bar in root.findall("{*}rect")[-3:]]
    assert [peer / ours for peer in peers] == pytest.approx([0.5, 0.4])
    assert {"net <1>", "a & b", "10.0 ms, 2.00x"} <= set(root.itertext())


@pytest.fixture
def run_with(monkeypatch):
    def run(results, *arguments):
        monkeypatch.setattr(machine, "versions", lambda libraries, options: dict.fromkeys(libraries, "1"))
        monkeypatch.setattr(engine, "run", lambda names, options: results)
        return cli.main(["engine", *map(str, arguments)])

    return run


def test_a_run_writes_its_files(run_with, tmp_path, capsys):
    record, page = tmp_path / "new" / "run.json", tmp_path / "run.md"
    assert run_with([NET], "--json", record, "--markdown", page, "--threads", 3, "--peers", "mxnet") == 0
    written = json.loads(record.read_text())
    assert (written["machine"]["threads"], list(written["versions"])) == (3, ["remx", "MXNet"])
    assert written["suites"]["engine"][0]["speedup"] == 2
    assert page.read_text(encoding="utf-8") == capsys.readouterr().out


def test_a_failed_workload_fails_the_run(run_with, capsys):
    assert run_with([NET, Result("broken", failure="they disagree")]) == 1
    assert "broken: FAILED: they disagree" in capsys.readouterr().out


def test_an_interrupted_run_keeps_its_results(run_with, capsys):
    def results():
        yield NET
        raise KeyboardInterrupt

    assert run_with(results()) == 1
    assert "10.0 ms" in capsys.readouterr().out


def test_workloads_are_selected_by_pattern(capsys):
    assert cli.main(["models", "--list", "-k", "resnet50.* 16"]) == 0
    assert capsys.readouterr().out == "models: resnet50_v1 16x3x224x224\n"


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (["modles"], "no suite 'modles'"),
        (["-k", "nothing like it"], "no workload matches"),
        (["-k", "("], "not a regular expression"),
        (["--threads", "0"], "not a positive integer"),
        (["--peers", "jax"], "no peer 'jax'"),
        (["models", "--scaling"], "operators suite alone"),
    ],
)
def test_bad_arguments_are_refused(arguments, words, capsys):
    with pytest.raises(SystemExit, match="2"):
        cli.main(arguments)
    assert words in capsys.readouterr().err
