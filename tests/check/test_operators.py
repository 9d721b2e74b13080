"""The quick part of `remx check`: every operator in its main dtype and one other, chosen by the seed.

The seed also chooses a tenth of them to be probed for each kind of fault.
"""

import random

import pytest

from remx import cases
from remx.check.checker import Selection, check
from remx.check.paths import PATHS
from remx.ops.numpy.promotion import EVERY
from remx.registry import OPERATORS, same_shape

NAMES = sorted({op.name for op in OPERATORS.values()})


def test_operators_and_cases_match():
    assert sorted(cases.load()) == NAMES


def takes_any_array(op):
    one_array = op.shape_rule is same_shape and len(op.schema.inputs) == 1 and not op.schema.attributes
    return one_array and op.type_rule.allowed == EVERY


@pytest.mark.parametrize("name", NAMES)
def test_operator_agrees_with_its_reference(name):
    case = cases.load()[name]
    assert case.samples and OPERATORS[name].compute.__doc__
    assert case.refused or takes_any_array(OPERATORS[name])
    main, *others = case.dtypes
    paths = None if random.random() < 0.1 else list(PATHS)
    report = check(
        case,
        Selection(dtypes=[main, *random.sample(others, min(len(others), 1))], paths=paths),
    )
    assert report.comparisons
    assert not report.failures, f"{report.failures[0]}\n{report.failures[0].command}"
