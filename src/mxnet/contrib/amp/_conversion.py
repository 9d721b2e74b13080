"""Turning a trained model into one for inference in mixed precision."""

from collections.abc import Mapping, Sequence
from typing import Any

from mxnet._expect import expect
from mxnet.context import Context
from mxnet.contrib.amp._casting import converted, only_read_as
from mxnet.contrib.amp._policy import Condition, Policy, target_of
from mxnet.gluon import HybridBlock, SymbolBlock
from mxnet.module import BucketingModule
from mxnet.symbol import Symbol
from remx.core import dtypes
from remx.graph.symbolic import nodes_of

Names = Sequence[str] | None
Arrays = dict[str, Any]


def convert_symbol(
    sym: Symbol,
    target_dtype: Any = "float16",
    target_dtype_ops: Names = None,
    fp32_ops: Names = None,
    conditional_fp32_ops: Sequence[Condition] | None = None,
    excluded_sym_names: Names = None,
    data_names: Names = None,
    cast_optional_params: bool = False,
) -> Symbol:
    """A copy of `sym` with casts. The lists are as in `init`; the nodes in `excluded_sym_names` get float32.

    With `cast_optional_params`, variables other than `data_names` that are only ever read in the target
    dtype are declared to have it.
    """
    expect(isinstance(sym, Symbol), f"convert_symbol: expected a Symbol, but got {type(sym).__name__}")
    excluded = set(excluded_sym_names or ())
    unknown = excluded - {node.name for node in nodes_of(sym._heads)}
    expect(not unknown, f"convert_symbol: excluded_sym_names has {sorted(unknown)}, which the graph lacks")
    policy = Policy(target_dtype, target_dtype_ops, fp32_ops, conditional_fp32_ops)
    heads = converted(sym._heads, policy, excluded)
    for variable in only_read_as(heads, policy.target) if cast_optional_params else ():
        if variable.name not in (("data",) if data_names is None else data_names):
            variable.text["__dtype__"] = str(dtypes.code(policy.target))
    return type(sym)(heads)


def _stored_as_declared(sym: Symbol, arrays: Mapping[str, Any], target_dtype: Any) -> Arrays:
    target, declared = target_of(target_dtype), sym.attr_dict()
    narrow = {name for name, text in declared.items() if text.get("__dtype__") == str(dtypes.code(target))}
    return {name: x.astype(dtypes.scalar_type(target)) if name in narrow else x for name, x in arrays.items()}


def convert_model(
    sym: Symbol,
    arg_params: Mapping[str, Any],
    aux_params: Mapping[str, Any],
    target_dtype: Any = "float16",
    target_dtype_ops: Names = None,
    fp32_ops: Names = None,
    conditional_fp32_ops: Sequence[Condition] | None = None,
    excluded_sym_names: Names = None,
    cast_optional_params: bool = False,
) -> tuple[Symbol, Arrays, Arrays]:
    """`convert_symbol` for a checkpoint. Returns the symbol and new dicts of its arguments and states."""
    expect(isinstance(sym, Symbol), f"convert_model: expected a Symbol, but got {type(sym).__name__}")
    data_names = [name for name in sym.list_inputs() if name not in arg_params and name not in aux_params]
    lists = (target_dtype_ops, fp32_ops, conditional_fp32_ops, excluded_sym_names)
    sym = convert_symbol(sym, target_dtype, *lists, data_names, cast_optional_params)
    return sym, _stored_as_declared(sym, arg_params, target_dtype), dict(aux_params)


def convert_hybrid_block(
    block: HybridBlock,
    target_dtype: Any = "float16",
    target_dtype_ops: Names = None,
    fp32_ops: Names = None,
    conditional_fp32_ops: Sequence[Condition] | None = None,
    excluded_sym_names: Names = None,
    ctx: Context | None = None,
    cast_optional_params: bool = False,
    *,
    device: Context | None = None,
) -> SymbolBlock:
    """`convert_model` for a block that has run hybridized. The copy is on `ctx`, or where the block is."""
    expect(
        isinstance(block, HybridBlock) and block._cached_graph,
        "convert_hybrid_block: call hybridize() on a HybridBlock and run it once first",
    )
    variables, graph = block._cached_graph
    used = set(graph.list_inputs())
    by_variable: dict[Any, Any] = {item.var().name: item for item in block.collect_params().values()}
    parameters = {name: item for name, item in by_variable.items() if name in used}
    arrays = {name: parameter._reduce() for name, parameter in parameters.items()}
    lists = (target_dtype_ops, fp32_ops, conditional_fp32_ops, excluded_sym_names)
    graph, arrays, _ = convert_model(graph, arrays, {}, target_dtype, *lists, cast_optional_params)
    result = SymbolBlock(graph, variables)
    result._in_format, result._out_format = block._in_format, block._out_format
    for parameter in result.collect_params().values():
        name = str(parameter.var().name)
        home = ctx or device or parameters[name].list_ctx()
        parameter._load_init(arrays[name], home, cast_dtype=True, dtype_source="saved")
    return result


def convert_bucketing_module(
    bucketing_mod: BucketingModule,
    target_dtype: Any = "float16",
    target_dtype_ops: Names = None,
    fp32_ops: Names = None,
    conditional_fp32_ops: Sequence[Condition] | None = None,
    excluded_sym_names: Names = None,
    cast_optional_params: bool = False,
) -> BucketingModule:
    """`convert_model` for every bucket, also those not yet seen. The result is ready for `bind`."""
    source = bucketing_mod
    expect(source.params_initialized, "convert_bucketing_module: the module's parameters are not initialized")
    arg_params, aux_params = source.get_params()

    def convert(sym: Symbol) -> tuple[Symbol, Arrays, Arrays]:
        present = {node.name for node in nodes_of(sym._heads)}
        excluded = [name for name in excluded_sym_names or () if name in present]
        lists = (target_dtype_ops, fp32_ops, conditional_fp32_ops, excluded)
        return convert_model(sym, arg_params, aux_params, target_dtype, *lists, cast_optional_params)

    def sym_gen(key: Any) -> tuple[Any, ...]:
        sym, *names = source._sym_gen(key)
        return convert(sym)[0], *names

    return BucketingModule.load_dict(
        None,
        sym_gen,
        source._default_bucket_key,
        *convert(source._default_module.symbol)[1:],
        logger=source.logger,
        context=source._context,
        work_load_list=source._work_load_list,
        fixed_param_names=source._fixed_param_names,
        state_names=source._state_names,
        group2ctxs=source._group2ctxs,
        compression_params=source._compression_params,
    )
