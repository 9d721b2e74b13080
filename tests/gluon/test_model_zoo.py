import hashlib
import json

import numpy as np
import pytest
from numpy.testing import assert_allclose

import mxnet as mx
from mxnet import nd
from mxnet.gluon.model_zoo import model_store, vision

# What `fingerprint` gives on MXNet 1.9.1.
FINGERPRINTS = {
    "alexnet": "1f3f85690088",
    "densenet121": "207247682943",
    "densenet161": "fa5c772fa169",
    "densenet169": "eccd233a4606",
    "densenet201": "e1699a889723",
    "inceptionv3": "486e23f806c6",
    "mobilenet0.25": "42d2135deaf8",
    "mobilenet0.5": "abf5ebd14070",
    "mobilenet0.75": "902be5190b48",
    "mobilenet1.0": "17596bcf7e3c",
    "mobilenetv2_0.25": "1212c111d2e9",
    "mobilenetv2_0.5": "a4a9fcb9d5c1",
    "mobilenetv2_0.75": "ec07f3261d65",
    "mobilenetv2_1.0": "b8f1f25c45a5",
    "resnet101_v1": "3fe83d714ffe",
    "resnet101_v2": "ea3effcd3889",
    "resnet152_v1": "aa596286e981",
    "resnet152_v2": "e1d3a5779a17",
    "resnet18_v1": "31f6b4518452",
    "resnet18_v2": "2b9fd1f59cf5",
    "resnet34_v1": "8e284c1525d9",
    "resnet34_v2": "aab35ca20134",
    "resnet50_v1": "a5ca1b870497",
    "resnet50_v2": "af478945b657",
    "squeezenet1.0": "77588d5da60e",
    "squeezenet1.1": "9d0da53800ce",
    "vgg11": "cc3d33f5de52",
    "vgg11_bn": "88f1f01fd914",
    "vgg13": "c714689d5621",
    "vgg13_bn": "34ca393c5515",
    "vgg16": "d967120814b2",
    "vgg16_bn": "991e5b60f857",
    "vgg19": "09dc836ac120",
    "vgg19_bn": "853a49ae553b",
}


def fingerprint(net):
    """A digest of the graph's names, operators, edges and attributes, and of the parameters' paths."""
    nodes = [
        [
            node["name"],
            node["op"],
            node["inputs"],
            [] if node["op"] == "null" else sorted(node.get("attrs", {}).items()),
        ]
        for node in json.loads(net(mx.sym.var("data")).tojson())["nodes"]
    ]
    paths = [[path, parameter.name] for path, parameter in net._collect_params_with_prefix().items()]
    return hashlib.sha1(json.dumps([nodes, paths]).encode()).hexdigest()[:12]


@pytest.mark.parametrize("name", model_store._model_sha1)
def test_graph_and_names_equal_those_of_mxnet(name):
    assert fingerprint(vision.get_model(name)) == FINGERPRINTS[name]


@pytest.mark.parametrize(("name", "count"), [("resnet18_v1", 11_689_512), ("squeezenet1.1", 1_235_496)])
def test_published_parameter_counts(name, count):
    net = vision.get_model(name)
    net.infer_shape(nd.zeros((1, 3, 224, 224)))
    assert (
        sum(np.prod(item.shape) for item in net.collect_params().values() if item.grad_req != "null") == count
    )


@pytest.mark.parametrize(
    ("network", "block"), [(vision.ResNetV1, vision.BottleneckV1), (vision.ResNetV2, vision.BasicBlockV2)]
)
def test_a_small_resnet_compiles_to_the_same_result(draw, network, block):
    # The second stage keeps its width, so only the stride tells that its shortcut must shrink.
    net, x = network(block, [1, 1], [8, 8, 8], classes=3, thumbnail=True), nd.array(draw(2, 3, 8, 8))
    net.initialize(mx.init.Xavier())
    eager = net(x).asnumpy()
    net.hybridize()
    assert eager.shape == (2, 3)
    assert_allclose(net(x).asnumpy(), eager, atol=1e-5)


def test_unknown_models_list_the_choices():
    with pytest.raises(ValueError, match="resnet50_v1"):
        vision.get_model("resnet50")
    with pytest.raises(AssertionError, match=r"\[18, 34, 50, 101, 152\]"):
        vision.get_resnet(1, 20)
