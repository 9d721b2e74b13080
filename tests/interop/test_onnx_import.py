"""ONNX graphs as other exporters write them, beside ONNX Runtime."""

import numpy as np
import onnx
import pytest
import torch
from numpy.testing import assert_allclose
from onnx import TensorProto, helper

import mxnet as mx
import remx
from mxnet.contrib import onnx as contrib


def draw(*shape):
    return np.random.uniform(-1, 1, shape).astype("float32")


def graph_of(nodes, shape, **constants):
    return helper.make_graph(
        nodes,
        "test",
        [helper.make_tensor_value_info("x", TensorProto.FLOAT, shape)],
        [helper.make_empty_tensor_value_info("y")],
        [onnx.numpy_helper.from_array(np.asarray(value), name) for name, value in constants.items()],
    )


def test_import_follows_a_shape_that_the_graph_computes():
    nodes = [
        helper.make_node("Shape", ["x"], ["shape"]),
        helper.make_node("Gather", ["shape", "first"], ["batch"]),
        helper.make_node("Concat", ["batch", "rest"], ["target"], axis=0),
        helper.make_node("Reshape", ["x", "target"], ["y"]),
    ]
    graph = graph_of(nodes, ["n", 2, 3], first=[0], rest=[-1])
    block = contrib.onnx2mx.import_onnx.GraphProto().graph_to_gluon(graph, mx.cpu(), 17)
    x = draw(5, 2, 3)
    assert np.array_equal(block(mx.nd.array(x)).asnumpy(), x.reshape(5, 6))


IMPORTED = [
    (11, "Softmax", (2, 3, 4), {}, {}),
    (9, "Slice", (4, 5), {}, {"starts": [1], "ends": [2**62], "axes": [1]}),
    (13, "Slice", (4, 5), {"a": [-1], "b": [-(2**62)], "c": [-1], "d": [-2]}, {}),
    (9, "Clip", (9,), {}, {"min": -0.5}),
    (13, "Pad", (2, 3), {"pads": [1, 2, 0, 1]}, {"mode": "edge"}),
    (13, "Conv", (1, 2, 6, 5), {"w": draw(3, 2, 3, 2)}, {"auto_pad": "SAME_UPPER", "strides": [2, 2]}),
    (13, "ConvTranspose", (1, 2, 3, 3), {"w": draw(2, 3, 3, 3)}, {"pads": [1, 0, 0, 1], "strides": [2, 2]}),
    (13, "AveragePool", (1, 2, 6, 6), {}, {"kernel_shape": [3, 3], "strides": [2, 2], "ceil_mode": 1}),
    (13, "MaxPool", (1, 2, 7), {}, {"kernel_shape": [3], "pads": [0, 2]}),
    (13, "Gemm", (3, 2), {"b": draw(3, 4), "c": draw(1, 4)}, {"transA": 1, "alpha": 2.0, "beta": 0.5}),
    (13, "Gather", (3, 2), {"i": -1}, {"axis": 1}),
    (13, "DepthToSpace", (1, 8, 2, 3), {}, {"blocksize": 2, "mode": "CRD"}),
    (13, "ReduceLogSumExp", (3, 4), {}, {"axes": [1], "keepdims": 0}),
    (10, "Resize", (1, 2, 3, 3), {"scales": np.float32([1, 1, 2, 3])}, {}),
    (
        14,
        "LSTM",
        (4, 2, 3),
        {"w": draw(1, 8, 3), "r": draw(1, 8, 2)},
        {"hidden_size": 2, "direction": "reverse"},
    ),
]


@pytest.mark.parametrize(("opset", "op", "shape", "constants", "attributes"), IMPORTED)
def test_import_agrees_with_onnx_runtime(opset, op, shape, constants, attributes, path, run_onnx):
    graph = graph_of([helper.make_node(op, ["x", *constants], ["y"], **attributes)], shape, **constants)
    onnx.save(helper.make_model(graph, opset_imports=[helper.make_opsetid("", opset)], ir_version=8), path)
    x = draw(*shape)
    got, (want,) = contrib.import_to_gluon(path, mx.cpu())(mx.nd.array(x)).asnumpy(), run_onnx(path, x=x)
    assert got.shape == want.shape
    assert_allclose(got, want, atol=1e-5)


def test_import_refuses_an_attribute_that_it_does_not_know():
    graph = graph_of([helper.make_node("Relu", ["x"], ["y"], ceiling=6)], [2])
    with pytest.raises(mx.MXNetError, match="Relu, with the attribute ceiling"):
        contrib.onnx2mx.import_onnx.GraphProto().from_onnx(graph, 17)


def test_import_lists_everything_that_is_missing():
    nodes = [helper.make_node("Hardmax", ["x"], ["h"]), helper.make_node("Shrink", ["h"], ["y"])]
    with pytest.raises(mx.MXNetError, match=r"Hardmax \(in 'h'\)\n  Shrink"):
        contrib.onnx2mx.import_onnx.GraphProto().from_onnx(graph_of(nodes, [2]), 17)


@pytest.mark.parametrize("content", [b"", b"<html>", b"\x08\x08\x3a\xff\xff"])
def test_a_damaged_file_is_named(content, tmp_path, path):
    (tmp_path / "model.onnx").write_bytes(content)
    with pytest.raises(mx.MXNetError, match=r"cannot load .*model\.onnx"):
        contrib.import_model(path)


@pytest.mark.parametrize("axis", [-3, 3, 2**62])
@pytest.mark.parametrize("op", ["Flatten", "Softmax"])
def test_an_axis_out_of_range_is_refused(op, axis):
    graph = graph_of([helper.make_node(op, ["x"], ["y"], axis=axis)], [2, 3])
    with pytest.raises(mx.MXNetError, match=f"{op}.*axis"):
        contrib.onnx2mx.import_onnx.GraphProto().from_onnx(graph, 11)


def test_damaged_weights_are_refused():
    graph = graph_of([helper.make_node("Add", ["x", "w"], ["y"])], [2000], w=draw(2000))
    graph.initializer[0].raw_data = b"short"
    with pytest.raises(mx.MXNetError, match="cannot import the ONNX model"):
        contrib.onnx2mx.import_onnx.GraphProto().from_onnx(graph, 17)


def parsed(text):
    return onnx.parser.parse_model(f'<ir_version: 8, opset_import: ["" : 18]> test {text}')


# Each is in ONNX's own syntax, and is run on x of the shape (3, 4), and on -x.
PROGRAMS = {
    "If, with one name for two constants": """(float[n, 4] x) => (y) {
        total = ReduceSum <keepdims = 0> (x)
        zero = Constant <value = float {0}> ()
        positive = Greater (total, zero)
        y = If (positive) <
            then_branch = a () => (r) <float[4] c = {1, 2, 3, 4}> { r = Add (x, c) },
            else_branch = b () => (r) <float[4] c = {5, 6, 7, 8}> { r = Mul (x, c) }>
    }""",
    "If on a constant, with branches of two ranks": """(float[3, 4] x) => (y)
        <bool no = {0}, int64[1] at = {-1}> {
        z = If (no) <
            then_branch = a () => (r) { r = Unsqueeze (x, at) },
            else_branch = b () => (r) { r = Neg (x) }>
        y = Flatten <axis = -1> (z)
    }""",
    "Scan, backwards along columns, with an unread state": """(float[3, 4] x) => (a, b, y, z)
        <float[3] first = {1, 2, 3}> {
        a, b, y, z = Scan (first, first, x) <
            num_scan_inputs = 1, scan_input_axes = [1], scan_input_directions = [1],
            scan_output_axes = [1, 0], scan_output_directions = [1, 0],
            body = step (float[3] s, float[3] unread, float[3] item) => (t, u, v, w) {
                t = Add (s, item) u = Neg (item) v = Mul (t, first) w = ReduceMax <keepdims = 0> (t)
            }>
    }""",
    "Loop that stops early, around an If": """(float[3, 4] x) => (last, y)
        <int64 most = {9}, bool yes = {1}> {
        last, y = Loop (most, yes, x) <body = step (int64 i, bool go, float[3, 4] s) => (on, t, float u) {
            two = Constant <value = int64 {2}> ()
            on = Less (i, two)
            t = If (on) <
                then_branch = a () => (r) { r = Add (s, x) },
                else_branch = b () => (r) { r = Abs (s) }>
            u = ReduceSum <keepdims = 0> (t)
        }>
    }""",
    "Loop with a limit at run time": """(float[n, 4] x) => (y) <int64 first = {0}> {
        sizes = Shape (x)
        most = Gather (sizes, first)
        y = Loop (most, "", x) <body = step (int64 i, bool go, float[n, 4] s) => (on, t) {
            on = Identity (go) t = Add (s, x)
        }>
    }""",
    "Range over an axis": """(float[n, m] x) => (y) <int64 zero = {0}, int64 one = {1}> {
        sizes = Shape (x) limit = Gather (sizes, one) y = Range (zero, limit, one)
    }""",
    "Range from values": """(float[3, 4] x) => (y) <float limit = {-3}, float delta = {-0.75}> {
        start = ReduceMax <keepdims = 0> (x) y = Range (start, limit, delta)
    }""",
    "Slice and Expand to sizes from values": """(float[3, 4] x) => (y, z)
        <int64[1] end = {99}, int64[1] axis = {1}, int64[2] ones = {1, 1}> {
        rows = ArgMax <axis = 1, keepdims = 0> (x) place = ReduceMin (rows) start = Sub (place, axis)
        y = Slice (x, start, end, axis)
        count = Add (place, axis) shape = Concat <axis = 0> (count, ones) z = Expand (x, shape)
    }""",
    "ScatterElements and GatherElements": """(float[n, 4] x) => (y) <int64[2, 2] at = {3, 0, -2, 1}> {
        items = GatherElements <axis = -1> (x, at) new = Neg (items)
        y = ScatterElements <axis = 1> (x, at, new)
    }""",
    "ScatterND and GatherND": """(float[n, 4] x) => (y, z)
        <int64[2, 1] at = {-1, 0}, int64[3, 1] own = {3, 0, 1}> {
        rows = GatherND (x, at) new = Exp (rows) y = ScatterND (x, at, new)
        z = GatherND <batch_dims = 1> (x, own)
    }""",
    "Compress, NonZero and Trilu": """(float[3, 4] x) => (a, b, c)
        <bool[3] mask = {1, 0, 1}, int64 k = {-1}> {
        a = Compress <axis = -1> (x, mask) r = Relu (x) b = NonZero (r) c = Trilu <upper = 0> (x, k)
    }""",
}


def imported_outputs(path, *inputs):
    """From a block, from that block once saved and loaded, and from a PyTorch module."""
    block, arrays = contrib.import_to_gluon(path, mx.cpu()), list(map(mx.nd.array, inputs))
    block.hybridize()
    results = [block(*arrays)]
    block.export(path)
    names = [name for name, *_ in contrib.get_model_metadata(path)["input_tensor_data"]]
    results.append(mx.gluon.SymbolBlock.imports(f"{path}-symbol.json", names, f"{path}-0000.params")(*arrays))
    with torch.no_grad():
        results.append(remx.to_torch(path)(*map(torch.from_numpy, inputs)))
    return [list(map(np.from_dlpack, y if isinstance(y, list | tuple) else [y])) for y in results]


@pytest.mark.parametrize("compiled", [False, True])
@pytest.mark.parametrize("name", PROGRAMS)
def test_a_program_agrees_with_onnx_runtime(name, compiled, path, run_onnx, monkeypatch):
    monkeypatch.setattr("remx.core.settings.compile", compiled)
    onnx.save(parsed(PROGRAMS[name]), path)
    x = np.sin(np.arange(12, dtype="float32") ** 2).reshape(3, 4)
    for signed in (x, -x):
        wanted = run_onnx(path, x=signed)
        for outputs in imported_outputs(path, signed):
            for got, want in zip(outputs, wanted, strict=True):
                assert_allclose(got, np.atleast_1d(want), atol=1e-5, strict=True)


@pytest.mark.parametrize(("centred", "most", "least"), [(0, 99, -9), (0, 3, 0.2), (1, 99, 0), (0, 5, 2)])
def test_suppression_agrees_with_onnx_runtime(centred, most, least, path, run_onnx):
    text = f"""(float[b, n, 4] boxes, float[b, 3, n] scores) => (y)
        <int64[1] most = {{{most}}}, float[1] overlap = {{0.2}}, float[1] least = {{{least}}}> {{
        y = NonMaxSuppression <center_point_box = {centred}> (boxes, scores, most, overlap, least)
    }}"""
    onnx.save(parsed(text), path)
    boxes, scores = np.abs(draw(2, 30, 4)), draw(2, 3, 30)
    (want,) = run_onnx(path, boxes=boxes, scores=scores)
    for (got,) in imported_outputs(path, boxes, scores):
        np.testing.assert_array_equal(got, want, strict=True)


def test_what_a_subgraph_lacks_is_listed_too():
    text = """(float[2] x, bool c) => (y) {
        y = If (c) <then_branch = a () => (r) { r = Hardmax (x) }, else_branch = b () => (r) { r = Neg (x) }>
    }"""
    with pytest.raises(mx.MXNetError, match=r"Hardmax \(in 'r'\)"):
        contrib.onnx2mx.import_onnx.GraphProto().from_onnx(parsed(text).graph, 18)


def test_a_program_refuses_to_unroll_an_endless_loop(path, monkeypatch):
    onnx.save(parsed(PROGRAMS["Loop with a limit at run time"]), path)
    monkeypatch.setattr(torch.compiler, "is_exporting", lambda: True)
    with pytest.raises(mx.MXNetError, match="would hold all"):
        remx.to_torch(path)(torch.ones(3, 4))
