"""The kinds of fault that MXNet's layers had, looked for in every layer, loss, cell and transform."""

import copy
import inspect
import pickle
import warnings
from typing import NamedTuple

import numpy as np
import pytest

import mxnet as mx
import remx
from mxnet import autograd, gluon, nd
from mxnet._testing.harness import seed_everything
from mxnet.gluon import contrib, loss, nn, rnn
from mxnet.gluon._nesting import leaves_of
from mxnet.gluon.data.vision import transforms

IMAGE, STEPS, PAIR = [(2, 4, 5, 5)], [(3, 2, 4)], [(2, 4), (2, 4)]


class Unrolled(gluon.HybridBlock):
    def __init__(self, cell):
        super().__init__()
        self.cell = cell

    def hybrid_forward(self, F, x):
        self.cell.reset()
        return self.cell.unroll(3, x, layout="TNC", merge_outputs=True)[0]


class WithStates(gluon.HybridBlock):
    def __init__(self, layer):
        super().__init__()
        self.layer = layer

    def hybrid_forward(self, F, x, *states):
        return self.layer(x, list(states))[0]


class Entry(NamedTuple):
    make: object
    shapes: list


def filled(container, *children):
    for child in children:
        container.add(child)
    return container


def entry(kind, shapes, *args, **kwargs):
    def make():
        block = kind(*(item() if callable(item) else item for item in args), **kwargs)
        return Unrolled(block) if isinstance(block, rnn.HybridRecurrentCell) else block

    return kind, Entry(make, shapes)


def entries():
    for rank in (1, 2, 3):
        volume = [(2, 8, *(4,) * rank)]
        yield from (entry(getattr(nn, f"Conv{rank}D{end}"), volume, 2, 3) for end in ("", "Transpose"))
        yield from (
            entry(getattr(nn, f"{x}Pool{rank}D"), volume) for x in ("Max", "Avg", "GlobalMax", "GlobalAvg")
        )
        yield entry(getattr(contrib.nn, f"PixelShuffle{rank}D"), volume, 2)
        for gate in ("RNN", "LSTM", "GRU"):
            shape = (2, *(3,) * rank)
            yield entry(getattr(contrib.rnn, f"Conv{rank}D{gate}Cell"), [(3, 2, *shape)], shape, 2, 1, 1)
    plain = (nn.BatchNorm, nn.BatchNormReLU, nn.InstanceNorm, nn.LayerNorm, nn.Flatten, contrib.nn.Identity)
    yield from (
        entry(kind, IMAGE) for kind in (*plain, nn.ELU, nn.GELU, nn.PReLU, nn.SELU, nn.SiLU, nn.Swish)
    )
    for kind, argument in (
        (nn.Activation, "softrelu"), (nn.Dense, 3), (nn.Dropout, 0.5), (nn.GroupNorm, 2), (nn.LeakyReLU, 0.1),
        (nn.ReflectionPad2D, 1), (nn.HybridLambda, "tanh"),
    ):  # fmt: skip
        yield entry(kind, IMAGE, argument)
    yield entry(contrib.nn.SyncBatchNorm, IMAGE, num_devices=1)
    yield entry(nn.Embedding, [(2, 3)], 4, 3)
    yield entry(contrib.cnn.DeformableConvolution, IMAGE, 2, 3)
    yield entry(contrib.cnn.ModulatedDeformableConvolution, IMAGE, 2, 3)
    for kind in (nn.HybridSequential, nn.HybridConcatenate, contrib.nn.HybridConcurrent):
        yield kind, Entry(lambda kind=kind: filled(kind(), nn.Dense(3), nn.Dense(3)), [(2, 4)])

    yield from (
        entry(kind, STEPS, 3, 2, dropout=0.5, bidirectional=True) for kind in (rnn.RNN, rnn.LSTM, rnn.GRU)
    )
    yield from (entry(kind, STEPS, 3) for kind in (rnn.RNNCell, rnn.LSTMCell, rnn.GRUCell))
    yield entry(contrib.rnn.LSTMPCell, STEPS, 3, 2)
    yield entry(rnn.DropoutCell, STEPS, 0.5)
    yield entry(rnn.ResidualCell, STEPS, lambda: rnn.GRUCell(4))
    yield entry(rnn.ZoneoutCell, STEPS, lambda: rnn.GRUCell(4), 0.5, 0.5)
    # One mask only: a graph may draw independent ones in another order.
    yield entry(contrib.rnn.VariationalDropoutCell, STEPS, lambda: rnn.GRUCell(4), drop_states=0.5)
    yield entry(rnn.BidirectionalCell, STEPS, lambda: rnn.GRUCell(2), lambda: rnn.LSTMCell(2))
    stack = rnn.HybridSequentialRNNCell
    yield stack, Entry(lambda: Unrolled(filled(stack(), rnn.GRUCell(2), rnn.LSTMCell(2))), STEPS)

    for name in (
        "L1",
        "L2",
        "SigmoidBCE",
        "KLDiv",
        "Huber",
        "Hinge",
        "SquaredHinge",
        "Logistic",
        "PoissonNLL",
    ):
        yield entry(getattr(loss, f"{name}Loss"), PAIR)
    yield entry(loss.SoftmaxCELoss, PAIR, sparse_label=False)
    yield entry(loss.TripletLoss, [(2, 4)] * 3)
    yield entry(loss.CosineEmbeddingLoss, [*PAIR, (2,)])
    yield entry(loss.CTCLoss, [(2, 5, 4), (2, 2)])
    yield entry(loss.SDMLLoss, PAIR)

    picture = [(6, 6, 3)]
    for name in ("Cast", "ToTensor", "RandomFlipLeftRight", "RandomFlipTopBottom", "RandomGray"):
        yield entry(getattr(transforms, name), picture)
    for name in ("Brightness", "Contrast", "Saturation", "Hue", "ColorJitter", "Lighting"):
        yield entry(getattr(transforms, f"Random{name}"), picture, 0.3)
    for name in ("Resize", "CenterCrop", "RandomCrop", "RandomResizedCrop"):
        yield entry(getattr(transforms, name), picture, 4)
    yield entry(transforms.HybridRandomApply, [(3, 6, 6)], lambda: transforms.Normalize(0.5, 2))
    yield entry(transforms.CropResize, picture, 1, 1, 4, 4)
    yield entry(transforms.Normalize, [(3, 6, 6)], 0.5, 2)
    yield entry(transforms.Rotate, [(3, 6, 6)], 30)
    yield entry(transforms.RandomRotation, [(3, 6, 6)], (10, 20))


BLOCKS = dict(entries())
# Base classes, and containers that do nothing but call what they hold.
NOT_LAYERS = {
    "Block", "HybridBlock", "SymbolBlock", "Loss", "RecurrentCell", "HybridRecurrentCell", "ModifierCell",
    "Sequential", "Concurrent", "SequentialRNNCell", "Compose", "Lambda", "RandomApply", "SparseEmbedding",
    "Concatenate", "HybridCompose",
}  # fmt: skip
IS_TRANSFORM = {kind for kind in BLOCKS if getattr(transforms, kind.__name__, None) is kind}


def every(kinds=BLOCKS):
    return pytest.mark.parametrize(
        "kind", [kind for kind in BLOCKS if kind in kinds], ids=lambda kind: kind.__name__
    )


def hybrid():
    return every([kind for kind in BLOCKS if issubclass(kind, gluon.HybridBlock)])


@pytest.fixture(autouse=True)
def interpreted(monkeypatch):
    """`remx check` holds each operator's compiled form to its eager one, and compiling takes the time."""
    monkeypatch.setattr(remx.settings, "compile", False)


def build(kind, array=nd.array):
    random = np.random.default_rng(0)
    inputs = [array(random.uniform(0.1, 0.9, shape).astype("float32")) for shape in BLOCKS[kind].shapes]
    block = BLOCKS[kind].make()
    block.initialize()
    block(*inputs)
    for parameter in sorted(block.collect_params().values(), key=lambda item: item.name.split("_")[-2:]):
        parameter.set_data(array(random.uniform(0.1, 0.5, parameter.shape).astype("float32")))
    return block, inputs


def run(block, inputs, training=False):
    seed_everything(1)
    with autograd.pause(train_mode=training):
        return next(leaves_of([block(*inputs)])).asnumpy()


def gradients(block, inputs, request="write"):
    block.collect_params().setattr("grad_req", request)
    inputs[0].attach_grad(request)
    buffers = [inputs[0].grad, *(x.grad() for x in block.collect_params().values() if x.grad_req != "null")]
    for buffer in buffers:
        buffer[:] = 10
    seed_everything(1)
    with autograd.record():
        y = block(*inputs)
        total = (y * y).sum()
    total.backward()
    return [buffer.asnumpy() for buffer in buffers]


def assert_same(got, want, tolerance=1e-4):
    for ours, theirs in zip(got, want, strict=True):
        np.testing.assert_allclose(
            ours, theirs, rtol=tolerance, atol=tolerance * max(1, np.abs(theirs).max())
        )


def test_no_block_is_left_out():
    modules = (nn, rnn, loss, transforms, contrib.nn, contrib.rnn, contrib.cnn)
    public = {getattr(module, name) for module in modules for name in dir(module) if not name.startswith("_")}
    blocks = {kind for kind in public if inspect.isclass(kind) and issubclass(kind, gluon.Block)}
    assert {kind.__name__ for kind in blocks - BLOCKS.keys()} <= NOT_LAYERS


@hybrid()
def test_hybridizing_changes_nothing(kind):
    block, inputs = build(kind)
    compiled = copy.deepcopy(block)
    compiled.hybridize()
    for training in (True, False):
        assert_same([run(compiled, inputs, training)], [run(block, inputs, training)])
    assert_same(gradients(compiled, inputs), gradients(block, inputs))


@every(BLOCKS.keys() - IS_TRANSFORM)
def test_add_adds_to_every_gradient(kind):
    block, inputs = build(kind)
    assert_same(gradients(block, inputs, "add"), [item + 10 for item in gradients(block, inputs)])


@every()
@pytest.mark.parametrize("hybridize", [False, True])
def test_numpy_mode_gives_the_same(kind, hybridize):
    want = run(*build(kind))
    with mx.np_shape(), mx.np_array():
        block, inputs = build(kind, mx.np.array)
        block.hybridize(hybridize)
        assert isinstance(block(*inputs), mx.np.ndarray)
        assert_same([run(block, inputs).reshape(want.shape)], [want])


@every(BLOCKS.keys() - IS_TRANSFORM)
def test_nothing_is_lost_in_a_save(kind, tmp_path):
    block, inputs = build(kind)
    run(block, inputs, training=True)  # moves any running statistics
    want = run(block, inputs)
    block.save_parameters(tmp_path / "saved")
    loaded = BLOCKS[kind].make()
    loaded.load_parameters(tmp_path / "saved")
    if isinstance(block, rnn.rnn_layer._RNNLayer):  # its graph takes the states too
        inputs += block.begin_state(2)
        block, loaded = (WithStates(item) for item in (block, loaded))
    block.hybridize()
    block(*inputs)
    block.export(tmp_path / "net")
    names = [variable.name for variable in block._cached_graph[0]]
    imported = gluon.SymbolBlock.imports(tmp_path / "net-symbol.json", names, tmp_path / "net-0000.params")
    copies = [
        loaded,
        imported,
        *([] if isinstance(block, Unrolled | WithStates) else [pickle.loads(pickle.dumps(block))]),
    ]
    assert_same([run(other, inputs) for other in copies], [want] * len(copies))


@every(BLOCKS.keys() - IS_TRANSFORM)
@pytest.mark.parametrize(("dtype", "tolerance"), [("float16", 1e-2), ("float64", 1e-4)])
def test_a_cast_block_works_in_its_dtype(kind, dtype, tolerance):
    block, inputs = build(kind)
    want = run(block, inputs)
    block.cast(dtype)
    for hybridize in (False, True):
        block.hybridize(hybridize)
        got = run(block, [x.astype(dtype) for x in inputs])
        assert got.dtype == dtype
        assert_same([got], [want], tolerance)


@every(BLOCKS.keys() - IS_TRANSFORM - {loss.SDMLLoss, loss.PoissonNLLLoss})  # these mix the samples
@pytest.mark.parametrize("size", [0, 1])
def test_a_small_batch_keeps_its_axis(kind, size):
    block, inputs = build(kind)
    axis = int(isinstance(block, Unrolled | rnn.rnn_layer._RNNLayer))
    want = run(block, inputs).take(range(size), axis)
    with mx.np_shape(), warnings.catch_warnings(action="error"):
        try:
            got = run(block, [nd.array(x.asnumpy().take(range(size), axis)) for x in inputs])
        except mx.MXNetError:
            assert size == 0
            return
    np.testing.assert_allclose(got, want, rtol=1e-4, atol=1e-5, strict=True)
