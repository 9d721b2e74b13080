"""Elementwise operators, on 1024 x 1024 values."""

from collections.abc import Iterator

from benchmarks.operators.draw import floats, positive, whole
from benchmarks.operators.workload import NOT_IN_MXNET, SYMBOL_ONLY, Workload, call

_ON_ANY = """
    abs arcsinh arctan cbrt ceil cos cosh degrees erf exp expm1 fix floor negative radians relu rint round
    sigmoid sign sin sinh softsign square tanh trunc hard_sigmoid ones_like zeros_like BlockGrad MakeLoss
    make_loss _copy _contrib_round_ste _contrib_sign_ste _contrib_div_sqrt_dim
"""
_INSIDE_ONE = "arccos arcsin arctanh erfinv tan"
_ON_POSITIVE = "gamma gammaln log log10 log1p log2 rcbrt reciprocal rsqrt sqrt"
_ARITHMETIC = "hypot maximum minimum mod power"
_TESTS = "equal not_equal greater greater_equal lesser lesser_equal logical_and logical_or logical_xor"
_SCALAR_ONLY = "plus minus rminus mul div rdiv rmod rpower scatter_plus scatter_minus"


def workloads(n: int) -> Iterator[Workload]:
    shape = (1024 * n, 1024)
    x, above_zero, few = floats(*shape, low=-4, high=4), positive(*shape), whole(*shape, high=3)

    yield from (call(name, x) for name in _ON_ANY.split())
    yield from (call(name, floats(*shape, low=-0.99, high=0.99)) for name in _INSIDE_ONE.split())
    yield from (call(name, above_zero) for name in _ON_POSITIVE.split())
    yield from (call(name, x, alone=NOT_IN_MXNET) for name in ("log_sigmoid", "mish", "softrelu"))
    yield call("digamma", above_zero, alone=NOT_IN_MXNET)
    yield call("arccosh", floats(*shape, low=1, high=9))
    yield call("logical_not", few)
    yield call("IdentityAttachKLSparseReg", x, floats(1024, low=0.1, high=0.9), alone=SYMBOL_ONLY)
    yield call("clip", x, a_min=0, a_max=3)
    yield call("smooth_l1", x, scalar=1)
    yield call("_contrib_quadratic", x, a=1, b=2, c=3)
    yield call("_contrib_gradientmultiplier", x, scalar=-1)
    for kind in ("relu", "sigmoid", "softrelu", "tanh"):
        yield call("Activation", x, label=kind, act_type=kind)
    for kind in ("leaky", "elu", "gelu"):
        yield call("LeakyReLU", x, label=kind, act_type=kind)
    yield call("LeakyReLU", floats(8 * n, 64, 56, 56), positive(64), label="prelu", act_type="prelu")

    for name in ("add", "sub", "mul", "div"):
        yield call(f"elemwise_{name}", x, above_zero)
        yield call(f"broadcast_{name}", x, positive(1, 1024))
    for name in _ARITHMETIC.split():
        yield call(f"_{name}", above_zero, above_zero)
        yield call(f"broadcast_{name}", above_zero, positive(1, 1024))
    for name in _TESTS.split():
        yield call(f"_{name}", few, few)
        yield call(f"_{name}_scalar", few, scalar=1)
        yield call(f"broadcast_{name}", few, whole(1, 1024, high=3))
    for name in f"{_ARITHMETIC} {_SCALAR_ONLY}".split():
        yield call(f"_{name}_scalar", above_zero, scalar=1.25, is_int=False)
    for name in ("_grad_add", "_scatter_elemwise_div", "_identity_with_attr_like_rhs"):
        yield call(name, x, above_zero)
    yield call("add_n", x, x, x, x)
    yield call("where", whole(*shape, high=2), x, x)

    yield call("Cast", x, label="to float16", dtype="float16")
    yield call("Cast", x, label="to int32", dtype="int32")
    yield call("amp_cast", x, dtype="float16")
    yield call("amp_multicast", x, x, num_outputs=2)  # on the CPU, MXNet refuses float16 here
    yield call("_copyto", x, x, into=True)
    yield call("_set_value", x, into=True, src=2)
