import json

import numpy as np
import pandas as pd
import pytest
from toy import QUICK, cli, toy_rows, write_csv

import newsclf

OTHER = [f"Access denied. Please enable cookies, error {number}." for number in range(100)]


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    data = pd.DataFrame(toy_rows(3000), columns=["text", "label"])
    return newsclf.train(data, QUICK, preset="fast", out=tmp_path_factory.mktemp("feed") / "model").path


def like(count, seed=1):
    return [text for text, _ in toy_rows(count, seed)]


@pytest.mark.parametrize("count", [1, 20, 500, 40_000])
def test_like_text_is_quiet_however_many_rows(model, count):
    found = newsclf.drift(model, {"text": like(count)})
    assert (found.drifted, found.metrics["rows"], found.path) == (False, count, None)
    assert len(found.examples) <= 1000


def test_other_text_raises_it_and_names_its_words(model, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    rows = [("2024-01-05", text) for text in like(400)] + [("Thu, 01 Feb 2024 09:30:00 GMT", text) for text in OTHER]
    feed = write_csv(tmp_path / "feed.csv", [*rows, ("", like(1)[0]), ("2024-03-01", " ")], ("date", "text"))
    done = cli("drift", model, feed, "--by", "date", "--json")
    found = json.loads(done.stdout)
    assert (done.returncode, found["drifted"], found["rows"], found["blank_rows"]) == (1, True, 501, 1)
    texts = [text for _, text in rows] + like(1)
    assert found["novel_share"] == (newsclf.load(model).novelty(texts) > 0.95).mean()
    assert {name: row["drifted"] for name, row in found["by"].items()} == {
        "(blank)": False,
        "2024-01": False,
        "2024-02": True,
    }
    assert {row["word"] for row in found["new_words"]} == {"access", "denied", "please", "enable", "cookies", "error"}
    assert not (tmp_path / "runs").exists()
    assert cli("drift", model, write_csv(tmp_path / "like.csv", toy_rows(300, 2))).returncode == 0
    assert (tmp_path / "runs/like.drift.html").is_file()


def test_the_verdict_names_a_group_that_has_drifted_when_the_whole_has_not(model):
    texts = [*like(2000), *["Access denied, please enable cookies"] * 60]
    found = newsclf.drift(model, {"text": texts, "day": ["Monday"] * 2000 + ["Tuesday"] * 60}, by="day")
    assert not found.drifted and found.verdict.endswith("but there is in 'Tuesday'.")


def test_a_changed_mix_of_classes_raises_it(model):
    found = newsclf.drift(model, {"text": [text for text, label in toy_rows(600, 3) if label != "Science"]})
    assert found.metrics["signs"] == ["classes"]
    assert found.metrics["mix_change"] == pytest.approx(1 / 3, abs=0.01)
    assert found.moved_classes(1) == ["Science"]


def test_thousands_of_sparse_classes_are_no_alarm(model):
    from dataclasses import replace

    from newsclf.evaluation.shifts import shift_figures

    rng, usual = np.random.default_rng(0), newsclf.load(model).novelty_table
    for rows in (50, 450, 10**9):
        validation, feed = rng.multinomial([450, rows], np.full(2000, 1 / 2000))
        assert not shift_figures(replace(usual, class_counts=validation), rows, rows // 20, 1, feed)["drifted"]


def test_the_page_keeps_text_as_text(trained, tmp_path):
    markup = "<img src=x onerror=alert(1)>"
    data = {"text": [f"{markup} {text}" for text in OTHER], "source": [markup] * len(OTHER)}
    found = newsclf.drift(trained("weighted_svm", True), data, by="source", output=tmp_path / "page.html")
    page = found.path.read_text(encoding="utf-8")
    assert "Drifted: more texts" in page and "&lt;img src=x" in page and markup not in page


def test_bad_input_is_an_error_and_no_verdict(model, toy_csv, tmp_path):
    (tmp_path / "page.html").write_text("mine")
    many = write_csv(tmp_path / "many.csv", enumerate(like(1001)), ("id", "text"))
    for arguments, message in [
        ([write_csv(tmp_path / "empty.csv", [])], "no text"),
        ([toy_csv, "--by", "month"], "no column 'month'"),
        ([many, "--by", "id"], "over 1,000 values"),
        ([toy_csv, "--output", tmp_path / "page.html"], "exists already"),
        ([toy_csv, "--output", toy_csv, "--overwrite"], "End it with .html"),
    ]:
        done = cli("drift", model, *arguments, "--json")
        assert done.returncode == 2 and message in done.stderr
