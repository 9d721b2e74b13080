import pytest

import mxnet as mx


def copies(*values):
    return [mx.nd.full(2, value, ctx=mx.cpu(number)) for number, value in enumerate(values)]


def firsts(arrays):
    return [array.asnumpy()[0] for array in arrays]


@pytest.mark.parametrize("kind", ["local", "device"])
@pytest.mark.parametrize("keys", [[3, 5], ["a", "b"]])
def test_push_sums_and_pull_copies(kind, keys):
    store, out = mx.kv.create(kind), [copies(0, 0), copies(0)]
    store.init(keys, copies(9, 9))
    store.push(keys, pushed := [copies(1, 2, 3), copies(4)])
    pushed[1][0][:] = 0
    store.pull(keys, out)
    assert [firsts(arrays) for arrays in out] == [[6, 6], [4]]
    assert (store.type, store.rank, store.num_workers) == (kind, 0, 1)


@pytest.mark.parametrize("kind", ["device", "teststore"])
def test_broadcast_and_pushpull(kind):
    store, arrays = mx.kv.create(kind), copies(0, 0, 0)
    store.broadcast(1, mx.nd.full(2, 5), arrays)
    assert firsts(arrays) == [5, 5, 5]
    store.pushpull(1, arrays)
    assert firsts(arrays) == [15, 15, 15]


def test_an_optimizer_steps_the_stored_weight_and_its_states_are_saved(tmp_path):
    first, second, out = mx.kv.create(), mx.kv.create(), copies(0)
    for store in (first, second):
        store.init("w", mx.nd.zeros(2))
    first.set_optimizer(mx.optimizer.SGD(0.5, learning_rate=1))
    first.pushpull("w", copies(1, 3), out)
    assert firsts(out) == [-4]
    first.save_optimizer_states(tmp_path / "states", dump_optimizer=True)
    second.set_optimizer(mx.optimizer.Adam())
    second.load_optimizer_states(tmp_path / "states")
    second.pushpull("w", copies(1), out)
    assert firsts(out) == [-3]


def test_compression_carries_the_remainder_over():
    store, out, sent = mx.kv.create("device"), copies(0), []
    store.set_gradient_compression({"type": "2bit", "threshold": 1})
    store.init(0, mx.nd.zeros(2))
    for _ in range(4):
        store.pushpull(0, copies(0.5, -0.25), out)
        sent += firsts(out)
    assert sent == [0, 1, 0, 0]


@pytest.mark.parametrize(
    ("call", "cause"),
    [
        (lambda store: store.init(0, mx.nd.ones(2)), "already initialized"),
        (lambda store: store.init("a", mx.nd.ones(2)), "differ in type"),
        (lambda store: store.push(1, mx.nd.ones(2)), "1 has not been initialized"),
        (lambda store: store.pull(0, mx.nd.ones(3)), r"shape \(2,\), not \(3,\)"),
        (lambda store: store.push([0, 0], [mx.nd.ones(2)]), "2 keys"),
        (lambda store: store.row_sparse_pull(0, mx.nd.ones(2), row_ids=mx.nd.ones(1)), "must be row_sparse"),
        (lambda store: store.set_gradient_compression({"type": "2bit"}), "'device' store"),
        (lambda store: store.save_optimizer_states("unused"), "set_optimizer"),
        (lambda store: mx.kv.create("dist_sync"), "remx launch"),
        (lambda store: mx.kv.create("lokal"), "no store named"),
    ],
)
def test_bad_input(call, cause):
    store = mx.kv.create()
    store.init(0, mx.nd.ones(2))
    with pytest.raises(mx.MXNetError, match=cause):
        call(store)


def test_rows_are_summed_and_pulled_by_number():
    def rows(*values):
        return mx.nd.array([[value] for value in values]).tostype("row_sparse")

    store, out = mx.kv.create(), [rows(9, 9, 9), rows(9, 9, 9)]
    store.init(0, rows(0, 0, 0))
    store.push(0, [rows(1, 0, 2), rows(0, 3, 4)])
    store.row_sparse_pull(0, out, row_ids=[mx.nd.array([2, 0, 2]), mx.nd.array([1])])
    assert [array.asnumpy().ravel().tolist() for array in out] == [[1, 0, 6], [0, 3, 0]]
