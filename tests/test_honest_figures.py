"""Figures that a user can rely on: near copies, small data, unbalanced classes and label noise."""

import random
import string

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn import metrics as reference
from toy import cli, toy_rows, write_csv
from transformers import pipeline

import newsclf
from newsclf.data.copies import group_copies

REPOSTS = {
    "reply": "Re: {}".format,
    "spaces": lambda text: text.replace(" ", "  ", 1),
    "markup": "<p>{}</p>".format,
    "byline": "{} (Staff writer)".format,
    "quoted": lambda text: f"I agree with all of this.\n> {text}",
    "edited": lambda text: f"{text.rpartition(' ')[0]} yesterday",
}


def words(count, seed=0, letters=string.ascii_lowercase):
    rng = random.Random(seed)
    return ["".join(rng.choices(letters, k=6)) for _ in range(count)]


def frame(rows):
    return pd.DataFrame(rows, columns=["text", "label"])


def stories(count, vocabulary=None, space=" "):
    rng, vocabulary = random.Random(0), vocabulary or words(2000)
    return [space.join(rng.choices(vocabulary, k=25)) for _ in range(count)]


@pytest.mark.parametrize("repost", REPOSTS.values(), ids=REPOSTS)
def test_reposts_do_not_flatter_validation(repost, tmp_path):
    rows = [(text, "ab"[number % 2]) for number, text in enumerate(stories(150))]  # nothing to learn but by heart
    run = newsclf.train(frame(rows + [(repost(t), label) for t, label in rows]), preset="fast", out=tmp_path / "m")
    assert run.metrics["validation"]["accuracy"] < 0.65


@pytest.mark.parametrize("texts", [stories(50), stories(50, [*map(chr, range(0x4E00, 0x5200))], "")], ids=["en", "zh"])
def test_near_copies_are_found_in_a_test_split_and_by_check(texts, tmp_path):
    rows = [(text, "ab"[number % 2]) for number, text in enumerate(texts)]
    test = write_csv(tmp_path / "test.csv", [*((f"Fwd: {t} ok", label) for t, label in rows[:10]), *rows[40:]])
    train = frame([*rows[:40], (f"{texts[0]} again", "b")])
    run = newsclf.train(train, test=test, preset="fast", out=tmp_path / "model")
    assert run.metrics["test"]["new_texts"]["rows"] == 10
    problems = newsclf.check(train, test=test).problems["problem"].value_counts()
    assert (problems["also in train"], problems["conflicting labels"]) == (10, 3)


def test_texts_that_fill_in_a_template_are_not_copies():
    form = "Thank you for writing to us about your order, which we have passed on to the team that deals with {}"
    few, many = (pa.array([form.format(word) for word in words(count)]) for count in (12, 200))
    assert len(set(group_copies([few], np.arange(12) % 3))) == 12
    assert len(set(group_copies([many], np.zeros(200, int)))) == 200
    assert len(set(group_copies([pa.array(["good", "not good", ":)", ":(", "", " "])]))) == 5


@given(st.lists(st.text(max_size=60), min_size=1, max_size=12))
def test_any_text_is_a_copy_of_itself(texts):
    first, second = np.split(group_copies([pa.array(texts), pa.array([f"{text} " for text in texts])]), 2)
    assert (first == second).all()


def test_small_data_is_cross_validated_and_shown_with_its_interval(tmp_path):
    done = cli("train", write_csv(tmp_path / "few.csv", toy_rows(24)), "--preset", "fast", "--out", tmp_path / "model")
    metrics = newsclf.load(tmp_path / "model").metrics
    validation = metrics["validation"]
    assert (validation["rows"], validation["folds"], sum(metrics["rows"].values())) == (24, 5, 24)
    low, high = validation["interval"]
    assert low < 0.87 and low < validation["accuracy"] <= high
    for shown in (done.stdout, *((tmp_path / name).read_text() for name in ("model/README.md", "model.report.html"))):
        assert f"{100 * low:.1f}" in shown and "ross-validation" in shown


def test_a_blend_is_mixed_and_measured_on_every_fold(tmp_path):
    settings = {"embeddings.source": "random", "embeddings.dim": 8, "training.epochs": 2}
    metrics = newsclf.train(frame(toy_rows(24)), settings, out=tmp_path / "model").metrics
    assert metrics["validation"]["rows"] == 24 and len(metrics["mix"]) == 2


def test_a_class_too_rare_to_measure_is_named(tmp_path):
    rows = [(text, "rare" if number < 3 else "common") for number, text in enumerate(stories(3003))]
    done = cli("train", write_csv(tmp_path / "data.csv", rows), "--preset", "fast", "--out", tmp_path / "model")
    assert newsclf.load(tmp_path / "model").metrics["validation"]["unmeasured"] == ["rare"]
    for shown in (done.stdout, *((tmp_path / name).read_text() for name in ("model/README.md", "model.report.html"))):
        assert "not be measured" in shown


def test_high_scores_hold_on_many_unbalanced_classes_with_wrong_labels(tmp_path):
    keywords, filler, sizes = np.reshape(words(29 * 8), (29, 8)), words(200, seed=1), 1 / np.arange(1, 30)

    def rows(count, rng):
        for topic in rng.choices(range(29), sizes, k=count):
            text = [*rng.choices(keywords[topic], k=rng.randint(0, 3)), *rng.choices(filler, k=6)]
            yield " ".join(text), f"desk {rng.randrange(29) if rng.random() < 0.1 else topic}"

    run = newsclf.train(frame(rows(5000, random.Random(0))), preset="fast", out=tmp_path / "model")
    classifier, test = run.load(), frame(rows(4000, random.Random(1)))
    scores, right = classifier.predict_proba(test["text"]).max(1), classifier.predict(test["text"]) == test["label"]
    assert (sure := scores > 0.8).mean() > 0.3
    assert scores[sure].mean() == pytest.approx(right[sure].mean(), abs=0.03)
    from_pipeline = pipeline("text-classification", model=str(run.path))(list(test["text"][:20]))
    assert [row["score"] for row in from_pipeline] == pytest.approx(scores[:20], abs=1e-3)


@pytest.mark.parametrize("multi_label", [False, True])
def test_the_metrics_are_scikit_learns(multi_label):
    rng = np.random.default_rng(0)
    true, predicted = rng.integers(2, size=(2, 200, 5)) if multi_label else rng.integers(5, size=(2, 200))
    module = newsclf.ClassificationMetrics("multilabel" if multi_label else None, keep_in_memory=True)
    found = module.compute(predictions=predicted, references=true, labels=[*"abcde"])
    assert found["accuracy"] == pytest.approx(reference.accuracy_score(true, predicted))
    for mean in ("macro", "micro"):
        assert found[f"{mean}_f1"] == pytest.approx(reference.f1_score(true, predicted, average=mean))
    precisions = [row["precision"] for row in found["per_class"].values()]
    assert precisions == pytest.approx(reference.precision_score(true, predicted, average=None))
