"""DGL's operators on graphs."""

from typing import Any

import numpy as np

from remx.cases.model import Input, case, constant, sample
from remx.cases.sparse.inputs import CSR, giving, stored

_EDGES = np.array([[0, 1, 2, 3, 0], [4, 0, 5, 0, 6], [7, 8, 0, 9, 10], [0, 0, 11, 0, 0], [12, 0, 13, 14, 0]])
_GRAPH = stored(CSR, constant(_EDGES))
_INTEGERS: dict[str, Any] = {"dtypes": ["int64"], "differentiable": False}


def _ids(*numbers: int) -> Input:
    return constant(numbers, "int64")


def _numbered(graphs: list[Any], mapping: bool) -> list[Any]:
    """The first edge gets the id 0, and so looks like no edge."""
    renamed = [np.where(graph != 0, np.cumsum(graph != 0).reshape(graph.shape) - 1, 0) for graph in graphs]
    return renamed + graphs * mapping


def _edge_ids(graph: Any, u: Any, v: Any) -> Any:
    return np.array([graph[int(row), int(column)] or -1 for row, column in zip(u, v)])


case(
    "_contrib_edge_id",
    _edge_ids,
    samples=[sample(_GRAPH, constant([0, 0, 4, 3]), constant([0, 3, 0, 4]))],
    refused=[sample(_GRAPH, constant([5]), constant([0])), sample((5, 5), constant([0]), constant([0]))],
    dtypes=["float32", "int64"],
    differentiable=False,
)
case(
    "_contrib_dgl_adjacency",
    lambda graph: graph != 0,
    samples=[giving(CSR, sample(_GRAPH))],
    refused=[sample(constant(_EDGES))],
    result="float32",
    **_INTEGERS,
)
case(
    "_contrib_dgl_subgraph",
    lambda graph, *chosen, return_mapping: _numbered([graph[np.ix_(v, v)] for v in chosen], return_mapping),
    samples=[
        giving(CSR, sample(_GRAPH, _ids(0, 2, 4), return_mapping=False)),
        sample(_GRAPH, _ids(0, 1, 3), _ids(2, 3), return_mapping=True).but(stypes=[CSR] * 4),
    ],
    refused=[sample(_GRAPH, ids, return_mapping=False) for ids in (_ids(2, 0), _ids(0, 5))],
    **_INTEGERS,
)

_SAMPLED = stored(CSR, constant([[0, 0, 2, 0, 0], [7, 0, 0, 0, 10], [0, 0, 0, 0, 0], [0, 0, 0, 0, 0]]))
_VERTICES = _ids(0, 2, 4, 0, 3)

case(
    "_contrib_dgl_graph_compact",
    lambda graph, ids, graph_sizes, return_mapping: _numbered(
        [graph[: graph_sizes[0], ids[: graph_sizes[0]]]], return_mapping
    ),
    samples=[
        giving(CSR, sample(_SAMPLED, _VERTICES, graph_sizes=(3,), return_mapping=False)),
        sample(_SAMPLED, _VERTICES, graph_sizes=(3,), return_mapping=True).but(
            stypes=[CSR, CSR],
            differs="MXNet leaves the mapping empty; remx fills it with the edges' old ids.",
        ),
    ],
    refused=[sample(_SAMPLED, _VERTICES, graph_sizes=(9,), return_mapping=False)],
    **_INTEGERS,
)


def _verify_sample(outputs: Any, graph: Any, *rest: Any, num_hops: int, num_neighbor: int, **_: Any) -> None:
    listed, edges, *weights, layers = outputs
    vertices = listed[: listed[-1]]
    layer = dict(zip(vertices, layers))
    assert list(vertices) == sorted(set(vertices))
    assert {vertex for vertex in layer if layer[vertex] == 0} == set(rest[-1])
    assert not edges[len(vertices) :].any()
    for vertex, row in zip(vertices, edges):
        targets = np.flatnonzero(row)
        assert np.array_equal(row[targets], graph[vertex, targets])
        assert len(targets) == min(num_neighbor, np.count_nonzero(graph[vertex])) * (layer[vertex] < num_hops)
        assert all(layer[target] <= layer[vertex] + 1 for target in targets)
        assert layer[vertex] == 0 or edges[:, vertex].any()
    for found in weights:
        assert np.array_equal(found[: len(vertices)], rest[0][vertices])


for _kind, _weights in (("uniform", []), ("non_uniform", [constant([0.1, 0.2, 0.3, 0.3, 0.1], "float32")])):
    case(
        f"_contrib_dgl_csr_neighbor_{_kind}_sample",
        None,
        samples=[
            sample(_GRAPH, *_weights, _ids(3, 0), num_hops=hops, num_neighbor=2, max_num_vertices=6).but(
                stypes=["default", CSR, *["default"] * len(_weights), "default"]
            )
            for hops in (1, 2)
        ],
        refused=[
            sample(_GRAPH, *_weights, _ids(5)),
            sample(_GRAPH, *_weights, _ids(0, 1), max_num_vertices=1),
            *(sample(_GRAPH, constant([1, -1, 1, 1, 1], "float32"), _ids(0)) for _ in _weights),
        ],
        verify=_verify_sample,
        result=lambda dtype, weights=_weights, **_: ["int64", "int64", *["float32"] * len(weights), "int64"],
        **_INTEGERS,
    )
