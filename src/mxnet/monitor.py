"""Watching the values inside a graph while it trains."""

import logging
import math
import re
from collections.abc import Callable
from typing import Any

from mxnet._expect import expect
from mxnet.base import _as_list, py_str
from mxnet.ndarray import NDArray


def _root_mean_square(array: Any) -> Any:
    return array.astype("float32", copy=False).norm() / math.sqrt(array.size)


def _as_text(statistics: Any) -> str:
    arrays = _as_list(statistics)
    expect(all(isinstance(x, NDArray) for x in arrays), "stat_func must return an NDArray or a list of them")
    return "".join(f"{x.asscalar() if x.shape == (1,) else x.asnumpy()!s}\t" for x in arrays)


class Monitor:
    """Every `interval` batches, records `stat_func(array)` for the arrays whose names match `pattern`.

    They are the outputs and gradients of operators, the arguments and auxiliary states, and with
    `monitor_all` the inputs of operators. The default statistic is the root mean square.
    """

    def __init__(
        self,
        interval: int,
        stat_func: Callable[[NDArray], Any] | None = None,
        pattern: str = ".*",
        sort: bool = False,
        monitor_all: bool = False,
    ) -> None:
        expect(interval > 0, f"Monitor: interval must be positive, but is {interval}")
        self.interval, self.stat_func = interval, stat_func or _root_mean_square
        self.re_prog, self.sort, self.monitor_all = re.compile(pattern), sort, monitor_all
        self.activated, self.step = False, 0
        self.queue: list[tuple[int, str, Any]] = []
        self.exes: list[Any] = []

    def stat_helper(self, name: bytes | str, array: NDArray) -> None:
        """Record one array, if this batch and this name are watched."""
        if self.activated and self.re_prog.match(text := py_str(name)):
            self.queue.append((self.step, text, self.stat_func(array.copy())))

    def install(self, exe: Any) -> None:
        """Watch an executor."""
        exe.set_monitor_callback(self.stat_helper, self.monitor_all)
        if exe not in self.exes:
            self.exes.append(exe)

    def tic(self) -> None:
        """Call before the forward pass of each batch."""
        if self.step % self.interval == 0:
            self.activated, self.queue = True, []
        self.step += 1

    def toc(self) -> list[tuple[int, str, str]]:
        """`(step, name, statistic as text)` for what was recorded since `tic`."""
        if not self.activated:
            return []
        for executor in self.exes:
            for name, array in (executor.arg_dict | executor.aux_dict).items():
                self.stat_helper(name, array)
        records, self.queue, self.activated = self.queue, [], False
        if self.sort:
            records.sort(key=lambda record: record[1])
        return [(step, name, _as_text(statistics)) for step, name, statistics in records]

    def toc_print(self) -> None:
        """Log what `toc` returns."""
        for record in self.toc():
            logging.info("Batch: %7d %-30s %s", *record)
