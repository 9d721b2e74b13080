"""Image classifiers. `get_model("resnet50_v1")` and `resnet50_v1()` build the same network."""

from collections.abc import Callable
from typing import Any

from ...block import HybridBlock
from . import densenet, inception, mobilenet, resnet, squeezenet, vgg
from .alexnet import AlexNet as AlexNet
from .alexnet import alexnet as alexnet
from .densenet import *
from .inception import *
from .mobilenet import *
from .resnet import *
from .squeezenet import *
from .vgg import *

_BUILDERS: dict[str, Callable[..., HybridBlock]] = {
    "alexnet": alexnet,
    "inceptionv3": inception.inception_v3,
    "mobilenet0.25": mobilenet.mobilenet0_25,
    "mobilenet0.5": mobilenet.mobilenet0_5,
    "mobilenet0.75": mobilenet.mobilenet0_75,
    "mobilenet1.0": mobilenet.mobilenet1_0,
    "mobilenetv2_0.25": mobilenet.mobilenet_v2_0_25,
    "mobilenetv2_0.5": mobilenet.mobilenet_v2_0_5,
    "mobilenetv2_0.75": mobilenet.mobilenet_v2_0_75,
    "mobilenetv2_1.0": mobilenet.mobilenet_v2_1_0,
    "squeezenet1.0": squeezenet.squeezenet1_0,
    "squeezenet1.1": squeezenet.squeezenet1_1,
    # In these families the models are named as their functions are.
    **{
        name: getattr(family, name)
        for stem, family in (("densenet", densenet), ("resnet", resnet), ("vgg", vgg))
        for name in family.__all__
        if name.startswith(stem)
    },
}


def get_model(name: str, **kwargs: Any) -> HybridBlock:
    """Build the model `name`, such as "resnet18_v1" or "mobilenetv2_1.0", with `classes=1000` outputs.

    `pretrained=True` loads its ImageNet weights on `ctx` from the folder `root`, by default
    `$MXNET_HOME/models`. Those expect RGB images of shape (N, 3, H, W), scaled to [0, 1] and normalized with
    means (0.485, 0.456, 0.406) and deviations (0.229, 0.224, 0.225).
    """
    if name.lower() not in _BUILDERS:
        raise ValueError(f"There is no model {name!r}. The choices are {', '.join(sorted(_BUILDERS))}.")
    return _BUILDERS[name.lower()](**kwargs)
