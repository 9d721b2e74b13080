"""From a constraint to a transformation that leads from all real numbers into it."""

from collections.abc import Callable
from typing import Any

from mxnet.gluon.probability.distributions import constraint as constraints

from .transformation import AffineTransform, ComposeTransform, ExpTransform, SigmoidTransform, Transformation

Factory = Callable[[Any], Transformation]


class domain_map:
    """A table from kinds of constraint to transformations. Call it with a constraint."""

    def __init__(self) -> None:
        self._storage: dict[type, Factory] = {}

    def register(self, constraint: Any, factory: Factory | None = None) -> Any:
        """Enter `factory(constraint) -> Transformation` for a kind of constraint. It also decorates."""
        if factory is None:
            return lambda function: self.register(constraint, function)
        kind = constraint if isinstance(constraint, type) else type(constraint)
        if not issubclass(kind, constraints.Constraint):
            raise TypeError(f"expected a constraint or its class, but got {constraint!r}")
        self._storage[kind] = factory
        return factory

    def __call__(self, constraint: constraints.Constraint) -> Transformation:
        for kind in type(constraint).__mro__:
            if kind in self._storage:
                return self._storage[kind](constraint)
        raise NotImplementedError(f"no transformation leads into {type(constraint).__name__}")


def _above(bounds: Any) -> Transformation:
    return ComposeTransform([ExpTransform(), AffineTransform(bounds._lower_bound, 1)])


def _below(bounds: Any) -> Transformation:
    return ComposeTransform([ExpTransform(), AffineTransform(bounds._upper_bound, -1)])


def _between(bounds: Any) -> Transformation:
    width = bounds._upper_bound - bounds._lower_bound
    return ComposeTransform([SigmoidTransform(), AffineTransform(bounds._lower_bound, width)])


biject_to, transform_to = domain_map(), domain_map()
for _table in (biject_to, transform_to):
    _table.register(constraints.Real, lambda _: ComposeTransform([]))
    _table.register(constraints.Positive, lambda _: ExpTransform())
    for _factory, _kinds in (
        (_above, (constraints.GreaterThan, constraints.GreaterThanEq)),
        (_below, (constraints.LessThan, constraints.LessThanEq)),
        (_between, (constraints.Interval, constraints.OpenInterval, constraints.HalfOpenInterval)),
    ):
        for _kind in _kinds:
            _table.register(_kind, _factory)
