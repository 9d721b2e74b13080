"""Numbering tokens."""

from collections import Counter
from collections.abc import Sequence
from numbers import Integral
from typing import Any

from mxnet._expect import expect
from remx.core.errors import InvalidValueError

UNKNOWN_IDX = 0


class Vocabulary:
    """Numbers `unknown_token`, then `reserved_tokens`, then the tokens of `counter` from the most frequent.

    Of those it takes at most `most_freq_count`, and none that is rarer than `min_freq`. Equally frequent
    tokens go in sorted order.
    """

    def __init__(
        self,
        counter: Counter[Any] | None = None,
        most_freq_count: int | None = None,
        min_freq: int = 1,
        unknown_token: Any = "<unk>",
        reserved_tokens: Sequence[Any] | None = None,
    ) -> None:
        expect(min_freq > 0, f"min_freq must be positive, but is {min_freq}")
        expect((most_freq_count or 0) >= 0, f"most_freq_count cannot be negative, but is {most_freq_count}")
        expect(isinstance(counter, Counter | None), f"expected a Counter, but got {type(counter).__name__}")
        special = dict.fromkeys([unknown_token, *(reserved_tokens or ())])
        expect(
            len(special) == 1 + len(reserved_tokens or ()),
            "reserved_tokens must differ from each other and from unknown_token",
        )
        self._unknown_token = unknown_token
        self._reserved_tokens = None if reserved_tokens is None else list(reserved_tokens)
        ranked = sorted((counter or {}).items(), key=lambda item: (-item[1], item[0]))
        frequent = [token for token, count in ranked if count >= min_freq and token not in special]
        self._number([*special, *frequent[:most_freq_count]])

    def _number(self, tokens: Sequence[Any]) -> None:
        self._idx_to_token = list(tokens)
        self._token_to_idx = {token: index for index, token in enumerate(tokens)}

    def __len__(self) -> int:
        return len(self._idx_to_token)

    @property
    def token_to_idx(self) -> dict[Any, int]:
        return self._token_to_idx

    @property
    def idx_to_token(self) -> list[Any]:
        return self._idx_to_token

    @property
    def unknown_token(self) -> Any:
        return self._unknown_token

    @property
    def reserved_tokens(self) -> list[Any] | None:
        return self._reserved_tokens

    def to_indices(self, tokens: Any) -> Any:
        """The index of a token, or a list of them for a list. A token that is not here has index 0."""
        if isinstance(tokens, list):
            return [self._token_to_idx.get(token, UNKNOWN_IDX) for token in tokens]
        return self._token_to_idx.get(tokens, UNKNOWN_IDX)

    def to_tokens(self, indices: Any) -> Any:
        """The token at an index, or a list of them for a list."""
        if isinstance(indices, list):
            return [self.to_tokens(index) for index in indices]
        if not isinstance(indices, Integral) or not 0 <= int(indices) < len(self):
            raise InvalidValueError(f"{indices!r} is not an index into a vocabulary of {len(self)} tokens")
        return self._idx_to_token[int(indices)]
