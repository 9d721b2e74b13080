"""An array as files hold it, and the checked reading that the array formats share."""

import ctypes
import functools
import math
import struct
from concurrent.futures import Executor
from typing import IO, Any, NamedTuple

import numpy as np
import torch

from remx.core.errors import MXNetError
from remx.core.sparse import SparseTensor
from remx.formats import loading

CPU = (1, 0)
MAX_AXES = 64
MAX_EMPTY_ROWS = 2**31
_HOST = torch.device("cpu")
_Span = ctypes.c_char * loading.HUGE_PAGE  # a view of a small tensor, in half the time that NumPy's takes


class Stored(NamedTuple):
    """A tensor and the (device type code, device id) it was saved from.

    Loaded tensors are on the CPU. `tensor` is None for the placeholder that MXNet writes for "no array".
    """

    tensor: torch.Tensor | SparseTensor | None
    context: tuple[int, int] = CPU


def raw_bytes(tensor: torch.Tensor) -> memoryview:
    """The memory of a contiguous CPU tensor."""
    if tensor.numel() == 0:
        return memoryview(bytearray())
    return tensor.as_strided((tensor.numel(),), (1,)).view(torch.uint8).numpy().data


def with_clean_booleans(tensor: torch.Tensor) -> torch.Tensor:
    """`tensor`, mended in place: any non-zero byte is true in a file, but kernels assume exactly 1."""
    if tensor.dtype is torch.bool:
        tensor.view(torch.uint8).clamp_(max=1)
    return tensor


@functools.cache
def _layout(codes: str) -> struct.Struct:
    return struct.Struct("<" + codes)


def _allocate(shape: tuple[int, ...], dtype: torch.dtype, size: int) -> tuple[torch.Tensor, memoryview]:
    """An aligned tensor of `size` bytes, and its memory."""
    if size >= loading.HUGE_PAGE:
        memory = loading.pages(size)
        return torch.frombuffer(memory, dtype=dtype).view(shape), memory
    tensor = torch.empty(size=shape, dtype=dtype, device=_HOST)
    return tensor, memoryview(_Span.from_address(tensor.data_ptr())).cast("B")[:size]


class Reader:
    """Reads from a stream of known size, and refuses any length that the rest of it cannot hold.

    `threads` read large arrays, and need the stream to be a file.
    """

    def __init__(self, stream: IO[bytes], size: int, source: str, threads: Executor | None = None) -> None:
        self.stream, self.size, self.source = stream, size, source
        self._threads = threads
        self.offset = 0
        self.place = "header"

    def error(self, cause: str) -> MXNetError:
        return MXNetError(f"cannot load {self.source}: {self.place}, byte {self.offset}: {cause}")

    def need(self, count: int, what: str) -> None:
        left = self.size - self.offset
        if count > left:
            raise self.error(f"truncated or damaged: {count} bytes are needed for {what}, {left} are left")

    def _fill(self, memory: memoryview, what: str) -> None:
        while memory:
            # Streams that lack a native readinto copy through a buffer; pieces keep it small.
            count = self.stream.readinto(memory[: 1 << 24])  # type: ignore[attr-defined]
            if not count:
                raise self.error(f"truncated inside {what}")
            self.offset += count
            memory = memory[count:]

    def take(self, count: int, what: str) -> bytes:
        if self.offset + count > self.size:
            self.need(count, what)
        data = self.stream.read(count)
        if len(data) < count:
            raise self.error(f"truncated inside {what}")
        self.offset += count
        return data

    def unpack(self, layout: str, what: str) -> tuple[Any, ...]:
        fields = _layout(layout)
        return fields.unpack(self.take(fields.size, what))

    def check_shape(self, shape: tuple[int, ...]) -> tuple[int, ...]:
        if len(shape) > MAX_AXES or min(shape, default=0) < 0 or math.prod(filter(None, shape)) >= 2**60:
            raise self.error(f"{shape} is not a valid shape")
        return shape

    def tensor(self, shape: tuple[int, ...], dtype: torch.dtype, what: str) -> torch.Tensor:
        size = math.prod(shape) * dtype.itemsize
        if not 0 < size <= self.size - self.offset or len(shape) > MAX_AXES or min(shape or (0,)) < 0:
            self.check_shape(shape)
            self.need(size, f"{what} of shape {shape}")
            return torch.empty(shape, dtype=dtype, device=_HOST)
        try:
            tensor, memory = _allocate(shape, dtype, size)
        except (OSError, RuntimeError):
            raise self.error(f"not enough memory for {what} of shape {shape}") from None
        if size < loading.HUGE_PAGE or self._threads is None:
            self._fill(memory, what)
        elif loading.read_into(memory, self.stream.fileno(), self.offset, self._threads):
            self.offset = self.stream.seek(self.offset + size)
        else:
            raise self.error(f"truncated inside {what}")
        return with_clean_booleans(tensor)

    def sparse(
        self, shape: tuple[int, ...], values: torch.Tensor, indices: torch.Tensor, indptr: torch.Tensor | None
    ) -> SparseTensor:
        """Assemble a csr array, or without `indptr` a row_sparse one, once its parts are seen to agree."""
        self.check_shape(shape)
        for part in (indices, indptr):
            if part is not None and (part.ndim != 1 or part.is_floating_point()):
                raise self.error("sparse indices must be a vector of integers")
        if indptr is None:
            return self._row_sparse(shape, values, indices.long())
        return self._csr(shape, values, indices.long(), indptr.long())

    def _check_range(self, indices: torch.Tensor, limit: int, what: str) -> None:
        outside = indices[(indices < 0) | (indices >= limit)]
        if len(outside):
            raise self.error(f"{what} index {int(outside[0])} is outside an axis of length {limit}")

    def _row_sparse(self, shape: tuple[int, ...], values: torch.Tensor, rows: torch.Tensor) -> SparseTensor:
        expected = (len(rows), *shape[1:])
        if not shape or (values.shape != expected and (len(rows) or values.numel())):
            raise self.error(
                f"{len(rows)} rows of a row_sparse array of shape {shape} "
                f"cannot have values of shape {tuple(values.shape)}"
            )
        self._check_range(rows, shape[0], "row")
        if not (rows.diff() > 0).all():
            rows, order = rows.sort()
            values = values[order]
            if not rows.diff().all():
                raise self.error("a row of a row_sparse array is stored twice")
        return SparseTensor("row_sparse", shape, values.reshape(expected), rows, None)

    def _empty_indptr(self, rows: int) -> torch.Tensor:
        """What MXNet leaves out for an all-zero matrix, so the file's size does not bound it."""
        if rows > MAX_EMPTY_ROWS:
            raise self.error(f"an empty csr array has {rows} rows, and the limit is {MAX_EMPTY_ROWS}")
        try:
            return torch.from_numpy(np.zeros(rows + 1, np.int64))  # NumPy's take no memory until written to
        except MemoryError:
            raise self.error(f"not enough memory for a csr array of {rows} rows") from None

    def _csr(
        self, shape: tuple[int, ...], values: torch.Tensor, columns: torch.Tensor, indptr: torch.Tensor
    ) -> SparseTensor:
        if len(shape) != 2 or values.shape != columns.shape:
            raise self.error(
                f"a csr array of shape {shape} with {len(columns)} column indices "
                f"cannot have values of shape {tuple(values.shape)}"
            )
        if not len(indptr) and not len(columns):
            return SparseTensor("csr", shape, values, columns, self._empty_indptr(shape[0]))
        if len(indptr) != shape[0] + 1:
            raise self.error(f"indptr has {len(indptr)} entries for {shape[0]} rows")
        if indptr[0] != 0 or indptr[-1] != len(columns) or (indptr[1:] < indptr[:-1]).any():
            raise self.error(f"indptr must rise from 0 to the number of values, {len(columns)}")
        self._check_range(columns, shape[1], "column")
        same_row = torch.repeat_interleave(indptr.diff()).diff() == 0
        if (same_row & (columns.diff() <= 0)).any():
            order = columns.argsort(stable=True)
            order = order[torch.repeat_interleave(indptr.diff())[order].argsort(stable=True)]
            values, columns = values[order], columns[order]
            if (same_row & (columns.diff() == 0)).any():
                raise self.error("an element of a csr array is stored twice")
        return SparseTensor("csr", shape, values, columns, indptr)
