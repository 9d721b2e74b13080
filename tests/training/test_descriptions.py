"""Objects made from a name or from JSON text. A symbol file carries such text, so none of it is run."""

import json

import pytest

import mxnet as mx


def test_a_registry_creates_from_every_description():
    class Base:
        def __init__(self, size=0):
            self.size = size

    register, alias, create = (
        getattr(mx.registry, f"get_{kind}_func")(Base, "shape") for kind in ("register", "alias", "create")
    )
    box = register(alias("crate")(type("Box", (Base,), {})))
    made = [create("BOX", 2), create(shape="crate", size=2), create('["box", {"size": 2}]')]
    made += [create('{"shape": "box", "size": 2}'), create({"shape": "box", "size": 2}), create(box(2))]
    assert [(type(each), each.size) for each in made] == [(box, 2)] * 6
    with pytest.raises(AssertionError, match="box, crate"):
        create("ball")
    with pytest.warns(UserWarning, match="'box' now means"):
        register(Base, "box")


def initialize(description):
    """Initialize a parameter as a symbol file says."""
    text = mx.sym.relu(mx.sym.var("data") + mx.sym.var("weight", init=description)).tojson()
    module = mx.mod.Module(mx.sym.load_json(text), label_names=None)
    module.bind([("data", (20,))])
    module.init_params()


USES = {
    "initializer": initialize,
    "listed initializer": lambda code: initialize(json.dumps([code, {}])),
    "argument": lambda code: initialize(json.dumps(["constant", {"value": code}])),
    "keyword": lambda code: initialize(json.dumps(["uniform", {code: 1}])),
    "inner initializer": lambda code: initialize(
        json.dumps(["fusedrnn", {"init": code, "num_hidden": 1, "num_layers": 1, "mode": "lstm"}])
    ),
    "metric": lambda code: mx.metric.create(json.dumps({"metric": code})),
    "function of a metric": lambda code: mx.metric.create(json.dumps(["custommetric", {"feval": code}])),
    "optimizer": mx.optimizer.create,
    "optimizer as JSON": lambda code: mx.optimizer.create(json.dumps([code, {}])),
    "shape of a fallback": lambda code: mx.nd.Custom(
        mx.nd.ones(1), op_type="resize_fallback", new_shape=code
    ),
}


@pytest.mark.parametrize("use", USES)
def test_text_is_never_evaluated(use, tmp_path):
    with pytest.raises(mx.MXNetError):
        USES[use](f"open({str(tmp_path / 'ran')!r}, 'w')")
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("create", [mx.init.create, mx.metric.create, mx.optimizer.create])
@pytest.mark.parametrize("name", ["os.getcwd", "eval", "__class__", "register"])
def test_only_a_registered_class_can_be_named(create, name):
    with pytest.raises(mx.MXNetError, match="is not a registered"):
        create(name)


def recurrent(layers, units):
    return json.dumps(
        ["fusedrnn", {"init": "zeros", "num_hidden": units, "num_layers": layers, "mode": "lstm"}]
    )


@pytest.mark.parametrize(
    ("description", "cause"),
    [
        ('["uniform"', "initializer .* is not JSON"),
        ("[" * 100000, "is not JSON"),
        ('["uniform", 3]', r"\[name, arguments\]"),
        ('["uniform", {"size": 1}]', "cannot make the initializer .*'size'"),
        (recurrent(0, 1), "weight has 20 values, so cannot hold 0 layers"),
        (recurrent(1, 0), "of 0 units"),
        (recurrent(10**12, 1), "cannot hold"),
        ('["rnnfused", {"mode": "gru", "num_layers": 1000000000000, "state_size": 1}]', "cannot hold"),
    ],
    ids=range(8),
)
def test_a_damaged_description_is_refused_with_the_cause(description, cause):
    with pytest.raises(mx.MXNetError, match=cause):
        initialize(description)
