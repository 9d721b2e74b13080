"""Sending batches between processes.

Large arrays travel in a file that lives in memory and has no name, so nothing outlasts a killed process.
"""

import io
import os
import pickle
import sys
import tempfile
from multiprocessing import reduction
from typing import IO, Any

import numpy as np

from remx.core import dtypes
from remx.runtime import conversion

from ...ndarray import NDArray
from ...numpy import ndarray as NumpyArray

_LARGEST_INLINE_BYTES = 1 << 15


class _BatchPickler(pickle.Pickler):
    def reducer_override(self, value: Any) -> Any:
        if type(value) not in (NDArray, NumpyArray) or value._tensor.dtype is dtypes.bfloat16:
            return NotImplemented
        return _rebuild, (type(value), conversion.exported(value).cpu().numpy())


def _rebuild(kind: type[NDArray], values: np.ndarray) -> NDArray:
    return conversion.share_numpy(kind, values)


def _nameless_file() -> IO[bytes]:
    if hasattr(os, "memfd_create"):
        return open(os.memfd_create("remx-batch"), "w+b")
    return tempfile.TemporaryFile()


class Parcel:
    """A value made ready for `send`. What can go wrong with the value does so here."""

    def __init__(self, value: Any) -> None:
        self._sizes: list[int] = []
        self._file: IO[bytes] | None = None
        stream = io.BytesIO()
        _BatchPickler(stream, 5, buffer_callback=self._stays_inline).dump(value)
        self._pickled = stream.getvalue()
        if self._file is not None:
            self._file.seek(0)

    def _stays_inline(self, buffer: pickle.PickleBuffer) -> bool:
        memory = buffer.raw()
        if memory.nbytes <= _LARGEST_INLINE_BYTES or sys.platform == "win32":
            return True
        self._file = self._file or _nameless_file()
        self._file.write(memory)
        self._sizes.append(memory.nbytes)
        return False

    def send(self, connection: Any, label: Any) -> None:
        connection.send((label, self._pickled, self._sizes))
        if self._file is not None:
            with self._file:
                reduction.send_handle(connection, self._file.fileno(), os.getppid())


def receive(connection: Any) -> tuple[Any, bytes, list[Any]]:
    """The label of the next parcel, and the data and buffers that `pickle.loads` needs."""
    label, pickled, sizes = connection.recv()
    buffers: list[Any] = [np.empty(size, "uint8") for size in sizes]
    if buffers:
        # Mapping the file would save this copy, but would hold a descriptor for as long as the batch lives.
        with open(reduction.recv_handle(connection), "rb") as file:
            for buffer in buffers:
                file.readinto(buffer)
    return label, pickled, buffers


def reduce_ndarray(data: NDArray) -> tuple[Any, tuple[Any, ...]]:
    """For `ForkingPickler.register`: a function and arguments that give a copy of `data` in one process."""
    values = data.asnumpy()
    with _nameless_file() as file:
        file.write(values.tobytes())
        file.seek(0)
        descriptor = reduction.DupFd(file.fileno())
    rebuild = rebuild_np_ndarray if isinstance(data, NumpyArray) else rebuild_ndarray
    return rebuild, (os.getpid(), descriptor, values.shape, values.dtype)


reduce_np_ndarray = reduce_ndarray


def rebuild_ndarray(pid: int, fd: Any, shape: tuple[int, ...], dtype: Any) -> NDArray:
    """The array that `reduce_ndarray` left in the process `pid`, which must still be running."""
    with open(fd.detach(), "rb") as file:
        return _rebuild(NDArray, np.fromfile(file, dtype).reshape(shape))


def rebuild_np_ndarray(pid: int, fd: Any, shape: tuple[int, ...], dtype: Any) -> NDArray:
    """As `rebuild_ndarray`, for an array of `mx.np`."""
    return rebuild_ndarray(pid, fd, shape, dtype).as_np_ndarray()
