"""`viz`. Names and attributes come from model files, so they are only ever shown."""

import json
import shutil
from xml.etree import ElementTree

import pytest

import mxnet as mx

NAMES = ['a"]; b', 'c\\"]; d [URL="e', "<b>c</b>", "d:e\\", "\\N\\G", "&lt;", "{a|b}"]


def graph(name="data"):
    image = mx.sym.Convolution(mx.sym.var(name), num_filter=4, kernel=(3, 3), name="conv")
    return mx.sym.FullyConnected(mx.sym.BatchNorm(image, name="norm"), num_hidden=3, name="out")


def test_the_summary_counts_every_trained_value(capsys):
    mx.viz.print_summary(graph(), {"data": (1, 3, 6, 6)})
    rows = [line.split() for line in capsys.readouterr().out.splitlines()]
    assert ["conv(Convolution)", "4x4x4", "112", "data"] in rows
    assert ["Total", "params:", str(112 + 8 + 3 * 65)] in rows
    with pytest.raises(ValueError, match="do not settle"), pytest.warns(UserWarning, match="Cannot decide"):
        mx.viz.print_summary(graph(), {})


@pytest.mark.parametrize(
    ("name", "label"),
    [('a"]; b', r'"a\"]; b"'), ("<b>c</b>", '"<b>c</b>"'), ("&lt;", '"&amp;lt;"'), ("d:e\\", r'"d:e\\"')],
)
def test_a_drawing_escapes_its_labels(name, label):
    source = mx.viz.plot_network(graph(name), shape={name: (1, 3, 6, 6)}).source
    assert f"[label={label} " in source and '[label="4x4x4"]' in source
    assert source.count("->") == 3


def loaded(name):
    """A graph in which `name` is that of a variable and of an operator's node, as a file may have it."""
    text = json.loads(mx.sym.relu(mx.sym.var("x")).tojson())
    text["nodes"][0]["name"], text["nodes"][1]["name"] = name, f"of {name}"
    return mx.sym.load_json(json.dumps(text))


@pytest.mark.skipif(not shutil.which("dot"), reason="needs Graphviz's programs")
@pytest.mark.parametrize("name", NAMES)
def test_graphviz_draws_a_name_as_it_is_written(name):
    picture = ElementTree.fromstring(mx.viz.plot_network(loaded(name), title=name).pipe(format="svg"))
    assert [text.text for text in picture.findall(".//{*}text")] == [name, "relu", f"of {name}"]
    assert not picture.findall(".//{*}a")


def test_control_characters_are_spelled_out(capsys):
    net = loaded("\x1b[2J\n\0\ud800")
    mx.viz.print_summary(net)
    assert r"\x1b[2J\n\x00\ud800(null)" in capsys.readouterr().out
    assert r'label="\\x1b[2J\\n\\x00\\ud800"' in mx.viz.plot_network(net).source
