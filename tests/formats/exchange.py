"""`python exchange.py write|read FOLDER`: remx and real MXNet each check the files that the other wrote."""

import os
import pickle
import sys

import numpy as np

import mxnet as mx

X = np.arange(12, dtype="float32").reshape(3, 4) % 5
RECORDS = [b"", b"head\x0a\x23\xd7\xcetail", mx.recordio.pack((0, [1, 2], 3, 0), b"image")]


def network():
    net = mx.gluon.nn.HybridSequential(prefix="réseau_")
    with net.name_scope():
        net.add(
            mx.gluon.nn.Dense(5, in_units=4),
            mx.gluon.nn.BatchNorm(in_channels=5),
            mx.gluon.nn.Dense(2, in_units=5),
        )
    return net


def step(net, trainer):
    with mx.autograd.record():
        loss = (net(mx.nd.array(X)) - 1).square()
    loss.backward()
    trainer.step(3)


def arrays():
    dense = mx.nd.array(X)
    return {
        "权重": dense,
        "small": dense.astype("int8"),
        "csr": dense.tostype("csr"),
        "rows": dense.tostype("row_sparse"),
    }


def write():
    mx.nd.save("arrays", arrays())
    net = network()
    net.initialize(mx.init.Xavier())
    schedule = mx.lr_scheduler.FactorScheduler(1, 0.5)
    trainer = mx.gluon.Trainer(net.collect_params(), "sgd", {"momentum": 0.9, "lr_scheduler": schedule})
    step(net, trainer)
    net.save_parameters("net.params")
    trainer.save_states("net.states")
    with open("pickle", "wb") as file:
        pickle.dump((arrays(), mx.sym.var("a") * 2, net), file)
    net.hybridize()
    output = net(mx.nd.array(X))
    net.export("net")
    step(net, trainer)
    mx.nd.save("expected", [output, net[2].weight.data()])
    writer = mx.recordio.MXIndexedRecordIO("x.idx", "x.rec", "w")
    for key, record in enumerate(RECORDS):
        writer.write_idx(key, record)
    writer.close()


def close(got, expected):
    assert (got.dtype, got.stype) == (expected.dtype, expected.stype)
    np.testing.assert_allclose(got.asnumpy(), expected.asnumpy(), 1e-4, 1e-5)


def read():
    output, weight = mx.nd.load("expected")
    with open("pickle", "rb") as file:
        pickled, symbol, block = pickle.load(file)
    for loaded in (mx.nd.load("arrays"), pickled):
        for name, array in arrays().items():
            close(loaded[name], array)
    close(symbol.eval(a=output)[0], output * 2)
    net = network()
    net.load_parameters("net.params")
    for model in (net, block, mx.gluon.SymbolBlock.imports("net-symbol.json", "data", "net-0000.params")):
        close(model(mx.nd.array(X)), output)
    trainer = mx.gluon.Trainer(net.collect_params(), "sgd")
    trainer.load_states("net.states")
    step(net, trainer)
    close(net[2].weight.data(), weight)
    reader = mx.recordio.MXIndexedRecordIO("x.idx", "x.rec", "r")
    assert [reader.read_idx(key) for key in reader.keys] == RECORDS


if __name__ == "__main__":
    os.chdir(sys.argv[2])
    {"write": write, "read": read}[sys.argv[1]]()
