"""Data sets for language models."""

from pathlib import Path
from typing import Any, ClassVar

import numpy as np

from .... import ndarray as nd
from ...._expect import expect
from ....base import data_dir
from ....contrib.text.utils import count_tokens_from_str
from ....contrib.text.vocab import Vocabulary
from ..._tensors import in_current_mode
from ..._zip_files import fetch_from_zip
from ...data import Dataset

__all__ = ["WikiText2", "WikiText103"]

EOS_TOKEN = "<eos>"
_SEGMENTS = {"train": "wiki.train.tokens", "validation": "wiki.valid.tokens", "test": "wiki.test.tokens"}


class _WikiText(Dataset):
    _namespace: ClassVar[str]
    _archive_sha1: ClassVar[str]

    def __init__(
        self, root: Any = None, segment: str = "train", vocab: Vocabulary | None = None, seq_len: int = 35
    ) -> None:
        """Read the `segment` "train", "validation" or "test" from `root`, downloading it if absent.

        A sample is `seq_len` token indices, and the indices that follow each. `<eos>` ends every line.
        Without a `vocab`, one is made from the text.
        """
        expect(segment in _SEGMENTS, f"segment must be one of {list(_SEGMENTS)}, not {segment!r}")
        expect(seq_len > 0, f"seq_len must be positive, but is {seq_len}")
        name = self._namespace
        folder = Path(data_dir(), "datasets", name) if root is None else Path(root).expanduser()
        archive = (f"gluon/dataset/{name}", f"{name}-v1.zip", self._archive_sha1)
        text = fetch_from_zip(folder, _SEGMENTS[segment], *archive).read_text(encoding="utf-8")
        self._counter = count_tokens_from_str(text)
        self._vocab = Vocabulary(self._counter, reserved_tokens=[EOS_TOKEN]) if vocab is None else vocab
        tokens = [token for line in text.splitlines() if line.strip() for token in (*line.split(), EOS_TOKEN)]
        indices = np.array(self._vocab.to_indices(tokens), dtype=np.int32)
        used = (len(indices) - 1) // seq_len * seq_len
        self._data, self._label = (
            in_current_mode(nd.array(indices[shift : used + shift].reshape(-1, seq_len), dtype=np.int32))
            for shift in (0, 1)
        )

    @property
    def vocabulary(self) -> Vocabulary:
        return self._vocab

    @property
    def frequencies(self) -> Any:
        """How often each token occurs in this segment."""
        return self._counter

    def __getitem__(self, idx: Any) -> Any:
        return self._data[idx], self._label[idx]

    def __len__(self) -> int:
        return len(self._label)


class WikiText2(_WikiText):
    """Two million words of Wikipedia (Merity and others, 2016), under CC BY-SA."""

    _namespace, _archive_sha1 = "wikitext-2", "3c914d17d80b1459be871a5039ac23e752a53cbe"


class WikiText103(_WikiText):
    """A hundred million words of Wikipedia (Merity and others, 2016), under CC BY-SA."""

    _namespace, _archive_sha1 = "wikitext-103", "0aec09a7537b58d4bb65362fee27650eeaba625a"
