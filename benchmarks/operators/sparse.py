"""Sparse operators. Where only the dense size grows with `n`, the time should not."""

from collections.abc import Iterator

from benchmarks.operators.draw import chosen, constant, csr, floats, mostly_zero, positive, row_sparse, whole
from benchmarks.operators.workload import Growth, Workload, call


def _arithmetic(n: int) -> Iterator[Workload]:
    features = 100_000 * n
    examples, rows = csr(1024, features, per_row=40), row_sparse(features, 64, stored=4096)
    fixed = Growth.CONSTANT
    yield call("dot", examples, floats(features, 16), label="csr by dense", growth=fixed)
    yield call(
        "dot", examples, floats(1024, 16), label="transposed csr by dense", transpose_a=True, growth=fixed
    )
    yield call("elemwise_add", rows, rows, label="row_sparse", growth=fixed)
    yield call("_square_sum", rows, axis=1, keepdims=True, growth=fixed)
    yield call("_sparse_retain", rows, chosen(4096, features, "int64"), growth=fixed)
    yield call("_contrib_getnnz", examples, axis=1, growth=fixed)
    yield call("slice", examples, label="csr", begin=(256,), end=(768,), growth=fixed)
    yield call("cast_storage", mostly_zero(1024 * n, 1024, share=0.01), label="to csr", stype="csr")
    sparse_rows = mostly_zero(16_384 * n, 64, share=0.05, whole_rows=True)
    yield call("cast_storage", sparse_rows, label="to row_sparse", stype="row_sparse")
    yield call("cast_storage", csr(1024 * n, 1024, per_row=10), label="from csr", stype="default")
    yield call(
        "_contrib_SparseEmbedding", whole(32 * n, 128, high=30_000), row_sparse(30_000, 256, stored=30_000),
        input_dim=30_000, output_dim=256,
    )  # fmt: skip


def _lazy_updates(n: int) -> Iterator[Workload]:
    shape = (50_000 * n, 64)
    operands = floats(*shape), row_sparse(*shape, stored=2048)
    lazy = {"writes": (0,), "growth": Growth.CONSTANT, "lr": 0.01}
    yield call("sgd_update", *operands, label="lazy", **lazy)
    yield call("adam_update", *operands, floats(*shape), positive(*shape), label="lazy", **lazy)
    every_row = row_sparse(*shape, stored=shape[0], low=0.5)
    yield call("_sparse_adagrad_update", every_row, operands[1], every_row, **lazy)
    yield call("_contrib_group_adagrad_update", *operands, positive(shape[0], 1), **lazy)


def _graphs(n: int) -> Iterator[Workload]:
    vertices = 20_000 * n
    graph = csr(vertices, vertices, per_row=16, dtype="int64")
    ends = whole(vertices, high=vertices, dtype="int64")
    seeds = chosen(256 * n, vertices, "int64")
    sampled = {"num_hops": 2, "num_neighbor": 4, "max_num_vertices": 8000 * n, "random": True}
    yield call("_contrib_dgl_adjacency", graph)
    yield call("_contrib_edge_id", graph, ends, ends)
    yield call("_contrib_dgl_subgraph", graph, chosen(2000 * n, vertices, "int64"), return_mapping=True)
    kept = constant([*range(vertices), vertices], "int64")  # a sample's vertices, and then their count
    yield call("_contrib_dgl_graph_compact", graph, kept, return_mapping=False, graph_sizes=(vertices,))
    yield call("_contrib_dgl_csr_neighbor_uniform_sample", graph, seeds, **sampled)
    yield call("_contrib_dgl_csr_neighbor_non_uniform_sample", graph, positive(vertices), seeds, **sampled)


def workloads(n: int) -> Iterator[Workload]:
    for family in (_arithmetic, _lazy_updates, _graphs):
        yield from family(n)
