"""One worker of a ResNet-18 job, on remx or real MXNet. Its arguments are the store and the steps.

It prints the seconds of each step after the first, and the loss of the second.
"""

import json
import sys
import time

import mxnet as mx
from benchmarks.jobs import gluon_training
from benchmarks.networks.training import RESNET

if __name__ == "__main__":
    store, steps = mx.kv.create(sys.argv[1]), int(sys.argv[2])
    job, seconds, losses = gluon_training.step(RESNET, store=store), [], []
    for _ in range(1 + steps):
        start = time.perf_counter()
        loss = job.call()
        job.wait()
        seconds.append(time.perf_counter() - start)
        losses.append(job.outputs(loss)[0].tolist())
    print(json.dumps({"seconds": seconds[1:], "loss": losses[1]}))
