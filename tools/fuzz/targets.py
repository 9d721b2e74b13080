"""A target for each parser. It reads one file, and may fail only with an error that names it."""

import contextlib
import gzip
import io
import json
import pickle
import struct
import zipfile
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from remx.core.errors import MXNetError

_SAMPLES = Path(__file__).resolve().parents[2] / "tests" / "formats" / "data"


@dataclass(frozen=True)
class Target:
    read: Callable[[Path], None]
    seeds: Callable[[], list[bytes]]


@contextlib.contextmanager
def _may_refuse(subject: object) -> Iterator[None]:
    try:
        yield
    except MXNetError as error:
        assert str(subject) in str(error), f"the error does not name {subject}: {error}"


def _samples(*patterns: str) -> list[bytes]:
    paths = sorted(path for pattern in patterns for path in _SAMPLES.glob(pattern))
    return [path.read_bytes() for path in paths if ".expected" not in path.name]


def _arrays(path: Path) -> None:
    from remx.formats import params

    entries = []
    with _may_refuse(path):
        entries, _ = params.load(path)
    with _may_refuse("the pickled array"):
        entries.append(params.parse_array(path.read_bytes()[24:]))  # past the header of a list
    for entry in entries:
        if entry.tensor is not None and max(entry.tensor.shape, default=0) < 1 << 20:
            saved = params.dump_array(entry, np_shape=True)
            assert params.dump_array(params.parse_array(saved), np_shape=True) == saved


def _numpy_seeds() -> list[bytes]:
    with zipfile.ZipFile(packed := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("a.npy", _samples("*.npy")[0])

    def saved(array: np.ndarray) -> bytes:
        np.save(file := io.BytesIO(), array)
        return file.getvalue()

    by_columns = np.asfortranarray(np.ones((2, 3), ">f4"))
    arrays = [by_columns, np.arange(3), np.array(True), np.zeros((0, 2), "f2"), np.ones((1, 2), "u1")]
    return [*_samples("*.np[yz]"), packed.getvalue(), *map(saved, arrays)]


def _safetensors_seeds() -> list[bytes]:
    def pair(dtype: str, width: int) -> bytes:
        header = {
            "__metadata__": {"format": "pt"},
            "a": {"dtype": dtype, "shape": [1, 2], "data_offsets": [0, 2 * width]},
            "b": {"dtype": dtype, "shape": [], "data_offsets": [2 * width, 3 * width]},
        }
        text = json.dumps(header, separators=(",", ":")).encode()
        return struct.pack("<Q", len(text)) + text + bytes(3 * width)

    widths = {"F64": 8, "F32": 4, "F16": 2, "BF16": 2, "I64": 8, "U8": 1, "BOOL": 1}
    return [pair(dtype, width) for dtype, width in widths.items()]


def _symbol(path: Path) -> None:
    from remx.formats import symbol_json

    heads = None
    with _may_refuse(path):
        heads = symbol_json.load(path, np_shape=path.stat().st_size % 2 == 1)
    if heads is not None:
        saved = symbol_json.dumps(heads, np_shape=False).encode()
        assert len(symbol_json.loads(saved)) == len(heads)


def _symbol_seeds() -> list[bytes]:
    """The samples, a node of every operator, and the spellings that are upgraded."""
    from remx.registry import OPERATORS

    def lone(name: str, version: int = 800, **attrs: str) -> dict:
        schema = OPERATORS[name].schema
        attrs = dict.fromkeys(schema.required, "1") | attrs
        call = {"op": name, "name": "y", "attrs": attrs, "inputs": [[0, 0]] * len(schema.inputs)}
        nodes = [{"op": "null", "name": "x", "attrs": {"__shape__": "(0, 2)"}}, call]
        return {"nodes": nodes, "heads": [[1, 0]], "attrs": {"mxnet_version": ["int", version]}}

    upgraded = [
        lone("argmax", axis="-1"),
        lone("FullyConnected", weight_lr_mult="2", wd_mult="0"),
        lone("Concat", 20000, dim="None"),
        lone("sort", 20000, is_ascend_s="1", later="None"),
        lone("_linspace", 20000, start_double="0", stop_double="1", value_type="2"),
    ]
    stateless = lone("BatchNorm")
    del stateless["nodes"][1]["inputs"][3:]
    graphs = [*map(json.loads, _samples("*.json")), *map(lone, sorted(OPERATORS)), *upgraded, stateless]
    return [json.dumps(graph, separators=(",", ":")).encode() for graph in graphs]


def _image(path: Path) -> None:
    from remx.formats import images
    from remx.ops.image.decode import pixels_of

    images.pillow().Image.MAX_IMAGE_PIXELS = 1 << 18  # large images are slow, and take the same path
    body = path.read_bytes()
    colour = len(body) % 2
    with _may_refuse("unpack_img"):
        images.decode(body, len(body) % 3 - 1, "unpack_img")
    with _may_refuse("imdecode"):
        assert pixels_of(body, "imdecode", colour, True).shape[2] == (1, 3)[colour]


def _image_seeds() -> list[bytes]:
    from remx.formats import images
    from remx.ops.image.decode import FORMATS

    def encoded(kind: str) -> bytes:
        pixels = np.arange(48, dtype="uint8").reshape(4, 4, 3)
        images.pillow().Image.fromarray(pixels).save(file := io.BytesIO(), kind)
        return file.getvalue()

    sun = struct.pack(">8I", 0x59A66A95, 2, 2, 8, 4, 1, 0, 0) + bytes(4)  # which Pillow cannot write
    deep = images.encode(np.ones((2, 2), "uint16"), ".png", 5)
    return [*(encoded(kind) for kind in FORMATS if kind != "SUN"), sun, deep]


def _records(path: Path) -> None:
    from remx.formats import recordio

    reader, payloads = recordio.Reader(path), []
    with _may_refuse(path):
        payloads.extend(reader.record(offset)[0] for offset in reader.offsets())
    with _may_refuse(path):
        reader.read(path.stat().st_size // 8 * 4)
    reader.close()
    for payload in payloads:
        with _may_refuse("unpack"):
            assert payload.endswith(recordio.unpack(payload)[1])


def _record_seeds() -> list[bytes]:
    from remx.formats import recordio

    records = (recordio.pack((0, 1, number, 0), body) for number, body in enumerate(_image_seeds()))
    return [*_samples("*.rec"), *(recordio.frame(record, "seed") for record in records)]


def _csv(path: Path) -> None:
    from remx.formats import tables

    with _may_refuse(path):
        assert tables.read_csv(path, 2, "float32").shape[1:] == (2,)
    with _may_refuse(path):
        assert tables.read_csv(path, 1, "int8").shape[1:] == (1,)


def _libsvm(path: Path) -> None:
    from remx.formats import tables

    with _may_refuse(path):
        rows = tables.read_libsvm(path, 9)
        assert len(rows.indptr) == len(rows.labels) + 1 and set(rows.indices) <= set(range(9))


def _mnist(path: Path) -> None:
    from remx.formats import tables

    with _may_refuse(path):
        assert tables.read_idx(path, 3).ndim == 3


def _index(path: Path) -> None:
    from remx.formats import listings

    with _may_refuse(path):
        keys, offsets = listings.read_index(path)
        assert len(keys) == len(offsets) and all(0 <= offset < 2**63 for offset in offsets)


def _list(path: Path) -> None:
    from remx.formats import listings

    with _may_refuse(path):
        assert all(labels and image for _, labels, image in listings.read_list(path))


def _names(path: Path) -> None:
    from remx.formats import listings

    with _may_refuse(path):
        assert listings.read_names(path)[-1].encode()


def _vectors(path: Path) -> None:
    from mxnet.contrib.text._vector_files import read_vectors

    with _may_refuse(path):
        assert len({vector.shape for vector in read_vectors(path, " ", "utf8").values()}) == 1


def _text_seeds() -> list[bytes]:
    texts = (
        "1,2\n3.5,-4e2\n",
        '\ufeffa;b\r\n"1,5";2\r\n;\r\n',
        "# note\nlabel\n1\n-2.0\n",
        "1 0:1 3:2.5 # note\n-1:2 qid:1 8:1\n",
        '0\t1.0\t2\ta b.png\n1\t0,5\t"c.png"\n',
        "0\t0\n1\t24\n",
        "0,1\n0.5,1.5\n",
        "2 2\nthe 0.5 1\nof -1 2e-3\n",
    )
    images = struct.pack(">4I", 2051, 1, 2, 2) + bytes(4)
    return [*(text.encode() for text in texts), texts[0].encode("utf-16"), images, gzip.compress(images)]


def _states(path: Path) -> None:
    from mxnet import optimizer

    with _may_refuse(path):
        optimizer.Updater(optimizer.SGD())._load(path)


def _state_seeds() -> list[bytes]:
    data = {0: (np.arange(3.0), np.float32(1), np.str_("a"), {1}, range(2), bytearray(b"x"), 1j)}
    return [*_samples("*.states", "*.pkl"), *(pickle.dumps(data, protocol) for protocol in (0, 2, 5))]


TARGETS = {
    "params": Target(_arrays, lambda: _samples("*.params")),
    "numpy": Target(_arrays, _numpy_seeds),
    "safetensors": Target(_arrays, _safetensors_seeds),
    "symbol": Target(_symbol, _symbol_seeds),
    "states": Target(_states, _state_seeds),
    "recordio": Target(_records, _record_seeds),
    "image": Target(_image, _image_seeds),
    "csv": Target(_csv, _text_seeds),
    "libsvm": Target(_libsvm, _text_seeds),
    "mnist": Target(_mnist, _text_seeds),
    "index": Target(_index, _text_seeds),
    "list": Target(_list, _text_seeds),
    "names": Target(_names, _text_seeds),
    "vectors": Target(_vectors, _text_seeds),
}
GROUPS = {
    "arrays": ("params", "numpy", "safetensors"),
    "records": ("recordio", "image"),
    "text": ("csv", "libsvm", "mnist", "index", "list", "names", "vectors"),
}
