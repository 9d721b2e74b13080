"""The script that the tests launch: `worker.py JOB FOLDER`. Imported, it trains in one process."""

import json
import os
import signal
import sys
import warnings
from pathlib import Path

import numpy as np

import mxnet as mx

BATCH, STEPS = 8, 4
RANDOM = np.random.RandomState(0)
TOKENS, TARGETS = RANDOM.randint(30, size=(STEPS, BATCH, 3)), RANDOM.rand(STEPS, BATCH, 1)


def share(step, rank, size):
    return (mx.nd.array(x[step, rank::size]) for x in (TOKENS, TARGETS))


def gluon_model(store, rank, sparse, **options):
    net = mx.gluon.nn.HybridSequential(prefix="")
    net.add(mx.gluon.nn.Embedding(30, 4, sparse_grad=sparse, prefix="table_"))
    net.add(mx.gluon.nn.Dense(1, in_units=12, prefix="dense_"))
    mx.random.seed(rank)  # the store must hand worker 0's weights to the others
    net.initialize()
    trainer = mx.gluon.Trainer(net.collect_params(), "sgd", {"momentum": 0.9}, store, **options)
    trainer._connect()
    return net, trainer


def step_gluon(net, trainer, x, y):
    with mx.autograd.record():
        loss = (net(x) - y).square()
    loss.backward()
    trainer.step(BATCH)


def weights_of(net):
    return np.concatenate([p.data().asnumpy().ravel() for p in net.collect_params().values()]).tolist()


def train_gluon(store, rank, size, sparse, **options):
    net, trainer = gluon_model(store, rank, sparse, **options)
    for step in range(STEPS):
        step_gluon(net, trainer, *share(step, rank, size))
    return weights_of(net)


def train_module(store, rank, size):
    output = mx.sym.LinearRegressionOutput(
        mx.sym.FullyConnected(mx.sym.var("data"), num_hidden=1), name="softmax"
    )
    module = mx.mod.Module(output)
    module.bind([("data", (BATCH // size, 3))], [("softmax_label", (BATCH // size, 1))])
    mx.random.seed(rank)
    module.init_params()
    module.init_optimizer(store, "adam")
    for step in range(STEPS):
        module.forward_backward(mx.io.DataBatch(*([x] for x in share(step, rank, size))))
        module.update()
    return np.concatenate([x.asnumpy().ravel() for x in module.get_params()[0].values()]).tolist()


def train(rank=0, size=1, stores=("local",) * 4):
    return {
        "dense": train_gluon(stores[0], rank, size, sparse=False),
        "on workers": train_gluon(stores[1], rank, size, sparse=False, update_on_kvstore=False),
        "sparse": train_gluon(stores[2], rank, size, sparse=True),
        "module": train_module(stores[3], rank, size),
    }


def use_store(rank):
    rows = mx.kv.create("dist_sync")
    rows.init("rows", (mx.nd.ones((5, 2)) * (1 + rank)).tostype("row_sparse"))
    rows.set_optimizer(mx.optimizer.SGD(learning_rate=1))
    rows.push("rows", mx.nd.sparse.row_sparse_array((np.full((1, 2), 3, "float32"), [rank]), shape=(5, 2)))
    pulled = mx.nd.sparse.zeros("row_sparse", (5, 2))
    rows.row_sparse_pull("rows", pulled, row_ids=mx.nd.array([1, 4]))

    with warnings.catch_warnings(record=True) as said:
        warnings.simplefilter("always")
        rounded, _ = mx.kv.create("dist_async"), mx.kv.create("dist_async")
    rounded.set_gradient_compression({"type": "2bit", "threshold": 0.5})
    out, sums = mx.nd.zeros(5), []
    rounded.init(0, out)
    for _ in range(2):
        rounded.pushpull(0, mx.nd.array([0.3, -0.7, 0, 9, 1 - 2 * rank]), out)
        sums.append(out.asnumpy().tolist())
    try:
        rounded.init(1, mx.nd.ones(2 + rank))
    except mx.MXNetError as error:
        complaint = str(error)
    return {"rows": pulled.asnumpy()[:, 0].tolist(), "sums": sums, "said": len(said), "complaint": complaint}


def resume(folder, rank, size):
    """Worker 1 is killed in the third step of a run that starts from nothing."""
    net, trainer = gluon_model("dist_sync", rank, sparse=False)
    done = max((int(path.stem) for path in folder.glob("*.states")), default=0)
    if done:
        net.load_parameters(str(folder / f"{done}.params"))
        trainer.load_states(str(folder / f"{done}.states"))
    for step in range(done, STEPS):
        if (done, step, rank) == (0, 2, 1):
            os.kill(os.getpid(), signal.SIGKILL)
        step_gluon(net, trainer, *share(step, rank, size))
        if rank == 0:
            net.save_parameters(str(folder / f"{step + 1}.params"))
            trainer.save_states(str(folder / f"{step + 1}.states"))
    return weights_of(net)


def listening():
    """The local address of each TCP socket on which this process listens, as Linux writes it."""
    own = {os.path.realpath(path).rpartition("[")[2][:-1] for path in Path("/proc/self/fd").iterdir()}
    rows = [
        line.split() for name in ("tcp", "tcp6") for line in Path("/proc/net", name).read_text().splitlines()
    ]
    return [row[1].split(":")[0] for row in rows if row[3] == "0A" and row[9] in own]


if __name__ == "__main__":
    job, folder = sys.argv[1], Path(sys.argv[2])
    first = mx.kv.create("dist_sync")
    place = first.rank, first.num_workers
    if job == "train":
        result = train(*place, stores=(first, "nccl", "dist_sync", "dist_device_sync"))
    elif job == "store":
        result = {**use_store(first.rank), "listening": listening() if sys.platform == "linux" else None}
    else:
        result = resume(folder, *place)
    (folder / f"{first.rank}.json").write_text(json.dumps(result))
