"""Initializers that treat each parameter by its name."""

import os
import re
from collections.abc import Mapping, Sequence
from typing import Any

from mxnet import ndarray as nd
from mxnet._expect import expect
from mxnet._initializers.base import fill, logger
from mxnet.ndarray import NDArray
from remx.core.errors import InvalidValueError


class Load:
    """Fills parameters from `param`, a file or a dict of arrays, and the others with `default_init`."""

    def __init__(
        self,
        param: str | os.PathLike | Mapping[str, NDArray],
        default_init: Any = None,
        verbose: bool = False,
    ) -> None:
        arrays: Any = nd.load(param) if isinstance(param, str | os.PathLike) else param
        expect(isinstance(arrays, Mapping), "Load: the arrays must have names")
        self.param = {re.sub("^(arg|aux):", "", name): array for name, array in arrays.items()}
        self.default_init, self.verbose = default_init, verbose

    def __call__(self, name: str, arr: NDArray) -> None:
        saved = self.param.get(name)
        if saved is None:
            expect(self.default_init is not None, f"Load: {name} was not saved, and there is no default_init")
            self.default_init(name, arr)
        else:
            expect(
                saved.shape == arr.shape, f"Load: {name} has shape {arr.shape} but was saved as {saved.shape}"
            )
            fill(arr, saved)
        if self.verbose:
            logger.info("%s starts from %s", name, "default_init" if saved is None else "its saved value")


class Mixed:
    """Gives each parameter to the initializer of the first regular expression that matches its name.

    >>> Mixed([".*bias", ".*"], [Zero(), Uniform(0.1)])
    """

    def __init__(self, patterns: Sequence[str], initializers: Sequence[Any]) -> None:
        expect(
            len(patterns) == len(initializers),
            f"Mixed: {len(patterns)} patterns for {len(initializers)} initializers",
        )
        self.map = list(zip(map(re.compile, patterns), initializers))

    def __call__(self, name: str, arr: NDArray) -> None:
        chosen = next((initializer for pattern, initializer in self.map if pattern.match(name)), None)
        if chosen is None:
            raise InvalidValueError(f"Mixed: no pattern matches {name}; '.*' at the end would match any name")
        chosen(name, arr)
