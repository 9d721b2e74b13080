"""A training step of GluonTS's DeepAR with its default settings, on one batch that is already made."""

from typing import Any

import numpy as np
import pandas as pd
from gluonts.dataset.common import ListDataset
from gluonts.mx import DeepAREstimator

import mxnet as mx
from benchmarks.harness.job import Job
from benchmarks.jobs.gluon import versions as versions
from benchmarks.networks import training


def step(variant: str = "") -> Job:
    np.random.seed(0)  # GluonTS draws its windows from this generator
    hours = np.arange(2000)
    series = [
        {
            "start": pd.Period("2024-01-01", "h"),
            "target": size * (2 + np.sin(hours / 4) + np.random.rand(2000)),
        }
        for size in range(1, 9)
    ]
    estimator = DeepAREstimator(freq="h", prediction_length=24)
    data = estimator.create_transformation().apply(ListDataset(series, freq="h"), is_train=True)
    batch = list(next(iter(estimator.create_training_data_loader(data))).values())
    net = estimator.create_training_network()
    net.initialize()
    net(*batch)
    for parameter in net.collect_params().values():
        parameter.set_data(training.starting_value(parameter.shape))
    net.hybridize(static_alloc=variant == "static", static_shape=variant == "static")
    # Zoneout draws other masks in each library, so they are compared before any training.
    predicted = [net(*batch)[0].asnumpy()]
    trainer = mx.gluon.Trainer(net.collect_params(), "adam", {"wd": 1e-8, "clip_gradient": 10})

    def call() -> Any:
        with mx.autograd.record():
            loss = net(*batch)[0]
        loss.backward()
        trainer.step(estimator.batch_size)
        loss.wait_to_read()

    return Job(call, lambda _: predicted, mx.nd.waitall)
