import json
import time

import pytest

import mxnet as mx
from mxnet import nd, profiler
from remx.runtime.interception import INTERCEPTORS


@pytest.fixture
def trace(tmp_path):
    profiler.set_config(filename=tmp_path / "trace.json", aggregate_stats=True)
    profiler.set_state("run")
    yield tmp_path / "trace.json"
    profiler.dump()
    profiler.set_config()


def totals(kind="Time"):
    return json.loads(profiler.dumps(format="json"))[kind]


def test_operators_and_gradients_are_counted_except_in_a_pause(trace):
    x = nd.array([4.0])
    x.attach_grad()
    with mx.autograd.record():
        y = x.sqrt().sqrt()
    y.backward()
    profiler.pause()
    assert not INTERCEPTORS
    x.sqrt()
    profiler.resume()
    counts = {name: row["Count"] for name, row in totals()["operator"].items()}
    assert counts["sqrt"] == counts["_backward_sqrt"] == 2
    assert x.grad.asscalar() == pytest.approx(0.25 * 4**-0.75)
    assert "_backward_sqrt" in profiler.dumps(reset=True) and not totals()


def test_the_trace_has_the_steps_of_a_compiled_graph_and_own_sections(trace):
    net = mx.gluon.nn.Dense(2, prefix="layer_")
    net.initialize()
    net.hybridize()
    domain = profiler.Domain("mine")
    task, counter = domain.new_task('a "task"'), domain.new_counter("items", 3)
    task.start()
    net(nd.ones((1, 2)))
    time.sleep(0.01)
    task.stop()
    profiler.dump(finished=False)
    counter += 2
    profiler.dump()
    _, *events = json.loads(trace.read_text())["traceEvents"]
    (outer,) = (event for event in events if event["name"] == 'a "task"')
    (step,) = (event for event in events if "layer_fwd" in event["name"] and event["ph"] == "X")
    assert outer["dur"] >= 1e4 and outer["ts"] < step["ts"] < outer["ts"] + outer["dur"]
    assert [event["args"]["items"] for event in events if event["cat"] == "mine" and "args" in event] == [
        3,
        5,
    ]


def test_memory_follows_the_results_that_are_alive(trace):
    x = nd.array([0.0] * 25_000)
    for _ in range(3):
        x + 1
    row = totals("Memory")["Device Storage"]["Memory: cpu(0)"]
    assert row["Max"] - row["Min"] == pytest.approx(100)
