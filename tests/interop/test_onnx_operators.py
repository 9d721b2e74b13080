"""Every converter, in ONNX Runtime, on the operator's own cases: with fixed shapes, and with dynamic ones.

What is exported is also imported again.
"""

import numpy as np
import onnx
import pytest

import mxnet as mx
from mxnet.contrib.onnx.onnx2mx.import_onnx import GraphProto
from remx import cases
from remx.check import expected
from remx.check.compare import TOLERANCES, mismatch
from remx.check.paths import Hybridized
from remx.core import dtypes
from remx.interop.model import assemble
from remx.interop.onnx.exporting import export_model, supported_operators
from remx.registry import lookup

# Uses that the manual lists as refused.
REFUSED = ("mode='always'", "dynamic sizes", "integer pixels", "singular values", "negative decimals")


def in_scope(trial):
    """ONNX predicts on dense arrays. Only formulas say what becomes of empty arrays, NaN and overflow."""
    sizes = [np.abs(x.astype("float64")) for x in trial.inputs]
    ordinary = all(x.size and ((x == 0) | ((x > 1e-15) & (x < 1e15))).all() for x in sizes)
    return not trial.sample.training and not trial.sample.stypes and (ordinary or trial.case.pointwise)


def run_exported(run_onnx, trial, dynamic):
    call = Hybridized(trial, mx.cpu(), {})
    with call.scope():
        model = assemble(call.symbol()._heads, {}, mx.is_np_shape())
    feed = {name: x for name, x in call.by_name(trial.inputs).items() if name in model.inputs}
    shapes = {name: x.shape for name, x in feed.items()}
    if dynamic and "input0" in feed:
        shapes["input0"] = (None,) * feed["input0"].ndim
    proto = export_model(model, shapes, {name: dtypes.parse(x.dtype) for name, x in feed.items()})
    return run_onnx(proto.SerializeToString(), **feed)


def problems_of(run_onnx, case, dtype, dynamic, takes_empty=True):
    """One item per output that was compared: None, or how it differs."""
    for number, sample in enumerate(case.samples):
        if sample.dtypes is not None and dtype not in sample.dtypes:
            continue
        trial = expected.draw(case, number, dtype, seed=0)
        if not in_scope(trial) or (wanted := trial.reference()) is None:
            continue
        if not takes_empty and not all(y.size for y in wanted):
            continue
        where = f"{dtype} sample {number} {[x.shape for x in trial.inputs]} {trial.attrs}"
        try:
            outputs = run_exported(run_onnx, trial, dynamic)
        except Exception as error:
            refused = isinstance(error, mx.MXNetError) and any(use in str(error) for use in REFUSED)
            # ONNX Runtime has few float64 kernels.
            if not refused and not ("NOT_IMPLEMENTED" in str(error) and "float64" in trial.result_dtypes(1)):
                yield f"{where}: {error}"
            continue
        assert len(outputs) <= len(wanted)  # the reference ends with any auxiliary state
        lifted = not sample.np_shape and not lookup(case.op).name.startswith("_np")
        for got, want, kind in zip(outputs, wanted, trial.result_dtypes(len(outputs))):
            tolerance = max(TOLERANCES.get(kind, 0), TOLERANCES.get(dtype, 0) * (kind == "float64"))
            # ONNX Runtime's functions bound their absolute error, so small results are judged against 1.
            scale = 1 if case.pointwise else None
            problem = mismatch(got, np.atleast_1d(want) if lifted else want, kind, tolerance, scale)
            yield problem and f"{where}: {problem}"


@pytest.mark.parametrize("name", supported_operators())
def test_converter_agrees_with_the_reference(name, run_onnx):
    case = cases.load()[name]
    results = [*problems_of(run_onnx, case, case.dtypes[0], dynamic=False)]
    if not case.pointwise:
        results += problems_of(run_onnx, case, case.dtypes[0], dynamic=True)
    elif "int32" in case.dtypes[1:]:
        results += problems_of(run_onnx, case, "int32", dynamic=False)
    assert results
    assert not [problem for problem in results if problem]


def run_imported(data, **feed):
    graph = onnx.load_model_from_string(data).graph
    block = GraphProto().graph_to_gluon(graph, mx.cpu(), 18)
    outputs = block(
        *(mx.nd.array(np.atleast_1d(feed[x.name]), dtype=feed[x.name].dtype) for x in graph.input)
    )
    return [
        y.asnumpy() if declared.type.tensor_type.shape.dim else y.asnumpy().reshape(())
        for y, declared in zip(outputs if isinstance(outputs, list) else [outputs], graph.output, strict=True)
    ]


# With dynamic sizes, these give TopK, Split, Pad or Resize a size at run time, as the manual says.
FIXED_SIZES_ONLY = (
    "argsort", "sort", "topk", "_contrib_box_nms", "SliceChannel", "_split_v2", "UpSampling",
    "_contrib_BilinearResize2D", "_npi_split", "_npi_hsplit", "_npi_dsplit",
)  # fmt: skip
# A block needs an input. RNN's weights must be constants, which test_onnx_models.py gives it.
IMPORTABLE = [
    name for name in supported_operators() if cases.load()[name].samples[0].inputs and name != "RNN"
]


@pytest.mark.filterwarnings("ignore:.*does not use the inputs")
@pytest.mark.parametrize("name", IMPORTABLE)
def test_an_export_imports_again(name):
    case = cases.load()[name]
    results = [
        problem
        for dynamic in ([False] if case.pointwise or name in FIXED_SIZES_ONLY else [False, True])
        for problem in problems_of(run_imported, case, case.dtypes[0], dynamic, takes_empty=False)
    ]
    assert results
    assert not [problem for problem in results if problem]
