"""Text files as people save them give the rows of the clean file, or an error that names the line."""

import pytest

from remx.core.errors import MXNetError
from remx.formats import listings, tables


@pytest.fixture
def saved(tmp_path):
    def save(text):
        (path := tmp_path / "données 1.txt").write_bytes(text.encode())
        return path

    return save


@pytest.mark.parametrize(
    "text",
    [
        "# made today\n1.5,-2\n\n# more\n3,4000\n",
        "Report 2020,,\n,,\nx1,x2,\n1.5,-2,\n3,4e3,\n,,\n",
        "sep=;\n1,5;-2\n3;4000\n",
        '"1,5","-2"\n"3","4000"',
        "1.5,\t\u22122\n3,\t4000",
        "a b\n1.5  -2\n 3 4000\n",
    ],
)
def test_csv(saved, text):
    assert tables.read_csv(saved(text), 2, "float32").tolist() == [[1.5, -2], [3, 4000]]


@pytest.mark.parametrize(
    ("text", "width", "cause"),
    [
        ("five,2\n3,4", 2, "line 1: 'five' in column 1"),
        ("#DIV/0!,2\n3,4", 2, "line 1: '#DIV/0!'"),
        ("n/a,n/a\n3,4", 2, "line 1: 'n/a'"),
        ("1\n#N/A\n2", 1, "line 2: '#N/A'"),
        ("#N/A\n2", 1, "line 1: '#N/A'"),
        ("about 5\n2", 1, "line 1: 'about'"),
        ('1\n""\n2', 1, "line 2: column 1 is empty"),
        ("\t1\t2\n", 2, "line 1: column 1 is empty"),
        ("1,5\n2,5", 1, "line 1: there are 2 values"),
        ("1;2\n1,234;5", 2, "line 2: cannot tell .* thousands"),
        ("1,5;1.234", 2, "line 1: cannot tell .* '1.234'"),
        ("2020_01,2", 2, "line 1: '2020_01'"),
        ('1,"2\n3",4', 2, "line 1: the quotation marks"),
        ("a,b\nc,d", 2, "line 1: 'a'"),
        ("<html>\n1", 1, "HTML"),
        ("\n", 1, "no rows"),
    ],
)
def test_a_doubtful_csv_is_refused(saved, text, width, cause):
    with pytest.raises(MXNetError, match=f"données 1.txt.*{cause}"):
        tables.read_csv(saved(text), width, "float32")


@pytest.mark.parametrize("text", ["0,1,2\n5,3,8\n", "0;1\n0.5;2\n1;2.5", "0\n1.0\n0.0"])
def test_a_row_that_numbers_the_columns_is_warned_of(saved, text):
    width = len(text.split()[0][::2])
    with pytest.warns(UserWarning, match="line 1: this row is read as data"):
        assert tables.read_csv(saved(text), width, "float32")[0].tolist() == list(range(width))


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(
    ("text", "width"), [("0,1,2\n3,4,5", 3), ("0.0,1.0,2.0\n5,3,8", 3), ("0,1\n1,0", 2), ("0\n1\n0.5", 1)]
)
def test_data_that_starts_with_a_count_is_not(saved, text, width):
    assert tables.read_csv(saved(text), width, "float32")[0].tolist() == list(range(width))


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_names_keep_their_places(tmp_path, encoding):
    (path := tmp_path / "names").write_bytes("bébé \r\n\r\na\x85b\r\n\r\n".encode(encoding))
    assert listings.read_names(path) == ["bébé", "", "a\x85b"]


def test_integers_are_exact(saved):
    assert tables.read_csv(saved(f"{2**60 + 1}.0,1e3"), 2, "int64").tolist() == [[2**60 + 1, 1000]]
    for text in ("1.5", "256", "nan"):
        with pytest.raises(MXNetError, match=f"'{text}' in column 1 is not a whole number from 0 to 255"):
            tables.read_csv(saved(text), 1, "uint8")


@pytest.mark.parametrize("text", ["label a b\n1 0:2.5 2:3 #id=4", "1;0:2,5;2:3;", '"1"\t"2:3"\t"0:2.5"'])
def test_libsvm(saved, text):
    rows = tables.read_libsvm(saved(text), 3)
    assert (rows.labels.tolist(), rows.indices.tolist(), rows.values.tolist()) == ([1], [0, 2], [2.5, 3])


def test_a_doubtful_libsvm_label(saved):
    for label in ("yes", "1,2", "#N/A"):
        with pytest.raises(MXNetError, match=r"line 1: .* in the label"):
            tables.read_libsvm(saved(f"{label} 0:1\n1 0:1"), 3)
    with pytest.warns(UserWarning, match="line 1: the first pair is read as label:weight"):
        assert tables.read_libsvm(saved("0:2 1:3"), 3).indices.tolist() == [1]


@pytest.mark.parametrize(
    "text", ["index\tlabel\tpath\n7\t0,500000\tété, 1.png\t", '7.0,0.5,"été, 1.png"', "7; 0.5; été, 1.png"]
)
def test_image_lists(saved, text):
    assert listings.read_list(saved(text)) == [(7, [0.5], "été, 1.png")]


def test_a_doubtful_image_list(saved):
    for text, cause in [("0\t1\t\n", "expected 'index"), ("0\tcat\ta.png", "'cat'"), ("0 1 a b.png", "'a'")]:
        with pytest.raises(MXNetError, match=f"line 1: {cause}"):
            listings.read_list(saved(text))
    with pytest.warns(UserWarning, match="lists nothing"):
        listings.read_list(saved(""))
    with pytest.warns(UserWarning, match="repeat an index"):
        listings.read_list(saved("0\t1\ta.png\n0\t1\tb.png"))


@pytest.mark.parametrize(
    "text", ["3\t0\n4\t24\n", "key;offset\r\n3;0\r\n4.0;2.4e1", '"3"\t0\n"4"\t24\n', "3 0\n4 24"]
)
def test_indexes(saved, text):
    assert listings.read_index(saved(text)) == ([3, 4], [0, 24])
