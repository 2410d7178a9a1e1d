"""The weighted SVM beyond the usual data: unseen spellings, scripts without spaces, and thousands of classes."""

import random

import numpy as np
import pytest
from test_honest_figures import frame, words
from toy import torch_probabilities, toy_rows
from transformers import pipeline

import newsclf
from newsclf import NewsclfError


def agrees_with_pipeline(run, texts):
    found = pipeline("text-classification", model=str(run.path))(texts, batch_size=4)
    expected = pytest.approx(torch_probabilities(run.path, texts).max(1), abs=2e-3)
    return [row["score"] for row in found] == expected and run.load().predict_proba(texts).max(1) == expected


@pytest.mark.parametrize("letters", ["abcdefghiklmnop", "абвгдежиклмнопр", "가나다라마바사아자차카타파하고노"])
def test_a_word_is_known_by_its_spelling(letters, tmp_path):
    stems, endings, rng = words(30, 0, letters), words(2000, 1, letters), random.Random(0)

    def rows(count):  # no word comes twice
        for stem in rng.choices(range(30), k=count):
            yield f"{endings.pop()} {stems[stem]}{endings.pop()[:3]}", f"class {stem % 3}"

    train, test = frame(rows(300)), frame(rows(100))
    run = newsclf.train(train, preset="fast", out=tmp_path / "model")
    assert np.mean(run.load().predict(test["text"]) == test["label"]) > 0.9
    assert agrees_with_pipeline(run, list(test["text"][:8]))


def test_typos_keep_their_label(tmp_path):
    run = newsclf.train(frame(toy_rows()), preset="fast", out=tmp_path / "model")
    assert run.load().predict(["dividnd invstors", "telescpe laboratry", "tournment refere"]) == [
        "Business",
        "Science",
        "Sports",
    ]


def test_an_alphabet_without_spaces_is_read_in_longer_ngrams(tmp_path):
    thai = words(60, 0, "กขคงจฉชญดตถทนบปผพฟมยรลวสหอ")
    rng = random.Random(0)
    rows = [("".join(rng.choices(thai[number % 2 :: 2], k=4)), "ab"[number % 2]) for number in range(100)]
    run = newsclf.train(frame(rows), preset="fast", out=tmp_path / "model")
    assert run.load().folder.config.parts.ngrams["range"] == [1, 3]
    assert run.metrics["validation"]["accuracy"] > 0.95


@pytest.fixture(scope="module")
def many_classes():
    keywords, filler, rng = np.reshape(words(4000), (2000, 2)), words(100, seed=1), random.Random(0)

    def rows(each):
        for topic in [*range(2000)] * each:
            yield " ".join(rng.sample([*keywords[topic], *rng.choices(filler, k=6)], 8)), f"class {topic}"

    return frame(rows(5)), frame(rows(1))


def test_two_thousand_classes_keep_their_own_words(many_classes, tmp_path):
    train, test = many_classes
    run = newsclf.train(train, {"training.refit": False}, preset="fast", out=tmp_path / "model")
    assert np.mean(run.load().predict(test["text"]) == test["label"]) > 0.99
    assert (run.path / "model.safetensors").stat().st_size < 30e6
    assert agrees_with_pipeline(run, [*test["text"][:3], ""])
    assert newsclf.export(run.path, tmp_path / "onnx").largest_difference < 1e-3


def test_a_kind_that_cannot_hold_so_many_weights_says_so(many_classes, tmp_path):
    with pytest.raises(NewsclfError, match="--preset fast"):
        newsclf.train(
            many_classes[0],
            {"model.kind": "logistic", "model.ngrams": [1, 3], "model.min_texts": 1, "training.keep_rare_text": True},
            out=tmp_path / "m",
        )
