"""Train a convolutional network with a spatial transformer on handwritten digits, export it, and reload it.

This is a plain MXNet script: it runs unchanged on remx and on MXNet 1.9.1. It needs scikit-learn, whose
1,797 digits of 8x8 pixels come with the package.
"""

import argparse
import sys
from pathlib import Path

import numpy as np
from sklearn.datasets import load_digits
from sklearn.model_selection import train_test_split
from tqdm import tqdm

import mxnet as mx
from mxnet import autograd, gluon
from mxnet.gluon import nn

REQUIRED_ACCURACY = 0.97
BATCH_SIZE = 64
LEARNING_RATE = 0.005


class Straighten(gluon.HybridBlock):
    """Resamples each image through an affine map that it predicts from the image, at first the identity."""

    def __init__(self, **kwargs):
        super().__init__(**kwargs)
        with self.name_scope():
            self.identity = self.params.get_constant("identity", [[1, 0, 0, 0, 1, 0]])
            self.hidden = nn.Dense(32, activation="relu")
            self.change = nn.Dense(6, weight_initializer="zeros")

    def hybrid_forward(self, F, images, identity):
        affine = F.broadcast_add(identity, 0.1 * self.change(self.hidden(images)))
        return F.SpatialTransformer(
            images, affine, target_shape=(8, 8), transform_type="affine", sampler_type="bilinear"
        )


def build_network():
    net = nn.HybridSequential(prefix="digits_")
    with net.name_scope():
        net.add(Straighten())
        for channels in (32, 32):
            net.add(nn.Conv2D(channels, 3, padding=1, use_bias=False), nn.BatchNorm(), nn.Activation("relu"))
        net.add(nn.MaxPool2D(2), nn.Dropout(0.25), nn.Dense(10))
    return net


def train(net, images, labels, epochs):
    batches = len(images) // BATCH_SIZE
    schedule = mx.lr_scheduler.CosineScheduler(max_update=epochs * batches, base_lr=LEARNING_RATE)
    settings = {"learning_rate": LEARNING_RATE, "lr_scheduler": schedule}
    trainer = gluon.Trainer(net.collect_params(), "adam", settings)
    cross_entropy = gluon.loss.SoftmaxCrossEntropyLoss()
    with tqdm(total=epochs * batches, desc="training", unit="batch", disable=None) as progress:
        for _ in range(epochs):
            order = np.random.permutation(len(images))[: batches * BATCH_SIZE]
            total = 0.0
            for batch in order.reshape(batches, BATCH_SIZE):
                x, y = mx.nd.array(images[batch]), mx.nd.array(labels[batch])
                with autograd.record():
                    loss = cross_entropy(net(x), y)
                loss.backward()
                trainer.step(BATCH_SIZE)
                total += float(loss.mean().asscalar())
                progress.update()
            progress.set_postfix(loss=f"{total / batches:.4f}")


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--output", type=Path, default=Path("build/demo"), help="folder for the exported net")
    parser.add_argument("--epochs", type=int, default=20)
    parser.add_argument("--seed", type=int, default=0, help="for the split, the weights and the batches")
    options = parser.parse_args()
    if options.epochs < 1:
        parser.error("--epochs must be at least 1")
    np.random.seed(options.seed)
    mx.random.seed(options.seed)

    digits = load_digits()
    images = (digits.images[:, np.newaxis] / 16).astype("float32")
    train_images, test_images, train_labels, test_labels = train_test_split(
        images, digits.target, test_size=0.25, stratify=digits.target, random_state=options.seed
    )

    net = build_network()
    net.initialize(mx.init.Xavier())
    net.hybridize()
    train(net, train_images, train_labels, options.epochs)

    scores = net(mx.nd.array(test_images)).asnumpy()
    accuracy = np.mean(scores.argmax(axis=1) == test_labels)
    print(f"Accuracy on {len(test_labels)} held-out digits: {accuracy:.1%}")

    options.output.mkdir(parents=True, exist_ok=True)
    stem = str(options.output / "digits")
    net.export(stem)
    reloaded = gluon.SymbolBlock.imports(f"{stem}-symbol.json", ["data"], f"{stem}-0000.params")
    difference = np.abs(reloaded(mx.nd.array(test_images)).asnumpy() - scores).max()
    print(f"Exported {stem}-symbol.json and {stem}-0000.params")
    print(f"Reloaded, its scores differ by at most {difference:.1g}")

    if not difference <= 1e-4:
        sys.exit("The reloaded network disagrees with the trained one.")
    if accuracy < REQUIRED_ACCURACY:
        sys.exit(f"The accuracy is below {REQUIRED_ACCURACY:.0%}.")


if __name__ == "__main__":
    main()
