"""`newsclf.predict`: its results, and the files that it writes and replaces."""

import codecs
import json
import os
import tracemalloc
import zipfile
from dataclasses import replace

import numpy as np
import openpyxl
import pandas as pd
import pyarrow as pa
import pytest
from toy import EXAMPLES, cli, python, write_csv

import newsclf
from newsclf.data.formats.writing import write_batches
from newsclf.inference import batching

TEXTS = list(EXAMPLES.values())


@pytest.fixture
def model(trained):
    return trained("weighted_svm")


@pytest.fixture
def inbox(tmp_path):
    return write_csv(tmp_path / "inbox.csv", enumerate([TEXTS[0], "", TEXTS[2], " \u3000"]), ["id", "text"])


@pytest.mark.parametrize("multi_label", [False, True])
@pytest.mark.parametrize("options", [{}, {"top_k": 2}, {"threshold": 0.2}])
def test_every_form_agrees_however_the_texts_are_divided(trained, monkeypatch, multi_label, options):
    classifier, texts = newsclf.load(trained("weighted_svm", multi_label)), [*TEXTS, " ".join(TEXTS), "zzz"]
    whole = newsclf.predict(classifier, texts, **options)
    monkeypatch.setattr(batching, "BLOCK_SCORES", 3)
    divided = newsclf.predict(classifier, pa.array(texts), **options)
    assert divided.records() == whole.records() and divided.to_arrow() == whole.to_arrow()
    labels = [record["labels" if multi_label else "label"] for record in whole]
    assert labels == whole.to_arrow()["predicted_label"].to_pylist() and whole[-1] == whole.records()[4]
    assert "top_k" in options or labels == classifier.predict(texts, **options)


def test_no_texts_and_missing_ones(model):
    classifier = newsclf.load(model)
    empty = newsclf.predict(classifier, [])
    assert (empty.records(), empty.to_arrow().num_rows, repr(empty)) == ([], 0, "Predictions(0 texts: )")
    assert [each.shape for each in classifier.raw_scores([])] == [(0, 3), (0,)]
    assert classifier.predict([pd.NA, TEXTS[2]]) == classifier.predict(["", TEXTS[2]])


def test_memory_does_not_grow_with_rows_times_classes(tmp_path, monkeypatch):
    rows = [(f"w{label} and v{label} {ending}", f"class {label}") for label in range(200) for ending in "abcd"]
    run = newsclf.train(write_csv(tmp_path / "a.csv", rows), {"model.kind": "naive_bayes"}, out=tmp_path / "model")
    classifier, texts = run.load(), ["w7 v7"] * 20_000
    data = write_csv(tmp_path / "b.csv", zip(texts), ["text"])
    monkeypatch.setattr(batching, "BLOCK_SCORES", 20_000)
    monkeypatch.setenv("OMP_NUM_THREADS", "1")
    newsclf.predict(classifier, input=tmp_path / "a.csv")  # imports
    tracemalloc.start()
    try:
        assert classifier.predict(texts) == ["class 7"] * 20_000
        assert newsclf.predict(classifier, input=data).counts()["class 7"] == 20_000
        assert tracemalloc.get_traced_memory()[1] < 20_000 * 200 * 4 * 0.6  # of all the probabilities
    finally:
        tracemalloc.stop()


def test_a_notebook_shows_texts_as_text(model):
    page = newsclf.predict(model, ["<b>goal</b> cricket"] * 30)._repr_html_()
    assert page.count("&lt;b&gt;goal") == page.count("Sports") == 10 and "<b>" not in page


def test_an_extra_number_reaches_every_form(model):
    predictions = replace(newsclf.predict(model, TEXTS[:2]), extras={"extra": np.array([0.5, np.nan])})
    assert [record["extra"] for record in predictions] == predictions.to_arrow()["extra"].to_pylist() == [0.5, None]


def test_a_row_with_no_text_gets_no_label(trained, model, inbox):
    blank = {"label": None, "score": None, "novelty": None}
    assert [record == blank for record in newsclf.predict(model, input=inbox)] == [False, True, False, True]
    assert cli("predict", model, "--input", inbox).stdout.split("\n")[1] == "\t"
    assert newsclf.predict(trained("weighted_svm", True), input=inbox, top_k=2)[1] == {
        "labels": [],
        "scores": [],
        "novelty": None,
    }
    summary = newsclf.predict(model, input=inbox, output=inbox)
    assert (summary.counts, summary.blank) == ({"Business": 1, "Sports": 1}, 2)
    assert inbox.read_text(encoding="utf-8").splitlines()[2].replace('"', "") == "1,,,,"


def test_a_csv_keeps_its_separator(model, tmp_path):
    for name, separator, expected in [("a.csv", ";", ";"), ("b.csv", "\t", "\t"), ("c.tsv", "\t", ",")]:
        (tmp_path / name).write_text(f"id{separator}text\n1{separator}cricket goal\n")
        newsclf.predict(model, input=tmp_path / name, output=tmp_path / "out.csv", overwrite=True)
        assert (tmp_path / "out.csv").read_text().startswith(f"id{expected}text{expected}predicted_label")


def test_a_csv_is_marked_for_excel_only_if_it_is_beyond_ascii(tmp_path):
    plain, accented = pa.record_batch({"text": ["a" * 1000] * 5000}), pa.record_batch({"text": ["café 中文"]})
    write_batches(tmp_path / "plain.csv", [plain])
    write_batches(tmp_path / "late.csv", [plain, accented, accented])
    expected = codecs.BOM_UTF8 + (tmp_path / "plain.csv").read_bytes() + '"café 中文"\n'.encode() * 2
    assert (tmp_path / "late.csv").read_bytes() == expected and expected[3:9] == b'"text"'


@pytest.mark.parametrize(
    ("name", "content"),
    [("a.csv", "My stories\n\nid,text\n1,goal\n"), ("a.json", json.dumps({"by": "me", "rows": [{"text": "goal"}]}))],
)
def test_an_input_with_more_than_its_table_is_not_replaced(model, tmp_path, name, content):
    (path := tmp_path / name).write_text(content)
    arguments = ["predict", model, "--input", path, "--output", path]
    assert "would lose" in cli(*arguments).stderr and path.read_text() == content
    assert cli(*arguments, "--overwrite").returncode == 0


@pytest.mark.parametrize("suffix", ["csv", "jsonl", "parquet", "xlsx", "csv.gz"])
def test_earlier_predictions_are_replaced_only_if_nothing_is_lost(model, inbox, tmp_path, suffix):
    output = tmp_path / f"out.{suffix}"
    newsclf.predict(model, input=inbox, output=output, top_k=2, threshold=1)
    for _ in range(2):
        newsclf.predict(model, input=inbox, output=output)
    table = pa.concat_batches(list(newsclf.data.reading.read_batches(output)))
    for edited, loss in [
        (table.append_column("checked", pa.array(["yes"] * 4)), "its column 'checked'"),
        (table.set_column(2, "predicted_label", pa.array(["Business", "", "Science", ""])), "row 3"),
        (pa.concat_batches([table, table]), "row 5"),
    ]:
        write_batches(output, [edited])
        before = output.read_bytes()
        with pytest.raises(newsclf.NewsclfError, match=loss):
            newsclf.predict(model, input=inbox, output=output)
        assert output.read_bytes() == before and sorted(tmp_path.iterdir()) == [inbox, output]


@pytest.mark.parametrize("suffix", ["csv", "xlsx"])
def test_a_job_rewrites_its_own_output_until_rows_would_go(model, inbox, tmp_path, suffix):
    output = tmp_path / f"out.{suffix}"
    newsclf.predict(model, input=inbox, output=output)
    newsclf.predict(model, input=inbox, output=output, threshold=1)
    assert set(next(newsclf.data.reading.read_batches(output))["predicted_label"].to_pylist()) == {""}
    inbox.write_text("id,text\n1,another day's story\n")
    with pytest.raises(newsclf.NewsclfError, match="row 1"):
        newsclf.predict(model, input=inbox, output=output)


def test_a_sheet_added_to_earlier_predictions_is_not_lost(model, tmp_path):
    newsclf.predict(model, TEXTS, output=tmp_path / "out.xlsx")
    book = openpyxl.load_workbook(tmp_path / "out.xlsx")
    book.create_sheet("Sums")["A1"] = 3
    book.save(tmp_path / "out.xlsx")
    with pytest.raises(newsclf.NewsclfError, match="its sheets"):
        newsclf.predict(model, TEXTS, output=tmp_path / "out.xlsx")


WRITING = """
import os, signal, sys
from newsclf.data.cells import string_batch
from newsclf.data.formats.writing import WRITERS, write_batches
from newsclf.errors import NewsclfError
batch = string_batch({"text": [os.urandom(50).hex() for _ in range(2000)]})
"""
KILLED = """
def batches(suffixes):
    yield from (batch, batch)
    if not suffixes:
        os.kill(os.getpid(), signal.SIGKILL)
    write_batches("out" + suffixes[0], batches(suffixes[1:]))

from newsclf.data.reading import read_batches
reading = read_batches("-")  # JSON, which is copied for DuckDB
next(reading)
unzipping = read_batches("parts.zip")
next(unzipping)
os.remove("parts.zip")
list(batches(list(WRITERS)))
"""
FULL_DISK = """
import resource
resource.setrlimit(resource.RLIMIT_FSIZE, (20_000, 20_000))
for suffix in WRITERS:
    try:
        write_batches("out" + suffix, [batch])
    except NewsclfError as error:
        print(error)
"""


@pytest.mark.skipif(os.name != "posix", reason="needs signals and resource limits")
def test_a_kill_or_a_full_disk_leaves_nothing(tmp_path):
    options = {"cwd": tmp_path, "env": {"TMPDIR": str(tmp_path)}}
    with zipfile.ZipFile(tmp_path / "parts.zip", "w") as archive:
        for name in ("1.csv", "2.csv"):
            archive.writestr(name, "id,text\n1,goal\n")
    assert python("-c", WRITING + KILLED, input='{"text": "a"}', **options).returncode == -9
    done = python("-c", WRITING + FULL_DISK, **options)
    assert (done.stdout.count("File too large"), done.stderr, list(tmp_path.iterdir())) == (7, "", [])


def test_a_file_is_written_where_no_draft_can_be_linked(model, inbox, monkeypatch):
    monkeypatch.setattr("newsclf.outputs.paths.OPEN_FILES", inbox.with_name("absent"))
    inbox.chmod(0o640)
    newsclf.predict(model, input=inbox, output=inbox)
    assert b"Sports" in inbox.read_bytes() and list(inbox.parent.iterdir()) == [inbox]
    assert inbox.stat().st_mode & 0o777 == 0o640
