"""Whatever is written comes back. Hypothesis draws the same examples on every run."""

import json
import math
import struct

import numpy as np
import pytest
import scipy.sparse
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from hypothesis.extra import numpy as arrays

import mxnet as mx
from remx.formats import listings, tables

seeded = settings(
    max_examples=40, derandomize=True, database=None, deadline=None, suppress_health_check=list(HealthCheck)
)
DTYPES = st.sampled_from(["float16", "float32", "float64", "uint8", "int8", "int32", "int64", "bool"])
DENSE = arrays.arrays(DTYPES, arrays.array_shapes(min_dims=0, max_dims=4, min_side=0, max_side=3))
MATRICES = arrays.arrays(
    "float32", arrays.array_shapes(min_dims=2, max_dims=2), elements=st.sampled_from([0, 0, 1.5, -2])
)
NUMBERS = st.floats(width=32, allow_nan=False)
MAGIC = struct.pack("<I", 0xCED7230A)
PAYLOADS = st.lists(st.just(MAGIC) | st.binary(max_size=5), max_size=6).map(b"".join)


def exactly(array):
    values = array if isinstance(array, np.ndarray) else array.asnumpy()
    return values.dtype, values.shape, values.tobytes()


@seeded
@given(st.dictionaries(st.text(max_size=6), DENSE, min_size=1, max_size=3))
def test_params(tmp_path, values):
    mx.npx.save(tmp_path / "x", {name: mx.np.array(x, x.dtype) for name, x in values.items()})
    loaded = mx.npx.load(tmp_path / "x")
    assert [(name, exactly(x)) for name, x in loaded.items()] == [
        (name, exactly(x)) for name, x in values.items()
    ]


@seeded
@given(st.dictionaries(st.text("abé.:", min_size=1), DENSE, min_size=1, max_size=3))
def test_zip_archives(tmp_path, values):
    mx.npx.savez(tmp_path / "x", **{name: mx.np.array(x, x.dtype) for name, x in values.items()})
    with np.load(tmp_path / "x") as by_numpy:
        for loaded in (mx.npx.load(tmp_path / "x"), by_numpy):
            assert {name: exactly(loaded[name]) for name in loaded} == {
                n: exactly(x) for n, x in values.items()
            }


@seeded
@given(MATRICES)
def test_sparse_arrays(tmp_path, matrix):
    csr, rows = (mx.nd.array(matrix).tostype(stype) for stype in ("csr", "row_sparse"))
    mx.nd.save(tmp_path / "x", [csr, rows])
    mx.npx.savez(tmp_path / "y", csr)
    loaded = [*mx.nd.load(tmp_path / "x"), mx.nd.load(tmp_path / "y")["arr_0"]]
    assert [(x.stype, exactly(x)) for x in loaded] == [
        (s, exactly(matrix)) for s in ("csr", "row_sparse", "csr")
    ]


@st.composite
def symbols(draw):
    names = st.text(min_size=1, max_size=4)
    made = [mx.sym.var("x", attr={"__note__": draw(st.text(max_size=6))})]
    for _ in range(draw(st.integers(1, 8))):
        a, b = draw(st.sampled_from(made)), draw(st.sampled_from(made))
        name, scale = draw(names), draw(st.floats(-2, 2))
        made.append(
            draw(
                st.sampled_from(
                    [
                        mx.sym.elemwise_add(a, b, name=name),
                        a * scale,
                        mx.sym.split(mx.sym.concat(a, b, dim=0), 2, axis=0, name=name)[1],
                        mx.sym.transpose(a, axes=(1, 0), name=name),
                    ]
                )
            )
        )
    return mx.sym.Group(made[-2:])


@settings(seeded, max_examples=15)
@given(symbols())
def test_symbols(tmp_path, symbol):
    symbol.save(tmp_path / "x")
    loaded = mx.sym.load(tmp_path / "x")
    assert json.loads(loaded.tojson()) == json.loads(symbol.tojson())
    assert (loaded.list_outputs(), loaded.attr_dict()) == (symbol.list_outputs(), symbol.attr_dict())
    assert loaded.infer_shape(x=(2, 2))[1] == [(2, 2), (2, 2)]


@seeded
@given(st.dictionaries(st.text(' a,;"#é1', min_size=1).filter(str.strip), PAYLOADS, min_size=1, max_size=5))
def test_records(tmp_path, records):
    paths = tmp_path / "x.idx", tmp_path / "x.rec"
    writer = mx.recordio.MXIndexedRecordIO(*paths, "w", key_type=str)
    for key, payload in records.items():
        writer.write_idx(key, payload)
    writer.close()
    reader = mx.recordio.MXIndexedRecordIO(*paths, "r", key_type=str)
    assert list(iter(reader.read, None)) == list(records.values())
    assert [(key, reader.read_idx(key)) for key in reader.keys] == list(records.items())


@seeded
@given(NUMBERS | st.lists(NUMBERS, min_size=1), st.integers(0, 2**64 - 1), st.binary())
def test_image_headers(label, number, body):
    header, rest = mx.recordio.unpack(mx.recordio.pack((0, label, number, 7), body))
    assert (np.array(header.label).tolist(), header.id, header.id2, rest) == (label, number, 7, body)


@settings(seeded, max_examples=20)
@given(st.sampled_from(["sgd", "nag", "adam", "rmsprop", "adadelta"]), MATRICES, st.integers(1, 3))
def test_optimizer_states(name, values, steps):
    options = {"momentum": 0.9} if name in ("sgd", "nag") else {}
    schedule = mx.lr_scheduler.FactorScheduler(1, 0.5)
    first = mx.optimizer.get_updater(
        mx.optimizer.create(name, learning_rate=0.01, lr_scheduler=schedule, **options)
    )
    weight, grad = mx.nd.array(values), mx.nd.array(values + 1)
    for _ in range(steps):
        first(0, grad, weight)
    second, twin = mx.optimizer.get_updater(mx.optimizer.create(name)), weight.copy()
    second.set_states(first.get_states(dump_optimizer=True))
    first(0, grad, weight)
    second(0, grad, twin)
    assert exactly(twin) == exactly(weight)


@st.composite
def styles(draw):
    """A function that gives rows of fields as some program saves them."""
    separator, quote = draw(st.sampled_from(",;\t")), draw(st.sampled_from(["", '"']))
    end, encoding = (
        draw(st.sampled_from(["\n", "\r\n", "\r", "\n\n"])),
        draw(st.sampled_from(["utf-8", "utf-8-sig", "utf-16"])),
    )
    heading = draw(st.sampled_from([[], [["name", "other"]], [["Title"], [], ["a", "b"]]]))
    return lambda rows: end.join(
        separator.join(f"{quote}{field}{quote}" for field in row) for row in [*heading, *rows]
    ).encode(encoding)


@seeded
@given(
    arrays.arrays(
        st.sampled_from(["float32", "float64", "int64", "uint8"]), arrays.array_shapes(min_dims=2, max_dims=2)
    ),
    styles(),
)
def test_csv(tmp_path, table, style):
    (tmp_path / "x").write_bytes(style(table.tolist()))
    np.testing.assert_array_equal(tables.read_csv(tmp_path / "x", table.shape[1], table.dtype), table)


@seeded
@given(MATRICES, NUMBERS)
def test_libsvm(tmp_path, matrix, label):
    rows = (" ".join([str(label), *(f"{at}:{x}" for at, x in enumerate(row) if x)]) for row in matrix)
    (tmp_path / "x").write_text("\n".join(rows))
    found = tables.read_libsvm(tmp_path / "x", matrix.shape[1])
    rebuilt = scipy.sparse.csr_matrix((found.values, found.indices, found.indptr), matrix.shape)
    assert (rebuilt.toarray().tolist(), found.labels.tolist()) == (matrix.tolist(), [label] * len(matrix))


@seeded
@given(
    st.lists(st.tuples(st.lists(NUMBERS, min_size=1), st.text("aé 猫/1").map("d{}.png".format)), min_size=1),
    styles(),
)
def test_image_lists(tmp_path, images, style):
    entries = [(index, labels, path) for index, (labels, path) in enumerate(images)]
    (tmp_path / "x").write_bytes(style([index, *labels, path] for index, labels, path in entries))
    assert listings.read_list(tmp_path / "x") == entries


@pytest.mark.parametrize("shape", [(1,), (3, 2, 4)])
def test_idx(tmp_path, shape):
    values = np.random.randint(0, 256, math.prod(shape), "uint8")
    (tmp_path / "x").write_bytes(
        struct.pack(f">{1 + len(shape)}I", 0x800 + len(shape), *shape) + values.tobytes()
    )
    assert exactly(tables.read_idx(tmp_path / "x", len(shape))) == exactly(values.reshape(shape))
