"""Files in, batches out: every format, as people really save it."""

import bz2
import csv
import gzip
import io
import json
import subprocess
import sys
import zipfile

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import xlsxwriter
from hypothesis import given, settings
from hypothesis import strategies as st

from newsclf.data import limits
from newsclf.data.formats import streams
from newsclf.data.guessing.columns import find_text_columns, join_text
from newsclf.data.reading import read_batches
from newsclf.data.schema import PARTIAL_KEY, SEPARATOR_KEY, Hints
from newsclf.errors import NewsclfError

ROWS = [
    ["Café prices rise, says the Müller report", "Business"],
    ['He said "we played well" on Sunday', "Sports"],
    ["NA", "null"],
    ["001", "None"],
    ["Stocks fall again; oil climbs to £90", "Business"],
    ["A striker signs for São Paulo", "Sports"],
]
RECORDS = [{"text": text, "label": label} for text, label in ROWS]
JSON_LINES = "".join(json.dumps(record) + "\n" for record in RECORDS)


def table(rows=(["text", "label"], *ROWS), **dialect):
    out = io.StringIO()
    csv.writer(out, **{"lineterminator": "\n", **dialect}).writerows(rows)
    return out.getvalue()


def zipped(**members):
    out = io.BytesIO()
    with zipfile.ZipFile(out, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in members.items():
            archive.writestr(name, content)
    return out.getvalue()


def workbook(offset=0, **sheets):
    out = io.BytesIO()
    with xlsxwriter.Workbook(out) as book:
        for name, rows in sheets.items():
            sheet = book.add_worksheet(name)
            for index, row in enumerate(rows):
                sheet.write_row(index + offset, offset, row)
    return out.getvalue()


def parquet(records):
    out = io.BytesIO()
    pq.write_table(pa.Table.from_pylist(records), out)
    return out.getvalue()


@pytest.fixture
def read(tmp_path):
    def read(content, name="news.csv", **options):
        path = tmp_path / name
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return pa.Table.from_batches(list(read_batches(path, **options))).to_pylist()

    return read


SAME_TABLE = {
    "clean.csv": table(),
    "tabs.csv": table(delimiter="\t"),
    "semicolons.csv": table(delimiter=";"),
    "pipes.txt": table(delimiter="|"),
    "table.txt": table(),
    "quote-all.CSV": table(quoting=csv.QUOTE_ALL),
    "crlf.csv": table(lineterminator="\r\n"),
    "cr.csv": table(lineterminator="\r"),
    "no-final-newline.csv": table().rstrip(),
    "dos-end.csv": table() + "\x1a",
    "bom.csv": table().encode("utf-8-sig"),
    "latin-1.csv": table().encode("latin-1"),
    "utf-16.csv": table(delimiter="\t").encode("utf-16"),
    "title.csv": "News\n\nExported:,today\n" + table(),
    "sep.csv": "sep=;\n" + table(delimiter=";"),
    "empty-rows.csv": table([["text", "label"], *ROWS[:2], [], ["", ""], ["  "], *ROWS[2:], [], ["", ""]]),
    "header-twice.csv": table([["text", "label"], *ROWS[:2], ["text", "label"], *ROWS[2:]]),
    "spaced.csv": "text, label\n" + "".join(f"{table([[text]]).strip()}, {label}\n" for text, label in ROWS),
    "packed.csv.gz": gzip.compress(table().encode()),
    "packed.csv.bz2": bz2.compress(table().encode()),
    "quick.csv.bz2": bz2.compress(table().encode(), 1),
    "with-readme.zip": zipped(news=table(), README="About"),
    "single-quotes.csv": table(quotechar="'"),
    "all-single-quotes.csv": table(quotechar="'", quoting=csv.QUOTE_ALL, delimiter="|"),
    "rows.json": json.dumps([["text", "label"], *ROWS]),
    "packed.zip": zipped(news=table()),
    "[odd] name's.jsonl": JSON_LINES,
    "lines.json": JSON_LINES,
    "lines.txt": JSON_LINES,
    "utf-16.jsonl": JSON_LINES.encode("utf-16"),
    "array.json": json.dumps(RECORDS, indent=2),
    "wrapped.json": json.dumps({"version": 1, "data": RECORDS}),
    "columns.json": json.dumps({key: [record[key] for record in RECORDS] for key in RECORDS[0]}),
    "pandas.json": json.dumps({key: dict(enumerate(record[key] for record in RECORDS)) for key in RECORDS[0]}),
    "table.parquet": parquet(RECORDS),
    "table.parquet.gz": gzip.compress(parquet(RECORDS)),
    "table.xlsx": workbook(news=[["text", "label"], *ROWS]),
    "untidy.xlsx": workbook(2, notes=[["Read me"]] * 30, news=[["My news"], [], ["text", "label"], [], *ROWS]),
}


@pytest.mark.parametrize("name", SAME_TABLE)
def test_every_form_of_a_table_reads_the_same(read, name):
    assert read(SAME_TABLE[name], name) == RECORDS


@pytest.mark.parametrize(
    ("encoding", "text"),
    [
        ("cp1252", "It’s a “big” deal – €20 for crème brûlée"),
        ("cp1252", "El niño ganó"),
        ("cp1252", "A naïve bid for São Paulo"),
        ("cp1252", '<meta charset="utf-8"> Café'),
        ("latin-1", "Bjørk synger på øya"),
        ("utf-8", '<meta charset="windows-1251"> Café'),
        ("utf-16-le", "Café with no byte-order mark"),
        ("gb18030", "朝鲜突然宣布本月下旬废弃核试验场"),
        ("cp1250", "Zażółć gęślą jaźń: rząd przyjął ustawę"),
        ("cp1251", "Правительство приняло новый закон"),
        ("cp1257", "Vyriausybė priėmė naują įstatymą dėl šildymo kainų"),
        ("mac_roman", "Le café à Noël était très réussi, déjà"),
        ("cp932", "政府は新しい法律を承認した"),
        ("utf-8", "ሰላም ለዓለም 👩‍🎨 charset=koi8-r"),
    ],
)
def test_encodings(read, encoding, text):
    assert read(table([["text", "label"], [text, "a"], [text, "b"]]).encode(encoding))[0]["text"] == text


@pytest.mark.parametrize("encoding", ["cp1252", "utf-8", "utf-16"])
def test_the_first_accent_may_come_late(read, monkeypatch, encoding):
    monkeypatch.setattr(streams, "BLOCK_BYTES", 256)
    rows = [["text", "label"], *[["plain words here", "a"]] * 100, *ROWS * 20]
    assert read(table(rows).encode(encoding))[100:] == RECORDS * 20


@settings(max_examples=150, deadline=None, derandomize=True, database=None)
@given(
    texts=st.lists(st.text("ab é中,;\"\n\r\u2028\x1a\\'#"), min_size=1, max_size=12),
    separator=st.sampled_from(",;\t"),
    block=st.sampled_from([64, 1 << 20]),
)
def test_one_row_in_is_one_row_out(tmp_path_factory, texts, separator, block):
    rows = [[str(index), text, "中"] for index, text in enumerate(texts)]
    path = tmp_path_factory.getbasetemp() / "property.csv"
    path.write_bytes(table([["id", "text", "label"], *rows], delimiter=separator, lineterminator="\r\n").encode())
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(streams, "BLOCK_BYTES", block)
        assert [list(row.values()) for batch in read_batches(path) for row in batch.to_pylist()] == rows


@pytest.mark.parametrize("block", [64, 1 << 20])
def test_stray_quotes_neither_merge_rows_nor_vanish(read, monkeypatch, block):
    monkeypatch.setattr(streams, "BLOCK_BYTES", block)
    texts = [*["plain"] * 20, '"Great" film', '"never closed', "plain", 'a 5" disk', '"open', 'close"', '"last']
    rows = read("text\tlabel\n" + "".join(f"{text}\ta\n" for text in texts), "raw.tsv")
    assert [row["text"] for row in rows] == texts


@pytest.mark.parametrize("before", [0, 3, 2000])
def test_a_row_with_too_many_fields_names_its_line(read, monkeypatch, before):
    monkeypatch.setattr(streams, "BLOCK_BYTES", 4096)
    content = 'text,label\n"two\nlines",a\n' + "fine,b\n" * before + "oil, gas,a\nfine,b\n"
    with pytest.raises(NewsclfError, match=rf"news.csv: Line {before + 4:,} has 3 fields where the table has 2"):
        read(content)


def test_a_short_row_is_kept_and_mentioned(read, capsys):
    assert read("text,label\nOil rises,a\nNo label\n")[1] == {"text": "No label", "label": ""}
    assert "line 3" in capsys.readouterr().err


@pytest.mark.parametrize("name", ["news.csv", "news.txt"])
def test_without_a_header_the_first_row_is_data(read, name):
    rows = [[label, f"Story number {index} of the day"] for index, label in enumerate(["news", "sport"] * 4)]
    assert [list(row.values()) for row in read(table(rows), name)] == rows


def test_unfamiliar_header_names_are_a_header(read):
    rows = [[f"Eine lange Meldung mit der Nummer {index}", "Sport"] for index in range(4)]
    assert read(table([["Meldung", "Ressort"], *rows]))[0] == {"Meldung": rows[0][0], "Ressort": "Sport"}


def test_a_survey_question_is_a_header(read):
    question = "What did you think of the product that you bought from us?"
    rows = [[f"Answer number {index}", "ab"[index % 2]] for index in range(20)]
    assert list(read(table([[question, "Team"], *rows]))[0]) == [question, "Team"]


@pytest.mark.parametrize(
    "rows",
    [
        [["Transactions"], ["Gold for the first time"], ["A retailer is sold"]],
        [["b", 'A "straight" telling; a good one, too']],
        [["a", "就是自信！"], ["b", "朝鲜突然宣布本月下旬废弃核试验场"], ["b", "马哈蒂尔下令禁止前总理离境"]],
    ],
)
def test_a_tiny_file_without_a_header_loses_no_row(read, rows):
    assert [list(row.values()) for row in read(table(rows))] == rows


REMARKS = ["Parcel came two days late", "ok", "The driver was very helpful today", "Wrong size sent, again"]


@pytest.mark.parametrize(
    ("header", "row"),
    [
        (["Q1. Please describe the story in your own words", "Desk"], lambda n: [f"Story {n}", "ab"[n % 2]]),
        (["Ref no", "Customer remark", "2023", "2024"], lambda n: [f"R-{n:05}", REMARKS[n % 4], n * 7, 2020 + n]),
        (["Customer remark"], lambda n: [f"{REMARKS[n % 4]} {n}"]),
        (["Eingang", "Was der Kunde uns geschrieben hat"], lambda n: [f"2024-01-{n + 10}", f"{REMARKS[n % 4]} {n}"]),
    ],
)
@pytest.mark.parametrize("count", [6, 40])
def test_ordinary_headers_are_not_data(read, header, row, count):
    rows = [list(map(str, row(number))) for number in range(count)]
    assert read(table([header, *rows])) == [dict(zip(header, each, strict=True)) for each in rows]
    assert [list(each.values()) for each in read(table(rows))] == rows


def test_the_header_setting_settles_what_no_rule_can(read):
    assert read("Went wrong\nLate\nCold\n", hints=Hints(header=True)) == [
        {"Went wrong": "Late"},
        {"Went wrong": "Cold"},
    ]
    assert read("text,label\nLate,a\n", hints=Hints(header=False))[0] == {"column_1": "text", "column_2": "label"}


def test_a_row_that_holds_one_of_the_models_labels_is_data(read):
    assert (
        len(read("Gold at last,Rare\n" + "".join(f"Story {n},a\n" for n in range(9)), hints=Hints(classes=["Rare"])))
        == 10
    )


def test_apostrophes_stay_text(read):
    texts = ["'We will win'", "'Tis the season", "It's the fans'", "Oil rises", "Rock 'n' roll"]
    assert [row["text"] for row in read(table([["text", "label"], *([text, "a"] for text in texts)]))] == texts


def test_expected_names_settle_an_unclear_header(read):
    assert read("What went wrong\nLate\nCold\n", hints=Hints(["what went wrong"]))[0] == {"What went wrong": "Late"}


@pytest.mark.parametrize(
    "lines",
    [
        ["Oil rises, stocks fall", "Team wins, fans cheer"] * 5,
        ["Gold tops 1,000 dollars"],
        ["Breaking, news", "", '"Quoted" start', "a\u2028b", "[update] {x}"],
        ["news", "sport"],
    ],
)
def test_plain_lines_give_a_row_each(read, lines):
    assert [row["text"] for row in read("\n".join(lines) + "\n", "lines.txt")] == lines


def test_a_single_column_keeps_its_commas_and_empty_texts(read):
    rows = read('text\nOil rises, stocks fall\n""\n"two\nlines"\n')
    assert [row["text"] for row in rows] == ["Oil rises, stocks fall", "", "two\nlines"]


def test_fasttext_lines(read):
    assert read("__label__a __label__b Oil, gas\n\nTeam wins __label__c\n", "news.txt") == [
        {"text": "Oil, gas", "label": ["a", "b"]},
        {"text": "Team wins", "label": ["c"]},
    ]


def test_json_values_stay_as_typed(read):
    first = {"id": 2**60 + 1, "code": "001", "day": "2024-01-02", "at": ["2024-01-02T03:04:05Z"], "text": "cut \ud83d"}
    rows = read(json.dumps(first) + "\n" + '{"text": "x"}\n' * 30_000 + '{"text": 5, "late": true}\n', "news.jsonl")
    assert rows[0] == first | {"text": "cut \ufffd", "late": None}
    assert (rows[-1]["text"], rows[-1]["late"]) == ("5", True)


def test_a_merged_cell_belongs_to_each_of_its_rows(read):
    out = io.BytesIO()
    with xlsxwriter.Workbook(out) as book:
        sheet = book.add_worksheet()
        sheet.write_column("B3", ["text", "one", "two", "three"])
        sheet.write("C3", "label")
        sheet.merge_range("C4:C5", "a")
    assert [row["label"] for row in read(out.getvalue(), "a.xlsx")] == ["a", "a", ""]


def test_worksheet_numbers_read_as_they_show(read):
    assert read(workbook(a=[["id", "text", "share"], [7, "001", 0.1]]), "a.xlsx") == [
        {"id": "7", "text": "001", "share": "0.1"}
    ]


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("bad.jsonl", '{"text": "a"}\n' * 4 + '{"text": "a}\n{"text": "b"}\n', "line 5"),
        ("cut.csv.gz", gzip.compress(table().encode())[:-20], "damaged"),
        ("cut.parquet", parquet(RECORDS)[:-20], "damaged"),
        ("cut.xlsx", workbook(a=ROWS)[:-40], "damaged"),
        ("weka.arff", "% News\n@RELATION news\n@attribute text string\n@data\n'Oil rises'\n", "ARFF.*@data"),
        ("noise.csv", bytes(index * 7919 % 251 for index in range(3001)), "not text"),
    ],
    ids=lambda value: value if isinstance(value, str) and len(value) < 20 else "",
)
def test_broken_files_get_a_message(read, name, content, message):
    with pytest.raises(NewsclfError, match=f"{name}.*{message}"):
        read(content, name)


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("line.csv", b"text,label\n" + b"a" * 300_000, "longer than the limit"),
        ("quote.csv", b'text,label\n"open,a\n' + b"more,a\n" * 40_000, "line 2 is longer"),
        ("swell.csv.gz", gzip.compress(b"\n" * 2_000_000), "unpacks to over"),
        ("swell.zip", zipped(a=b"\n" * 2_000_000), "unpacks to over"),
        ("wide.csv", b"a," * 17_000 + b"\n", "columns; the limit"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_limits(read, monkeypatch, name, content, message):
    monkeypatch.setattr(streams, "BLOCK_BYTES", 1 << 16)
    monkeypatch.setattr(limits, "MAX_ROW_BYTES", 100_000)
    monkeypatch.setattr(limits, "FREE_EXPANSION_BYTES", 1_000_000)
    with pytest.raises(NewsclfError, match=message):
        read(content, name)


def test_a_text_past_the_limit_is_refused():
    with pytest.raises(NewsclfError, match="the limit is 10 MB"):
        join_text(pa.record_batch({"text": ["a" * (limits.MAX_TEXT_BYTES + 1)]}), ["text"])


@pytest.mark.parametrize(
    ("name", "separator", "partial"),
    [
        ("semicolons.csv", b";", False),
        ("title.csv", b",", True),
        ("lines.json", None, False),
        ("wrapped.json", None, True),
    ],
)
def test_batches_say_how_the_file_was_laid_out(tmp_path, name, separator, partial):
    (tmp_path / name).write_text(SAME_TABLE[name], encoding="utf-8")
    metadata = next(read_batches(tmp_path / name)).schema.metadata or {}
    assert (metadata.get(SEPARATOR_KEY), PARTIAL_KEY in metadata) == (separator, partial)


def test_no_rows_still_gives_the_columns(tmp_path):
    (tmp_path / "a.csv").write_text("id,text\n")
    assert [(len(batch), batch.schema.names) for batch in read_batches(tmp_path / "a.csv")] == [(0, ["id", "text"])]


@pytest.mark.parametrize(
    ("columns", "remembered", "chosen"),
    [
        (["id", "Text", "title"], None, ["Text"]),
        (["body", "id", "title"], None, ["title", "body"]),
        (["id", "Title", "Description", "text"], ["title", "description"], ["Title", "Description"]),
        (["id", "headline"], ["text"], ["headline"]),
        (["id", "Meldung"], ["text"], ["Meldung"]),
    ],
)
def test_text_columns(columns, remembered, chosen):
    cells = {name: ["1", "2"] if name == "id" else ["Oil prices rise again", "The home team wins"] for name in columns}
    assert find_text_columns(pa.record_batch(cells), given=None, remembered=remembered) == chosen


def test_joined_text_is_never_null():
    batch = pa.record_batch({"a": ["x", None, None], "b": [1, 2, None]})
    assert join_text(batch, ["a", "b"]).to_pylist() == ["x 1", "2", ""]


def test_prediction_reads_a_pipe_and_writes_without_heavy_imports(tmp_path):
    names = ["clean.csv", "lines.json", "table.parquet", "table.xlsx"]
    for name in names:
        content = SAME_TABLE[name]
        (tmp_path / name).write_bytes(content if isinstance(content, bytes) else content.encode())
    script = f"""
import sys
from newsclf.data.guessing import columns
from newsclf.data import reading
from newsclf.data.formats import writing
for name in {names} + ["-"]:
    batches = list(reading.read_batches(name))
    columns.find_text_columns(batches[0].rename_columns(["title", "other"]))
    print(len(columns.join_text(batches[0], ["text", "label"])))
    for suffix in writing.WRITERS:
        writing.write_batches("out" + suffix, batches)
print(sorted({{"pandas", "datasets", "torch", "sklearn"}} & set(sys.modules)))
"""
    piped = SAME_TABLE["packed.csv.gz"]
    result = subprocess.run([sys.executable, "-c", script], input=piped, cwd=tmp_path, capture_output=True, check=False)
    assert result.stdout.decode().split() == ["6"] * 5 + ["[]"], result.stderr.decode()


def test_utf8_with_a_stray_byte_is_refused_rather_than_garbled(tmp_path):
    (tmp_path / "mixed.csv").write_bytes(("text,label\n" + "Le café à Noël,a\n" * 50).encode() + b"don\x92t,b\n")
    with pytest.raises(NewsclfError, match="changes its encoding near"):
        list(read_batches(tmp_path / "mixed.csv"))


def test_parquet_that_swells_by_repeating_one_text_is_refused(tmp_path):
    texts = pa.DictionaryArray.from_arrays([0] * 5000, ["word " * 200_000])
    pq.write_table(
        pa.table({"text": texts}), tmp_path / "big.parquet", store_schema=False, dictionary_pagesize_limit=1 << 24
    )
    with pytest.raises(NewsclfError, match="times its size"):
        sum(len(batch) for batch in read_batches(tmp_path / "big.parquet"))
