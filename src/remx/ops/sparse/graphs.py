"""DGL's operators on graphs: csr matrices whose entry (u, v) holds the id of the edge from u to v."""

from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch import Tensor

from remx.core import dtypes, sparse
from remx.core.errors import MXNetError
from remx.core.generators import generator
from remx.core.sparse import SparseTensor, dense
from remx.ops.axes import numbered_outputs
from remx.ops.index.positions import positions
from remx.ops.random.family import not_negative
from remx.ops.sparse.access import csr_entries, csr_rows, filtered, find
from remx.ops.sparse.storage import of_csr
from remx.registry import (
    NUMBERS,
    Attrs,
    Ints,
    NonNegative,
    Op,
    Positive,
    ShapeSlot,
    TypeRule,
    TypeSlot,
    equal,
    op,
    require,
    same,
    same_shape,
)
from remx.registry.storage import CSR, DENSE, Call, sparse_form

_SLOTS_PER_SEARCH = 64  # of a table, which are filled in the time of one binary search


def _graph_op(name: str, **options: Any) -> Callable[[Callable[..., Any]], Op]:
    """The function that follows gives the schema; the operator itself is its sparse form."""
    return op(f"_contrib_{name}", differentiable=False, sparse_when=lambda attrs: True, **options)


def _needs_csr() -> MXNetError:
    return MXNetError("the graph must be a csr array")


@_graph_op("edge_id", dtypes=same(NUMBERS, free=["u", "v"]))
def edge_id(data: Tensor, u: Tensor, v: Tensor) -> Tensor:
    """data[u[i], v[i]] for each i, or -1 where the csr matrix `data` stores nothing."""
    raise _needs_csr()


@edge_id.shapes
def _(data: ShapeSlot, u: ShapeSlot, v: ShapeSlot, out: ShapeSlot, attrs: Attrs) -> None:
    data.require_rank(2)
    u.require_rank(1)
    equal([u, v, out])


@sparse_form("_contrib_edge_id", storage=of_csr(DENSE))
def _edge_ids(data: SparseTensor, u: Tensor, v: Tensor, call: Call) -> Tensor:
    rows = positions(dense(u), data.shape[0], "raise", "u")
    return csr_entries(data, rows, positions(dense(v), data.shape[1], "raise", "v"), missing=-1)


@_graph_op("dgl_adjacency", dtypes=same([dtypes.int64], out=dtypes.float32), shapes=same_shape)
def adjacency(data: Tensor) -> Tensor:
    """The csr matrix that holds a float32 1 for each edge."""
    raise _needs_csr()


@sparse_form("_contrib_dgl_adjacency", storage=of_csr(CSR))
def _ones(data: SparseTensor, call: Call) -> SparseTensor:
    return data.holding(torch.ones_like(data.values))


def _identifiers(inputs: Sequence[TypeSlot], outputs: Sequence[TypeSlot], attrs: Attrs) -> None:
    for slot in (*inputs, *outputs):
        slot.unify(dtypes.float32 if "probability" in slot.name else dtypes.int64)


_IDS = TypeRule((dtypes.int64,), _identifiers)


def _graphs_first(count: Callable[[Attrs], int], results: Callable[[Attrs], Any]) -> Callable[..., Any]:
    def rule(inputs: Sequence[str], attrs: Attrs) -> Any:
        graphs = count(attrs)
        expected = [CSR] * graphs + [DENSE] * (len(inputs) - graphs)
        require(list(inputs) == expected, f"the inputs must be stored as {expected}, but are {list(inputs)}")
        return results(attrs)

    return rule


def _renumbered(rows: SparseTensor, vertices: Tensor) -> SparseTensor:
    """`rows` with only the columns in the sorted `vertices`, numbered from 0."""
    if rows.shape[1] > _SLOTS_PER_SEARCH * len(rows.indices):
        places, found = find(vertices, rows.indices)
    else:
        numbers = torch.arange(len(vertices), device=rows.device)
        table = numbers.new_full((rows.shape[1],), -1).scatter_(0, vertices, numbers)
        places = table.index_select(0, rows.indices)
        found = places >= 0
    return filtered(rows, found, places, len(vertices))


def _with_new_ids(graphs: Sequence[SparseTensor], mapping: bool) -> list[SparseTensor]:
    renamed = [graph.holding(torch.arange(len(graph.values), device=graph.device)) for graph in graphs]
    return [*renamed, *(graphs if mapping else ())]


def _rising(vertices: Tensor, count: int) -> Tensor:
    require(bool((vertices.diff() > 0).all()), "the vertices of a subgraph must be sorted, without repeats")
    return positions(vertices, count, "raise", "vertices")


@_graph_op(
    "dgl_subgraph",
    dtypes=_IDS,
    count="num_args",
    outputs=lambda attrs: numbered_outputs((attrs.num_args - 1) * (1 + attrs.return_mapping)),
)
def subgraph(*data: Tensor, num_args: Positive, return_mapping: bool) -> Sequence[Tensor]:
    """For a graph and sorted arrays of vertices, the subgraph on each, with its edges numbered from 0.

    With `return_mapping` the same subgraphs follow, holding the edges' old ids.
    """
    raise _needs_csr()


@subgraph.shapes
def _(data: Sequence[ShapeSlot], out: Sequence[ShapeSlot], attrs: Attrs) -> None:
    require(len(data) > 1, "it needs a graph and at least one array of vertices")
    data[0].require_rank(2)
    for vertices, result in zip([*data[1:], *data[1:]], out):
        vertices.require_rank(1)
        result.unify((vertices[0], vertices[0]))


@sparse_form("_contrib_dgl_subgraph", storage=_graphs_first(lambda attrs: 1, lambda attrs: CSR))
def _subgraphs(data: Sequence[Any], call: Call) -> list[SparseTensor]:
    graph, *chosen = data
    parts = [_renumbered(csr_rows(graph, _rising(vertices, graph.shape[0])), vertices) for vertices in chosen]
    return _with_new_ids(parts, call.attrs.return_mapping)


@_graph_op(
    "dgl_graph_compact",
    dtypes=_IDS,
    count="num_args",
    outputs=lambda attrs: numbered_outputs(attrs.num_args // 2 * (1 + attrs.return_mapping)),
)
def compact(
    *graph_data: Tensor, num_args: Positive, return_mapping: bool, graph_sizes: Ints
) -> Sequence[Tensor]:
    """Sampled subgraphs without their empty rows and columns, and with their edges numbered from 0.

    The inputs are the subgraphs and then their vertices, as a sampler gives them, and `graph_sizes` says how
    many vertices each has. With `return_mapping` the same subgraphs follow, holding the edges' old ids.
    """
    raise _needs_csr()


@compact.shapes
def _(data: Sequence[ShapeSlot], out: Sequence[ShapeSlot], attrs: Attrs) -> None:
    sizes = attrs.graph_sizes
    require(len(data) == 2 * len(sizes), f"graph_sizes {sizes} does not fit {len(data)} inputs")
    for graph, vertices, size in zip(data, data[len(sizes) :], sizes):
        graph.require_rank(2)
        vertices.require_rank(1)
        require(size <= min(graph[0] or size, vertices[0] or size), f"a graph has fewer than {size} vertices")
    for size, result in zip(2 * sizes, out):
        result.unify((size, size))


@sparse_form(
    "_contrib_dgl_graph_compact", storage=_graphs_first(lambda attrs: attrs.num_args // 2, lambda attrs: CSR)
)
def _compacted(data: Sequence[Any], call: Call) -> list[SparseTensor]:
    sizes = call.attrs.graph_sizes
    parts = [
        _renumbered(
            csr_rows(graph, torch.arange(size, device=graph.device)), _rising(ids[:size], graph.shape[1])
        )
        for graph, ids, size in zip(data, data[len(sizes) :], sizes)
    ]
    return _with_new_ids(parts, call.attrs.return_mapping)


def _neighbours(graph: SparseTensor, vertices: Tensor, weights: Tensor | None, call: Call) -> SparseTensor:
    """The rows of `vertices`, each cut down to a random few entries."""
    rows = csr_rows(graph, vertices)
    assert rows.indptr is not None
    # The smallest exponential draws, scaled by the weights, are a weighted sample without replacement.
    draws = rows.values.new_empty(len(rows.values), dtype=dtypes.float64)
    draws.exponential_(generator=generator(call.context))
    order = (draws if weights is None else draws / weights[rows.indices]).argsort()
    owners = rows.rows()
    order = order[owners[order].argsort(stable=True)]
    rank = torch.arange(len(order), device=order.device) - rows.indptr[owners]
    kept = torch.zeros_like(rank, dtype=torch.bool).index_put_((order,), rank < call.attrs.num_neighbor)
    return filtered(rows, kept, rows.indices, rows.shape[1])


def _sample(graph: SparseTensor, seeds: Tensor, weights: Tensor | None, call: Call) -> list[Any]:
    limit, width = call.attrs.max_num_vertices, graph.shape[1]
    vertices = frontier = positions(seeds, graph.shape[0], "raise", "seeds").unique()
    require(len(vertices) <= limit, f"there are {len(vertices)} seeds, but max_num_vertices is {limit}")
    layers = torch.zeros_like(vertices)
    sources, targets, ids = ([vertices[:0]] for _ in range(3))
    for hop in range(1, call.attrs.num_hops + 1):
        if not len(frontier):
            break
        edges = _neighbours(graph, frontier, weights, call)
        sources.append(frontier[edges.rows()])
        targets.append(edges.indices)
        ids.append(edges.values)
        reached = edges.indices.unique()
        frontier = reached[~torch.isin(reached, vertices)][: limit - len(vertices)]
        vertices, layers = (
            torch.cat([vertices, frontier]),
            torch.cat([layers, torch.full_like(frontier, hop)]),
        )
    vertices, order = vertices.sort()
    target = torch.cat(targets)
    inside = find(vertices, target)[1]
    keys = find(vertices, torch.cat(sources))[0] * width + target
    edges = sparse.summed(CSR, (limit, width), keys[inside], torch.cat(ids)[inside])

    def padded(values: Tensor) -> Tensor:
        return torch.nn.functional.pad(values, (0, limit - len(values)))

    listed = torch.cat([padded(vertices), vertices.new_tensor([len(vertices)])])
    return [listed, edges, *(() if weights is None else [padded(weights[vertices])]), padded(layers[order])]


def _declare_sampler(name: str, weighted: bool) -> None:
    fixed = ["csr_matrix", *["probability"] * weighted]
    parts = ["vertices", "graph", *["probability"] * weighted, "layers"]

    def per_seeds(attrs: Attrs) -> list[tuple[str, int]]:
        return [(part, number) for part in parts for number in range(attrs.num_args - len(fixed))]

    def sample(
        *data: Tensor,
        num_args: Positive,
        num_hops: NonNegative = 1,
        num_neighbor: NonNegative = 2,
        max_num_vertices: Positive = 100,
        generator: torch.Generator,
    ) -> Sequence[Tensor]:
        """For each array of seeds, what `num_hops` reach by `num_neighbor` random edges a vertex.

        The inputs are the graph, for the non-uniform sampler a weight per vertex, and the seeds. The
        outputs come in groups, with one item per array of seeds: the sorted vertices, followed in the last
        place by their number; a csr array with the sampled edges of each; their weights, if there are any;
        and the hop in which each was reached. All are padded with zeros to `max_num_vertices`.
        """
        raise _needs_csr()

    sampler = _graph_op(
        name,
        dtypes=_IDS,
        count="num_args",
        inputs=lambda attrs: [*fixed, *(f"seeds{i}" for i in range(attrs.num_args - len(fixed)))],
        outputs=lambda attrs: [f"{part}{number}" for part, number in per_seeds(attrs)],
    )(sample)

    @sampler.shapes
    def _(data: Sequence[ShapeSlot], out: Sequence[ShapeSlot], attrs: Attrs) -> None:
        require(out, "it needs at least one array of seeds")
        data[0].unify((data[0][-1], data[0][0]))
        for slot in data[1:]:
            slot.unify((data[0][0] if slot.name == "probability" else None,))
        limit = attrs.max_num_vertices
        for (part, _), slot in zip(per_seeds(attrs), out):
            slot.unify((limit, data[0][1]) if part == "graph" else (limit + (part == "vertices"),))

    def stypes(attrs: Attrs) -> list[str]:
        return [CSR if part == "graph" else DENSE for part, _ in per_seeds(attrs)]

    @sparse_form(sampler.name, storage=_graphs_first(lambda attrs: 1, stypes))
    def samples(data: Sequence[Any], call: Call) -> list[Any]:
        if weighted:
            not_negative("probability", data[1])
        found = [_sample(data[0], seeds, data[1] if weighted else None, call) for seeds in data[len(fixed) :]]
        return [item for group in zip(*found) for item in group]


_declare_sampler("dgl_csr_neighbor_uniform_sample", weighted=False)
_declare_sampler("dgl_csr_neighbor_non_uniform_sample", weighted=True)
