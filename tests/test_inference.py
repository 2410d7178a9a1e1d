"""The compiled path behind `newsclf.load`: its inputs, threads, forks, and other machines."""

import functools
import json
import os
import shutil
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from test_tokenizer import strings
from toy import EXAMPLES, python, torch_probabilities, toy_rows
from transformers import pipeline

import newsclf

TEXTS = [f"{text} café{number} #39;s" for number, (text, _) in enumerate(toy_rows(300, seed=4))]


@pytest.fixture(scope="module")
def opened(trained):
    return functools.cache(lambda kind: newsclf.load(trained(kind)))


@pytest.fixture(scope="module")
def classifier(opened):
    return opened("blend")


@pytest.mark.parametrize(
    "convert",
    [
        tuple,
        iter,
        np.array,
        pd.Series,
        lambda texts: pd.Series(texts, dtype=object),
        lambda texts: pd.Series(texts, dtype="category"),
        pa.array,
        lambda texts: pa.array(["skipped", *texts])[1:],
        lambda texts: pa.chunked_array([texts[:7], [], texts[7:]], pa.large_string()),
        lambda texts: pa.array(texts).dictionary_encode(),
    ],
)
def test_any_column_gives_what_a_list_does(classifier, convert):
    assert np.array_equal(classifier.predict_proba(convert(TEXTS)), classifier.predict_proba(TEXTS))


def test_one_string_missing_values_and_no_texts(classifier):
    assert classifier.predict(EXAMPLES["Sports"]) == ["Sports"]
    assert np.array_equal(classifier.predict_proba(pd.Series(["goal", None])), classifier.predict_proba(["goal", ""]))
    assert (classifier.predict([]), classifier.predict_proba([]).shape) == ([], (0, 3))


@pytest.mark.parametrize(
    ("texts", "message"),
    [
        ([1, 2], "type int"),
        (pd.DataFrame({"text": ["goal"]}), "whole table"),
        (["goal " * 2_100_000], "limit is 10 MB"),
    ],
    ids=["numbers", "table", "huge"],
)
def test_what_is_not_texts_is_refused(classifier, texts, message):
    with pytest.raises(newsclf.NewsclfError, match=message):
        classifier.predict(texts)


def test_large_batches_and_threads_give_the_same_answers(classifier, monkeypatch):
    monkeypatch.delenv("OMP_NUM_THREADS", raising=False)
    expected = np.tile(classifier.predict_proba(TEXTS), (100, 1))
    with ThreadPoolExecutor(6) as pool:
        for found in pool.map(classifier.predict_proba, [TEXTS * 100, pa.array(TEXTS * 100)] * 3):
            assert np.array_equal(found, expected)


@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
def test_it_works_after_a_fork(trained):
    script = """
import multiprocessing, sys, newsclf
classifier, texts = newsclf.load(sys.argv[1]), ["cricket goal café"] * 30_000
def labels(_):
    return set(classifier.predict(texts))
labels(0)
with multiprocessing.get_context("fork").Pool(2) as pool:
    print(pool.map(labels, range(2)))
"""
    done = python("-c", script, trained("blend"), env={"OMP_NUM_THREADS": "2"})
    assert done.stdout.strip() == "[{'Sports'}, {'Sports'}]", done.stderr


def test_a_plain_cpu_and_an_install_with_nowhere_to_cache(trained, classifier, tmp_path):
    """Files in place of the cache folders stand in for a read-only disk, which root could write to."""
    ignored = shutil.ignore_patterns("__pycache__")
    shutil.copytree(Path(newsclf.__file__).parent, tmp_path / "newsclf", ignore=ignored)
    for blocked in ("newsclf/kernels/__pycache__", "home"):
        (tmp_path / blocked).touch()
    env = {"PYTHONPATH": str(tmp_path), "HOME": str(tmp_path / "home"), "XDG_CACHE_HOME": str(tmp_path / "home")}
    script = (
        "import json, sys, newsclf; print(json.dumps(newsclf.load(sys.argv[1]).predict_proba(sys.argv[2:]).tolist()))"
    )
    done = python("-c", script, trained("blend"), *TEXTS[:20], env=env | {"NUMBA_CPU_NAME": "generic"})
    assert done.returncode == 0, done.stderr
    assert np.array(json.loads(done.stdout)) == pytest.approx(classifier.predict_proba(TEXTS[:20]), abs=1e-3)
    assert not list(tmp_path.rglob("*.nbi"))


def test_an_ngram_repeated_hundreds_of_times_scores_as_in_torch(trained):
    folder, texts = trained("weighted_svm"), ["bank goal " * 9000 + "goal", "cricket " * 300 + "bank", "bank " * 255]
    assert newsclf.load(folder).predict_proba(texts) == pytest.approx(torch_probabilities(folder, texts), abs=1e-3)


@pytest.mark.parametrize("kind", ["blend", "weighted_svm", "mlp"])
@settings(max_examples=60)
@given(
    texts=st.lists(strings | st.sampled_from([*TEXTS[:5], "goal " * 7000, "bank " * 300, "\ud800", None]), min_size=2)
)
def test_one_text_a_call_gives_what_a_batch_does(opened, kind, texts):
    classifier = opened(kind)
    alone = np.concatenate([classifier.predict_proba([text]) for text in texts])
    assert alone == pytest.approx(classifier.predict_proba(texts), abs=1e-5)
    in_a_batch = classifier.predict(texts * 10)[: len(texts)]
    assert [classifier.predict([text])[0] for text in texts] == classifier.predict(texts) == in_a_batch


def test_threads_that_send_one_text_a_call_keep_apart(classifier):
    with ThreadPoolExecutor(6) as pool:
        assert [found for (found,) in pool.map(classifier.predict, TEXTS * 10)] == classifier.predict(TEXTS) * 10


@pytest.mark.parametrize(("side", "batch_size"), [("left", 8), ("right", 8), ("right", 1)])
def test_pipeline_skips_torch_and_follows_changed_weights(trained, classifier, side, batch_size):
    run = pipeline("text-classification", model=str(trained("blend")), batch_size=batch_size)
    run.tokenizer.padding_side = side
    run.model.network.register_forward_hook(lambda *_: pytest.fail("it ran in torch"))
    assert [row["label"] for row in run(TEXTS[:20])] == classifier.predict(TEXTS[:20])
    assert [row["score"] for row in run(TEXTS[:20])] == pytest.approx(classifier.predict_proba(TEXTS[:20]).max(1), 1e-4)
    with torch.no_grad():
        run.model.ngrams.bias[1] += 100
    assert {row["label"] for row in run(TEXTS[:20])} == {classifier.labels[1]}


def test_pipeline_cuts_and_maps_tokens_as_the_model_does(toy_csv, tmp_path):
    cleaning = {"model.kind": "logistic", "tokenizer.stop_words": True, "tokenizer.max_length": 6}
    folder = newsclf.train(toy_csv, cleaning, out=tmp_path / "model").path
    found = pipeline("text-classification", model=str(folder), batch_size=8)(TEXTS[:20])
    assert [row["score"] for row in found] == pytest.approx(torch_probabilities(folder, TEXTS[:20]).max(1), abs=1e-3)
