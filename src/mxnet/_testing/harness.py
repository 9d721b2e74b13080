"""What surrounds a test: its seed, its environment variables, its device and retries."""

import contextlib
import functools
import os
import platform
import random
import secrets
import sys
from collections.abc import Callable, Iterator, Mapping
from typing import Any

import numpy as np

from mxnet import random as mx_random
from mxnet._expect import expect
from mxnet.context import Context, current_context, num_gpus
from mxnet.util import setenv
from remx.core.errors import InvalidValueError


def seed_from_environment() -> int | None:
    """The seed that `MXNET_TEST_SEED` asks for, if it is set."""
    text = os.environ.get("MXNET_TEST_SEED", "").strip()
    if text and not (text.isdecimal() and int(text) < 2**32):
        raise InvalidValueError(f"MXNET_TEST_SEED must be an integer from 0 to 2**32 - 1, not {text!r}")
    return int(text) if text else None


def seed_everything(seed: int) -> None:
    """Seed the global generators of Python, NumPy and mxnet."""
    random.seed(seed)
    np.random.seed(seed)
    mx_random.seed(seed)


@contextlib.contextmanager
def with_seed(seed: int | None = None) -> Iterator[int]:
    """Seed Python, NumPy and mxnet for a test, and print the seed if it fails. Decorator or `with` block.

    The seed is `seed`, or else `MXNET_TEST_SEED`, or else fresh. Afterwards the generators go on from a
    seed drawn beforehand, so one test's fixed seed does not fix the next test's numbers.
    """
    chosen = seed_from_environment() if seed is None else seed
    chosen = secrets.randbits(31) if chosen is None else chosen
    afterwards = int(np.random.randint(2**31 - 1))
    seed_everything(chosen)
    try:
        yield chosen
    except BaseException:
        hint = f"repeat it with MXNET_TEST_SEED={chosen}" if seed is None else f"its seed is fixed at {seed}"
        print(f"The test did not pass; {hint}", file=sys.stderr)
        raise
    finally:
        seed_everything(afterwards)


def retry(n: int) -> Callable[[Callable[..., Any]], Callable[..., Any]]:
    """A decorator that gives a random test `n` attempts to pass its assertions."""
    expect(n > 0, f"retry needs at least one attempt, got {n}")

    def decorate(test: Callable[..., Any]) -> Callable[..., Any]:
        @functools.wraps(test)
        def attempts(*args: Any, **kwargs: Any) -> Any:
            for _ in range(n - 1):
                with contextlib.suppress(AssertionError):
                    return test(*args, **kwargs)
            return test(*args, **kwargs)

        return attempts

    return decorate


def _set_variables(variables: Mapping[str, str | None]) -> None:
    for name, value in variables.items():
        setenv(name, value)


@contextlib.contextmanager
def environment(*args: Any) -> Iterator[None]:
    """Set environment variables for a block or a decorated function: `(name, value)` or one dict.

    The value None unsets a variable.
    """
    expect(
        len(args) == 2 or (len(args) == 1 and isinstance(args[0], Mapping)),
        f"environment takes a name and a value, or one dict; got {args!r}",
    )
    variables = {args[0]: args[1]} if len(args) == 2 else args[0]
    previous = {name: os.environ.get(name) for name in variables}
    try:
        _set_variables(variables)
        yield
    finally:
        _set_variables(previous)


@contextlib.contextmanager
def discard_stderr() -> Iterator[None]:
    """Drop what is written to the process's standard error, by native code too."""
    sys.stderr.flush()
    with open(os.dup(2), "wb") as original, open(os.devnull, "wb") as sink:
        os.dup2(sink.fileno(), 2)
        try:
            yield
        finally:
            sys.stderr.flush()
            os.dup2(original.fileno(), 2)


def default_context() -> Context:
    """The context that tests run on: the current one."""
    return current_context()


def set_default_context(ctx: Context) -> None:
    """Make `ctx` this thread's current context from now on."""
    Context._default_ctx.value = ctx


def default_device() -> Context:
    """`default_context`, under MXNet 2.0's name."""
    return default_context()


def set_default_device(device: Context) -> None:
    """`set_default_context`, under MXNet 2.0's name."""
    set_default_context(device)


def list_gpus() -> range:
    """The ids of the GPUs."""
    return range(num_gpus())


def is_cd_run() -> bool:
    """Whether `CD_JOB=1` marks this as the test run of a release."""
    return os.environ.get("CD_JOB") == "1"


def is_aarch64_run() -> bool:
    """Whether the machine is 64-bit Arm."""
    return platform.machine() in ("aarch64", "arm64")


def has_tvm_ops() -> bool:
    """False: no operator is built with TVM."""
    return False


def is_op_runnable() -> bool:
    """True: only MXNet's TVM operators were limited to some GPUs."""
    return True
