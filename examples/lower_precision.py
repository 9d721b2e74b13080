"""Classify photographs with a pretrained ResNet-18 in float32, bfloat16 and int8.

It needs scikit-learn, and what pretrained_resnet.py needs.
"""

import numpy as np
import skimage
from pretrained_resnet import CLASS_NAMES, WEIGHTS, load_network, prepare, read_config
from sklearn.datasets import load_sample_images

import mxnet as mx
from mxnet.contrib import amp, quantization

PHOTOGRAPHS = ("chelsea", "coffee", "rocket", "astronaut")


def main():
    settings, names = read_config(WEIGHTS)["pretrained_cfg"], read_config(CLASS_NAMES)["id2label"]
    batch = mx.nd.concat(*(prepare(getattr(skimage.data, name)(), settings) for name in PHOTOGRAPHS), dim=0)
    net = load_network()
    # Three other photographs. A real job calibrates on a few hundred images from its training set.
    others = [*load_sample_images().images, skimage.data.stereo_motorcycle()[0]]
    calibration = mx.io.NDArrayIter(mx.nd.concat(*(prepare(image, settings) for image in others), dim=0))
    models = {
        "float32": net,
        "int8": quantization.quantize_net(net, calib_data=calibration, calib_mode="entropy"),
        "bfloat16": amp.convert_hybrid_block(net, "bfloat16"),
    }
    for precision, model in models.items():
        model.hybridize()
        probabilities = mx.nd.softmax(model(batch).astype("float32")).asnumpy()
        for photograph, row in zip(PHOTOGRAPHS, probabilities):
            print(f"{precision:9} {photograph:10} {row.max():6.1%}  {names[str(np.argmax(row))]}")


if __name__ == "__main__":
    main()
