"""Training from class names, unlabelled text and added rows."""

import json
import random

import pandas as pd
import pytest
from toy import EXAMPLES, QUICK, TOPICS, cli, toy_rows, write_csv

import newsclf
from newsclf.data.corpus import load_corpus
from newsclf.errors import NewsclfError
from newsclf.recipe.sections import DataSpec
from newsclf.training.few_labels.sentences import SentenceEncoder


@pytest.fixture(scope="module")
def encoder(tiny_encoder, tmp_path_factory):
    """The tiny encoder, with the words of each topic near each other."""
    import torch
    from transformers import AutoModel, AutoTokenizer

    model, tokenizer = AutoModel.from_pretrained(tiny_encoder), AutoTokenizer.from_pretrained(tiny_encoder)
    for axis, words in enumerate(TOPICS.values()):
        with torch.no_grad():
            model.get_input_embeddings().weight[tokenizer.convert_tokens_to_ids(words.split()), axis] += 3
    folder = tmp_path_factory.mktemp("sentences")
    model.save_pretrained(folder)
    tokenizer.save_pretrained(folder)
    return folder


@pytest.fixture
def train(encoder, tmp_path):
    def run(source, settings=None, **options):
        settings = {"model.kind": "weighted_svm", "embeddings.sentences": encoder} | (settings or {})
        return newsclf.train(source, settings, out=tmp_path / f"model-{len([*tmp_path.iterdir()])}", **options)

    return run


@pytest.fixture
def inbox(tmp_path):
    rows = [(number, ["ann", "bob"][number % 2], text) for number, (text, _) in enumerate(toy_rows(300))]
    return write_csv(tmp_path / "inbox.csv", rows, ["id", "sender", "text"])


def accuracy(run):
    texts, labels = zip(*toy_rows(150, seed=9), strict=True)
    return (pd.Series(run.load().predict(list(texts))) == list(labels)).mean()


def partly_labelled(labelled, **options):
    rows = toy_rows(300, **options)
    return pd.DataFrame(
        [(text, label if row < labelled else None) for row, (text, label) in enumerate(rows)], columns=["text", "label"]
    )


def test_names_alone_train_a_model_that_claims_no_accuracy(inbox, encoder, tmp_path):
    names = [part for name, words in TOPICS.items() for part in ("--class", f"{name}={words}")]
    out = tmp_path / "model"
    done = cli("train", inbox, "--preset", "fast", f"embeddings.sentences={encoder}", *names, "--out", out)
    assert done.returncode == 0, done.stderr
    assert newsclf.load(out).predict(list(EXAMPLES.values())) == list(EXAMPLES)
    assert "Guessed share" in done.stdout
    assert "not calibrated" in done.stdout
    saved = (out / "metrics.json").read_text()
    assert json.loads(saved)["rows"] == {"train": 0}
    assert "accuracy" not in saved + done.stderr
    assert str(encoder) not in saved
    card = (out / "README.md").read_text()
    assert "accuracy is not known" in card
    assert "from the names of the classes alone" in card
    report = (tmp_path / "model.report.html").read_text()
    assert "Typical texts" in report
    assert "telescope" in report


def test_corrections_and_a_new_class_join_a_run_from_its_recipe(train, inbox, tmp_path):
    first = train(inbox, classes={name: TOPICS[name] for name in ("Business", "Sports")})
    assert "not measured" in repr(first)
    science = write_csv(tmp_path / "science.csv", [row for row in toy_rows(18, seed=4) if row[1] == "Science"])
    second = train(f"{first.path}.recipe.yaml", add=[science])
    assert second.metrics["rows"] == {"train": 6}
    assert second.load().predict(list(EXAMPLES.values())) == list(EXAMPLES)
    third = train(f"{second.path}.recipe.yaml", add=write_csv(tmp_path / "more.csv", toy_rows(3, seed=5)))
    assert third.metrics["rows"] == {"train": 9}


def test_names_alone_are_measured_on_a_test_split(train, inbox, toy_csv, tmp_path):
    test = write_csv(tmp_path / "test.csv", toy_rows(60, seed=7))
    run = train(inbox, QUICK | {"model.kind": "blend"}, classes=TOPICS, test=test)
    assert "validation" not in run.metrics
    assert run.metrics["test"]["accuracy"] > 0.8
    assert all("score" not in epoch for epoch in run.metrics["history"])


def test_blank_labels_are_learnt_from_and_only_labelled_rows_are_counted(train):
    run = train(partly_labelled(24))
    assert sum(run.metrics["rows"].values()) == run.metrics["validation"]["rows"] == 24
    assert run.metrics["teaching"]["unlabelled_rows"] == 276
    assert accuracy(run) > 0.9


def test_a_pool_too_large_to_embed_still_teaches_its_other_texts(train, monkeypatch):
    embedded, embed = set(), SentenceEncoder.embed
    monkeypatch.setattr(SentenceEncoder, "embed", lambda self, texts: embedded.update(texts) or embed(self, texts))
    texts = [f"{text} {'x' * 500}" for text, _ in toy_rows(6500)]
    run = train(pd.DataFrame({"text": texts}), classes=TOPICS)
    assert len(embedded) < 6000 < run.metrics["teaching"]["unlabelled_rows"]
    assert accuracy(run) > 0.9


def test_balanced_knows_the_encoders_words_from_few_rows_and_saves_no_private_one(encoder, tmp_path):
    words = {name: topic.split() for name, topic in TOPICS.items()}
    rows = [(f"{own[at]} {own[at + 1]}", name) for name, own in words.items() for at in range(3)]
    rows[0] = (f"{rows[0][0]} zbigniewa", rows[0][1])
    settings = {"embeddings.source": encoder, "embeddings.dim": 8, "training.epochs": 1}
    run = newsclf.train(pd.DataFrame(rows, columns=["text", "label"]), settings, out=tmp_path / "model")
    assert run.load().predict([" ".join(own[-2:]) for own in words.values()]) == list(words)
    assert len(run.metrics["mix"]) == 3
    assert not any(b"zbig" in path.read_bytes() for path in run.path.iterdir() if path.is_file())


def test_several_labels_to_a_text(train):
    run = train(partly_labelled(45, multi_label=True))
    assert run.load().multi_label
    assert run.metrics["validation"]["micro_f1"] > 0.8


def test_no_teacher_reads_the_rows_that_it_is_measured_on(train):
    rng = random.Random(0)
    rows = pd.DataFrame([(text, rng.choice("abc")) for text, _ in toy_rows(90, seed=2)], columns=["text", "label"])
    run = train(rows, unlabelled=[" ".join(rng.sample(words, len(words))) for words in [*rows.text.str.split()] * 8])
    assert run.metrics["teaching"]["accuracy_with_unlabelled"] < 0.55


def test_text_that_does_not_help_is_dropped(train):
    """The labels hang on words that the encoder does not know."""
    rng = random.Random(0)
    rows = [(f"{text} {(mark := rng.choice(['zork', 'plugh']))}", mark) for text, _ in toy_rows(700)]
    run = train(pd.DataFrame(rows[:60], columns=["text", "label"]), unlabelled=[text for text, _ in rows[60:]])
    assert "guessed_shares" not in run.metrics["teaching"]
    assert run.load().predict([text for text, _ in rows[60:]]) == [mark for _, mark in rows[60:]]
    assert "labelled rows alone" in "".join(block for block in run.blocks() if isinstance(block, str))


def test_fast_downloads_nothing_unasked(hub, inbox, toy_csv, tmp_path):
    run = newsclf.train(partly_labelled(90), preset="fast", out=tmp_path / "blank")
    assert "teaching" not in run.metrics
    for source, options in ((inbox, {"classes": TOPICS}), (toy_csv, {"unlabelled": inbox})):
        with pytest.raises(NewsclfError, match="sentences=auto"):
            newsclf.train(source, preset="fast", out=tmp_path / "model", **options)


def test_a_class_without_rows_needs_enough_unlabelled_text(train, toy_csv, inbox):
    with pytest.raises(NewsclfError, match="classes has 'Arts'"):
        train(toy_csv, classes=["Sports", "Arts"])
    with pytest.raises(NewsclfError, match="only 5 other texts"):
        train(partly_labelled(295), classes=["Sports", "Arts"])
    with pytest.raises(NewsclfError, match="only one class"):
        train(inbox, classes=["Sports"])


def test_a_class_may_be_called_like_the_text_column():
    texts = pd.DataFrame({"text": [text for text, _ in toy_rows(30)]})
    corpus = load_corpus(DataSpec(classes=["text", "call"]), 0, texts, few_labels=True)
    assert (corpus.schema.labels, len(corpus.unlabelled)) == (["text", "call"], 30)


def test_the_last_added_label_wins_and_is_trained_on(toy_csv, tmp_path):
    rows = toy_rows()
    first = write_csv(tmp_path / "a.csv", [(text, "Other") for text, _ in rows[:30]])
    second = write_csv(tmp_path / "b.csv", [(rows[0][0], "Science"), (f" {rows[0][0]}", "sports")])
    splits = load_corpus(DataSpec(source=str(toy_csv), add=[str(first), str(second)]), 0).splits
    assert sum(map(len, splits.values())) == len(rows)
    found = dict(zip(map(str.strip, splits["train"].texts.to_pylist()), splits["train"].row_labels(), strict=True))
    assert [found[text] for text, _ in rows[:30]] == ["Sports"] + ["Other"] * 29


def test_a_transformer_classifies_from_few_rows_before_any_fine_tuning(encoder, tmp_path):
    from transformers import pipeline

    settings = {"embeddings.source": encoder, "training.learning_rate": 1e-9, "data.validation_share": 0.2}
    rows = pd.DataFrame(toy_rows(15), columns=["text", "label"])
    run = newsclf.train(rows, settings, preset="accurate", out=tmp_path / "model")
    assert accuracy(run) > 0.95
    texts = [*EXAMPLES.values(), "cricket goal"]
    stock = pipeline("text-classification", model=str(run.path))(texts, batch_size=4)
    assert [found["score"] for found in stock] == pytest.approx(run.load().predict_proba(texts).max(1), abs=0.02)


@pytest.mark.parametrize("multi_label", [False, True])
def test_a_transformer_needs_no_steps_for_its_head_where_classes_have_hundreds_of_rows(multi_label, encoder, tmp_path):
    settings = {"embeddings.source": encoder, "training.refit": False, "training.max_steps": 1}
    rows = pd.DataFrame(toy_rows(1500, multi_label=multi_label), columns=["text", "label"])
    run = newsclf.train(rows, settings, preset="accurate", out=tmp_path / "model")
    assert run.metrics["validation"]["micro_f1"] > 0.95


def test_drift_expects_the_mix_of_the_unlabelled_text_and_not_of_the_rows_picked_for_labelling(train):
    def mostly_sports(count, seed):
        return [text for row, (text, label) in enumerate(toy_rows(count, seed)) if label == "Sports" or row % 10 == 0]

    run = train(pd.DataFrame(toy_rows(150), columns=["text", "label"]), unlabelled=mostly_sports(1500, 1))
    assert "classes" not in newsclf.drift(run.path, {"text": mostly_sports(3000, 2)}).metrics["signs"]
    others = [text for text, label in toy_rows(1500, 2) if label != "Sports"]
    assert "classes" in newsclf.drift(run.path, {"text": others}).metrics["signs"]
