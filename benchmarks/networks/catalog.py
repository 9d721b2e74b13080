"""Which networks are timed, and on what input."""

from dataclasses import dataclass

BERT = "bert_base"
VOCABULARY, POSITIONS, UNITS, HIDDEN, HEADS, LAYERS, EPSILON = 30522, 512, 768, 3072, 12, 12, 1e-12

# The ONNX files of a model.
EXPORTED, PLAIN, FUSED = "exported", "plain", "fused"


@dataclass(frozen=True)
class Model:
    network: str  # `BERT`, or a name in the vision zoo
    shape: tuple[int, ...]

    @property
    def name(self) -> str:
        return f"{self.network} {'x'.join(map(str, self.shape))}"

    @property
    def in_pytorch(self) -> bool:
        return self.network == BERT or self.network.startswith("resnet")

    def graphs(self, *, for_onnx_runtime: bool) -> tuple[str, ...]:
        """The ONNX files to try. MXNet's exporter takes LayerNorm apart, so BERT's are written directly."""
        if self.network != BERT:
            return (EXPORTED,)
        return (PLAIN, FUSED) if for_onnx_runtime else (PLAIN,)


_USUAL, _ODD = (1, 3, 224, 224), (3, 3, 199, 231)
_SHAPES: dict[str, list[tuple[int, ...]]] = {
    "resnet18_v1": [_USUAL, _ODD],
    "resnet50_v1": [_USUAL, (16, 3, 224, 224)],
    "mobilenetv2_1.0": [_USUAL, _ODD],
    BERT: [(1, 128)],
    "alexnet": [_USUAL, _ODD],
    "mobilenet1.0": [_USUAL, _ODD],
    "resnet18_v2": [_USUAL, _ODD],
    "vgg11": [_USUAL, (3, 3, 135, 167)],
    # These end in a pooling window of fixed size, which a smaller image would not fill.
    "densenet121": [_USUAL, (3, 3, 225, 231)],
    "inceptionv3": [(1, 3, 299, 299), (3, 3, 301, 311)],
    "squeezenet1.1": [_USUAL, (3, 3, 227, 231)],
}
_ALL = [Model(network, shape) for network, shapes in _SHAPES.items() for shape in shapes]
MODELS = {model.name: model for model in _ALL}
