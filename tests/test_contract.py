"""What every kind of model must do."""

import json
import pickle

import numpy as np
import pytest
import torch
from toy import EXAMPLES, python, torch_probabilities, toy_rows
from transformers import AutoModelForSequenceClassification, AutoTokenizer, pipeline

import newsclf
from newsclf.recipe.kinds import KINDS

FORESTS = ("random_forest", "xgboost")
TORCH_KINDS = [kind for kind in KINDS if kind not in FORESTS]
every_kind = pytest.mark.parametrize("kind", KINDS)
torch_kinds = pytest.mark.parametrize("kind", TORCH_KINDS)
UNSEEN = toy_rows(60, seed=1)
SILENT = ["", "   ", "a", "😀😀", "ЖЖЖ ЩЩЩ", "\x00", "\ud800", None]
LONG = " ".join(text for text, label in toy_rows(1500, seed=2) if label == "Sports")
ODD = ["", "a", "[PAD] cricket [UNK]", "<b>bank</b> #39;s café", "goal " * 1000, LONG, LONG * 5]


@every_kind
def test_learns_the_toy_set(trained, kind):
    texts, labels = zip(*UNSEEN, strict=True)
    classifier = newsclf.load(trained(kind))
    assert classifier.kind == kind
    assert np.mean(np.array(classifier.predict(texts)) == labels) >= 0.93


@every_kind
def test_learns_several_labels_a_text(trained, kind):
    texts, labels = zip(*toy_rows(60, seed=1, multi_label=True), strict=True)
    predicted = newsclf.load(trained(kind, multi_label=True)).predict(texts)
    assert np.mean([sorted(found) == wanted for found, wanted in zip(predicted, labels, strict=True)]) >= 0.75


@every_kind
def test_a_text_that_says_nothing_gets_about_the_priors(trained, kind):
    probabilities = newsclf.load(trained(kind)).predict_proba(SILENT)
    assert probabilities[0] == pytest.approx([1 / 3] * 3, abs=0.01)
    assert probabilities.max() < 0.65


@every_kind
def test_very_long_texts_get_proper_probabilities(trained, kind):
    classifier = newsclf.load(trained(kind))
    probabilities = classifier.predict_proba(ODD)
    assert probabilities.min() >= 0
    assert probabilities.sum(1) == pytest.approx(1, abs=1e-5)
    assert classifier.predict(LONG) == ["Sports"]


@every_kind
def test_batch_mates_do_not_change_a_score(trained, kind):
    classifier = newsclf.load(trained(kind))
    tolerance = 0.01 if kind == "transformer" else 1e-5  # it may run in bfloat16
    alone = classifier.predict_proba(["the bank goal"])[0]
    assert classifier.predict_proba([LONG, "the bank goal", ""])[1] == pytest.approx(alone, abs=tolerance)


@every_kind
def test_a_classifier_can_be_sent_to_another_process(trained, kind):
    classifier = newsclf.load(trained(kind))
    assert pickle.loads(pickle.dumps(classifier)).predict_proba(ODD[:4]) == pytest.approx(
        classifier.predict_proba(ODD[:4])
    )


@torch_kinds
@pytest.mark.parametrize("side", ["left", "right"])
def test_the_torch_model_ignores_padding(trained, kind, side):
    if (kind, side) == ("transformer", "left"):
        pytest.skip("BERT's positions count from the left")
    model = AutoModelForSequenceClassification.from_pretrained(trained(kind))
    tokenizer = AutoTokenizer.from_pretrained(trained(kind), padding_side=side)
    texts = ["the bank goal", LONG[:250], ""]
    with torch.no_grad():
        together = model(**tokenizer(texts, padding=True, return_tensors="pt")).logits.softmax(1)
        alone = torch.cat([model(**tokenizer([text], return_tensors="pt")).logits.softmax(1) for text in texts])
    torch.testing.assert_close(together, alone, atol=1e-5, rtol=0)


@torch_kinds
@pytest.mark.parametrize("multi_label", [False, True])
def test_torch_and_pipeline_give_the_same_probabilities(trained, kind, multi_label):
    folder = trained(kind, multi_label)
    classifier, texts = newsclf.load(folder), [*ODD[: 4 if multi_label else None], *EXAMPLES.values()]
    if kind == "transformer":  # stock code has no rule for texts that say nothing
        texts = texts[2:]
    results = pipeline("text-classification", model=str(folder), top_k=None, truncation=kind == "transformer")(texts)
    scores = [
        [{row["label"]: row["score"] for row in result}[label] for label in classifier.labels] for result in results
    ]
    assert np.array(scores) == pytest.approx(classifier.predict_proba(texts), abs=0.01)
    expected = torch_probabilities(folder, texts, truncation=kind == "transformer")
    assert np.array(scores) == pytest.approx(expected, abs=0.002)


@pytest.mark.parametrize("kind", FORESTS)
def test_pipeline_points_a_forest_to_newsclf_load(trained, kind):
    with pytest.raises(ValueError, match=r"newsclf\.load"):
        pipeline("text-classification", model=str(trained(kind)))


def test_every_kind_reloads_in_a_fresh_process(trained):
    script = """
import json, sys, newsclf
texts, folders, torch_folders = json.loads(sys.argv[1])
from transformers import pipeline
print(json.dumps([newsclf.load(folder).predict(texts) for folder in folders]
    + [[row["label"] for row in pipeline("text-classification", model=folder)(texts)] for folder in torch_folders]))
"""
    folders = [[str(trained(kind)) for kind in kinds] for kinds in (KINDS, TORCH_KINDS)]
    done = python("-c", script, json.dumps([list(EXAMPLES.values()), *folders]))
    assert done.returncode == 0, done.stderr
    assert json.loads(done.stdout) == [list(EXAMPLES)] * (len(KINDS) + len(TORCH_KINDS))
