"""Checks a user's model: every path against float64, and the first node at which one parts from it."""

import copy
import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

import mxnet as mx
from mxnet.gluon._nesting import leaves_of
from remx.check.graph_paths import PATHS, Run, Runner, on_host
from remx.core import dtypes
from remx.core.errors import InvalidTypeError
from remx.graph.symbolic import Graph, Node, nodes_of

# By the width in bytes of the model's narrowest float. Rounding adds up over the layers of a model.
_TOLERANCES = {2: 3e-2, 4: 1e-3, 8: 1e-9}
# A value that is rounded to the other side of a kink changes a gradient by more than the rounding.
_GRADIENT_ALLOWANCE = 10
# A gradient that is zero in exact arithmetic is judged against this share of the model's largest.
_NEGLIGIBLE = 1e-3


@dataclass(frozen=True)
class Finding:
    """How one path did. `error` is relative to the size of the float64 result."""

    path: str
    stage: str  # "forward" or "gradient"
    error: float
    agrees: bool
    node: str | None = None  # the first at which it parts
    detail: str = ""

    def __str__(self) -> str:
        verdict = "agrees" if self.agrees else "PARTS" if self.node is None else f"PARTS at {self.node}"
        detail = f" ({self.detail})" * bool(self.detail)
        return f"{self.path:10} {self.stage:8} error {self.error:<8.1e} {verdict}{detail}"


@dataclass(frozen=True)
class ModelReport:
    """True if every path agrees. Printing it gives a line for each."""

    findings: Sequence[Finding]

    @property
    def failures(self) -> list[Finding]:
        return [finding for finding in self.findings if not finding.agrees]

    def __bool__(self) -> bool:
        return not self.failures

    def __repr__(self) -> str:
        return "\n".join(map(str, self.findings))


def _size(values: np.ndarray, worst: bool) -> float:
    sizes = np.abs(values[np.isfinite(values)].astype("float64"))
    return float(sizes.max(initial=0) if worst or not sizes.size else np.sqrt(np.mean(sizes**2)))


def _error(got: np.ndarray, want: np.ndarray, worst: bool = True, floor: float = 0) -> float:
    """The `worst` difference, or the root mean square one, over the same measure of `want`."""
    got, want = got.astype("float64"), want.astype("float64")
    finite = np.isfinite(want)
    if got.shape != want.shape or not np.array_equal(got[~finite], want[~finite], equal_nan=True):
        return math.inf
    if not np.isfinite(got[finite]).all():
        return math.inf
    return _size(got[finite] - want[finite], worst) / (max(_size(want, worst), floor) or 1)


def _error_of(run: Run, truth: Run, backward: bool) -> float:
    if not backward:
        return max(map(_error, run.outputs, truth.outputs), default=0)
    floor = _NEGLIGIBLE * max((_size(want, False) for want in truth.gradients.values()), default=0)
    return max(
        (_error(run.gradients[x], want, False, floor) for x, want in truth.gradients.items()), default=0
    )


def _first_parting(heads: Graph, parts: Callable[[Node], bool]) -> Node | None:
    """A node that `parts` though those before it do not. By bisection, since each try compiles a graph."""
    suspects = [node for node in nodes_of(heads) if node.op is not None]
    found = None
    while suspects:
        middle = suspects[len(suspects) // 2]
        before = set(nodes_of(middle.outputs))
        if parts(middle):
            found, suspects = middle, [node for node in suspects if node in before and node is not middle]
        else:
            suspects = [node for node in suspects if node not in before]
    return found


class _Comparison:
    def __init__(self, heads: Graph, run: Runner, backward: bool, tolerance: float) -> None:
        self.heads, self.run, self.backward = heads, run, backward
        self.allowed = tolerance * (_GRADIENT_ALLOWANCE if backward else 1)
        self.truths = {heads: run("float64", heads, backward)}

    def _measure(self, path: str, heads: Graph) -> tuple[float, str]:
        if heads not in self.truths:
            self.truths[heads] = self.run("float64", heads, self.backward)
        try:
            return _error_of(self.run(path, heads, self.backward), self.truths[heads], self.backward), ""
        except mx.MXNetError as error:
            return math.inf, str(error)

    def finding(self, path: str) -> Finding:
        stage = "gradient" if self.backward else "forward"
        error, detail = self._measure(path, self.heads)
        if error <= self.allowed:
            return Finding(path, stage, error, True)
        measured: dict[Node, tuple[float, str]] = {}

        def parts(node: Node) -> bool:
            measured[node] = self._measure(path, node.outputs)
            return measured[node][0] > self.allowed

        if (node := _first_parting(self.heads, parts)) is None or node.op is None:
            return Finding(path, stage, error, False, None, detail or "only when all outputs run together")
        there, cause = measured[node]
        return Finding(
            path, stage, there, False, node.name, f"{node.op.name}; {cause or f'{error:.1e} at the end'}"
        )


def _tolerance(symbol: Any, arrays: Mapping[str, Any]) -> float:
    types: list[Any] = [dtypes.parse(array.dtype) for array in arrays.values()]
    types += [getattr(node.attrs, "dtype", None) for node in nodes_of(symbol._heads)]
    widths = [dtype.itemsize for dtype in types if getattr(dtype, "is_floating_point", False)]
    return _TOLERANCES[min(widths, default=4)]


def check_symbol(
    symbol: Any,
    arrays: Mapping[str, Any],
    *,
    training: bool = False,
    gradients: bool = True,
    tolerance: float | None = None,
    paths: Sequence[str] = PATHS,
    seed: int = 0,
) -> ModelReport:
    """Check a graph on an array for each of its variables, by name. The arrays are left as they are."""
    with mx.np_shape(symbol._np_shape):
        classic = {name: array.as_nd_ndarray() for name, array in arrays.items()}
        run = Runner(classic, frozenset(arrays), training, seed)
        allowed = _tolerance(symbol, arrays) if tolerance is None else tolerance
        findings: list[Finding] = []
        for backward in (False, True)[: 1 + gradients]:
            comparison = _Comparison(symbol._heads, run, backward, allowed)
            findings += map(comparison.finding, paths)
        return ModelReport(findings)


def check_block(
    block: Any,
    *inputs: Any,
    training: bool = False,
    tolerance: float | None = None,
    seed: int = 0,
    **options: Any,
) -> ModelReport:
    """Run a copy of a `HybridBlock` on every path and in float64, and name the first node where they part.

    >>> report = remx.check(net, x)
    >>> assert report, report

    `training` chooses the mode, and `gradients=False` leaves out the backward pass. This seeds `mx.random`.
    """
    if not isinstance(block, mx.gluon.HybridBlock):
        raise InvalidTypeError(
            f"remx.check needs a HybridBlock, which has a graph, not a {type(block).__name__}"
        )
    block = copy.deepcopy(block)

    def outputs(hybridized: bool) -> list[np.ndarray]:
        block.hybridize(hybridized)
        mx.random.seed(seed)
        with mx.autograd.pause(train_mode=training):
            return [on_host(y) for y in leaves_of([block(*inputs)]) if y is not None]

    outputs(False)  # initializes deferred parameters, which draws random numbers
    imperative, traced = outputs(False), outputs(True)
    variables, graph = block._cached_graph
    arrays = {item.var().name: item.list_data()[0] for item in block.collect_params().values()}
    arrays |= dict(
        zip((variable.name for variable in variables), (x for x in leaves_of(inputs) if x is not None))
    )
    allowed = _tolerance(graph, arrays) if tolerance is None else tolerance
    report = check_symbol(graph, arrays, training=training, tolerance=allowed, seed=seed, **options)
    # The block's own code may do something else with arrays than it did with symbols.
    error = max(map(_error, imperative, traced)) if len(imperative) == len(traced) else math.inf
    detail = "" if error <= allowed else "the block gives other results after hybridize()"
    return ModelReport([Finding("block", "forward", error, error <= allowed, None, detail), *report.findings])
