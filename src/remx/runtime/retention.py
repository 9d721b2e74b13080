"""Keeping the gradients of arrays in the middle of the tape, which backward would only pass on."""

import weakref

from remx.registry.pullback import Around, Gradients, Pullback
from remx.runtime import tape
from remx.runtime.array import Array, store

# By entry, then by the position of the output. Unlike a pullback, this outlasts the backward pass.
_KEPT: weakref.WeakKeyDictionary[tape.Entry, dict[int, tape.Variable]] = weakref.WeakKeyDictionary()


class _Keeping(Around):
    def __init__(self, inner: Pullback, kept: dict[int, tape.Variable]) -> None:
        self.inner, self._kept = inner, kept

    def __call__(self, gradients: Gradients) -> Gradients:
        for position, variable in self._kept.items():
            value = gradients[position]
            if value is not None and variable.gradient is not None and variable.request != "null":
                store(variable.gradient, value, add=variable.request == "add")
                variable.fresh = True
        return self.inner(gradients)


def keep(array: Array, variable: tape.Variable) -> None:
    """Have the gradient of `array` written to `variable`. If it is a recorded result, it stays one."""
    source = tape.source_of(array)
    if not isinstance(source, tuple):
        array._source = variable
        return
    entry, position = source
    if entry not in _KEPT:
        assert entry.pullback is not None
        entry.pullback = _Keeping(entry.pullback, _KEPT.setdefault(entry, {}))
    _KEPT[entry][position] = variable


def variable_of(array: Array) -> tape.Variable | None:
    """Where the gradient of `array` is written, if anywhere."""
    source = array._source
    return _KEPT.get(source[0], {}).get(source[1]) if isinstance(source, tuple) else source


def drop(array: Array) -> None:
    """Stop writing the gradient of `array`."""
    if isinstance(source := array._source, tuple):
        _KEPT.get(source[0], {}).pop(source[1], None)
    elif source is not None:
        source.gradient, source.request = None, "null"
