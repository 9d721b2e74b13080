"""The BERT-base encoder as a plain Gluon block."""

from typing import Any

from benchmarks.networks.catalog import EPSILON, HEADS, HIDDEN, LAYERS, POSITIONS, UNITS, VOCABULARY
from mxnet.gluon import HybridBlock, nn


def _dense(units: int, name: str) -> nn.Dense:
    return nn.Dense(units, flatten=False, prefix=f"{name}_")


class EncoderLayer(HybridBlock):
    """Self-attention and a feed-forward net, each followed by a residual sum and LayerNorm."""

    def __init__(self, prefix: str) -> None:
        super().__init__(prefix=prefix)
        with self.name_scope():
            self.query = _dense(UNITS, "query")
            self.key = _dense(UNITS, "key")
            self.value = _dense(UNITS, "value")
            self.merge = _dense(UNITS, "merge")
            self.attention_norm = nn.LayerNorm(epsilon=EPSILON, prefix="attention_norm_")
            self.expand = _dense(HIDDEN, "expand")
            self.gelu = nn.GELU()
            self.contract = _dense(UNITS, "contract")
            self.output_norm = nn.LayerNorm(epsilon=EPSILON, prefix="output_norm_")
            self.dropout = nn.Dropout(0.1)

    def hybrid_forward(self, F: Any, x: Any) -> Any:
        def by_head(y: Any) -> Any:
            """(batch, tokens, units) to (batch * heads, tokens, units / heads)."""
            heads_first = F.transpose(F.reshape(y, (0, 0, HEADS, -1)), (0, 2, 1, 3))
            return F.reshape(heads_first, (-1, 0, 0), reverse=True)

        query = by_head(self.query(x)) * (UNITS // HEADS) ** -0.5
        weights = F.softmax(F.batch_dot(query, by_head(self.key(x)), transpose_b=True), axis=-1)
        context = F.batch_dot(self.dropout(weights), by_head(self.value(x)))
        context = F.transpose(F.reshape(context, (-1, HEADS, 0, 0), reverse=True), (0, 2, 1, 3))
        x = self.attention_norm(x + self.dropout(self.merge(F.reshape(context, (0, 0, -1)))))
        return self.output_norm(x + self.dropout(self.contract(self.gelu(self.expand(x)))))


class Bert(HybridBlock):
    """Token numbers (batch, `tokens`) to their encodings (batch, `tokens`, 768)."""

    def __init__(self, tokens: int) -> None:
        super().__init__(prefix="")
        self.tokens = tokens
        self.words = nn.Embedding(VOCABULARY, UNITS, prefix="words_")
        self.positions = self.params.get("positions", shape=(1, POSITIONS, UNITS))
        self.norm = nn.LayerNorm(epsilon=EPSILON, prefix="norm_")
        self.layers = nn.HybridSequential(prefix="")
        self.layers.add(*(EncoderLayer(f"layer{number}_") for number in range(LAYERS)))

    def hybrid_forward(self, F: Any, x: Any, positions: Any) -> Any:
        used = F.slice_axis(positions, axis=1, begin=0, end=self.tokens)
        return self.layers(self.norm(F.broadcast_add(self.words(x), used)))
