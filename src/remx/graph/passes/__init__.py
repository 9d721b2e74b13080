"""The passes, and the order they run in. Each takes a typed graph and returns another."""

from collections.abc import Callable, Collection

from remx.graph.passes import (
    batching,
    contractions,
    expand,
    fusion,
    images,
    integers,
    pointwise,
    simplify,
    strides,
    views,
    widen,
)
from remx.graph.typed import Graph
from remx.graph.verify import verify


def prepare(graph: Graph, primitives: Collection[str]) -> Graph:
    """What comes before differentiation. A formula may use only `primitives`, which the back end has."""
    return _run(
        graph,
        expand.expand_recurrences,
        expand.expand_synonyms,
        simplify.drop_dead_code,
        batching.join_masks,
        simplify.merge_duplicates,
        batching.hoist_projections,
        images.pool_before_relu,
        simplify.drop_dead_code,
        simplify.fold_constants,
        lambda graph: pointwise.expose_formulas(graph, primitives),
        views.expose_reshapes,
        simplify.fold_constants,
    )


def prepare_for_inference(graph: Graph, primitives: Collection[str]) -> Graph:
    """As `prepare`, for a graph that will not be differentiated."""
    return prepare(_run(graph, widen.widen_network), primitives)


def optimize(graph: Graph) -> Graph:
    """What comes after, for a forward and a backward graph alike."""
    return _run(
        graph,
        integers.expose_integers,
        strides.hoist_strides,
        simplify.drop_identities,
        contractions.expose_contractions,
        contractions.fold_batch_norms,
        images.expose_layers,
        images.forward_assignments,
        views.expose_views,
        simplify.merge_duplicates,
        simplify.fold_constants,
        simplify.drop_dead_code,
        fusion.fuse_epilogues,
        fusion.fuse_regions,
        fusion.fuse_prologues,
        images.fuse_pool_prologues,
        simplify.drop_dead_code,
    )


def prepare_for_gpu(graph: Graph, primitives: Collection[str]) -> Graph:
    """As `prepare`, but every call that is not pointwise stays whole, for cuBLAS and cuDNN."""
    return _run(
        graph,
        simplify.drop_dead_code,
        simplify.merge_duplicates,
        lambda graph: pointwise.expose_formulas(graph, primitives),
        views.expose_reshapes,
    )


def optimize_for_gpu(graph: Graph) -> Graph:
    return _run(
        graph,
        simplify.drop_identities,
        simplify.merge_duplicates,
        simplify.drop_dead_code,
        fusion.fuse_regions,
    )


def _run(graph: Graph, *passes: Callable[[Graph], Graph]) -> Graph:
    verify(graph)
    for transform in passes:
        before, graph = graph, transform(graph)
        if (graph.nodes, graph.outputs) != (before.nodes, before.outputs):
            verify(graph, typed=set(before.nodes))
    return graph
