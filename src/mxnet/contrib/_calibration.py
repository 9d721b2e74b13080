"""Watching a float model run, to choose the range of each array that will be quantized."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from typing import Any

import numpy as np

from mxnet import ndarray as nd
from mxnet.context import Context
from mxnet.symbol import Group, Symbol
from remx.core.errors import require

# Counts, the bins' edges, the least and the greatest value, and the magnitude that the bins reach.
Histogram = tuple[np.ndarray, np.ndarray, float, float, float]


def combine_histogram(
    old_hist: Histogram, arr: np.ndarray, new_min: float, new_max: float, new_th: float
) -> Histogram:
    """`old_hist` with the values of `arr` counted in. It grows by whole bins until it reaches `new_th`."""
    counts, _, low, high, reach = old_hist
    if new_th > reach:
        width = 2 * reach / len(counts)
        further = int((new_th - reach) // width) + 1
        counts, reach = np.pad(counts, further), reach + further * width
    added, edges = np.histogram(arr, len(counts), (-reach, reach))
    return counts + added, edges, min(low, new_min), max(high, new_max), reach


class RangeCollector:
    """Keeps the extremes of each output in `include_layer`. `collect` suits `set_monitor_callback`."""

    def __init__(self, include_layer: Collection[str]) -> None:
        self.include_layer = list(include_layer)
        self.min_max_dict: dict[str, tuple[float, float]] = {}

    def collect(self, name: str | bytes, arr: Any) -> None:
        name = name.decode() if isinstance(name, bytes) else name
        if name in self.include_layer and arr.size:
            values = arr.asnumpy()
            require(np.isfinite(values).all(), f"calibration found NaN or inf in {name!r}")
            self._add(name, values, float(values.min()), float(values.max()))

    def _add(self, name: str, values: np.ndarray, low: float, high: float) -> None:
        before = self.min_max_dict.get(name, (low, high))
        self.min_max_dict[name] = min(low, before[0]), max(high, before[1])


class HistogramCollector(RangeCollector):
    """Keeps a histogram too, from which `thresholds` leaves out rare, large values."""

    num_bins = 8001

    def __init__(self, include_layer: Collection[str]) -> None:
        super().__init__(include_layer)
        self.hist_dict: dict[str, Histogram] = {}

    def _add(self, name: str, values: np.ndarray, low: float, high: float) -> None:
        super()._add(name, values, low, high)
        # Zero is exact in any range, and a ReLU's many zeros would outweigh everything else.
        values, reach = values[values != 0].astype(np.float64), max(-low, high)
        if not values.size:
            return
        if name in self.hist_dict and reach < self.num_bins * self.hist_dict[name][-1] / 100:
            self.hist_dict[name] = combine_histogram(self.hist_dict[name], values, low, high, reach)
            return
        # After a leap in size the old bins are too fine to extend, so they are counted into the new ones.
        counts, edges = np.histogram(values, self.num_bins, (-reach, reach))
        if name in self.hist_dict:
            old_counts, old_edges, *_ = self.hist_dict[name]
            counts += np.histogram((old_edges[1:] + old_edges[:-1]) / 2, edges, weights=old_counts)[0]
        self.hist_dict[name] = counts, edges, *self.min_max_dict[name], reach

    def thresholds(self) -> dict[str, tuple[float, float]]:
        ranges = dict(self.min_max_dict)
        for name, (counts, edges, low, _, _) in self.hist_dict.items():
            # uint8 has as many steps on one side of zero as 511 bins have.
            bins = 255 if low < 0 else 511
            found, _ = nd.contrib.calibrate_entropy(
                nd.array(counts), nd.array(edges), num_quantized_bins=bins
            )
            limit = _least_squared_error(counts, edges, float(found.asscalar()), bins / 2)
            ranges[name] = -limit if low < 0 else 0, limit
        return ranges


def _least_squared_error(counts: np.ndarray, edges: np.ndarray, least: float, steps: float) -> float:
    """The threshold from `least` to twice that at which clipping and rounding to `steps` err the least.

    The divergence ignores how far a value is clipped, so alone it cuts deep into thin tails. This gives up
    one bit at most to keep them, and still leaves out what is far beyond.
    """
    sizes = np.abs(edges[1:] + edges[:-1]) / 2
    limits = np.linspace(least, np.clip(edges[-1], least, 2 * least), 65)
    clipping = np.maximum(sizes - limits[:, None], 0) ** 2 @ counts
    return float(limits[np.argmin(clipping + counts.sum() * (limits / steps) ** 2 / 12)])


class MeanCollector:
    """Keeps the mean of each channel of the NCHW outputs that it is shown."""

    def __init__(self) -> None:
        self._sums: dict[str, tuple[np.ndarray, int]] = {}

    def collect(self, name: str, arr: Any) -> None:
        sums, count = self._sums.get(name, (0, 0))
        self._sums[name] = sums + arr.asnumpy().sum((0, 2, 3), np.float64), count + arr.size // arr.shape[1]

    def means(self, name: str) -> Any:
        sums, count = self._sums[name]
        return nd.array(sums / max(count, 1))


def observe(
    sym: Symbol,
    parameters: Mapping[str, Any],
    batches: Iterable[Mapping[str, Any]],
    watchers: Sequence[tuple[Any, Collection[str]]],
    ctx: Context,
    most_examples: int | None,
) -> int:
    """Show each collector its named outputs of `sym`, for each batch. Returns the number of examples."""
    inner, wanted = sym.get_internals(), {name for _, names in watchers for name in names}
    # A block that is called twice gives two outputs one name, and their range must hold both.
    watched = Group([output for name, output in zip(inner.list_outputs(), inner) if name in wanted])
    examples, executor, shapes = 0, None, None
    for batch in batches:
        given = {name: x.as_nd_ndarray().as_in_context(ctx) for name, x in batch.items()}
        if executor is None or shapes != [x.shape for x in given.values()]:
            shapes, arrays = [x.shape for x in given.values()], {**parameters, **given}
            missing = [name for name in watched.list_inputs() if name not in arrays]
            require(not missing, f"calibration has neither parameters nor data for {missing}")
            arguments, states = (
                {name: arrays[name].copyto(ctx) for name in listed}
                for listed in (watched.list_arguments(), watched.list_auxiliary_states())
            )
            executor = watched.bind(ctx, arguments, grad_req="null", aux_states=states)
        outputs = executor.forward(**{name: x for name, x in given.items() if name in executor.arg_dict})
        for name, output in zip(watched.list_outputs(), outputs):
            for collector in (collector for collector, names in watchers if name in names):
                collector.collect(name, output)
        examples += len(next(iter(given.values())))
        if most_examples is not None and examples >= most_examples:
            break
    require(examples, "calib_data gave no batch; reset an iterator that has been used")
    return examples
