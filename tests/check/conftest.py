import pytest

from remx.registry import lookup


@pytest.fixture
def plant(monkeypatch):
    """`plant(name, field=value)` changes an operator for the length of a test."""

    def change(name, **fields):
        op = lookup(name)
        assert op.schema  # cached now, so that it comes from the real function
        for field, value in (fields | {"signatures": {}}).items():
            monkeypatch.setattr(op, field, value)

    return change
