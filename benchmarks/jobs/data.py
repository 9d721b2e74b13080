"""One pass over a record file of JPEGs. The same code runs on remx and on real MXNet."""

from collections.abc import Iterable
from typing import Any

import numpy as np

import mxnet as mx
from benchmarks.harness.job import Job
from benchmarks.jobs.gluon import versions as versions
from mxnet.gluon.data.vision import ImageRecordDataset, transforms

SIDE, SHORTER_SIDE, BATCH_SIZE = 224, 256, 32
MEAN, DEVIATION = (124, 117, 104), (58, 57, 57)


def _consume(batches: Iterable[Any]) -> tuple[list[np.ndarray], Any]:
    labels = []
    for images, label in batches:
        images.wait_to_read()
        labels.append(label.asnumpy())
    return labels, images


def _outputs(consumed: tuple[list[np.ndarray], Any], training: bool) -> list[np.ndarray]:
    """Every label, and the last images. Random crops differ between libraries, so only their shape counts."""
    labels, images = consumed
    return [
        np.sort(np.concatenate(labels)).astype("int64"),
        np.array(images.shape) if training else images.asnumpy(),
    ]


def record_iter(stem: str, treatment: str, threads: int) -> Job:
    options = {
        "as stored": {},
        "central crop": {"resize": SHORTER_SIDE},
        "training": {
            "shuffle": True, "rand_mirror": True, "random_resized_crop": True, "min_random_area": 0.08,
            "min_aspect_ratio": 3 / 4, "max_aspect_ratio": 4 / 3,
        },
    }[treatment]  # fmt: skip
    for channel, mean, deviation in zip("rgb", MEAN, DEVIATION):
        options |= {f"mean_{channel}": mean, f"std_{channel}": deviation}
    iterator = mx.io.ImageRecordIter(
        path_imgrec=f"{stem}.rec",
        path_imgidx=f"{stem}.idx",
        data_shape=(3, SIDE, SIDE),
        batch_size=BATCH_SIZE,
        preprocess_threads=threads,
        **options,
    )

    def one_pass() -> Any:
        iterator.reset()
        return _consume((batch.data[0], batch.label[0]) for batch in iterator)

    return Job(one_pass, lambda consumed: _outputs(consumed, treatment == "training"))


def loader(stem: str, treatment: str, threads: int) -> Job:
    steps = {
        "as stored": [],
        "central crop": [transforms.Resize(SHORTER_SIDE, keep_ratio=True), transforms.CenterCrop(SIDE)],
        "training": [transforms.RandomResizedCrop(SIDE), transforms.RandomFlipLeftRight()],
    }[treatment]
    steps += [
        transforms.ToTensor(),
        transforms.Normalize(*(tuple(x / 255 for x in xs) for xs in (MEAN, DEVIATION))),
    ]
    dataset = ImageRecordDataset(f"{stem}.rec").transform_first(transforms.Compose(steps))
    training = treatment == "training"
    batches = mx.gluon.data.DataLoader(dataset, BATCH_SIZE, shuffle=training, num_workers=threads)
    return Job(lambda: _consume(batches), lambda consumed: _outputs(consumed, training))
