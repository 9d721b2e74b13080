"""The CUDA source of every formula: NVRTC must compile it, and on the host it must give the references."""

import ctypes
import random
import re
from dataclasses import dataclass
from functools import cache
from unittest import mock

import numpy as np
import pytest
import torch

import mxnet as mx
from remx import cases
from remx.check import expected
from remx.check.compare import GRADIENT_TOLERANCES, TOLERANCES, mismatch
from remx.check.paths import Eager
from remx.core import dtypes
from remx.graph.operations import Call
from remx.graph.passes.pointwise import expose_formulas
from remx.graph.typed import Graph, Node, Value
from remx.kernels.cuda import nvrtc, source
from remx.kernels.cuda.source import Region
from remx.kernels.kernel import KernelError
from remx.ops.shortcuts import Shortcuts
from remx.registry import OPERATORS, lookup
from remx.registry.formula import PointwiseOp
from remx.registry.signature import PointwiseSignature, specialize
from remx.runtime.gpu import updates
from remx.scalar import expr
from remx.scalar.evaluate import Evaluator
from tests.gpu.host import HostModule

FLOATS = ("float32", "float64", "float16")
POINTS = np.array([0, 1e-3, 0.3, 0.5, 1, 1.5, 2, 3, 7.25, 20.5, 100, 1e4, np.inf, np.nan])
POINTS = np.concatenate([POINTS, -POINTS])


@dataclass
class Work:
    """Formulas with the shapes and dtypes that they are run on."""

    region: Region
    shape: tuple
    sizes: tuple

    @classmethod
    def of(cls, exprs, shape, inputs, outputs, huge=False):
        sizes, pattern = source.collapse(shape, [x.shape for x in inputs])
        return cls(
            Region(tuple(exprs), tuple(x.dtype.name for x in inputs), outputs, pattern, huge), shape, sizes
        )

    def run(self, module, inputs):
        arrays = [
            *(np.array(x, order="C") for x in inputs),
            *(np.empty(self.shape, t) for t in self.region.outputs),
        ]
        arguments = [*(ctypes.c_void_p(x.ctypes.data) for x in arrays), *map(ctypes.c_int64, self.sizes)]
        module.launch(self.region.name, arguments, (2, 1, 1), (3, 1, 1))
        return arrays[len(inputs) :]


def as_map(trial):
    """The trial's `Map` and its inputs as that reads them, or None if it is no formula of floats."""
    op = lookup(trial.case.op)
    attrs = op.parse(({op.count: len(trial.inputs)} if op.count else {}) | trial.attrs)
    inputs = tuple(Value(x.shape, dtypes.parse(x.dtype)) for x in trial.inputs)
    signature = specialize(op, attrs, [x.shape for x in inputs], [x.dtype for x in inputs], True)
    if not isinstance(signature, PointwiseSignature) or 0 in signature.shapes[0]:
        return None
    outputs = (Value(signature.shapes[0], signature.dtypes[0]),)
    graph = Graph(inputs, (Node("node", Call(signature, attrs, False), inputs, outputs),), outputs)
    operation = expose_formulas(graph, source.SUPPORTED).nodes[-1].operation
    arrays = [x.reshape(shape) for x, shape in zip(trial.inputs, signature.aligned)]
    return None if isinstance(operation, Call) else (operation, arrays)


@cache
def operator_trials():
    """For each float sample of each pointwise operator: the trial, its inputs, value and gradients."""
    found = []
    for name, case in sorted(cases.load().items()):
        op = OPERATORS[name]
        if not isinstance(op, PointwiseOp) and op.variant_rule is None:
            continue
        for dtype in (dtype for dtype in FLOATS if dtype in case.dtypes):
            for number, sample in enumerate(case.samples):
                dense = all(spec.stype == "default" for spec in sample.inputs)
                if not dense or dtype not in (sample.dtypes or FLOATS):
                    continue
                if (mapped := as_map(trial := expected.draw(case, number, dtype, 0))) is None:
                    continue
                operation, inputs = mapped
                value = Work.of(operation.exprs, operation.shape, inputs, (dtypes.name(operation.dtypes[0]),))
                result = np.empty(operation.shape, value.region.outputs[0])
                slopes = [expr.constant(0) if item is None else item for item in operation.gradients]
                wide = (dtypes.name(operation.working),) * len(slopes)
                found.append(
                    (trial, inputs, value, Work.of(slopes, operation.shape, [*inputs, result, result], wide))
                )
    return found


def operator_regions():
    return [work.region for _, _, *works in operator_trials() for work in works]


def distinct_formulas(regions):
    """One of the regions that differ only in constants, broadcasting or a float16 for a float32."""

    def outline(region):
        steps = [node.op for node in expr.postorder(region.exprs)]
        return *steps, region.outputs[0] == "float64"

    return list({outline(region): region for region in regions}.values())


def other_regions():
    return [work.region for group in other_work() for work, _ in group]


def update_regions():
    regions = []

    def note(formula, rows, numbers):
        regions.append(updates._fused(formula, (3,), dtypes.float32).region)

    with mock.patch.object(Shortcuts, "update", note):
        for name in ("sgd_mom_update", "adam_update", "rmsprop_update"):
            Eager(expected.draw(cases.load()[name], 0, "float32", 0), mx.cpu(), {}).forward()
    assert len(regions) == 3
    return regions


def primitive_work(name, dtype):
    count = expr.PRIMITIVES[name]
    inputs = [POINTS.astype(dtype).reshape((-1,) + (1,) * axis) for axis in range(count)]
    root = expr.apply(name, *map(expr.variable, range(count)))
    return Work.of([root], (len(POINTS),) * count, inputs, (dtype,)), inputs


def random_work(seed):
    """A region of primitives that every machine rounds alike, with several outputs and broadcast inputs."""
    draw, numbers = random.Random(seed), np.random.default_rng(seed)
    kinds = draw.choice([("float32",), ("float64",), ("float16", "float32")])
    shape = tuple(draw.randint(1, 5) for _ in range(draw.randint(0, 5)))
    shapes = [[draw.choice([1, size, size]) for size in shape] for _ in range(draw.randint(0, 11))]
    inputs = [numbers.normal(0, 3, own).astype(draw.choice(kinds)) for own in (shape, *shapes)]
    nodes = [*map(expr.variable, range(len(inputs))), *map(expr.constant, (-0.0, 0.1, 1e300, -3))]
    exact = ["add", "sub", "mul", "div", "maximum", "minimum", "abs", "neg", "floor", "lt", "and", "select"]
    for _ in range(draw.randint(3, 30)):
        name = draw.choice(exact + ["round_half"] * ("float16" in kinds))
        nodes.append(expr.apply(name, *draw.choices(nodes[::-1][:12], k=expr.PRIMITIVES[name])))
    outputs = tuple(draw.choices(kinds, k=draw.randint(1, 3)))
    return Work.of(nodes[-len(outputs) :], shape, inputs, outputs, huge=seed % 4 == 0), inputs


@cache
def other_work():
    primitives = [primitive_work(name, dtype) for name in expr.PRIMITIVES for dtype in FLOATS[:2]]
    return primitives, [random_work(seed) for seed in range(40)]


def on_aten(work, inputs):
    working = dtypes.widened(dtypes.parse(work.region.outputs[0]))
    tensors = [torch.tensor(x).to(working) for x in inputs]
    results = Evaluator(work.region.exprs)(tensors, working, torch.device("cpu"))
    return [
        y.to(dtypes.parse(dtype)).expand(work.shape).numpy() for y, dtype in zip(results, work.region.outputs)
    ]


@pytest.fixture(scope="module")
def everything():
    return source.translation_unit([*operator_regions(), *other_regions()])


def test_every_primitive_has_a_rule():
    assert set(expr.PRIMITIVES) == source.SUPPORTED


@pytest.mark.parametrize("capability", [80, 90])
def test_nvrtc_compiles_everything(capability):
    regions = [*distinct_formulas(operator_regions()), *other_regions(), *update_regions()]
    image = nvrtc.compile(source.translation_unit(regions), capability, source.OPTIONS).image
    assert image.startswith(b"\x7fELF") and capability in image[48:50]  # the header's flags name the GPU
    assert set(re.findall(r"region_[0-9a-f]{20}", image.decode("latin1"))) == {x.name for x in regions}


def test_nvrtc_reports_errors():
    with pytest.raises(KernelError, match="no_such_function"):
        nvrtc.compile("__global__ void f() { no_such_function(); }", 80)


def test_operators_give_their_references(everything):
    module, problems = HostModule(everything), []
    for trial, inputs, value, gradient in operator_trials():
        (y,) = value.run(module, inputs)
        dtype, want = y.dtype.name, trial.reference()[0].reshape(y.shape)
        problems.append((trial, "value", mismatch(y, want, dtype, TOLERANCES[dtype], 0)))
        head = trial.random.uniform(-0.5, 1.5, y.shape).astype(dtype)
        for x, terms, want in zip(inputs, gradient.run(module, [*inputs, y, head]), trial.gradients([head])):
            if want is not None:
                got = torch.from_numpy(terms).sum_to_size(x.shape).to(dtypes.parse(x.dtype)).numpy()
                tolerance = max(GRADIENT_TOLERANCES[dtype], GRADIENT_TOLERANCES[x.dtype.name])
                scale = np.abs(np.ma.masked_invalid(want).filled(0)).max(initial=1)
                problem = mismatch(got.reshape(want.shape), want, x.dtype.name, tolerance, scale)
                problems.append((trial, "gradient", problem))
    assert not [f"{x.case.op} {x.dtype} {x.number} {what}: {text}" for x, what, text in problems if text]


def test_no_formula_of_floats_is_left_out():
    def gives_floats(case):
        return "float32" in case.dtypes and expected.draw(case, 0, "float32", 0).result_dtypes(1) == [
            "float32"
        ]

    formulas = [case for name, case in cases.load().items() if isinstance(OPERATORS[name], PointwiseOp)]
    covered = {trial.case.op for trial, *_ in operator_trials()}
    assert [case.op for case in formulas if gives_floats(case) and case.op not in covered] == []


def test_primitives_agree_with_aten_at_extremes(everything):
    module = HostModule(everything)
    for work, inputs in other_work()[0]:
        (got,), (want,) = work.run(module, inputs), on_aten(work, inputs)
        tolerance = TOLERANCES[got.dtype.name]
        np.testing.assert_allclose(got, want, tolerance, 1e-37, err_msg=work.region.exprs[0].op)


def test_random_regions_give_the_same_numbers_as_aten(everything):
    module = HostModule(everything)
    for work, inputs in other_work()[1]:
        for got, want in zip(work.run(module, inputs), on_aten(work, inputs)):
            np.testing.assert_array_equal(got, want, err_msg=work.region.source, strict=True)
