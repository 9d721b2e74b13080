"""Arrays, the tape, and the ways to run an operator or a whole graph."""

import remx.ops  # noqa: F401  (fills the registry)
from remx.ops.shortcuts import Shortcuts
from remx.registry.records import RecordFormula
from remx.runtime import (
    bulk,
    fused,  # noqa: F401  (operators that need the graph)
    records,
    updates,
)
from remx.runtime.control import custom, subgraphs  # noqa: F401  (operators that need the runtime)
from remx.runtime.gpu import updates as gpu_updates
from remx.scalar.evaluate import Evaluator

Evaluator.in_bulk = staticmethod(bulk.evaluate)
Shortcuts.triangular = staticmethod(bulk.triangular)
Shortcuts.bilinear = staticmethod(bulk.bilinear)
Shortcuts.softmax = staticmethod(bulk.softmax)
Shortcuts.categorical = staticmethod(bulk.categorical)
Shortcuts.update = staticmethod(updates.run)
Shortcuts.update_on_gpu = staticmethod(gpu_updates.run)
RecordFormula.in_bulk = staticmethod(records.evaluate)
