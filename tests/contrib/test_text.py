"""Vocabularies, word vectors and the WikiText data sets."""

import zipfile
from collections import Counter

import pytest

import mxnet as mx
from mxnet.contrib import text
from mxnet.gluon.contrib.data import WikiText2


def embedding(tmp_path, content, **options):
    (tmp_path / "vectors.txt").write_bytes(content.encode())
    return text.embedding.CustomEmbedding(tmp_path / "vectors.txt", **options)


def test_a_vocabulary_goes_by_frequency_and_then_by_order():
    counter = text.utils.count_tokens_from_str("c b B\na c  d <pad>", to_lower=True)
    vocabulary = text.vocab.Vocabulary(counter, most_freq_count=3, reserved_tokens=["<pad>"])
    assert vocabulary.idx_to_token == ["<unk>", "<pad>", "b", "c", "a"]
    assert vocabulary.to_indices(["a", "d"]) == [4, 0]
    for index in (5, -1):
        with pytest.raises(ValueError, match="not an index"):
            vocabulary.to_tokens(index)


def test_reserved_tokens_do_not_shift_the_vectors(tmp_path):
    vectors = embedding(
        tmp_path, "\ufeffa 1 2\r\n\r\nb 3 4\r\n", reserved_tokens=["<pad>"], init_unknown_vec=mx.nd.ones
    )
    got = vectors.get_vecs_by_tokens(["A", "b", "<pad>"], lower_case_backup=True)
    assert got.asnumpy().tolist() == [[1, 2], [3, 4], [1, 1]]
    vectors.update_token_vectors("a", mx.nd.array([5, 6]))
    both = text.embedding.CompositeEmbedding(text.vocab.Vocabulary(Counter("az")), [vectors, vectors])
    assert both.idx_to_vec.asnumpy().tolist() == [[1] * 4, [5, 6, 5, 6], [1] * 4]


@pytest.mark.parametrize("line", ["b 1 2 3", "b 1 x", "b"])
def test_a_bad_line_is_named(tmp_path, line):
    with pytest.raises(mx.MXNetError, match=r"vectors\.txt, line 2"):
        embedding(tmp_path, f"a 1 2\n{line}\n")


def test_published_vectors_come_from_the_repository(tmp_path, monkeypatch):
    monkeypatch.setenv("MXNET_GLUON_REPO", (tmp_path / "mirror").as_uri())
    monkeypatch.setenv("MXNET_HOME", str(tmp_path / "home"))
    with pytest.raises(mx.MXNetError, match=r"Put it or wiki\.simple\.zip into"):
        text.embedding.create("fasttext")
    (folder := tmp_path / "mirror/gluon/embeddings/fasttext").mkdir(parents=True)
    with zipfile.ZipFile(folder / "wiki.simple.zip", "w") as archive:
        archive.writestr("wiki.simple.vec", "1 2\nthe 7 8 \n")
    with pytest.warns(UserWarning, match="header"):
        assert text.embedding.create("fasttext").get_vecs_by_tokens("the").asnumpy().tolist() == [7, 8]


def test_wikitext_labels_are_the_next_tokens(tmp_path):
    (tmp_path / "wiki.test.tokens").write_text("a b\n\n c a \n")
    data = WikiText2(tmp_path, "test", seq_len=2)
    assert data.vocabulary.idx_to_token == ["<unk>", "<eos>", "a", "b", "c"]
    assert [[part.asnumpy().tolist() for part in item] for item in data] == [
        [[2, 3], [3, 1]],
        [[1, 4], [4, 2]],
    ]
