"""Arrays, the tape, and the ways to run an operator or a whole graph."""

import remx.ops  # noqa: F401  (fills the registry)
from remx.runtime import bulk
from remx.runtime.control import custom, subgraphs  # noqa: F401  (operators that need the runtime)
from remx.scalar.evaluate import Evaluator

Evaluator.in_bulk = staticmethod(bulk.evaluate)
