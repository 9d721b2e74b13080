"""Vocabularies and word vectors."""

from mxnet.contrib.text import embedding, utils, vocab
