"""Creation, reduction, ordering, shape, indexing and sequence operators, on about a million values."""

from collections.abc import Iterator

from benchmarks.operators.draw import chosen, distinct, floats, whole
from benchmarks.operators.workload import SYMBOL_ONLY, Growth, Workload, call


def _creation(n: int) -> Iterator[Workload]:
    shape = (1024 * n, 1024)
    yield from (call(name, shape=shape) for name in ("_zeros", "_ones"))
    yield call("_zeros_without_dtype", shape=shape, alone=SYMBOL_ONLY)
    yield call("_full", shape=shape, value=2)
    yield call("_eye", N=shape[0], M=shape[1])
    yield call("_arange", start=0, stop=n * 2**20)
    yield call("_linspace", start=0, stop=1, num=n * 2**20, endpoint=True)
    yield call("_contrib_arange_like", floats(*shape))
    yield call("_contrib_index_array", floats(512 * n, 1024))
    yield call("one_hot", whole(1024 * n, high=1000), depth=1000)
    yield call("_onehot_encode", whole(1024 * n, high=1024), floats(*shape), writes=(1,))
    for name in ("shape_array", "size_array"):
        yield call(name, floats(*shape), growth=Growth.CONSTANT)


def _reduction(n: int) -> Iterator[Workload]:
    x, unique = floats(1024 * n, 1024), distinct(1024 * n, 1024)
    yield call("sum", floats(1024 * n, 1024, low=0), label="all")
    yield call("sum", x, label="columns", axis=0)
    for name in ("sum", "mean", "max", "min", "nansum", "norm"):
        yield call(name, x, label="rows", axis=1)
    for name in ("prod", "nanprod"):
        yield call(name, floats(1024 * n, 1024, low=0.99, high=1.01), axis=1)
    yield call("moments", x, axes=(1,))
    yield call("argmax", unique, axis=1)
    yield call("argmin", unique, axis=1)
    yield call("argmax_channel", unique)
    yield call("_contrib_allclose", x, x, atol=3)
    yield call("_histogram", whole(1024 * n, 1024, high=256), bin_cnt=64, range=(-0.5, 255.5))
    for name in ("sort", "argsort"):
        yield call(name, distinct(256, 1024 * n), growth=Growth.SORTING)
    yield call("topk", distinct(32, 32_000 * n), k=5, ret_typ="both")


def _shape(n: int) -> Iterator[Workload]:
    rows = 1024 * n
    x, maps = floats(rows, 1024), floats(8 * n, 64, 48, 48)
    yield call("Reshape", x, shape=(-1, 256))
    yield call("reshape_like", x, floats(1024, rows))
    yield call("Flatten", maps)
    yield call("expand_dims", x, axis=1)
    yield call("squeeze", floats(rows, 1, 1024))
    yield call("transpose", x, label="matrix")
    yield call("transpose", maps, label="to channels last", axes=(0, 2, 3, 1))
    yield call("SwapAxis", floats(32 * n, 128, 256), dim1=0, dim2=1)
    yield call("reverse", x, axis=1)
    yield call("depth_to_space", maps, block_size=2)
    yield call("space_to_depth", maps, block_size=2)
    for mode in ("constant", "reflect"):
        yield call("Pad", maps, label=mode, mode=mode, pad_width=(0, 0, 0, 0, 1, 1, 1, 1))

    quarters = 4 * [floats(rows, 256)]
    yield call("Concat", *quarters, dim=1)
    yield call("stack", *quarters, axis=1)
    yield call("_rnn_param_concat", *4 * [floats(rows * 256)], dim=0)
    yield call("SliceChannel", x, num_outputs=4)
    yield call("_split_v2", x, indices=(0, 256, 768), axis=1)
    yield call("tile", quarters[0], reps=(2, 2))
    yield call("repeat", quarters[0], repeats=4, axis=1)
    yield call("broadcast_to", floats(rows, 1), shape=(rows, 1024))
    yield call("broadcast_axis", floats(32 * n, 1, 256), axis=1, size=128)
    yield call("broadcast_like", floats(1, 1024), x)

    window = {"begin": (0, 128), "end": (rows, 896)}
    yield call("slice", x, **window)
    yield call("slice_axis", x, axis=1, begin=128, end=896)
    yield call("slice_like", x, floats(rows, 768))
    yield call("_slice_assign", x, floats(rows, 768), **window)
    yield call("_slice_assign_scalar", x, scalar=2, **window)
    yield call("Crop", maps, h_w=(40, 40), center_crop=True)
    yield call("diag", floats(256 * n, 64, 64), axis1=1, axis2=2)


def _indexing(n: int) -> Iterator[Workload]:
    rows = 1024 * n
    x, columns = floats(rows, 1024), whole(rows, high=1024)
    table, tall = floats(30_000, 256), floats(4 * rows, 256)
    yield call("take", table, whole(32 * n, 128, high=30_000))
    yield call("Embedding", whole(32 * n, 128, high=30_000), table, input_dim=30_000, output_dim=256)
    yield call("pick", x, columns)
    yield call("batch_take", x, whole(rows, high=1024, dtype="int32"))
    yield call("fill_element_0index", x, floats(rows), columns)
    yield call("gather_nd", floats(1024, 1024), whole(2, 100_000 * n, high=1024))
    yield call("_contrib_boolean_mask", tall, whole(4 * rows, high=2))

    some, places = floats(rows, 256), chosen(rows, 4 * rows)
    target = {"shape": (4 * rows, 256)}
    yield call("_contrib_index_copy", tall, places, some)
    for name in ("scatter_nd", "_backward_gather_nd"):
        yield call(name, some, lambda random: places(random)[None], **target)
    yield call("_scatter_set_nd", tall, some, lambda random: places(random)[None], writes=(0,), **target)
    yield call("_ravel_multi_index", whole(2, 100_000 * n, high=100), shape=(100, 100))
    yield call("_unravel_index", whole(100_000 * n, high=10_000), shape=(100, 100))

    steps, lengths = floats(128, 32 * n, 256), whole(32 * n, low=1, high=129)
    for name in ("SequenceLast", "SequenceMask", "SequenceReverse"):
        yield call(name, steps, lengths, use_sequence_length=True)


def workloads(n: int) -> Iterator[Workload]:
    for family in (_creation, _reduction, _shape, _indexing):
        yield from family(n)
