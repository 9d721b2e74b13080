"""Turning a trained float32 model into one that infers in int8.

2-D convolutions and dense layers are quantized, fused with the BatchNorm, sum and ReLU after them.
`calib_mode` says where the range of each array comes from: "naive" takes the extremes over `calib_data`,
"entropy" clips where that loses the least information, and "none" measures every array on every call.
`calib_data` also serves to correct each convolution's bias for the rounding of its weight.
"""

import logging
import warnings
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np

from mxnet import ndarray as nd
from mxnet.context import Context, cpu
from mxnet.contrib._calibration import (
    HistogramCollector,
    MeanCollector,
    RangeCollector,
    combine_histogram,
    observe,
)
from mxnet.gluon import HybridBlock, SymbolBlock
from mxnet.io import DataBatch, DataIter
from mxnet.ndarray import load as nd_load
from mxnet.ndarray import save as nd_save
from mxnet.symbol import Symbol
from mxnet.symbol import load as sym_load
from mxnet.util import is_np_array
from remx.graph import quantize
from remx.graph.bias_correction import corrections
from remx.graph.fused import operator_name
from remx.graph.symbolic import Node, nodes_of

__all__ = [
    "calib_graph", "combine_histogram", "nd_load", "nd_save", "quantize_graph", "quantize_model",
    "quantize_model_mkldnn", "quantize_net", "quantize_net_v2", "sym_load",
]  # fmt: skip

Names = Sequence[str] | None
Arrays = dict[str, Any]
Model = tuple[Symbol, Arrays, Arrays]

_CPU = cpu()
_COLLECTORS = {"naive": RangeCollector, "entropy": HistogramCollector}


def _check(condition: object, message: str) -> None:
    if not condition:
        raise ValueError(message)


def _choose(name: str, value: str, *choices: str) -> None:
    _check(value in choices, f"{name} must be one of {', '.join(choices)}, but is {value!r}")


def _used_by(qsym: Symbol, arg_params: Mapping[str, Any], aux_params: Mapping[str, Any]) -> Model:
    """`qsym` and the parameters that it reads, with the int8 forms of those that it stores so."""
    arrays, wanted = {**arg_params, **aux_params}, set(qsym.list_inputs())
    for name in arg_params:
        names = [name + suffix for suffix in quantize.STORED_SUFFIXES]
        if names[0] in wanted and names[0] not in arrays:
            arrays.update(zip(names, nd.contrib.quantize_v2(arrays[name].as_nd_ndarray())))
    arguments, states = (
        {name: arrays[name] for name in listed if name in arrays}
        for listed in (qsym.list_arguments(), qsym.list_auxiliary_states())
    )
    return qsym, arguments, states


def quantize_graph(
    sym: Symbol,
    arg_params: Mapping[str, Any],
    aux_params: Mapping[str, Any],
    ctx: Context = _CPU,
    excluded_sym_names: Names = None,
    excluded_op_names: Names = None,
    calib_mode: str = "entropy",
    quantized_dtype: str = "int8",
    quantize_mode: str = "full",
    quantize_granularity: str = "tensor-wise",
    LayerOutputCollector: Any = None,
    logger: Any = None,
) -> tuple[Symbol, Arrays, Arrays, Any]:
    """The first half of `quantize_model`: the model without ranges, and a collector for `calib_graph`.

    Show the collector the outputs of the float model with `collect(name, array)`. Under the `calib_mode`
    "customize" it is `LayerOutputCollector`, which must keep each output's range in a `min_max_dict`.
    """
    _check(isinstance(sym, Symbol), f"sym must be a Symbol, but is {type(sym).__name__}")
    _choose("calib_mode", calib_mode or "none", "none", "customize", *_COLLECTORS)
    _choose("quantized_dtype", quantized_dtype, "auto", "int8", "uint8")
    _choose("quantize_mode", quantize_mode, "full", "smart")
    _choose("quantize_granularity", quantize_granularity, "tensor-wise", "channel-wise")
    _check(calib_mode != "customize" or LayerOutputCollector, "calib_mode 'customize' needs a collector")
    for excluded in (excluded_sym_names, excluded_op_names):
        _check(
            not isinstance(excluded, str), f"what is excluded must be a list of names, but is {excluded!r}"
        )
    layers, operators = set(excluded_sym_names or ()), set(excluded_op_names or ())
    if unknown := layers - {node.name for node in nodes_of(sym._heads)}:
        warnings.warn(
            f"These layers are not excluded, as the graph lacks them: {sorted(unknown)}", stacklevel=2
        )

    def is_excluded(node: Node) -> bool:
        return node.name in layers or operator_name(node) in operators

    choices = quantize.Choices(
        is_excluded,
        parameters={
            name: x.shape for name, x in {**arg_params, **aux_params}.items() if x.dtype == np.float32
        },
        out_type="int8" if quantized_dtype == "int8" else "auto",
        pools_everything=quantize_mode == "full",
        channel_wise=quantize_granularity == "channel-wise",
    )
    heads = quantize.quantized(sym._heads, choices)
    watched = quantize.uncalibrated(heads)
    _check(
        watched, "nothing can be quantized: no 2-D convolution or dense layer with float32 parameters is left"
    )
    collector = _COLLECTORS[calib_mode](watched) if calib_mode in _COLLECTORS else None
    if calib_mode == "customize":
        collector = LayerOutputCollector
    if logger:
        logger.info("Quantized the graph, in which %d arrays need a range", len(watched))
    return *_used_by(type(sym)(heads), arg_params, aux_params), collector


def calib_graph(
    qsym: Symbol,
    arg_params: Mapping[str, Any],
    aux_params: Mapping[str, Any],
    collector: Any,
    calib_mode: str = "entropy",
    quantized_dtype: str = "int8",
    logger: Any = logging,
) -> Model:
    """The second half of `quantize_model`: the graph from `quantize_graph` with the collector's ranges."""
    _choose("calib_mode", calib_mode, "customize", *_COLLECTORS)
    is_entropy = calib_mode == "entropy"
    _check(
        hasattr(collector, "thresholds" if is_entropy else "min_max_dict"),
        f"the collector was not made for the calib_mode {calib_mode!r}",
    )
    ranges = collector.thresholds() if is_entropy else collector.min_max_dict
    if logger:
        logger.info("Calibrated %d arrays", len(ranges))
    return _used_by(type(qsym)(quantize.calibrated(qsym._heads, ranges)), arg_params, aux_params)


def _batches(source: Any, data_names: Sequence[str], label_names: Sequence[str] = ()) -> Iterator[Arrays]:
    """The inputs in each batch of a `DataIter`, or of a `DataLoader` whose items start with them."""
    if isinstance(source, DataIter):
        source.reset()
    for batch in source:
        if isinstance(batch, DataBatch):
            yield dict([*zip(data_names, batch.data), *zip(label_names, batch.label or ())])
        else:
            yield dict(zip(data_names, batch if isinstance(batch, list | tuple) else [batch]))


def _quantized(
    model: Model, batches: Iterator[Arrays] | None, examples: int | None, ctx: Context, **options: Any
) -> Model:
    sym, arg_params, aux_params = model
    qsym, arguments, states, collector = quantize_graph(*model, ctx, **options)
    if collector is None:
        return qsym, arguments, states
    if batches is None:
        raise ValueError(f"the calib_mode {options['calib_mode']!r} needs calib_data")
    arrays, channels = {**arg_params, **aux_params}, MeanCollector()
    fixes = corrections(sym._heads, qsym._heads)
    watchers = [(collector, quantize.uncalibrated(qsym._heads)), (channels, {fix.source for fix in fixes})]
    observe(sym, arrays, batches, watchers, ctx, examples)
    tensors = {name: x._tensor for name, x in arrays.items()}
    for fix in fixes:
        old, new = arrays[fix.target], fix.corrected(tensors, channels.means(fix.source)._tensor)
        arguments[fix.target] = old.copy()
        arguments[fix.target][:] = new.cpu().numpy()
    return calib_graph(qsym, arguments, states, collector, options["calib_mode"], logger=options["logger"])


def quantize_model(
    sym: Symbol,
    arg_params: Mapping[str, Any],
    aux_params: Mapping[str, Any],
    data_names: Sequence[str] = ("data",),
    label_names: Names = ("softmax_label",),
    ctx: Context = _CPU,
    excluded_sym_names: Names = None,
    excluded_op_names: Names = None,
    calib_mode: str = "entropy",
    calib_data: Any = None,
    num_calib_examples: int | None = None,
    quantized_dtype: str = "int8",
    quantize_mode: str = "smart",
    quantize_granularity: str = "tensor-wise",
    logger: Any = None,
) -> Model:
    """A checkpoint in int8: its symbol, arguments and states. Excluded layers and operators stay in float32.

    What a fused ReLU gives is uint8. Other arrays are int8, unless `quantized_dtype` is "auto" or "uint8" and
    calibration finds nothing negative. The `quantize_mode` "smart" pools bytes only where it is given bytes.
    "channel-wise" gives each row of a dense layer's weight its own range, as convolutions always have.
    """
    return _quantized(
        (sym, dict(arg_params), dict(aux_params)),
        None if calib_data is None else _batches(calib_data, data_names, label_names or ()),
        num_calib_examples,
        ctx,
        excluded_sym_names=excluded_sym_names,
        excluded_op_names=excluded_op_names,
        calib_mode=calib_mode,
        quantized_dtype=quantized_dtype,
        quantize_mode=quantize_mode,
        quantize_granularity=quantize_granularity,
        logger=logger,
    )


quantize_model_mkldnn = quantize_model  # layers are always fused


def _example(calib_data: Any, data_shapes: Any, ctx: Context) -> list[Any]:
    """Inputs to trace a block with."""
    if data_shapes is not None:
        shapes = [getattr(item, "shape", item) for item in data_shapes]
        types = [getattr(item, "dtype", "float32") for item in data_shapes]
        return [nd.zeros(shape, ctx, dtype) for shape, dtype in zip(shapes, types)]
    _check(calib_data is not None, "either data_shapes or calib_data must be given")
    if hasattr(calib_data, "provide_data"):
        return _example(None, calib_data.provide_data, ctx)
    batch: Any = next(iter(calib_data), None)
    _check(batch is not None, "calib_data is empty")
    # The last of several is the label.
    return [
        x.as_in_context(ctx) for x in (batch[:-1] or batch if isinstance(batch, list | tuple) else [batch])
    ]


def quantize_net_v2(
    network: HybridBlock,
    quantized_dtype: str = "auto",
    quantize_mode: str = "full",
    quantize_granularity: str = "tensor-wise",
    exclude_layers: Names = None,
    exclude_layers_match: Names = None,
    exclude_operators: Names = None,
    calib_data: Any = None,
    data_shapes: Any = None,
    calib_mode: str = "none",
    num_calib_examples: int | None = None,
    ctx: Context = _CPU,
    LayerOutputCollector: Any = None,
    logger: Any = None,
) -> SymbolBlock:
    """`quantize_model` for a block, which it hybridizes. The result has its own copy of the parameters.

    `calib_data` is a `DataIter`, or a `DataLoader` of inputs followed by one label. `data_shapes` lists each
    input's `DataDesc` where that does not tell. `exclude_layers_match` excludes by a part of the name.
    """
    _check(
        isinstance(network, HybridBlock), f"network must be a HybridBlock, but is {type(network).__name__}"
    )
    network.hybridize()
    example = _example(calib_data, data_shapes, ctx)
    network(*(x.as_np_ndarray() if is_np_array() else x for x in example))
    variables, graph = network._cached_graph
    used = set(graph.list_inputs())
    named = {str(item.var().name): item for item in network.collect_params().values()}
    arrays = {name: item._reduce().as_nd_ndarray() for name, item in named.items() if name in used}
    parts = exclude_layers_match or ()
    matching = [node.name for node in nodes_of(graph._heads) if any(part in node.name for part in parts)]
    graph, arguments, states = _quantized(
        (graph, arrays, {}),
        None if calib_data is None else _batches(calib_data, [variable.name for variable in variables]),
        num_calib_examples,
        ctx,
        excluded_sym_names=[*(exclude_layers or ()), *matching],
        excluded_op_names=exclude_operators,
        calib_mode=calib_mode,
        quantized_dtype=quantized_dtype,
        quantize_mode=quantize_mode,
        quantize_granularity=quantize_granularity,
        LayerOutputCollector=LayerOutputCollector,
        logger=logger,
    )
    result, arrays = SymbolBlock(graph, variables), arguments | states
    result._in_format, result._out_format = network._in_format, network._out_format
    for parameter in result.collect_params().values():
        parameter.grad_req = "null"
        array = arrays[str(parameter.var().name)]
        parameter._load_init(
            array.as_np_ndarray() if is_np_array() else array, ctx, cast_dtype=True, dtype_source="saved"
        )
    return result


def quantize_net(
    network: HybridBlock,
    quantized_dtype: str = "auto",
    quantize_mode: str = "full",
    exclude_layers: Names = None,
    exclude_layers_match: Names = None,
    exclude_operators: Names = None,
    calib_data: Any = None,
    data_shapes: Any = None,
    calib_mode: str = "none",
    num_calib_examples: int | None = None,
    ctx: Context = _CPU,
    logger: Any = None,
) -> SymbolBlock:
    """`quantize_net_v2` with one range for each dense layer's weight."""
    return quantize_net_v2(
        network, quantized_dtype, quantize_mode, "tensor-wise", exclude_layers, exclude_layers_match,
        exclude_operators, calib_data, data_shapes, calib_mode, num_calib_examples, ctx, logger=logger,
    )  # fmt: skip
