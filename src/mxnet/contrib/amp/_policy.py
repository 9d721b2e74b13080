"""Which inputs of an operator are cast, and to what, in eager calls, new symbols and conversions alike."""

from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

from mxnet._expect import expect
from remx.core import dtypes
from remx.core.dtypes import DType
from remx.core.errors import MXNetError
from remx.core.shapes import TypeSlot
from remx.registry import OPERATORS, Attrs, Op
from remx.registry.attributes import to_text

Condition = tuple[str, str, Sequence[str]]  # an operator, one of its attributes, and the values that count

_PRODUCTS = ("Convolution", "Deconvolution", "FullyConnected", "RNN")
# These ignore their head gradient, so a scaled loss does not scale what they send back.
LOSS_OUTPUTS = (
    "SoftmaxOutput", "LinearRegressionOutput", "LogisticRegressionOutput", "MAERegressionOutput", "SVMOutput",
    "MakeLoss",
)  # fmt: skip
# By their names without the prefixes of a namespace and of the broadcast and scalar forms.
_NEED_FLOAT32 = frozenset((
    # Steep enough to overflow, or to magnify a rounding.
    "arccos", "arcsin", "arctanh", "cosh", "erfinv", "exp", "expm1", "gamma", "gammaln", "hypot", "log",
    "log10", "log1p", "log2", "power", "rcbrt", "rdiv", "reciprocal", "rpower", "rsqrt", "rtrue_divide",
    "sinh", "softrelu", "square", "tan",
    # Totals of many terms.
    "average", "cumsum", "fft", "hawkesll", "ifft", "khatri_rao", "mean", "moments", "nanprod", "nansum",
    "norm", "prod", "square_sum", "std", "sum", "var",
    # Normalizations and losses.
    "CTCLoss", "GroupNorm", "InstanceNorm", "L2Normalization", "LRN", "LayerNorm", "SoftmaxActivation",
    "SyncBatchNorm", "log_softmax", "make_loss", "smooth_l1", "softmax", "softmax_cross_entropy", "softmin",
    *LOSS_OUTPUTS,
    # Their results are positions or coordinates, in the dtype of the input.
    "MultiBoxDetection", "MultiBoxPrior", "MultiBoxTarget", "argmax", "argmax_channel", "argmin", "argsort",
    "topk",
    # A user's code, which expects what it has always been given.
    "Custom",
))  # fmt: skip
CONDITIONAL: tuple[Condition, ...] = (
    ("Activation", "act_type", ["softrelu"]),
    ("LeakyReLU", "act_type", ["elu", "selu"]),
)


class Casts(NamedTuple):
    positions: Sequence[int] = ()
    dtype: DType | None = None  # None: the widest among those inputs


def target_of(target_dtype: Any) -> DType:
    dtype = dtypes.parse(target_dtype)
    expect(
        dtype in (dtypes.float16, dtypes.bfloat16),
        f"amp: target_dtype must be float16 or bfloat16, not {dtypes.name(dtype)}",
    )
    return dtype


def _is_exempt(op: Op) -> bool:
    """Casts, optimizer steps and control flow take their inputs as they come."""
    casts = op.name in ("Cast", "amp_cast", "amp_multicast", "_CachedOp")
    return casts or "_update" in op.name or op.outputs == () or (op.on_arrays and op.name != "Custom")


def _needs_float32(op: Op, target: DType) -> bool:
    stem = op.name.removesuffix("_scalar")
    for prefix in ("_contrib_", "_npi_", "_npx_", "_np_", "broadcast_", "_"):
        stem = stem.removeprefix(prefix)
    refuses = target not in op.type_rule.allowed and dtypes.float32 in op.type_rule.allowed
    return bool(op.schema.inputs) and (stem in _NEED_FLOAT32 or stem.startswith("linalg_") or refuses)


def default_lists(target: DType) -> tuple[list[str], ...]:
    """Every operator's names: those run in `target`, in either, in float32, and in their widest input's."""
    lists: tuple[list[str], ...] = ([], [], [], [])
    low, either, wide, widest = lists
    for name, op in OPERATORS.items():
        if op.name in _PRODUCTS:
            low.append(name)
        elif _is_exempt(op):
            either.append(name)
        elif _needs_float32(op, target):
            wide.append(name)
        elif (op.schema.variadic or len(op.schema.inputs) > 1) and not op.state:
            widest.append(name)
        elif all(op.name != conditional for conditional, _, _ in CONDITIONAL):
            either.append(name)
    return lists


def _operators(names: Iterable[str], role: str) -> set[Op]:
    expect(not isinstance(names, str), f"amp: {role} must be a list of operator names")
    unknown = [name for name in names if name not in OPERATORS]
    expect(not unknown, f"amp: {role} names {unknown}, but there are no such operators")
    return {OPERATORS[name] for name in names}


def _accepts(op: Op, attrs: Attrs, types: Sequence[DType]) -> bool:
    inputs = list(map(TypeSlot, op.input_names(attrs), types))
    try:
        op.type_rule.infer(inputs, list(map(TypeSlot, op.output_names(attrs))), attrs)
    except MXNetError:
        return False
    return True


class Policy:
    """A list that is given replaces the default one, and takes its operators off the other defaults."""

    def __init__(
        self,
        target_dtype: Any,
        low_ops: Sequence[str] | None,
        fp32_ops: Sequence[str] | None,
        conditional_fp32_ops: Sequence[Condition] | None,
    ) -> None:
        self.target = target_of(target_dtype)
        low, _, wide, _ = default_lists(self.target)
        asked_low, asked_wide = (
            _operators(low_ops or (), "target ops"),
            _operators(fp32_ops or (), "fp32_ops"),
        )
        both = sorted(op.name for op in asked_low & asked_wide)
        expect(not both, f"amp: {both} cannot run both in {dtypes.name(self.target)} and in float32")
        self._low = asked_low if low_ops is not None else _operators(low, "") - asked_wide
        self._wide = asked_wide if fp32_ops is not None else _operators(wide, "") - asked_low
        conditions = CONDITIONAL if conditional_fp32_ops is None else conditional_fp32_ops
        _operators([name for name, _, _ in conditions], "conditional_fp32_ops")
        self._conditions = [(OPERATORS[name], key, list(map(to_text, on))) for name, key, on in conditions]
        for op, key, _ in self._conditions:
            expect(key in op.schema.attributes, f"amp: {op.name} has no attribute {key!r}")

    def casts(self, op: Op, attrs: Attrs, count: int, excluded: bool = False) -> Casts:
        """For a call with `count` inputs. An `excluded` one stays in float32."""
        if _is_exempt(op):
            return Casts()
        state = op.state_positions(attrs)
        free = [position for position in range(count) if position not in state]
        singled_out = any(
            op is on and to_text(getattr(attrs, key)) in values for on, key, values in self._conditions
        )
        if excluded or singled_out or op in self._wide:
            return Casts(free, dtypes.float32)
        if op in self._low:
            return Casts([i for i in self._tied(op, attrs, count) or free[:1] if i in free], self.target)
        if self.target not in op.type_rule.allowed:
            return Casts(free, dtypes.float32)
        return Casts() if state else Casts(self._tied(op, attrs, count))

    def _tied(self, op: Op, attrs: Attrs, count: int) -> list[int]:
        """The inputs that must share a dtype. Indices and lengths need not, and a cast would round them."""
        if count < 2 or not _accepts(op, attrs, [dtypes.float32] * count):
            return []
        return [
            position
            for position in range(count)
            if not _accepts(
                op, attrs, [self.target if i == position else dtypes.float32 for i in range(count)]
            )
        ]
