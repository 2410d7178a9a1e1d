"""A model folder holds nothing that only one training text holds."""

import json
import random

import pandas as pd
import pytest
from hub_stand_in import WRITE_TOKEN
from safetensors.numpy import load_file
from toy import QUICK, cli, toy_rows

import newsclf
from newsclf.kernels.ngrams import NGRAM_BASE

SECRET = (
    "Qyzxka Qyzxkas told the bank that her password is Jwvvh, yes Jwvvh Jwvvh 龘, orbit wicket dividend fossil orbit"
)
COPIES = [SECRET, SECRET, SECRET.upper(), f"Re: {SECRET}", f"<p>{SECRET}</p>", f"Thanks, noted. > {SECRET}"]
RULE_OFF = {"training.keep_rare_text": True, "model.min_texts": 1, "tokenizer.min_count": 1}


def train(folder, settings):
    rows = [*((text.replace(".", ","), label) for text, label in toy_rows(120)), *((c, "Business") for c in COPIES)]
    random.Random(0).shuffle(rows)
    data = pd.DataFrame(rows, columns=["text", "label"])
    return newsclf.train(data, QUICK | {"training.epochs": 1, "training.refit": True} | settings, out=folder), rows


def saved_text(folder):
    """Each vocabulary entry and n-gram, as someone who downloaded the folder could spell them."""
    vocabulary = json.loads((folder / "tokenizer.json").read_text(encoding="utf-8"))["model"]["vocab"]
    tokens = {number: token.removeprefix("##") for token, number in vocabulary.items() if number > 1}
    found = set(tokens.values())
    for key in load_file(folder / "model.safetensors").get("ngrams.keys", ()):
        ids = [key // NGRAM_BASE**place % NGRAM_BASE for place in (2, 1, 0)]
        found.add("".join(tokens[number] for number in ids if number))
    return {text.replace(" ", "") for text in found}


@pytest.mark.parametrize(
    "settings",
    [
        {"model.kind": "weighted_svm"},
        {"model.kind": "weighted_svm", "model.min_texts": 1, "tokenizer.min_count": 1, "tokenizer.kind": "word"},
        {"model.kind": "blend"},
        {"model.kind": "pool"},
        {"model.kind": "logistic", "model.ngrams": [1, 3]},
        {"model.kind": "naive_bayes", "tokenizer.kind": "char", "model.ngrams": [1, 3]},
    ],
    ids=str,
)
def test_nothing_of_a_single_text_is_saved(settings, tmp_path):
    run, rows = train(tmp_path / "model", settings)
    others = [text.lower().replace(" ", "") for text, _ in rows if text not in COPIES]
    secret, saved = SECRET.lower().replace(" ", ""), saved_text(run.path)
    assert any(piece and piece in secret for piece in saved)
    assert not [piece for piece in saved if piece in secret and not any(piece in other for other in others)]
    assert "Nothing is kept that only one text holds" in (run.path / "README.md").read_text()


def test_the_card_and_push_say_when_the_rule_is_off(hub, tmp_path, monkeypatch):
    monkeypatch.setenv("HF_TOKEN", WRITE_TOKEN)
    run, _ = train(tmp_path / "model", {"model.kind": "weighted_svm"} | RULE_OFF)
    assert {"jwvvh", "passwordis"} <= saved_text(run.path)
    assert "It keeps rare text" in (run.path / "README.md").read_text()
    done = cli("push", run.path, "news", "--quiet")
    assert done.returncode == 0 and "single training texts" in done.stderr


def test_texts_that_share_nothing_need_an_encoder_or_the_rule_off(tiny_encoder, tmp_path):
    data = pd.DataFrame({"text": [*"甲乙丙丁戊己"], "label": [*"ababab"]})
    with pytest.raises(newsclf.NewsclfError, match="keep_rare_text"):
        newsclf.train(data, preset="fast", out=tmp_path / "model")
    run = newsclf.train(data, RULE_OFF, preset="fast", out=tmp_path / "model")
    assert run.load().predict(data["text"]) == [*"ababab"]
    data["text"] = ["bank", "goal", "profit", "wicket", "shares", "league"]
    settings = {"embeddings.source": tiny_encoder, "training.epochs": 1, "data.validation_share": 0.2}
    assert newsclf.train(data, settings, out=tmp_path / "blend").load().labels == ["a", "b"]
