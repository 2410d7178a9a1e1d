import json
import random
import shutil
import time

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from toy import EXAMPLES, FILLER, TOPICS, cli, toy_rows

import newsclf
from newsclf.inference import explanation


@pytest.fixture(scope="module")
def classifier(trained):
    return newsclf.load(trained("logistic"))


def without(text, words):
    for word in words:
        text = text[: word.start] + " " * len(word.text) + text[word.end :]
    return text


@pytest.mark.parametrize("kind", ["logistic", "cnn"])
def test_removing_the_top_words_hurts_more_than_removing_random_ones(trained, kind):
    model, rng, left = newsclf.load(trained(kind)), random.Random(0), []
    for text, _ in toy_rows(15, seed=1):
        found = model.explain(text)
        top = sorted(found.words, key=lambda word: -word.weight)[:4]
        variants = [without(text, top), without(text, rng.sample(found.words, 4))]
        left.append(model.predict_proba(variants)[:, model.labels.index(found.label)])
    after_top, after_random = np.mean(left, 0)
    assert after_top < after_random - 0.25


def test_words_that_stand_in_for_each_other_all_count(trained):
    model = newsclf.load(trained("cnn"))
    found = model.explain("cricket " * 8 + FILLER)
    assert all(word.weight > 0 for word in found.words[:8])
    assert found.top(1)[0][0] == "cricket"


@pytest.mark.parametrize("multi_label", [False, True])
def test_weights_survive_a_probability_of_exactly_one(trained, tmp_path, multi_label):
    folder = shutil.copytree(trained("logistic", multi_label), tmp_path / "sure")
    config = json.loads((folder / "config.json").read_text())
    (folder / "config.json").write_text(json.dumps(config | {"calibration": {"scale": 1e4, "shift": 0}}))
    found = newsclf.load(folder).explain(EXAMPLES["Sports"])
    assert found.score == 1
    assert all(word in TOPICS["Sports"].split() and weight > 0 for word, weight in found.top(3))


@pytest.mark.parametrize("multi_label", [False, True])
def test_signs_follow_the_label_asked_for(trained, multi_label):
    model = newsclf.load(trained("logistic", multi_label))
    for label, own, other in (("Sports", "cricket", "telescope"), ("Science", "telescope", "cricket")):
        weights = dict(model.explain("The cricket telescope", label=label).top())
        assert weights[own] > 0 > weights[other]


def test_a_lone_word_weighs_what_it_adds_to_the_prior(trained, tmp_path):
    folder = shutil.copytree(trained("logistic", True), tmp_path / "rare")
    config = json.loads((folder / "config.json").read_text())
    (folder / "config.json").write_text(json.dumps(config | {"priors": [0, 0, -12]}))
    model = newsclf.load(folder)
    before, after = model.predict_proba(["", "orbit"])[:, 2]
    assert before < after < 0.5 and model.explain("orbit", label="Sports").words[0].weight > 0


def test_words_are_whole_in_any_script(classifier):
    words = ["Don't", "1,200.5", "naïve", "हिन्दी", "ሰላም", "中", "国", "テレビ", "👩‍🚀", "<br />", "Goal"]
    text = "Don't: 1,200.5 naïve, हिन्दी ሰላም።中国テレビ👩‍🚀<br />“Goal”"
    assert [word.text for word in classifier.explain(text).words] == words


@settings(max_examples=40)
@given(st.text(st.characters(), max_size=30))
def test_any_string_gets_finite_weights_at_its_own_positions(classifier, text):
    found = classifier.explain(f"{text}\ud800 goal")
    assert found.words[-1].text == "goal"
    assert all(found.text[word.start : word.end] == word.text and np.isfinite(word.weight) for word in found.words)


@pytest.mark.parametrize("text", ["", "  ", "?!", "😀"])
def test_a_text_with_no_known_word_has_no_top_words(classifier, text):
    assert classifier.explain(text).top() == []


def test_a_long_article_is_explained_whole_and_the_same_each_time(classifier):
    text = f"{FILLER} " * 330 + EXAMPLES["Science"]
    found = classifier.explain(text, label="Science")
    assert found.complete
    assert max(found.words, key=lambda word: word.weight).text in TOPICS["Science"].split()
    assert found == classifier.explain(text, label="Science")


def test_words_past_the_models_limit_weigh_nothing(toy_csv, tmp_path):
    model = newsclf.train(toy_csv, {"model.kind": "naive_bayes", "tokenizer.max_length": 40}, out=tmp_path / "m").load()
    found = model.explain("cricket " + f"{FILLER} " * 20 + "telescope", label="Sports")
    assert found.words[0].weight > 0
    assert found.words[-1].weight == 0


def test_a_slow_model_stops_in_time_with_the_most_telling_passage(trained, monkeypatch):
    model = newsclf.load(trained("logistic"))
    score = model.raw_scores
    monkeypatch.setattr(model, "raw_scores", lambda texts: time.sleep(0.02) or score(texts))
    monkeypatch.setattr(explanation, "SECONDS", 1)
    started = time.monotonic()
    found = model.explain(f"{FILLER} " * 200 + EXAMPLES["Sports"] + f" {FILLER}" * 200, label="Sports")
    assert time.monotonic() - started < 5  # the whole text would take 20 s
    assert not found.complete
    assert max(found.words, key=lambda word: word.weight).text in TOPICS["Sports"].split()


def test_the_command(trained):
    model = trained("logistic")
    table = cli("explain", model, "[red]The cricket report", "--top", 1).stdout
    assert table.startswith("Sports\t") and "cricket" in table and "report" not in table
    result = json.loads(cli("explain", model, "The cricket", "--label", "Science", "--json").stdout)
    assert result["label"] == "Science"
    assert result["words"][1] | {"weight": 0} == {"text": "cricket", "weight": 0, "start": 4, "end": 11}
    wrong = cli("explain", model, "goal", "--label", "Sport")
    assert wrong.returncode == 2 and "Did you mean 'Sports'?" in wrong.stderr
