"""Classify a photograph with Gluon's ResNet-18, using weights that timm published for PyTorch.

It needs huggingface_hub, safetensors and scikit-image. The first run downloads 47 MB.
"""

import argparse
import json
import re
from pathlib import Path

import numpy as np
import skimage
from huggingface_hub import hf_hub_download
from safetensors.numpy import load_file

import mxnet as mx
from mxnet.gluon.model_zoo import vision

WEIGHTS = "timm/resnet18.a1_in1k"
# The configuration of this model lists the names of ImageNet's classes.
CLASS_NAMES = "microsoft/resnet-50"

NORMALIZATION_NAMES = {"weight": "gamma", "bias": "beta"}
# timm's names for the layers outside the stages, and for those in a residual block.
OUTER_LAYERS = {"conv1": "features.0", "bn1": "features.1", "fc": "output"}
BLOCK_LAYERS = {"conv1": "body.0", "bn1": "body.1", "conv2": "body.3", "bn2": "body.4"}
LAYERS_BEFORE_STAGES = 4


def gluon_path(timm_name):
    """`layer2.0.bn1.weight` becomes `features.5.0.body.1.gamma`."""
    layer, _, array = timm_name.rpartition(".")
    if "bn" in layer or layer.endswith("downsample.1"):
        array = NORMALIZATION_NAMES.get(array, array)
    if layer in OUTER_LAYERS:
        return f"{OUTER_LAYERS[layer]}.{array}"
    stage, block, part = re.fullmatch(r"layer(\d)\.(\d)\.(.+)", layer).groups()
    return f"features.{LAYERS_BEFORE_STAGES + int(stage) - 1}.{block}.{BLOCK_LAYERS.get(part, part)}.{array}"


def load_network():
    arrays = load_file(hf_hub_download(WEIGHTS, "model.safetensors"))
    by_path = {gluon_path(name): array for name, array in arrays.items()}
    net = vision.resnet18_v1()
    net.initialize(mx.init.Zero())
    for path, parameter in net._collect_params_with_prefix().items():
        parameter.set_data(mx.nd.array(by_path[path]))
    net.hybridize()
    return net


def read_config(model):
    return json.loads(Path(hf_hub_download(model, "config.json")).read_text(encoding="utf-8"))


def prepare(photograph, settings):
    """Cut the central square of an (H, W, 3) image, and scale and normalize it as in training."""
    height, width, _ = photograph.shape
    side = round(min(height, width) * settings["crop_pct"])
    top, left = (height - side) // 2, (width - side) // 2
    square = photograph[top : top + side, left : left + side]
    pixels = skimage.transform.resize(square, settings["input_size"][1:], order=3)
    normalized = (pixels - settings["mean"]) / settings["std"]
    return mx.nd.array(normalized.transpose(2, 0, 1)[np.newaxis])


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("image", nargs="?", type=Path, help="by default, scikit-image's cat")
    path = parser.parse_args().image
    photograph = skimage.data.chelsea() if path is None else skimage.io.imread(path)
    if photograph.ndim == 2:
        photograph = skimage.color.gray2rgb(photograph)

    batch = prepare(photograph[..., :3], read_config(WEIGHTS)["pretrained_cfg"])
    probabilities = mx.nd.softmax(load_network()(batch)).asnumpy()[0]
    names = read_config(CLASS_NAMES)["id2label"]
    for index in np.argsort(-probabilities)[:5]:
        print(f"{probabilities[index]:6.1%}  {names[str(index)]}")


if __name__ == "__main__":
    main()
