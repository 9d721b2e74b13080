"""Vocabularies with a vector for each token."""

import os
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any, ClassVar

import numpy as np

from mxnet import ndarray as nd
from mxnet import registry
from mxnet._expect import expect
from mxnet.base import data_dir
from mxnet.contrib.text import _catalogue
from mxnet.contrib.text._vector_files import read_vectors
from mxnet.contrib.text.vocab import UNKNOWN_IDX, Vocabulary
from mxnet.gluon._tensors import in_current_mode
from mxnet.gluon._zip_files import fetch_from_zip
from remx.core.errors import InvalidValueError

Initializer = Callable[..., Any]  # called with `shape=`, as `nd.zeros` is


class _TokenEmbedding(Vocabulary):
    """A vocabulary whose token `i` has the vector `idx_to_vec[i]`. `kwargs` are those of `Vocabulary`."""

    # By the name of each file that can be downloaded: its archive.
    _archives: ClassVar[Mapping[str, str]] = {}

    def __init__(self, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self._idx_to_vec: Any = None

    @classmethod
    def _file_names(cls) -> list[str]:
        # A user's own class lists its files as MXNet's did.
        return list(getattr(cls, "pretrained_file_name_sha1", cls._archives))

    @classmethod
    def _check_pretrained_file_names(cls, pretrained_file_name: str) -> None:
        if pretrained_file_name not in cls._file_names():
            known = ", ".join(cls._file_names())
            raise KeyError(f"{cls.__name__} has no file {pretrained_file_name!r}; it has {known}")

    @classmethod
    def _get_pretrained_file(cls, embedding_root: Any, pretrained_file_name: str) -> str:
        family, name = cls.__name__.lower(), pretrained_file_name
        root = Path(data_dir(), "embeddings") if embedding_root is None else Path(embedding_root).expanduser()
        archive = cls._archives.get(name, f"{os.path.splitext(name)[0]}.zip")
        return str(fetch_from_zip(root / family, name, f"gluon/embeddings/{family}", archive))

    def _load_embedding(
        self,
        pretrained_file_path: Any,
        elem_delim: str,
        init_unknown_vec: Initializer,
        encoding: str = "utf8",
    ) -> None:
        """Add the file's tokens. The unknown token's vector is the file's, or from `init_unknown_vec`."""
        path = os.path.expanduser(pretrained_file_path)
        if not os.path.isfile(path):
            raise InvalidValueError(f"there is no embedding file {path}")
        vectors = read_vectors(path, elem_delim, encoding)
        if self.unknown_token not in vectors:
            length = len(next(iter(vectors.values())))
            vectors[self.unknown_token] = init_unknown_vec(shape=(length,)).asnumpy()
        self._number(list(dict.fromkeys([*self._idx_to_token, *vectors])))
        unknown = vectors[self.unknown_token]
        self._set_vectors(np.stack([vectors.get(token, unknown) for token in self._idx_to_token]))

    def _set_vectors(self, vectors: np.ndarray) -> None:
        self._idx_to_vec = in_current_mode(nd.array(vectors, dtype=np.float32))

    def _adopt(self, vocabulary: Vocabulary, embeddings: Sequence["_TokenEmbedding"]) -> None:
        """Take the numbering of `vocabulary`, and for each token its vectors in `embeddings`, joined."""
        expect(
            isinstance(vocabulary, Vocabulary), f"expected a Vocabulary, but got {type(vocabulary).__name__}"
        )
        tokens, reserved = vocabulary.idx_to_token, vocabulary.reserved_tokens
        parts = [item.get_vecs_by_tokens([item.unknown_token, *tokens[1:]]).asnumpy() for item in embeddings]
        self._unknown_token = vocabulary.unknown_token
        self._reserved_tokens = None if reserved is None else list(reserved)
        self._number(tokens)
        self._set_vectors(np.concatenate(parts, axis=1))

    def _build_embedding_for_vocabulary(self, vocabulary: Vocabulary | None) -> None:
        if vocabulary is not None:
            self._adopt(vocabulary, [self])

    @property
    def vec_len(self) -> int:
        return self._idx_to_vec.shape[1]

    @property
    def idx_to_vec(self) -> Any:
        return self._idx_to_vec

    def get_vecs_by_tokens(self, tokens: Any, lower_case_backup: bool = False) -> Any:
        """A token's vector, or a matrix for a list. `lower_case_backup` also tries a token in lower case."""
        listed = tokens if isinstance(tokens, list) else [tokens]
        if lower_case_backup:
            listed = [token if token in self._token_to_idx else token.lower() for token in listed]
        rows = self._idx_to_vec[np.array(self.to_indices(listed), dtype=np.int64)]
        return rows if isinstance(tokens, list) else rows[0]

    def update_token_vectors(self, tokens: Any, new_vectors: Any) -> None:
        """Replace the vector of a token, or those of a list of tokens. Each must be in the vocabulary."""
        listed = tokens if isinstance(tokens, list) else [tokens]
        shapes = [(len(listed), self.vec_len), *[(self.vec_len,)] * (len(listed) == 1)]
        expect(
            isinstance(new_vectors, nd.NDArray) and new_vectors.shape in shapes,
            f"new_vectors must be an array of shape {shapes[0]}, a row for each token",
        )
        if absent := [token for token in listed if token not in self._token_to_idx]:
            unknown = self._idx_to_token[UNKNOWN_IDX]
            raise InvalidValueError(
                f"{absent} are not in the vocabulary; they share the vector of {unknown!r}"
            )
        self._idx_to_vec[np.array(self.to_indices(listed), dtype=np.int64)] = new_vectors.reshape(shapes[0])


_register = registry.get_register_func(_TokenEmbedding, "token embedding")
_create = registry.get_create_func(_TokenEmbedding, "token embedding")


def register(embedding_cls: Any) -> Any:
    """A class decorator that lets `create` build an embedding by its class's name, in any case."""
    return _register(embedding_cls)


def create(embedding_name: str, **kwargs: Any) -> Any:
    """The embedding registered as `embedding_name`, such as "glove" or "fasttext", built with `kwargs`."""
    return _create(embedding_name, **kwargs)


def get_pretrained_file_names(embedding_name: str | None = None) -> Any:
    """The files that an embedding can download, or without a name a dict of those lists."""
    classes: dict[str, Any] = registry.get_registry(_TokenEmbedding)
    if embedding_name is None:
        return {name: kind._file_names() for name, kind in classes.items()}
    if embedding_name.lower() not in classes:
        raise KeyError(f"there is no embedding {embedding_name!r}; there are {', '.join(classes)}")
    return classes[embedding_name.lower()]._file_names()


class _Published(_TokenEmbedding):
    _default_file: ClassVar[str]

    def __init__(
        self,
        pretrained_file_name: str | None = None,
        embedding_root: Any = None,
        init_unknown_vec: Initializer = nd.zeros,
        vocabulary: Vocabulary | None = None,
        **kwargs: Any,
    ) -> None:
        """Read the file from `embedding_root`, by default MXNET_HOME/embeddings, downloading it if absent."""
        name = pretrained_file_name or self._default_file
        self._check_pretrained_file_names(name)
        super().__init__(**kwargs)
        self._load_embedding(self._get_pretrained_file(embedding_root, name), " ", init_unknown_vec)
        self._build_embedding_for_vocabulary(vocabulary)


@register
class GloVe(_Published):
    """The vectors of Pennington, Socher and Manning (2014), for all their tokens or for a `vocabulary`."""

    _archives, _default_file = _catalogue.GLOVE, "glove.840B.300d.txt"


@register
class FastText(_Published):
    """The vectors of Bojanowski and others (2017), for all their tokens or for a `vocabulary`."""

    _archives, _default_file = _catalogue.FASTTEXT, "wiki.simple.vec"


class CustomEmbedding(_TokenEmbedding):
    """The vectors in your own file, whose lines are a token and its numbers, with `elem_delim` between."""

    def __init__(
        self,
        pretrained_file_path: Any,
        elem_delim: str = " ",
        encoding: str = "utf8",
        init_unknown_vec: Initializer = nd.zeros,
        vocabulary: Vocabulary | None = None,
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        self._load_embedding(pretrained_file_path, elem_delim, init_unknown_vec, encoding)
        self._build_embedding_for_vocabulary(vocabulary)


class CompositeEmbedding(_TokenEmbedding):
    """For each token of `vocabulary`, its vectors in one or more `token_embeddings`, end to end."""

    def __init__(self, vocabulary: Vocabulary, token_embeddings: Any) -> None:
        super().__init__()
        parts = token_embeddings if isinstance(token_embeddings, list) else [token_embeddings]
        expect(
            parts and all(isinstance(part, _TokenEmbedding) for part in parts),
            "token_embeddings must be an embedding, or a list of them",
        )
        self._adopt(vocabulary, parts)
