import re

import numpy as np
import pandas as pd
from toy import EXAMPLES, toy_rows

import newsclf
from newsclf.evaluation.confusions import confused_pairs
from newsclf.reports import plots
from newsclf.reports.confusion import render_confusion
from newsclf.reports.trials import Trial, render_search

SECTIONS = ("Classification report", "accepted unread", "Reliability", "mistakes", "Class counts", "Text lengths")


def body(folder):
    """A run's report, after the copy of Plotly in its head."""
    page = folder.with_name(f"{folder.name}.report.html").read_text(encoding="utf-8")
    head, _, rest = page.rpartition("<body>")
    assert "plotly.js" in head and not re.search(r'<(script|link|img)[^>]* (src|href)="(https?:)?//', rest)
    return rest


def test_a_networks_report_has_every_section(trained):
    page, metrics = body(trained("cnn")), newsclf.load(trained("cnn")).metrics
    assert all(section in page for section in (*SECTIONS, "Confusion matrix", "Training curves", "Vector coverage"))
    assert f"{metrics['validation']['accuracy']:.2%}" in page


def test_a_multi_label_linear_report_leaves_out_what_does_not_apply(trained):
    page = body(trained("svm", multi_label=True))
    assert all(section in page for section in (*SECTIONS, "Micro F1"))
    assert "Confusion matrix" not in page and "Training curves" not in page


def test_mistakes_come_surest_first_and_hostile_text_stays_text(tmp_path):
    hostile = "<script>alert(1)</script> {{ 7*7 }}"
    rows = [(text, hostile if label == "Science" else label) for text, label in toy_rows()]
    wrong = [("the local coach", "Business"), (f"<img src=x> {EXAMPLES['Sports']}", "Never trained")]
    pd.DataFrame([*rows[:6], *wrong], columns=["text", "label"]).to_csv(tmp_path / "test.csv", index=False)
    data = pd.DataFrame(rows, columns=["text", "label"])
    changes = {"model.kind": "logistic", "training.calibrate": False}
    page = body(newsclf.train(data, changes, out=tmp_path / "model", test=tmp_path / "test.csv").path)
    assert "2 of the 2 test rows" in page
    assert page.index("&lt;img src=x&gt;") < page.index("the local coach")
    assert "<script>alert" not in page and "<img" not in page and "{{ 7*7 }}" in page


def test_a_large_confusion_matrix_shows_its_most_confused_classes():
    names = [f"<b>{number:03}" for number in range(100)]
    counts = [[9 * (row == column) + 4 * ((row, column) == (98, 99)) for column in range(100)] for row in range(100)]
    page = render_confusion({"confusion_matrix": {"labels": names, "counts": counts}})
    columns = re.findall('<th scope="col"><span>(.*?)<', page)
    assert len(columns) == plots.MOST_CLASSES and columns[-1] == "&lt;b&gt;099"
    assert re.findall("<bdi>(.*?)<", page) == ["&lt;b&gt;098", "&lt;b&gt;099"]


def test_with_several_labels_a_confused_pair_is_one_missed_and_one_added():
    truth, given = (
        np.array([[1, 1, 0], [1, 0, 0], [0, 1, 0], [1, 1, 0]]),
        np.array([[0, 1, 1], [0, 0, 1], [1, 0, 0], [1, 0, 0]]),
    )
    assert confused_pairs(given.astype(bool), truth, "abc") == [("a", "c", 2), ("b", "a", 1)]


def test_a_chart_with_nothing_to_show_says_why():
    assert plots.curves_figure({"svm": None}).layout.annotations[0].text.startswith("No ")


def test_a_searchs_page_gives_each_accuracys_interval():
    page = render_search("toy", [Trial(1, {"model.c": 1}, [0.95], 0.1, None, {"rows": 20})], ["model.c"], "accuracy")
    assert page.count("95.00% (76.4-99.1)") == 2
