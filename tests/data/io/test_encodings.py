import codecs
import gzip
import io
from pathlib import Path

import pytest
from helpers import cells, loaded, written

import clcentroid
from clcentroid import ClcentroidError

CSV = "size,city\n1,Graz\n2,{0}\n"
ARFF = "@relation r\n@attribute size real\n@attribute city {{Graz,{0}}}\n@data\n1,Graz\n2,{0}\n"
HEADER = b"@relation r\n@attribute size real\n@attribute city string\n@data\n"
# In Shift JIS, the second byte of 表 is a backslash, and that of 本 a brace.
CITIES = {"shift_jis": "表本", "cp1250": "Łódź", "windows-1252": "Tromsø", "gb18030": "北京"}


@pytest.mark.parametrize("pack", [bytes, gzip.compress])
@pytest.mark.parametrize("form", [CSV, ARFF], ids=["csv", "arff"])
@pytest.mark.parametrize(("encoding", "city"), CITIES.items())
def test_another_encoding_is_refused_until_it_is_named(encoding, city, form, pack):
    content = pack(form.format(city).encode(encoding))
    with pytest.raises(ClcentroidError, match=r"data, line 3: .*--encoding windows-1252"):
        loaded(content, "data")
    assert cells(loaded(content, "data", encoding=encoding)) == [["1", "Graz"], ["2", city]]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16-le", "utf-16-be", "utf-32-le", "utf-32-be"])
def test_a_byte_order_mark_decides(encoding):
    text = CSV.format("Łódź")
    for named in (None, "cp1252"):
        data = loaded(f"\ufeff{text}".encode(encoding), "t.csv", encoding=named)
        assert (data.attribute_names(), cells(data)[1]) == (["size", "city"], ["2", "Łódź"])
    assert cells(loaded(text.encode(encoding), "t.csv", encoding=encoding))[1] == ["2", "Łódź"]


@pytest.mark.parametrize("encoding", ["utf-8", "shift_jis", "utf-16", "iso2022_jp"])
def test_blocks_cut_neither_characters_nor_line_numbers(monkeypatch, encoding):
    monkeypatch.setattr("clcentroid.data.io.text.BLOCK_BYTES", 37)
    text = HEADER.decode() + "1,東京\r\n" * 100
    assert cells(loaded(text.encode(encoding), encoding=encoding)) == [["1", "東京"]] * 100
    with pytest.raises(ClcentroidError, match="line 105: the text is not valid"):
        loaded(f"{text}2,".encode(encoding) + b"\x82", encoding=encoding)


@pytest.mark.parametrize(
    ("content", "encoding", "message"),
    [
        (b"gr\xf6\xdfe,y\n1,a\n", None, "line 1: the text is not valid UTF-8"),
        (b"x,y\n1,a\n2,%\xe9\n", None, "line 3: the text is not valid UTF-8"),
        (b"x,y\n1,a\n2,\x81\n", "cp1252", "line 3: the text is not valid cp1252"),
        (codecs.BOM_UTF8 + b"x,y\n1,\xe9\n", "cp1252", "line 2: .*byte-order mark"),
        ("x,y\n1,a\n".encode("utf-16-le"), None, "give --encoding utf-16-le"),
        ("x,y\n1,a\n".encode("utf-16-le"), "utf-16", "utf-16-le or utf-16-be"),
        (HEADER + b"% \xe9\n1,'5% caf\xe9'\n", None, "line 6: the text is not valid"),
        (HEADER + b"1,caf\xe9 % \xe9\n", None, "line 5: the text is not valid"),
        (b"x,y\n1,a\n", "ansi-ish", "unknown encoding 'ansi-ish'"),
        (b"x,y\n1,a\n", "base64", "unknown encoding"),
        (b"x,y\n1,a\n", 1252, "unknown encoding"),
    ],
)
def test_refusals(content, encoding, message):
    with pytest.raises(ClcentroidError, match=message):
        loaded(content, "data", encoding=encoding)


@pytest.mark.parametrize("encoding", [None, "shift_jis"])
def test_bytes_in_comments_do_no_harm(encoding):
    header = b"% Troms\xf8's\n" + HEADER.replace(b"real", b"real % \xb5m \x81")
    rows = b"1,O'Neil % caf\xe9's\n %\xff\n2,'5% \\' a'%\xe9\n{0 3, 1 b} % \xe9"
    data = loaded(header + rows, encoding=encoding)
    assert cells(data) == [["1", "O'Neil"], ["2", "5% ' a"], ["3", "b"]]


def test_a_cost_file_may_have_any_bytes_in_its_comments(iris):
    rows = b"3 3 % co\xfbts\n0 1 1\n1 0 1\n1 7 0\n"
    assert clcentroid.Evaluation(iris, cost_matrix=written(rows, "c")).cost_matrix[2, 1] == 7
    with pytest.raises(ClcentroidError, match=r"line 4: .* is not a number"):
        clcentroid.Evaluation(iris, cost_matrix=written(rows.replace(b"7", b"7\xa3"), "c"))


@pytest.fixture
def polish():
    rows = "".join(f"{n},{'Łódź' if n > 9 else 'Graz'}\n" for n in range(20))
    return written(f"size,city\n{rows}".encode("cp1250"), "t.csv")


@pytest.mark.parametrize(
    "line",
    [
        "train j48 -t t.csv -d other",
        "train j48 -t t.csv -d other --memory 1G",
        "evaluate j48 -t t.csv -T t.csv",
        "evaluate -l m -T t.csv",
        "predict -l m -T t.csv",
        "compare j48 -t t.csv --runs 2 --no-store",
        "report -l m -T t.csv --output r.html",
    ],
)
def test_commands_take_the_flag(cli, polish, line):
    model = clcentroid.create("j48").build_from_file(polish, "1G", encoding="cp1250")
    assert "Łódź" in model.header.class_attribute.values
    model.save("m")
    cli(*line.split()).refused("t.csv, line 12", "--encoding")
    assert cli(*line.split(), "--encoding", "cp1250").status == 0


def test_standard_input(cli, monkeypatch, polish):
    assert cli("train", "j48", "-t", polish, "-d", "m", "--encoding", "cp1250").status == 0
    piped = io.BufferedReader(io.BytesIO(Path(polish).read_bytes()))
    monkeypatch.setattr("sys.stdin", io.TextIOWrapper(piped))
    assert cli("predict", "-l", "m", "-T", "-", "--encoding", "cp1250").out.count("Łódź,Łódź") == 10
