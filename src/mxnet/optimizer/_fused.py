"""Running the steps of many weights together."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

from mxnet.ndarray import NDArray
from mxnet.ndarray.register import run_as
from remx.core.state import state
from remx.ops.optimizer.formula import UpdateFormula
from remx.ops.shortcuts import Shortcuts
from remx.registry import lookup
from remx.runtime.interception import INTERCEPTORS


class Step(NamedTuple):
    """A call of an update operator, whose result goes into the first of its `arrays`."""

    operator: str
    arrays: Sequence[NDArray]
    attrs: dict[str, Any]


def run_steps(steps: Iterable[Step | None]) -> None:
    """Make the calls: in one kernel for each operator where that can be done, and else one by one."""
    by_operator = defaultdict(list)
    for step in steps:
        if step is not None:
            # A sparse gradient has a class of its own, and so does not cost the dense ones their kernel.
            by_operator[step.operator, tuple(map(type, step.arrays))].append(step)
    for (name, _), group in by_operator.items():
        op = lookup(name)
        if not (isinstance(op.compute, UpdateFormula) and _run_fused(op.compute, group)):
            for _, arrays, attrs in group:
                run_as(NDArray, op, tuple(arrays), {**attrs, "out": arrays[0]})


def _run_fused(formula: UpdateFormula, steps: Sequence[Step]) -> bool:
    if state.recording or state.trace is not None or INTERCEPTORS:
        return False
    try:
        rows = [[arrays[0]._tensor, *[x._tensor for x in arrays]] for _, arrays, _ in steps]
    except AttributeError:
        return False  # the operator's own checks will say what is wrong
    return bool(Shortcuts.update(formula, rows, [formula.settings(step.attrs) for step in steps]))
