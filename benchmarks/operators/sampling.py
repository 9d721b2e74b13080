"""Random sampling and densities, on a quarter of a million values."""

from collections.abc import Iterator

from benchmarks.operators.draw import Dense, floats, positive, shares, whole
from benchmarks.operators.workload import NOT_IN_MXNET, Workload, call

_PARAMETERS: dict[str, dict[str, float]] = {
    "uniform": {"low": 0, "high": 1},
    "normal": {"loc": 0, "scale": 1},
    "gamma": {"alpha": 2, "beta": 1.5},
    "exponential": {"lam": 2},
    "poisson": {"lam": 4},
    "negative_binomial": {"k": 3, "p": 0.4},
    "generalized_negative_binomial": {"mu": 3, "alpha": 0.4},
}


def workloads(n: int) -> Iterator[Workload]:
    rows, draws = 1024 * n, 256
    trials, chances = whole(rows, low=1, high=9), floats(rows, low=0.2, high=0.8)
    by_row: dict[str, list[Dense]] = {
        name: len(parameters) * [positive(rows)] for name, parameters in _PARAMETERS.items()
    }
    by_row["uniform"] = [floats(rows, high=0), floats(rows, low=2, high=3)]
    by_row["negative_binomial"] = [trials, chances]

    for name, parameters in _PARAMETERS.items():
        counts = name.endswith(("poisson", "binomial"))
        observed = whole(rows, draws, high=9) if counts else positive(rows, draws)
        yield call(f"_random_{name}", shape=(rows, draws), random=True, **parameters)
        yield call(f"_random_{name}_like", observed, random=True, **parameters)
        yield call(f"_sample_{name}", *by_row[name], shape=(draws,), random=True)
        yield call(f"_random_pdf_{name}", observed, *by_row[name])
    yield call("_random_pdf_dirichlet", shares(rows, 32, 8), positive(rows, 8), is_log=True)
    yield call("_random_randint", low=0, high=1000, shape=(rows, draws), random=True)
    yield call("_sample_multinomial", shares(rows, draws), label="one from each", random=True)
    yield call("_sample_multinomial", shares(rows, 32), label="many from each", shape=(draws,), random=True)
    yield call("_sample_unique_zipfian", range_max=800_000 * n, shape=(1, 8192 * n), random=True)
    yield call("_shuffle", floats(rows, draws), random=True)

    later = {"random": True, "alone": NOT_IN_MXNET}
    yield call("_random_binomial", n=8, p=0.4, shape=(rows, draws), **later)
    yield call("_sample_binomial", trials, chances, shape=(draws,), **later)
    yield call("_sample_categorical", shares(rows, draws), **later)
