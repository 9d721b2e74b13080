"""The notebook and TensorBoard callbacks, `log`, `engine`, `library` and `runtime`."""

import pytest

import mxnet as mx
from mxnet.model import BatchEndParam


def progress(batch=0):
    metric = mx.metric.Accuracy()
    metric.update(mx.nd.array([0, 1]), mx.nd.array([[1, 0], [1, 0]]))
    return BatchEndParam(2, batch, metric, None)


def test_the_pandas_logger_keeps_every_so_many_batches():
    pytest.importorskip("pandas")
    logger = mx.notebook.callback.PandasLogger(batch_size=2, frequent=2)
    callbacks = mx.notebook.callback.args_wrapper(logger)
    for batch in range(5):
        callbacks["batch_end_callback"][0](progress(batch))
    callbacks["epoch_end_callback"][0](0, None, {}, {})
    assert logger.train_df[["minibatch_count", "accuracy"]].values.tolist() == [[0, 0.5], [2, 0.5], [4, 0.5]]
    assert len(logger.epoch_df) == 1


def test_live_charts_get_their_points(monkeypatch):
    pushed = []
    monkeypatch.setattr("bokeh.io.output_notebook", lambda: None)
    monkeypatch.setattr("bokeh.plotting.show", lambda figure, notebook_handle: figure)
    monkeypatch.setattr("bokeh.io.push_notebook", lambda handle: pushed.append(handle))
    curve = mx.notebook.callback.LiveLearningCurve("accuracy")
    curve.batch_cb(progress())
    curve.eval_cb(progress())
    mx.notebook.callback.LiveTimeSeries().update_chart_data(7)
    assert [line.data_source.data["y"] for figure in pushed for line in figure.renderers] == [
        [0.5],
        [0.5],
        [7],
    ]


def test_metrics_reach_tensorboard(tmp_path):
    callback = mx.contrib.tensorboard.LogMetricsCallback(str(tmp_path), prefix="train")
    callback(progress())
    callback.summary_writer.close()
    assert b"train-accuracy" in next(tmp_path.iterdir()).read_bytes()


def test_a_logger_is_prepared_once(tmp_path):
    for _ in range(2):
        logger = mx.log.get_logger("prepared once", tmp_path / "log", level=mx.log.INFO)
    logger.info("line")
    assert (tmp_path / "log").read_text() == "line\n"


def test_the_bulk_size_is_restored():
    with mx.engine.bulk(7):
        assert mx.engine.set_bulk_size(9) == 7
    assert mx.engine.set_bulk_size(0) == 0


def test_native_extensions_are_refused():
    with pytest.raises(mx.MXNetError, match="C library"):
        mx.library.load("extension.so")


def test_features_can_be_asked_for_by_name():
    features = mx.runtime.Features()
    assert features.is_enabled("cuda") == (mx.context.num_gpus() > 0)
    with pytest.raises(RuntimeError, match="no feature"):
        features.is_enabled("teleport")
