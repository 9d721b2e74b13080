"""Arrays, the tape, and the ways to run an operator or a whole graph."""

import remx.ops  # noqa: F401  (fills the registry)
