"""Recurrent networks from symbols, for use with modules."""

from mxnet.rnn.io import BucketSentenceIter, encode_sentences
from mxnet.rnn.rnn import do_rnn_checkpoint, load_rnn_checkpoint, rnn_unroll, save_rnn_checkpoint
from mxnet.rnn.rnn_cell import *
