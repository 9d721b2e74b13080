"""Makes up for the average error that rounding a convolution's weight leaves in each of its outputs.

Inputs that follow a ReLU are positive, so those errors do not cancel. On a pretrained ResNet-18 they were
half of what rounding the weights cost.
"""

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass

from torch import Tensor

from remx.core import quantized
from remx.graph.fused import CONVOLUTION, FusedLayer, operator_name
from remx.graph.symbolic import Graph, nodes_of


@dataclass(frozen=True)
class Correction:
    layer: FusedLayer
    source: str  # the output of the float graph that the layer reads
    parameters: Mapping[str, str]  # the variable for each of the layer's `parameter_names`
    target: str  # the variable to correct: BatchNorm's beta, or else the bias

    def corrected(self, arrays: Mapping[str, Tensor], means: Tensor) -> Tensor:
        """The new value of `target`, given the variables and the mean of each channel of `source`."""
        given = {role: arrays[name] for role, name in self.parameters.items()}
        weight, _ = self.layer.real_parameters(given)
        integers, steps = quantized.by_row(weight)
        errors = (integers * steps.reshape(-1, 1, 1, 1) - weight).sum((2, 3))
        by_group = means.to(errors).reshape(self.layer.product.attrs.num_group, -1, 1)
        old = arrays[self.target]
        return old - (errors.unflatten(0, (len(by_group), -1)) @ by_group).reshape(old.shape)


def corrections(floats: Graph, integers: Graph) -> list[Correction]:
    """For a graph and its quantized form: the convolutions that have a bias or a beta all to themselves."""
    nodes = nodes_of(floats)
    by_name, namesakes = {node.name: node for node in nodes}, Counter(node.name for node in nodes)
    readers = Counter(source.name for node in nodes for source in node.inputs)
    found = []
    for node in nodes_of(integers):
        if operator_name(node) != CONVOLUTION or node.name in by_name:
            continue
        layer = FusedLayer.of(CONVOLUTION, node.attrs)
        variables = dict(zip(layer.input_names, (source.name for source in node.inputs)))
        target, source = variables.get("beta") or variables.get("bias"), by_name[layer.product.name].inputs[0]
        if target and readers[target] == namesakes[layer.product.name] == namesakes[source.node.name] == 1:
            found.append(
                Correction(
                    layer, source.name, {role: variables[role] for role in layer.parameter_names}, target
                )
            )
    return found
