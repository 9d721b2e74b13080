"""Looks for each kind of fault in an operator, on variations of its samples.

A variation may be nonsense, so refusing it with an `MXNetError` is always right. What is accepted is held
to the reference, where that has an answer, or to another run.
"""

import signal
import threading
import warnings
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

import mxnet as mx
from remx.cases.model import Case
from remx.check import expected, variations
from remx.check.compare import GRADIENT_TOLERANCES, TOLERANCES, Disagreement, mismatch
from remx.check.exemptions import is_exempt
from remx.check.expected import Trial, rounded
from remx.check.paths import PATHS, Eager, function_of
from remx.registry import lookup

PROBES = "probes"  # is chosen like a path, and uses several
_SAMPLES = 2  # of each case that are varied, beside those that first give an attribute
_LARGEST_SAMPLE = 2000  # elements
_CPU_SECONDS = 5  # after which a call on a few elements counts as hanging
_GROSS = 2e-2  # a fault of these kinds is no matter of rounding

Probe = tuple[Trial, Callable[[], None]]  # a variation, and the test that raises if it shows a fault


@dataclass(frozen=True)
class _Result:
    outputs: list[np.ndarray]
    gradients: list[np.ndarray | None]


class _Hang(BaseException):
    """Not an `Exception`, so that no operator's handler turns it into a refusal."""


@contextmanager
def _time_limit() -> Iterator[None]:
    def interrupt(*_: Any) -> None:
        raise _Hang

    if not hasattr(signal, "setitimer") or threading.current_thread() is not threading.main_thread():
        yield
        return
    before = signal.signal(signal.SIGVTALRM, interrupt)
    signal.setitimer(signal.ITIMER_VIRTUAL, _CPU_SECONDS)
    try:
        yield
    except _Hang:
        raise Disagreement(f"it did not finish in {_CPU_SECONDS} seconds") from None
    finally:
        signal.setitimer(signal.ITIMER_VIRTUAL, 0)
        signal.signal(signal.SIGVTALRM, before)


def _plain_trials(case: Case, dtype: str, seed: int) -> list[Trial]:
    trials: list[Trial] = []
    named: set[str] = set()
    for number, sample in enumerate(case.samples if dtype in case.dtypes else ()):
        sizes = [int(np.prod(spec.shape)) for spec in sample.inputs]
        dense = all(spec.stype == spec.gradient_stype == "default" for spec in sample.inputs)
        usable = (
            dense and dtype in (sample.dtypes or [dtype]) and all(0 < n <= _LARGEST_SAMPLE for n in sizes)
        )
        if usable and (len(trials) < _SAMPLES or sample.attrs.keys() - named):
            trials.append(expected.draw(case, number, dtype, seed))
            named |= sample.attrs.keys()
    return trials


def _expect_same(what: str, got: Sequence[Any], want: Sequence[Any], tolerance: float) -> None:
    for position, (ours, theirs) in enumerate(zip(got, want)):
        if ours is not None and theirs is not None:
            fitted = np.ma.reshape(theirs, ours.shape) if np.size(theirs) == ours.size == 1 else theirs
            if (problem := mismatch(ours, fitted, ours.dtype.name, tolerance, None)) is not None:
                raise Disagreement(f"{what} {position}: {problem}")


def _expect_no_nan(drawn: _Result) -> None:
    if any(np.isnan(output).any() for output in drawn.outputs):
        raise Disagreement("it draws NaN, where it should refuse its parameters")


def _reference(trial: Trial) -> list[np.ndarray] | None:
    try:
        with warnings.catch_warnings(action="ignore"), _time_limit():
            return trial.reference()
    except Exception:  # a reference is written for its samples, and need not cope with nonsense
        return None


class Prober:
    """The probes of one case on one device."""

    def __init__(self, case: Case, context: Any, seed: int) -> None:
        self.case, self.context, self.seed = case, context, seed
        self.op = lookup(case.op)
        self.shared: dict[Any, Any] = {}

    def probes(self, dtype: str) -> Iterator[tuple[str, Probe]]:
        """(kind, probe) for each kind that is looked for in `dtype`."""
        kinds: dict[str, Callable[[list[Trial]], Iterator[Probe]]] = {}
        if dtype == self.case.dtypes[0]:
            kinds |= {
                "empty input": self._empty_inputs,
                "unchecked shape": self._unchecked_shapes,
                "unchecked attribute": self._unchecked_attributes,
                "wild value": self._wild_values,
                "overlap": self._overlaps,
                "lone gradient": self._lone_gradients,
            }
        if dtype == "float16" and "float32" in self.case.dtypes:
            kinds["narrow accumulator"] = self._narrow_accumulators
        if dtype in ("float16", "float32"):
            kinds["early overflow"] = self._early_overflows
        if dtype in ("int32", "int64"):
            kinds["big integer"] = self._big_integers
        trials = _plain_trials(self.case, dtype, self.seed) if kinds else []
        for kind, make in kinds.items():
            if not is_exempt(self.case.op, kind):
                yield from ((kind, probe) for probe in make(trials))

    def _run(self, trial: Trial, path: str = "eager", wanted: Sequence[bool] = ()) -> _Result | None:
        """The outputs, and the `wanted` gradients for heads of 1. None if the call is refused."""
        empty = any(not x.size for x in trial.inputs)
        try:
            with _time_limit():
                call = PATHS[path](trial, self.context, self.shared, np_shape=empty)
                mx.random.seed(self.seed)
                buffers = [np.zeros_like(x) if on else None for x, on in zip(trial.inputs, wanted)]
                call.forward("write" if any(wanted) else "null", buffers)
                outputs = [output.asnumpy() for output in call.outputs]
                if any(wanted) and outputs:
                    call.backward([np.ones_like(output) for output in outputs])
        except mx.MXNetError as error:
            if self.case.call is None and self.op.name not in str(error):
                raise Disagreement(f"the error does not name the operator: {error}") from None
            return None
        return _Result(outputs, [None if x is None else x.asnumpy() for x in call.gradients])

    def _differentiable(self, trial: Trial) -> list[bool]:
        return trial.differentiable if self.case.reference is not None and self.op.no_gradient is None else []

    def _both_paths(self, trial: Trial) -> _Result | None:
        """The eager result, which the compiled graph must give too."""
        eager = self._run(trial)
        if self.op.outputs != ():
            graph = self._run(trial, "hybridized")
            if eager is None or graph is None:
                if eager is not graph:
                    raise Disagreement(f"only {'hybridized' if graph is None else 'eager'} refuses it")
            else:
                _expect_same("hybridized output", graph.outputs, eager.outputs, _GROSS)
        return eager

    def _refused_or_right(self, trial: Trial) -> None:
        if (result := self._run(trial)) is None:
            return
        empty = any(not x.size for x in trial.inputs)
        if any(wanted := self._differentiable(trial)) and self._run(trial, wanted=wanted) is None and empty:
            raise Disagreement("it runs forward, but is refused in the backward pass")
        # Where the reference has another shape or NaN, it has not understood the variation.
        answers = zip(result.outputs, _reference(trial) or ())
        want = [np.ma.masked_invalid(x) if x.size and x.shape == got.shape else None for got, x in answers]
        _expect_same("output", result.outputs, want, _GROSS)

    def _empty_inputs(self, trials: list[Trial]) -> Iterator[Probe]:
        for number, trial in enumerate(trials):
            for count, varied in enumerate(variations.emptied(trial)):
                yield varied, partial(self._refused_or_right, varied)
                if number == count == 0:  # each shape is compiled anew
                    yield varied, partial(self._both_paths, varied)  # type: ignore[misc]

    def _unchecked_shapes(self, trials: list[Trial]) -> Iterator[Probe]:
        def misfit(varied: Trial) -> None:
            if self._run(varied) is not None and _reference(varied) is None:
                raise Disagreement("inputs that do not fit each other are accepted")

        for trial in trials:
            yield from (
                (varied, partial(self._refused_or_right, varied)) for varied in variations.misshapen(trial)
            )
            if len(trial.inputs) > 1 and _reference(trial) is not None:
                yield from ((varied, partial(misfit, varied)) for varied in variations.with_one_longer(trial))

    def _unchecked_attributes(self, trials: list[Trial]) -> Iterator[Probe]:
        def test(trial: Trial, name: str, number: Any, varied: Trial) -> None:
            result = self._run(varied)
            if result is not None and self.op.random and np.isfinite(number):
                _expect_no_nan(result)
            if result is None or number != variations.MOST_NEGATIVE:
                return
            # Hardly any size, axis or count can be that: it must have a meaning, or have no effect here.
            plain = self._run(trial)
            if plain is None or not all(map(np.array_equal, result.outputs, plain.outputs)):
                if (want := _reference(varied)) is None:
                    raise Disagreement(f"{name} is accepted, and changes the result")
                _expect_same("output", result.outputs, want, _GROSS)

        tried = set()
        for trial in trials if self.case.call is None else ():
            for name, number, varied in variations.with_wild_attributes(trial):
                if (key := (name, number, name in trial.attrs)) not in tried:
                    tried.add(key)
                    yield varied, partial(test, trial, name, number, varied)

    def _wild_values(self, trials: list[Trial]) -> Iterator[Probe]:
        def test(varied: Trial) -> None:
            # Whether padding times an infinite weight is NaN depends on whether it is multiplied at all.
            settled = all(np.isfinite(x).all() for x in varied.inputs[1:])
            if (result := (self._both_paths if settled else self._run)(varied)) is None:
                return
            self._run(varied, wanted=self._differentiable(varied))
            if self.op.random and all(np.isfinite(x).all() for x in varied.inputs):
                _expect_no_nan(result)
            infinite = settled and np.isinf(varied.inputs[0]).any()
            for position, (got, want) in enumerate(
                zip(result.outputs, (infinite and _reference(varied)) or ())
            ):
                if np.isnan(got).any() and np.isinf(want).any() and not np.isnan(want).any():
                    raise Disagreement(f"output {position} has NaN where the reference is infinite")

        for trial in trials[:_SAMPLES]:
            yield from ((varied, partial(test, varied)) for varied in variations.with_wild_values(trial))

    def _overlaps(self, trials: list[Trial]) -> Iterator[Probe]:
        def test(trial: Trial, position: int, want: np.ndarray) -> None:
            call = Eager(trial, self.context, self.shared)
            target = call.inputs[position]
            with call.scope(), mx.autograd.pause(train_mode=trial.sample.training):
                mx.random.seed(self.seed)
                function_of(mx.nd, self.case.op)(*call.inputs, out=[target], **trial.attrs)
            _expect_same(
                "written over input", [*[None] * position, target.asnumpy()], [want] * (position + 1), _GROSS
            )

        for trial in trials if self.case.call is None and not self.op.state else ():
            outputs = result.outputs if (result := self._run(trial)) else []
            for position, x in enumerate(trial.inputs):
                if [(y.shape, y.dtype) for y in outputs] == [(x.shape, x.dtype)]:
                    yield trial, partial(test, trial, position, outputs[0])

    def _lone_gradients(self, trials: list[Trial]) -> Iterator[Probe]:
        def test(trial: Trial, position: int, path: str) -> None:
            together = self._run(trial, wanted=trial.differentiable)
            alone = self._run(trial, path, [i == position for i in range(len(trial.inputs))])
            if together is None or alone is None:
                raise Disagreement(f"the gradient of input {position} alone is refused")
            want = together.gradients[position]
            assert want is not None
            got, tolerance = alone.gradients[position], GRADIENT_TOLERANCES[want.dtype.name]
            if problem := mismatch(got, want, want.dtype.name, tolerance, np.abs(want).max(initial=1)):  # type: ignore[arg-type]
                raise Disagreement(f"{path}, gradient {position} alone: {problem}")

        several = [
            trial for trial in trials if sum(self._differentiable(trial)) > 1 and self.op.outputs != ()
        ]
        for trial in several[:1]:
            positions = np.flatnonzero(trial.differentiable).tolist()
            yield from ((trial, partial(test, trial, position, "eager")) for position in positions)
            yield trial, partial(test, trial, positions[-1], "hybridized")

    def _narrow_accumulators(self, trials: list[Trial]) -> Iterator[Probe]:
        def test(varied: Trial) -> None:
            wanted = self._differentiable(varied)
            inputs = [x.astype("float32") if x.dtype == np.float16 else x for x in varied.inputs]
            attrs = {key: "float32" if value == "float16" else value for key, value in varied.attrs.items()}
            if narrow := self._run(varied, wanted=wanted):
                wide = self._run(replace(varied, dtype="float32", inputs=inputs, attrs=attrs), wanted=wanted)
                if wide is not None:
                    _expect_same("output", narrow.outputs, wide.outputs, _GROSS)
                    large = [x if x is not None and np.abs(x).max() > 100 else None for x in wide.gradients]
                    _expect_same("gradient", narrow.gradients, large, _GROSS)

        for trial in trials[:_SAMPLES] if not self.op.random else ():
            yield from ((varied, partial(test, varied)) for varied in variations.lengthened(trial))

    def _early_overflows(self, trials: list[Trial]) -> Iterator[Probe]:
        def test(varied: Trial) -> None:
            result = self._both_paths(varied)
            for position, (got, want) in enumerate(
                zip(result.outputs if result else (), _reference(varied) or ())
            ):
                if got.shape != want.shape or not np.isfinite(rounded(want, got.dtype)).all():
                    continue
                if not np.isfinite(got).all() or (not got.any() and np.abs(want).max(initial=0) > _GROSS):
                    raise Disagreement(f"output {position} is {got.flat[0]}, expected {want.flat[0]}")

        for trial in trials[:_SAMPLES]:
            yield from ((varied, partial(test, varied)) for varied in variations.with_huge_values(trial))

    def _big_integers(self, trials: list[Trial]) -> Iterator[Probe]:
        def test(varied: Trial) -> None:
            if (result := self._both_paths(varied)) is not None:
                # A reference that answers in floats says that the operator is not an exact one.
                exact = [
                    np.ma.masked_where(rounded(want, got.dtype) != want, want)
                    if want.dtype.kind in "iub"
                    else None
                    for got, want in zip(result.outputs, _reference(varied) or ())
                ]
                _expect_same("output", result.outputs, exact, TOLERANCES["float32"])

        for trial in trials[:_SAMPLES]:
            yield from ((varied, partial(test, varied)) for varied in variations.with_big_integers(trial))
