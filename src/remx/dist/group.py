"""Collectives among a job's workers: Gloo on the CPU, NCCL on GPUs."""

import zlib
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from functools import cache
from typing import Any

import torch
import torch.distributed as c10d
from torch import Tensor

from remx.core import dtypes, sparse
from remx.core.errors import MXNetError, require
from remx.core.sparse import SparseTensor, Storage
from remx.dist import rendezvous

# Small gradients travel together, since each message has a fixed cost. Past this size that no longer counts.
BUCKET_BYTES = 1 << 24


class Group:
    """All workers must make the same calls in the same order. Their results are equal to the bit."""

    def __init__(self, meeting: rendezvous.Meeting) -> None:
        self.rank, self.size, self._meeting = meeting.rank, meeting.size, meeting
        self._backends = {"cpu": rendezvous.gloo(meeting.store, "cpu", self.rank, self.size, meeting.address)}
        self._failure: str | None = None

    def _run(self, like: Tensor, start: Callable[[Any], Any]) -> None:
        if self._failure is None:
            try:
                if (kind := like.device.type) not in self._backends:
                    store = c10d.PrefixStore("remx/cuda", self._meeting.store)
                    nccl: Any = c10d.ProcessGroupNCCL
                    self._backends[kind] = nccl(store, self.rank, self.size, nccl.Options())
                start(self._backends[kind]).wait()
                return
            except RuntimeError as error:
                self._failure = str(error).splitlines()[0]
            # Closing our connections tells the workers that were not waiting for the lost one.
            self._backends.clear()
        raise MXNetError(
            f"worker {self.rank} of {self.size} lost another worker, which has ended, was killed or did not "
            f"answer in time. Start the job again from its last checkpoint. ({self._failure})"
        )

    def agree(self, call: str) -> None:
        """Wait for all workers, and check that they are making the same `call`."""
        digest = zlib.crc32(call.encode())
        bounds = torch.tensor([digest, -digest], device="cpu")
        self._run(bounds, lambda backend: backend.allreduce([bounds], c10d.ReduceOp.MAX))
        require(
            bounds.sum() == 0,
            f"the workers are out of step: worker {self.rank} is at {call[:300]}, and another is not. All "
            "must call the store in one order, with the same keys, shapes and dtypes",
        )

    def first(self, value: Storage) -> Storage:
        """Worker 0's `value`."""
        if isinstance(value, SparseTensor):
            return self.sum([value if self.rank == 0 else sparse.zeros(value.stype, *_type_of(value))])[0]
        copy = value.clone()
        self._run(copy, lambda backend: backend.broadcast(copy.reshape(-1).view(torch.uint8), 0))
        return copy

    def sum(self, values: Sequence[Storage]) -> list[Storage]:
        """Each of `values` summed over the workers, in new memory. A sparse one sends only what it stores."""
        totals = {i: self._sparse_sum(x) for i, x in enumerate(values) if isinstance(x, SparseTensor)}
        dense = {i: x for i, x in enumerate(values) if isinstance(x, Tensor)}
        for bucket in _buckets(dense):
            parts = [dense[i] for i in bucket]
            flat = torch.cat([x.reshape(-1) for x in parts]).to(dtypes.widened(parts[0].dtype))
            self._run(flat, lambda backend, flat=flat: backend.allreduce([flat]))  # type: ignore[misc]
            pieces = flat.to(parts[0].dtype).split([x.numel() for x in parts])
            totals.update((i, piece.view(x.shape)) for i, x, piece in zip(bucket, parts, pieces))
        return [totals[i] for i in range(len(values))]

    def sum_of_signs(self, values: Sequence[Tensor]) -> list[Tensor]:
        """As `sum` of the elements' signs, which travel as two bits each."""
        sizes = [x.numel() for x in values]
        codes = (
            torch.cat([x.sign().to("cpu", torch.int8).reshape(-1) for x in values]).add_(1).view(torch.uint8)
        )
        shifts = torch.tensor([0, 2, 4, 6], dtype=torch.uint8, device="cpu")[:, None]
        quarters = torch.nn.functional.pad(codes, (0, -len(codes) % 4)).view(4, -1)
        total = torch.full(quarters.shape, -self.size, dtype=torch.int32, device="cpu")
        for packed in self._gathered((quarters << shifts).sum(0, dtype=torch.uint8)):
            total += packed >> shifts & 3
        return [
            part.view(x.shape).to(x) for x, part in zip(values, total.view(-1)[: len(codes)].split(sizes))
        ]

    def _gathered(self, x: Tensor) -> list[Tensor]:
        parts = [torch.empty_like(x) for _ in range(self.size)]
        if x.numel():
            self._run(x, lambda backend: backend.allgather([parts], [x]))
        return parts

    def _sparse_sum(self, x: SparseTensor) -> Storage:
        counts = [int(count) for count in self._gathered(torch.tensor([len(x.indices)], device="cpu"))]

        def joined(own: Tensor) -> Tensor:
            padded = torch.cat([own, own.new_zeros((max(counts) - len(own), *own.shape[1:]))])
            return torch.cat([part[:count] for part, count in zip(self._gathered(padded), counts)])

        return sparse.summed(x.stype, x.shape, joined(x.keys()), joined(x.values))


def _type_of(x: SparseTensor) -> tuple[tuple[int, ...], torch.dtype, torch.device]:
    return x.shape, x.dtype, x.device


def _buckets(tensors: dict[int, Tensor]) -> Iterator[list[int]]:
    alike = defaultdict(list)
    for position, x in tensors.items():
        alike[x.dtype, x.device].append(position)
    for positions in alike.values():
        bucket, size = [], 0
        for position in positions:
            bucket.append(position)
            if (size := size + tensors[position].nbytes) >= BUCKET_BYTES or position == positions[-1]:
                yield bucket
                bucket, size = [], 0


@cache
def world() -> Group:
    """The workers of this job. The first call waits for all of them to start."""
    try:
        return Group(rendezvous.meet())
    except (OSError, RuntimeError, ValueError) as error:
        if isinstance(error, MXNetError):
            raise
        raise MXNetError(f"cannot join the other workers: {error}") from None
