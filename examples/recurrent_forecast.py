"""Forecast a seasonal series with a hybridized LSTM, and beat "the same as a season ago".

It runs alone, or as the workers of one job: `remx launch -n 2 examples/recurrent_forecast.py`.
"""

import numpy as np

import mxnet as mx
from mxnet import autograd, gluon

SEASON, WINDOW, BATCH, STEPS = 24, 48, 32, 400


def windows(series, starts):
    rows = mx.nd.array(series[starts[:, None] + np.arange(WINDOW + 1), None])
    return rows[:, :-1], rows[:, 1:]


def main():
    random, hours = np.random.RandomState(0), np.arange(5000)
    series = np.sin(hours * 2 * np.pi / SEASON) + 0.5 * np.sin(hours / 13) + random.normal(0, 0.1, len(hours))
    past, future = series[:4000], series[4000:]

    store = mx.kv.create("nccl")  # shared under a launcher, and otherwise this process's own
    net = gluon.nn.HybridSequential()
    net.add(gluon.rnn.LSTM(32, layout="NTC", input_size=1), gluon.nn.Dense(1, flatten=False))
    net.initialize(mx.init.Xavier())
    net.hybridize()
    trainer = gluon.Trainer(net.collect_params(), "adam", {"learning_rate": 0.01}, store)
    for _ in range(STEPS):
        starts = random.randint(len(past) - WINDOW, size=BATCH)
        x, y = windows(past, starts[store.rank :: store.num_workers])
        with autograd.record():
            loss = (net(x) - y).square().mean(axis=(1, 2))
        loss.backward()
        trainer.step(BATCH)

    x, y = windows(future, np.arange(len(future) - WINDOW))
    error, naive = ((guess - y[:, -1]).abs().mean().asscalar() for guess in (net(x)[:, -1], x[:, -SEASON]))
    if store.rank == 0:
        print(f"mean error of the next value: {error:.3f}; repeating the last season: {naive:.3f}")
    return error, naive


if __name__ == "__main__":
    main()
