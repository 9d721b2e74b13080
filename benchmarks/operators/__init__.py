"""A workload for every operator. Each family's `workloads(n)` makes its inputs `n` times the usual size."""

from functools import cache

from benchmarks.operators import (
    detection,
    elementwise,
    image,
    linear_algebra,
    neural,
    optimizers,
    quantized,
    sampling,
    sparse,
    tensor,
)
from benchmarks.operators.workload import Workload

FAMILIES = (
    elementwise,
    tensor,
    linear_algebra,
    neural,
    detection,
    image,
    sampling,
    optimizers,
    sparse,
    quantized,
)

# Operators that have no workload, and why.
UNTIMED = {
    "_sg_mkldnn_conv": "it exists only in graphs, which the int8 suite times",
    "_sg_mkldnn_fully_connected": "it exists only in graphs, which the int8 suite times",
    "_CachedOp": "it runs a whole hybridized graph, which the engine and models suites time",
    "_CrossDeviceCopy": "it needs two devices, and MXNet cannot call it eagerly",
}


@cache
def table(n: int = 1) -> dict[str, Workload]:
    return {workload.name: workload for family in FAMILIES for workload in family.workloads(n)}
