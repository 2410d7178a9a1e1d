"""The compiled path behind `newsclf.load`: its inputs, threads, forks, and other machines."""

import json
import os
import shutil
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from toy import EXAMPLES, python, toy_rows
from transformers import pipeline

import newsclf

TEXTS = [f"{text} café{number} #39;s" for number, (text, _) in enumerate(toy_rows(300, seed=4))]


@pytest.fixture(scope="module")
def classifier(trained):
    return newsclf.load(trained("blend"))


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


def test_an_ngram_repeated_past_the_tabulated_counts_scores_as_in_torch(trained):
    folder, texts = trained("weighted_svm"), ["bank goal " * 9000 + "goal", "cricket " * 300 + "bank"]
    expected = pipeline("text-classification", model=str(folder), top_k=None)(texts)
    classifier = newsclf.load(folder)
    for row, scores in zip(classifier.predict_proba(texts), expected, strict=True):
        assert dict(zip(classifier.labels, row, strict=True)) == pytest.approx(
            {s["label"]: s["score"] for s in scores}, abs=1e-3
        )
