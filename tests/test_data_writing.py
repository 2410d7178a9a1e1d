"""Batches to files: the same cells, whole or not at all."""

import csv
import json
import zipfile

import pyarrow as pa
import pytest

from newsclf.data.formats.writing import write_batches
from newsclf.data.reading import read_batches
from newsclf.errors import NewsclfError

TEXTS = ["NA", 'a, "b"\tc\nd', "中文 😀", "-5", "+44 20 7946", "@name hi", "- Oil rises (Reuters)", "<r>x</r>", ""]
BATCH = pa.record_batch({"id": [f"00{index}" for index in range(len(TEXTS))], "text": TEXTS})


@pytest.mark.parametrize("suffix", ["csv", "tsv", "jsonl", "json", "parquet", "xlsx", "csv.gz", "JSONL.GZ"])
def test_what_is_written_reads_back(tmp_path, suffix):
    path = tmp_path / "new" / f"out.{suffix}"
    write_batches(path, [BATCH[:1], BATCH[1:]])
    assert pa.Table.from_batches(list(read_batches(path))).to_pylist() == BATCH.to_pylist()


def test_lists_nulls_and_nan(tmp_path):
    batch = pa.record_batch({"labels": [["a", "é"], None], "score": [0.5, float("nan")]})
    write_batches(tmp_path / "out.json", [batch])
    write_batches(tmp_path / "out.xlsx", [batch])
    assert json.loads((tmp_path / "out.json").read_bytes())[1] == {"labels": None, "score": None}
    assert next(read_batches(tmp_path / "out.xlsx")).to_pylist()[0] == {"labels": '["a", "é"]', "score": "0.5"}


def test_formulas_stay_text_in_spreadsheets(tmp_path):
    formulas = ["=1+1", '=HYPERLINK("http://example.com")', "@SUM(A1)", "-2+3+cmd|' /C calc'!A0", "{=A1}"]
    batch = pa.record_batch({"text": formulas})
    write_batches(tmp_path / "out.xlsx", [batch])
    write_batches(tmp_path / "out.csv", [batch])
    assert b"<f" not in zipfile.ZipFile(tmp_path / "out.xlsx").read("xl/worksheets/sheet1.xml")
    assert next(read_batches(tmp_path / "out.xlsx"))["text"].to_pylist() == formulas
    cells = [row[0] for row in csv.reader((tmp_path / "out.csv").read_text().splitlines())]
    assert cells[1:5] == ["'" + formula for formula in formulas[:4]]


@pytest.mark.parametrize("suffix", ["csv", "parquet", "xlsx", "json.gz"])
def test_a_failure_leaves_the_earlier_file(tmp_path, suffix):
    def interrupted():
        yield BATCH
        raise KeyboardInterrupt

    path = tmp_path / f"out.{suffix}"
    path.write_text("earlier")
    with pytest.raises(KeyboardInterrupt):
        write_batches(path, interrupted())
    assert (list(tmp_path.iterdir()), path.read_text()) == ([path], "earlier")


def test_excel_refuses_rather_than_cuts(tmp_path):
    with pytest.raises(NewsclfError, match="40,000 characters"):
        write_batches(tmp_path / "out.xlsx", [pa.record_batch({"text": ["a" * 40_000]})])
    assert not list(tmp_path.iterdir())


def test_an_unknown_extension_is_refused_before_any_work(tmp_path):
    with pytest.raises(NewsclfError, match=r"\.csv"):
        write_batches(tmp_path / "out.docx", map(pytest.fail, ["asked for a batch"]))
