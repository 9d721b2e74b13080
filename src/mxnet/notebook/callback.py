"""Callbacks that keep metrics in pandas tables, or draw them with Bokeh as training runs.

>>> logger, curve = PandasLogger(batch_size=32), LiveLearningCurve("accuracy")
>>> module.fit(train, test, num_epoch=5, **args_wrapper(logger, curve))
"""

import datetime
import time
from collections import defaultdict
from typing import Any

from mxnet._expect import expect
from mxnet._optional import optional_import


def _values(param: Any) -> dict[str, Any]:
    return {} if param.eval_metric is None else dict(param.eval_metric.get_name_value())


class PandasLogger:
    """Keeps a row for every `frequent` training batches, for each evaluation and for each epoch."""

    def __init__(self, batch_size: int, frequent: int = 50) -> None:
        self._pandas = optional_import("pandas", "PandasLogger")
        self.batch_size, self.frequent = batch_size, frequent
        self._rows: dict[str, list[dict[str, Any]]] = {"train": [], "eval": [], "epoch": []}
        self.start_time = self.last_epoch_time = datetime.datetime.now()
        self.last_time, self._batches = time.perf_counter(), 0

    @property
    def train_df(self) -> Any:
        return self._pandas.DataFrame(self._rows["train"])

    @property
    def eval_df(self) -> Any:
        return self._pandas.DataFrame(self._rows["eval"])

    @property
    def epoch_df(self) -> Any:
        return self._pandas.DataFrame(self._rows["epoch"])

    @property
    def all_dataframes(self) -> dict[str, Any]:
        return {name: self._pandas.DataFrame(rows) for name, rows in self._rows.items()}

    def elapsed(self) -> datetime.timedelta:
        return datetime.datetime.now() - self.start_time

    def append_metrics(self, metrics: dict[str, Any], df_name: str) -> None:
        """Add a row to the table "train", "eval" or "epoch"."""
        self._rows[df_name].append(dict(metrics))

    def train_cb(self, param: Any) -> None:
        self._batches += 1
        if param.nbatch % self.frequent == 0:
            self._add_row(param, "train", self._batches)

    def eval_cb(self, param: Any) -> None:
        self._add_row(param, "eval", param.nbatch)

    def _add_row(self, param: Any, table: str, batches: int) -> None:
        speed = batches / max(time.perf_counter() - self.last_time, 1e-9)
        progress = {"elapsed": self.elapsed(), "minibatch_count": param.nbatch, "epoch": param.epoch}
        speeds = {"batches_per_sec": speed, "records_per_sec": speed * self.batch_size}
        self.append_metrics(_values(param) | speeds | progress, table)
        self.last_time, self._batches = time.perf_counter(), 0

    def epoch_cb(self, *checkpoint: Any) -> None:
        now = datetime.datetime.now()
        self.append_metrics({"elapsed": self.elapsed(), "epoch_time": now - self.last_epoch_time}, "epoch")
        self.last_epoch_time, self.last_time, self._batches = now, time.perf_counter(), 0

    def callback_args(self) -> dict[str, Any]:
        """Keyword arguments for `fit`."""
        return {
            "batch_end_callback": self.train_cb,
            "eval_end_callback": self.eval_cb,
            "epoch_end_callback": self.epoch_cb,
        }


class LiveBokehChart:
    """A chart that is redrawn every `display_freq` seconds. A subclass says how to make and update it."""

    def __init__(
        self,
        pandas_logger: PandasLogger | None,
        metric_name: str | None,
        display_freq: float = 10,
        batch_size: int | None = None,
        frequent: int = 50,
    ) -> None:
        self._io = optional_import("bokeh.io", type(self).__name__)
        self._plotting = optional_import("bokeh.plotting", type(self).__name__)
        if pandas_logger is None and batch_size is not None:
            pandas_logger = PandasLogger(batch_size, frequent)
        self.pandas_logger, self.metric_name = pandas_logger, metric_name
        self.display_freq, self.frequent = display_freq, frequent
        self.start_time, self.last_update = datetime.datetime.now(), time.monotonic()
        self._io.output_notebook()
        self.handle = self.setup_chart()

    def setup_chart(self) -> Any:
        """Show the chart, and return its notebook handle."""
        raise NotImplementedError(f"{type(self).__name__} must define setup_chart()")

    def update_chart_data(self, *args: Any) -> None:
        """Bring the chart's data up to date."""
        raise NotImplementedError(f"{type(self).__name__} must define update_chart_data()")

    def elapsed(self) -> datetime.timedelta:
        return datetime.datetime.now() - self.start_time

    def interval_elapsed(self) -> bool:
        return time.monotonic() - self.last_update > self.display_freq

    def _push_render(self) -> None:
        self._io.push_notebook(handle=self.handle)
        self.last_update = time.monotonic()

    def batch_cb(self, param: Any) -> None:
        if self.interval_elapsed():
            self.update_chart_data()
            self._push_render()

    def eval_cb(self, param: Any) -> None:
        self.update_chart_data()
        self._push_render()

    def callback_args(self) -> dict[str, Any]:
        """Keyword arguments for `fit`."""
        return {"batch_end_callback": self.batch_cb, "eval_end_callback": self.eval_cb}


class LiveTimeSeries(LiveBokehChart):
    """One line against time, to which `update_chart_data(value)` adds. `fig_params` go to Bokeh's figure."""

    def __init__(self, **fig_params: Any) -> None:
        self._fig_params = {"x_axis_type": "datetime", "x_axis_label": "Elapsed time", **fig_params}
        super().__init__(None, None)

    def setup_chart(self) -> Any:
        self.fig = self._plotting.figure(**self._fig_params)
        self._source = self.fig.line([], []).data_source
        return self._plotting.show(self.fig, notebook_handle=True)

    def update_chart_data(self, *values: float) -> None:
        self._source.stream({"x": [self.elapsed()] * len(values), "y": list(values)})
        self._push_render()


class LiveLearningCurve(LiveBokehChart):
    """The metric `metric_name` against time, on the training and on the validation data."""

    def __init__(self, metric_name: str, display_freq: float = 10, frequent: int = 50) -> None:
        self._points: dict[str, dict[str, list[Any]]] = {key: {"x": [], "y": []} for key in ("train", "eval")}
        super().__init__(None, metric_name, display_freq, None, frequent)

    def setup_chart(self) -> Any:
        labels = {"x_axis_label": "Training time", "y_axis_label": self.metric_name}
        self.fig = self._plotting.figure(x_axis_type="datetime", **labels)
        self._sources = {
            "train": self.fig.line([], [], legend_label="train", line_dash="dotted").data_source,
            "eval": self.fig.line([], [], legend_label="validation", color="green").data_source,
        }
        return self._plotting.show(self.fig, notebook_handle=True)

    def _add_point(self, param: Any, line: str) -> None:
        values = _values(param)
        expect(self.metric_name in values, f"there is no metric {self.metric_name!r} among {list(values)}")
        self._points[line]["x"].append(self.elapsed())
        self._points[line]["y"].append(values[str(self.metric_name)])

    def batch_cb(self, param: Any) -> None:
        if param.nbatch % self.frequent == 0:
            self._add_point(param, "train")
        super().batch_cb(param)

    def eval_cb(self, param: Any) -> None:
        self._add_point(param, "eval")
        super().eval_cb(param)

    def update_chart_data(self, *args: Any) -> None:
        for line, source in self._sources.items():
            source.data = {axis: list(values) for axis, values in self._points[line].items()}


def args_wrapper(*args: Any) -> dict[str, list[Any]]:
    """The `callback_args` of several objects, as one set of keyword arguments for `fit`."""
    merged = defaultdict(list)
    for item in args:
        for name, callback in item.callback_args().items():
            merged[name].append(callback)
    return dict(merged)
