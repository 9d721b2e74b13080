"""Sentences as batches for a language model."""

import bisect
import logging
import random
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

from mxnet import ndarray as nd
from mxnet._expect import expect
from mxnet.io._base import DataBatch, DataDesc, DataIter
from remx.core.errors import InvalidValueError


def encode_sentences(
    sentences: Iterable[Iterable[Any]],
    vocab: dict[Any, int] | None = None,
    invalid_label: int = -1,
    invalid_key: Any = "\n",
    start_label: int = 0,
    unknown_token: Any = None,
) -> tuple[list[list[int]], dict[Any, int]]:
    """The sentences as lists of numbers, and the vocabulary.

    Without `vocab`, words are numbered from `start_label` as they come. With it, a word that it lacks counts
    as `unknown_token`, or is an error.
    """
    known = {invalid_key: invalid_label} if vocab is None else vocab
    taken, free = {invalid_label, *known.values()}, start_label

    def number(word: Any) -> int:
        nonlocal free
        if vocab is not None and word not in known:
            expect(
                unknown_token is not None, f"the word {word!r} is not in vocab, and there is no unknown_token"
            )
            word = unknown_token
        if word not in known:
            while free in taken:
                free += 1
            known[word] = free
            taken.add(free)
        return known[word]

    return [list(map(number, sentence)) for sentence in sentences], known


class BucketSentenceIter(DataIter):
    """Shuffled batches of sentences, each padded with `invalid_label` to the next length in `buckets`.

    The label is the next word. By default every length with a batch's worth of sentences is a bucket.
    Sentences longer than all buckets are dropped, with a warning. `layout` is "NT" or "TN".
    """

    def __init__(
        self,
        sentences: Sequence[Sequence[int]],
        batch_size: int,
        buckets: Sequence[int] | None = None,
        invalid_label: int = -1,
        data_name: str = "data",
        label_name: str = "softmax_label",
        dtype: Any = "float32",
        layout: str = "NT",
    ) -> None:
        super().__init__(batch_size)
        self.data_name, self.label_name, self.dtype = data_name, label_name, dtype
        self.invalid_label, self.layout, self.major_axis = invalid_label, layout, layout.find("N")
        if self.major_axis not in (0, 1):
            raise InvalidValueError(f"BucketSentenceIter: layout must be 'NT' or 'TN', not {layout!r}")
        if batch_size < 1:
            raise InvalidValueError(f"BucketSentenceIter: batch_size must be positive, not {batch_size}")
        lengths = sorted(
            buckets or [n for n, count in Counter(map(len, sentences)).items() if n and count >= batch_size]
        )
        rows = defaultdict(list)
        for sentence in sentences:
            if (place := bisect.bisect_left(lengths, len(sentence))) < len(lengths):
                rows[lengths[place]].append([*sentence, *[invalid_label] * (lengths[place] - len(sentence))])
        if not rows:
            raise InvalidValueError(f"BucketSentenceIter: no sentence fits the buckets {lengths}")
        if dropped := len(sentences) - sum(map(len, rows.values())):
            logging.warning("Dropped %d sentences that are longer than %d words", dropped, lengths[-1])
        self.buckets = sorted(rows)
        self.data = [np.array(rows[length], dtype) for length in self.buckets]
        self.default_bucket_key = self.buckets[-1]
        self.provide_data, self.provide_label = self._described(self.default_bucket_key)
        self.idx = [
            (bucket, stop - batch_size)
            for bucket, table in enumerate(self.data)
            for stop in range(batch_size, len(table) + 1, batch_size)
        ]
        self.reset()

    def _described(self, length: int) -> list[list[DataDesc]]:
        shape = (length, self.batch_size) if self.major_axis else (self.batch_size, length)
        return [[DataDesc(name, shape, layout=self.layout)] for name in (self.data_name, self.label_name)]

    def reset(self) -> None:
        self.curr_idx = 0
        random.shuffle(self.idx)
        for table in self.data:
            np.random.shuffle(table)
        following = (
            np.pad(x[:, 1:], ((0, 0), (0, 1)), constant_values=self.invalid_label) for x in self.data
        )
        self.nddata, self.ndlabel = (
            [nd.array(x, dtype=self.dtype) for x in tables] for tables in (self.data, following)
        )

    def next(self) -> DataBatch:
        if self.curr_idx >= len(self.idx):
            raise StopIteration
        bucket, start = self.idx[self.curr_idx]
        self.curr_idx += 1
        parts = (tables[bucket][start : start + self.batch_size] for tables in (self.nddata, self.ndlabel))
        data, label = ([part.T if self.major_axis else part] for part in parts)
        return DataBatch(data, label, 0, None, self.buckets[bucket], *self._described(self.buckets[bucket]))
