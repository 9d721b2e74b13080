"""Optimizer updates, in place on a million weights: one array, or eight for the multi-tensor forms."""

from collections.abc import Iterator
from typing import Any

from benchmarks.operators.draw import Dense, constant, floats, positive
from benchmarks.operators.workload import NOT_IN_MXNET, Workload, call

_COUNT = 8
_STEP = {"lr": 0.01, "wd": 1e-4}


def _operands(shape: tuple[int, int], states: str, mixed: bool) -> list[Dense]:
    """Weight, gradient, a state per letter (m is signed, v positive), and the float32 copy if `mixed`."""
    given = floats(*shape, dtype="float16" if mixed else "float32")
    kinds = {"m": floats(*shape, low=-0.1, high=0.1), "v": positive(*shape)}
    return [given, given, *(kinds[letter] for letter in states), *mixed * [floats(*shape)]]


def _single(n: int) -> Iterator[Workload]:
    shape = (1024 * n, 1024)

    def update(name: str, states: str, *extra: Dense, **attributes: Any) -> Workload:
        return call(
            name, *_operands(shape, states, "mp_" in name), *extra, writes=(0,), **_STEP, **attributes
        )

    for mp in ("", "mp_"):
        yield update(f"{mp}sgd_update", "")
        yield update(f"{mp}sgd_mom_update", "m", momentum=0.9)
        yield update(f"{mp}nag_mom_update", "m", momentum=0.9)
        yield update(f"_{mp}adamw_update", "mv", constant([1]), eta=1)
        yield update(f"_{mp}adabelief_update", "mv", constant([1]), eta=1, alone=NOT_IN_MXNET)
        operands = _operands(shape, "mv", bool(mp))
        yield call(f"{mp}lamb_update_phase1", *operands, t=3, wd=1e-4)
        norms = constant([2]), constant([3])
        # Only its result is compared: MXNet fails to update the float32 copy, and remx does update it.
        yield call(
            f"{mp}lamb_update_phase2",
            operands[0],
            floats(*shape),
            *norms,
            *operands[4:],
            lr=0.01,
        )
    yield update("adam_update", "mv")
    yield update("ftml_update", "vvm", t=3)
    yield update("ftrl_update", "mv")
    yield update("rmsprop_update", "v")
    yield update("rmspropalex_update", "vmm")
    yield update("signsgd_update", "")
    yield update("signum_update", "m", momentum=0.9)
    yield call("all_finite", floats(*shape))


def _multiple(n: int) -> Iterator[Workload]:
    shape = (128 * n, 1024)
    rates, decays = _COUNT * (0.01,), _COUNT * (1e-4,)

    def update(name: str, states: str, *extra: Dense, **attributes: Any) -> Workload:
        each = _operands(shape, states, "mp_" in name)
        weights = tuple(range(0, _COUNT * len(each), len(each)))
        return call(name, *_COUNT * each, *extra, writes=weights, **attributes)

    listed = {"lrs": rates, "wds": decays, "num_weights": _COUNT}
    layerwise = {"learning_rates": rates, "wds": decays, "step_count": _COUNT * (3,), "num_tensors": _COUNT}
    for mp in ("", "mp_"):
        for kind, states, momentum in (("sgd", "", {}), ("sgd_mom", "m", {"momentum": 0.9})):
            name = f"multi_{mp}{kind}_update"
            yield update(name, states, **listed, **momentum)
            yield update(
                f"preloaded_{name}", states, constant(rates), constant(decays), num_weights=_COUNT, **momentum
            )
        for kind, alone in (("adamw", ""), ("adabelief", NOT_IN_MXNET)):
            yield update(
                f"_multi_{mp}{kind}_update", "mv", constant([1]), etas=_COUNT * (1,), alone=alone, **listed
            )
        for kind, alone in (("lamb", ""), ("lans", NOT_IN_MXNET)):
            yield update(f"_multi_{mp}{kind}_update", "mv", alone=alone, **layerwise)
    for name in ("multi_all_finite", "multi_sum_sq", "reset_arrays"):
        yield call(name, *_COUNT * [floats(*shape)], num_arrays=_COUNT)
    yield call("multi_lars", *4 * [positive(161 * n)], eta=0.001, eps=1e-8)


def workloads(n: int) -> Iterator[Workload]:
    yield from _single(n)
    yield from _multiple(n)
