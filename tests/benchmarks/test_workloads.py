import fnmatch
import re
from collections import Counter

import numpy as np
import pytest

from benchmarks import operators
from benchmarks.harness.options import MXNET, REMX, Options
from benchmarks.harness.results import Result, Timing
from benchmarks.jobs import control_flow, gluon, pytorch
from benchmarks.jobs.operators import operator
from benchmarks.networks.catalog import BERT, MODELS
from benchmarks.suites import operators as sweep
from mxnet.gluon.model_zoo import vision
from remx.registry import OPERATORS


def test_every_operator_has_a_workload_or_a_reason():
    timed = {workload.operator for workload in operators.table().values()}
    assert sweep.registered() - timed - operators.UNTIMED.keys() == set()
    assert timed & operators.UNTIMED.keys() == set()


def test_the_tables_name_only_registered_operators():
    named = {workload.operator for workload in operators.table().values()} | operators.UNTIMED.keys()
    assert named - sweep.registered() == set()
    assert [pattern for pattern in sweep.DOWNSTREAM if not fnmatch.filter(named, pattern)] == []


def test_no_workload_hides_another():
    names = Counter(workload.name for family in operators.FAMILIES for workload in family.workloads(1))
    assert [name for name, count in names.items() if count > 1] == []
    assert operators.table(10).keys() == names.keys()


def test_workloads_give_only_attributes_that_exist():
    unknown = {
        workload.name: extra
        for workload in operators.table().values()
        if workload.operator not in control_flow.FUNCTIONS
        and not (schema := OPERATORS[workload.operator].schema).open_ended
        and (extra := workload.attributes.keys() - schema.attributes.keys())
    }
    assert unknown == {}


def test_an_operator_without_a_workload_fails_the_sweep(monkeypatch):
    monkeypatch.setattr(sweep, "registered", lambda: {"brand_new"})
    (result,) = sweep.run(sweep.names(), Options())
    assert (result.workload, "neither a workload nor a reason" in result.failure) == ("brand_new", True)


def drawn(name):
    return [draw(np.random.RandomState(seed)) for seed, draw in enumerate(operators.table()[name].inputs)]


def outputs(job):
    return job.outputs(job.call())


def test_an_update_is_compared_by_what_it_wrote():
    weight, gradient, momentum = drawn("sgd_mom_update")
    step = 0.9 * momentum - 0.01 * (gradient + 1e-4 * weight)
    found = outputs(operator("sgd_mom_update", 1, compared=True))
    np.testing.assert_allclose(found, [weight + step, gradient, step], atol=1e-6)


def test_a_sparse_result_is_compared_by_its_parts():
    (dense,) = drawn("cast_storage (to row_sparse)")
    shape, values, rows = outputs(operator("cast_storage (to row_sparse)", 1, compared=True))
    assert tuple(shape) == dense.shape
    np.testing.assert_array_equal(rows, np.flatnonzero(dense.any(axis=1)))
    np.testing.assert_array_equal(values, dense[rows])


def against_mxnet(name, speedup):
    return Result(name, (Timing(REMX, "", (1.0,)), Timing(MXNET, "", (speedup,))))


def test_each_operator_counts_once_in_the_mean():
    results = [against_mxnet(*pair) for pair in (("Pooling (max)", 4), ("Pooling (3-D)", 16), ("exp", 0.5))]
    assert sweep.geometric_mean(results) == (pytest.approx(2), 2)


def test_only_slow_downstream_operators_are_flagged():
    results = [against_mxnet(*pair) for pair in (("broadcast_add", 0.6), ("topk", 0.8), ("khatri_rao", 0.1))]
    _, slowest, flagged = sweep.summarize(results, Options())
    assert re.findall(r"^\| ([a-z]\S+)", slowest, re.MULTILINE) == ["khatri_rao", "broadcast_add", "topk"]
    assert re.findall(r"^\| ([a-z]\S+)", flagged, re.MULTILINE) == ["broadcast_add"]


def test_growth_is_judged_against_the_work():
    growths = {"exp": 15, "log": 90, "_contrib_box_nms (all pairs)": 90, "dot (csr by dense)": 9}
    results = [Result(k, (Timing(REMX, "1x", (1.0,)), Timing(REMX, "10x", (v,)))) for k, v in growths.items()]
    (listed,) = sweep.summarize(results, Options(scaling=True))
    assert re.findall(r"^\| ([a-z_]\S+)", listed, re.MULTILINE) == ["log", "dot"]


@pytest.mark.parametrize("job", ["small_add", "mlp_gradient"])
def test_engine_jobs_do_the_same_in_pytorch(job):
    for ours, theirs in zip(outputs(getattr(gluon, job)()), outputs(getattr(pytorch, job)()), strict=True):
        np.testing.assert_allclose(ours, theirs, atol=1e-6)


def test_every_zoo_family_is_timed_at_an_odd_size_too():
    def families(models):
        return {type(vision.get_model(model.network)) for model in models if model.network != BERT}

    classes = [x for x in vars(vision).values() if isinstance(x, type) and vision.__name__ in x.__module__]
    every = {x for x in classes if not x.__name__.startswith(("BasicBlock", "Bottleneck"))}
    assert len(every) == 9
    assert families(model for model in MODELS.values() if model.shape[0] == 1) == every
    assert families(model for model in MODELS.values() if model.shape[0] == 3) == every
