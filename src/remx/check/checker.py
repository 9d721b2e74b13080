"""Checks one operator's case: each sample, dtype, device and path, forward and backward."""

import traceback
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any

import numpy as np

import mxnet as mx
from remx.cases.model import Case
from remx.check import expected
from remx.check.compare import GRADIENT_TOLERANCES, TOLERANCES, Disagreement, mismatch
from remx.check.expected import Trial, exact, rounded
from remx.check.paths import PATHS, Call, Eager, Executor, function_of
from remx.check.probes import PROBES, Prober
from remx.core import settings
from remx.registry import lookup

_WITHOUT_CUDNN = "gpu-no-cudnn"


@dataclass(frozen=True)
class Selection:
    """Which part of the checks to run. None means all."""

    seed: int = 0
    dtypes: Sequence[str] | None = None
    paths: Sequence[str] | None = None
    devices: Sequence[str] | None = None


@dataclass(frozen=True)
class Failure:
    op: str
    dtype: str
    path: str
    device: str
    seed: int
    stage: str
    call: str
    problem: str

    def __str__(self) -> str:
        return (
            f"{self.op} [{self.dtype}, {self.device}, {self.path}, {self.stage}] {self.call}: {self.problem}"
        )

    @property
    def command(self) -> str:
        """Repeats the failure. It runs all samples, since one may fail only after another."""
        place = f"--dtype {self.dtype} --path {self.path} --device {self.device}"
        return f"remx check {self.op} {place} --seed {self.seed}"


@dataclass
class Report:
    op: str
    checked: set[tuple[str, str]] = field(default_factory=set)  # (dtype, path)
    comparisons: int = 0
    failures: list[Failure] = field(default_factory=list)


def devices() -> dict[str, Any]:
    gpus = ("gpu", _WITHOUT_CUDNN) if mx.context.num_gpus() else ()
    return {"cpu": mx.cpu()} | dict.fromkeys(gpus, mx.gpu())


@contextmanager
def libraries_of(device: str) -> Iterator[None]:
    """Switch cuDNN off, if that is what the name of `device` stands for."""
    before = settings.cudnn
    settings.cudnn = before and device != _WITHOUT_CUDNN
    try:
        yield
    finally:
        settings.cudnn = before


def check(case: Case, selection: Selection) -> Report:
    report = Report(case.op)
    for dtype in case.dtypes:
        if selection.dtypes is not None and dtype not in selection.dtypes:
            continue
        numbers = [
            i for i, sample in enumerate(case.samples) if sample.dtypes is None or dtype in sample.dtypes
        ]
        subjects = [_Subject(expected.draw(case, number, dtype, selection.seed)) for number in numbers]
        for device in selection.devices or devices():
            for path in selection.paths or (*PATHS, PROBES):
                if path == PROBES:
                    _Run(report, selection.seed, device, path).probes(case, dtype)
                    continue
                if path != "eager" and lookup(case.op).outputs == ():
                    continue  # no graph can hold an operator without outputs
                run = _Run(report, selection.seed, device, path)
                run.samples(subjects)
                if dtype == case.dtypes[0]:
                    run.refusals(case, dtype)
                report.checked.add((dtype, path))
    return report


class _Subject:
    """A trial with what is expected of it, worked out once for all paths."""

    def __init__(self, trial: Trial) -> None:
        self.trial = trial
        self.results = trial.reference()
        self.drawn: dict[str, list[np.ndarray]] = {}  # by device: the first path's random outputs
        self.heads: list[np.ndarray] = []
        self.gradients: list[Any] = []
        self.earlier = [
            rounded(trial.random.uniform(-1, 1, x.shape), x.dtype) if on else None
            for x, on in zip(trial.inputs, trial.differentiable)
        ]
        self.differentiable = self.results is not None and any(trial.differentiable)

    def prepare_backward(self, outputs: Sequence[Any]) -> None:
        if not self.heads:
            random = self.trial.random
            # Mostly of one sign, so that a long sum of them grows until a narrow accumulator shows.
            self.heads = [rounded(random.uniform(-0.5, 1.5, y.shape), y.dtype) for y in outputs]
            self.gradients = self.trial.gradients(self.heads)


class _Run:
    """The checks of one dtype on one device and path."""

    def __init__(self, report: Report, seed: int, device: str, path: str) -> None:
        self.report, self.seed, self.device, self.path = report, seed, device, path
        self.context = devices()[device]
        self.shared: dict[Any, Any] = {}

    def samples(self, subjects: Sequence[_Subject]) -> None:
        pending = []
        # The smallest runs last: sizes that it leaves behind then fit no other sample.
        for subject in sorted(subjects, key=lambda item: [x.size for x in item.trial.inputs], reverse=True):
            for request in ("null", "write", "add")[: 3 if subject.differentiable else 1]:
                with self._stage(subject.trial, "forward" if request == "null" else "recorded forward"):
                    call = self._forward(subject, request)
                    pending.append((subject, request, call))
        # All forward passes have run before any backward pass, so that state left by one shows in another.
        # The calls with `out=` are forward passes too, and would set that state right: they come last.
        for subject, request, call in sorted(pending, key=lambda item: item[1] == "null"):
            if request != "null":
                with self._stage(subject.trial, f"gradient, {request}"):
                    self._backward(subject, request, call)
            elif type(call) is Eager and subject.trial.case.call is None:
                with self._stage(subject.trial, "out="):
                    self._into(subject, call)

    def refusals(self, case: Case, dtype: str) -> None:
        for number in range(len(case.samples), len(case.samples) + len(case.refused)):
            trial = expected.draw(case, number, dtype, self.seed)
            with self._stage(trial, "refusal"):
                self.report.comparisons += 1
                try:
                    call = PATHS[self.path](trial, self.context, {})
                    call.forward()
                    mx.nd.waitall()
                except mx.MXNetError as error:
                    if (case.op.lstrip("_") if case.call else lookup(case.op).name) not in str(error):
                        raise Disagreement(f"the error does not name the operator: {error}") from None
                except (KeyError, TypeError, ValueError):
                    # A symbol makes variables for missing inputs, which the call then cannot supply.
                    if self.path == "eager":
                        raise
                else:
                    raise Disagreement("the call was accepted")

    def probes(self, case: Case, dtype: str) -> None:
        for kind, (trial, test) in Prober(case, self.context, self.seed).probes(dtype):
            with self._stage(trial, kind):
                self.report.comparisons += 1
                test()

    @contextmanager
    def _stage(self, trial: Trial, stage: str) -> Iterator[None]:
        try:
            with libraries_of(self.device):
                yield
        except Exception as error:
            place = traceback.extract_tb(error.__traceback__)[-1]
            problem = f"{type(error).__name__}: {error} ({place.filename.rpartition('/')[2]}:{place.lineno})"
            arguments = [
                *(str(x.shape) for x in trial.inputs),
                *(f"{k}={v!r}" for k, v in trial.attrs.items()),
            ]
            call = f"sample {trial.number} ({', '.join(arguments)})"
            where = (trial.case.op, trial.dtype, self.path, self.device, self.seed, stage, call)
            self.report.failures.append(
                Failure(*where, str(error) if type(error) is Disagreement else problem)
            )

    def _compare(
        self, what: str, got: np.ndarray, want: Any, dtype: str, tolerance: float, scale: Any
    ) -> None:
        self.report.comparisons += 1
        if (problem := mismatch(got, want, dtype, tolerance, scale)) is not None:
            raise Disagreement(f"{what}: {problem}")

    def _forward(self, subject: _Subject, request: str) -> Call:
        trial = subject.trial
        call = PATHS[self.path](trial, self.context, self.shared)
        mx.random.seed(self.seed)
        call.forward(request, subject.earlier)
        outputs = [output.asnumpy() for output in call.outputs]
        self._compare_outputs(subject, outputs)
        stypes = [output.stype for output in call.outputs]
        if stypes != list(trial.sample.stypes or ["default"] * len(outputs)):
            raise Disagreement(f"the outputs are stored as {stypes}")
        op = lookup(trial.case.op)
        if (
            isinstance(call, Executor)
            and not op.dynamic
            and call.inferred != [(y.shape, y.dtype) for y in outputs]
        ):
            raise Disagreement(f"inference gave {call.inferred}")

        # Writing to an output must leave the inputs alone, and so must the operator, but for its state.
        if request == "null":
            for output in call.outputs:
                output[...] = 1
        state = _state_positions(trial)
        after = dict(zip(state, (subject.results or [])[len(outputs) :]))
        for position, (array, before) in enumerate(zip(call.inputs, trial.inputs)):
            if position in after or position not in state:
                tolerance = _tolerance(TOLERANCES, trial.dtype, before.dtype.name) * (position in after)
                want = after.get(position, before)
                self._compare(
                    f"input {position} afterwards", array.asnumpy(), want, before.dtype.name, tolerance, None
                )
        return call

    def _compare_outputs(self, subject: _Subject, outputs: list[np.ndarray]) -> None:
        trial, results = subject.trial, subject.results
        if results is None:
            assert trial.case.verify is not None, "a case needs a reference or verify"
            trial.call(trial.case.verify, list(map(exact, outputs)), *map(exact, trial.inputs))
            results = subject.drawn.setdefault(self.device, outputs)
        op = lookup(trial.case.op)
        state = 0 if subject.results is None else len(_state_positions(trial))
        if len(results) != len(outputs) + state:
            raise Disagreement(
                f"there are {len(outputs)} outputs and {state} states, expected {len(results)} in all"
            )
        lifted = not trial.sample.np_shape and not op.name.startswith("_np")
        for position, (got, want, dtype) in enumerate(
            zip(outputs, results, trial.result_dtypes(len(outputs)))
        ):
            tolerance = _tolerance(
                TOLERANCES, dtype, *(x.dtype.name for x in trial.inputs if dtype == "float64")
            )
            want = np.atleast_1d(want) if lifted else want
            self._compare(
                f"output {position}", got, want, dtype, tolerance, 0 if trial.case.pointwise else None
            )

    def _backward(self, subject: _Subject, request: str, call: Call) -> None:
        subject.prepare_backward(call.outputs)
        call.backward(subject.heads)
        for position, (got, want, earlier) in enumerate(
            zip(call.gradients, subject.gradients, subject.earlier)
        ):
            if want is not None and earlier is not None:
                dtype = earlier.dtype.name
                tolerance = _tolerance(
                    GRADIENT_TOLERANCES, dtype, *(head.dtype.name for head in subject.heads)
                )
                # Not below 1, the size of the heads: a gradient can be zero only because large terms cancel.
                scale = float(np.abs(np.ma.masked_invalid(want).filled(0)).max(initial=1))
                want = want + earlier if request == "add" else want
                self._compare(f"gradient {position}", got.asnumpy(), want, dtype, tolerance, scale)

    def _into(self, subject: _Subject, first: Call) -> None:
        trial = subject.trial
        call = Eager(trial, self.context, self.shared)
        with call.scope(), mx.autograd.pause(train_mode=trial.sample.training):
            targets = [call.array(np.full(y.shape, 3, y.dtype)) for y in first.outputs]
            if targets:
                mx.random.seed(self.seed)
                function_of(mx.nd, trial.case.op)(*call.inputs, out=targets, **trial.attrs)
                self._compare_outputs(subject, [target.asnumpy() for target in targets])


def _tolerance(table: dict[str, float], *dtypes: str) -> float:
    """That of the narrowest float among `dtypes`."""
    return max(table.get(dtype, 0) for dtype in dtypes)


def _state_positions(trial: Trial) -> list[int]:
    if trial.case.call is not None:
        return []
    op = lookup(trial.case.op)
    return op.state_positions(op.parse(({op.count: len(trial.inputs)} if op.count else {}) | trial.attrs))
