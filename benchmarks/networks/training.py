"""The training workloads, and their data and starting weights, which are the same in every worker."""

import math
from dataclasses import dataclass

import numpy as np

WIDTH, HEADS, LAYERS = 256, 4, 4  # of the Transformer
VOCABULARY = 1000
CLASSES = 10


@dataclass(frozen=True)
class Workload:
    network: str
    shape: tuple[int, ...]
    optimizer: str = "adam"


RESNET = "train resnet18_v1 16x3x224x224"
WORKLOADS = {
    RESNET: Workload("resnet18", (16, 3, 224, 224), "sgd"),
    "train MLP 784-256-256-10, batch 64": Workload("mlp", (64, 784)),
    "train LSTM(256, 2) 32x35x128": Workload("lstm", (32, 35, 128)),
    "train two LSTMCell(40) 32x48x16": Workload("cells", (32, 48, 16)),
    "train Transformer 4x256, 16x64 tokens": Workload("transformer", (16, 64)),
}
RATES = {"adam": 1e-4, "sgd": 1e-3}
MOMENTUM = 0.9


def batch(workload: Workload) -> tuple[np.ndarray, np.ndarray]:
    """The data, and a label for each sample, or in a sequence for each step."""
    random = np.random.RandomState(0)
    tokens = workload.network == "transformer"
    data = (
        random.randint(VOCABULARY, size=workload.shape) if tokens else random.standard_normal(workload.shape)
    )
    labelled = workload.shape[: 1 if workload.network in ("resnet18", "mlp") else 2]
    return data.astype(np.float32), random.randint(CLASSES, size=labelled).astype(np.float32)


def starting_value(shape: tuple[int, ...]) -> np.ndarray:
    """It depends on the shape alone, so that the libraries need not list their parameters in one order."""
    values = np.random.RandomState(math.prod(shape)).standard_normal(shape)
    return (values / math.sqrt(math.prod(shape[1:])) if len(shape) > 1 else 0.5 + values / 10).astype(
        np.float32
    )
