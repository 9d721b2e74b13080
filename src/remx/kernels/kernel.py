"""The description of a kernel: everything that its machine code depends on."""

from __future__ import annotations

import abc
import dataclasses
import functools
import numbers
from dataclasses import dataclass, field

from remx.core.errors import MXNetError
from remx.kernels.builder import Builder
from remx.kernels.target import Target, current
from remx.kernels.values import Pointer
from remx.scalar.expr import Expr, to_text

_LARGEST_STEP = 1 << 20


class KernelError(MXNetError):
    """A kernel could not be described, compiled or loaded. The work can still be done another way."""


@dataclass(frozen=True, eq=False)
class Kernel(abc.ABC):
    """A piece of work with its shapes and options fixed.

    Subclasses are `@dataclass(frozen=True, eq=False)`. Their fields are numbers, strings, None, formulas, and
    tuples or dataclasses of those. Kernels are equal when their fields are; formulas compare by structure.
    """

    target: Target = field(default_factory=current, kw_only=True, repr=False)

    @property
    def name(self) -> str:
        """A short label for profiles and messages."""
        return type(self).__name__.lower()

    @property
    @abc.abstractmethod
    def arguments(self) -> tuple[str, ...]:
        """The dtype that each pointer argument points to."""

    @property
    @abc.abstractmethod
    def work(self) -> int:
        """Roughly how many processor cycles one thread would take. Small work stays on one thread."""

    def scratch_bytes(self, threads: int) -> int:
        """The temporary memory that suffices for `threads` threads or fewer, all together."""
        return 0

    @abc.abstractmethod
    def emit(self, b: Builder, *pointers: Pointer) -> None:
        """Write the body. It must be right for any `b.threads`, and give the same bits on every call."""

    def to_ir(self) -> str:
        """The kernel as an LLVM module."""
        b = Builder(self.target)
        self.emit(b, *(b.argument(position, dtype) for position, dtype in enumerate(self.arguments)))
        return b.module()

    @functools.cached_property
    def description(self) -> str:
        """A text that is the same in every process, and differs between kernels that differ."""
        return _describe(self)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Kernel) and self.description == other.description

    def __hash__(self) -> int:
        return hash(self.description)


def _describe(item: object) -> str:
    if item is None or isinstance(item, str | int | float | numbers.Number):
        return repr(item)
    if isinstance(item, Expr):
        return f"{{{to_text([item])}}}"
    if isinstance(item, tuple):
        return f"({','.join(map(_describe, item))})"
    if dataclasses.is_dataclass(item):
        fields = tuple(getattr(item, entry.name) for entry in dataclasses.fields(item))
        return f"{type(item).__module__}.{type(item).__qualname__}{_describe(fields)}"
    raise TypeError(f"a kernel's description cannot hold a {type(item).__name__}")


def require(kernel: Kernel, condition: object, complaint: str) -> None:
    """Refuse a description for which `condition` fails. `complaint` continues a sentence about the kernel."""
    if not condition:
        raise KernelError(f"the {type(kernel).__name__} kernel {complaint}")


def require_small_steps(*steps: int) -> None:
    """Refuse strides, paddings or dilations so large that arithmetic on positions could overflow."""
    if max(steps) > _LARGEST_STEP:
        raise KernelError(f"no kernel takes a stride, padding or dilation of {max(steps)}")


def require_strides(kernel: Kernel, width: int, *strides: int | None) -> None:
    """Refuse rows of `width` elements that would overlap. A stride of None stands for `width`."""
    for stride in strides:
        require(kernel, stride is None or stride >= width, f"got the stride {stride} for {width} elements")
