"""The shipped recipes, exactly as users run them, against a stand-in for the Hub."""

import io
import socket
import zipfile
from pathlib import Path

import datasets
import numpy as np
import pytest
from hub_stand_in import HubStandIn
from toy import EXAMPLES, FILLER, TOPICS, python, toy_rows

import newsclf

ROOT = Path(__file__).parents[1]


def parquet(rows):
    features = datasets.Features(text=datasets.Value("string"), label=datasets.ClassLabel(names=list(TOPICS)))
    columns = {"text": [text for text, _ in rows], "label": [list(TOPICS).index(label) for _, label in rows]}
    datasets.Dataset.from_dict(columns, features).to_parquet(file := io.BytesIO())
    return file.getvalue()


def glove_archive():
    words, random = f"{FILLER} {' '.join(TOPICS.values())}".split(), np.random.default_rng(0)
    with zipfile.ZipFile(file := io.BytesIO(), "w") as archive:
        for dim in (50, 100, 200, 300):
            lines = (f"{word} {' '.join(f'{x:.3f}' for x in random.normal(size=dim))}\n" for word in words)
            archive.writestr(f"glove.6B.{dim}d.txt", "".join(lines))
    return file.getvalue()


@pytest.fixture
def no_hub(tmp_path):
    with socket.socket() as unused:  # bound but not listening, so connections are refused
        unused.bind(("127.0.0.1", 0))
        yield {"HF_ENDPOINT": f"http://127.0.0.1:{unused.getsockname()[1]}", "HF_HOME": str(tmp_path / "cache")}


@pytest.mark.parametrize("name", ["agnews_cnn", "agnews_gru", "agnews_tfidf"])
def test_a_shipped_recipe_fetches_its_data_and_vectors(name, tmp_path):
    with HubStandIn() as hub:
        splits = {"train": toy_rows(600), "test": toy_rows(60, seed=1)}
        hub.add(
            "dataset", "fancyzhx/ag_news", {f"data/{s}-00000-of-00001.parquet": parquet(r) for s, r in splits.items()}
        )
        hub.add("model", "stanfordnlp/glove", {"glove.6B.zip": glove_archive(), "glove.840B.300d.zip": b"not wanted"})
        command = ["-m", "newsclf", "train", f"recipes/{name}.yaml", "--out", tmp_path / "model"]
        done = python(*command, env=hub.environment(tmp_path), cwd=ROOT)
        assert done.returncode == 0, done.stderr
        assert not any("840B" in request for request in hub.requests)
    classifier = newsclf.load(tmp_path / "model")
    assert classifier.predict(list(EXAMPLES.values())) == list(EXAMPLES)
    assert (classifier.metrics["dataset"], classifier.metrics["rows"]["test"]) == ("fancyzhx/ag_news", 60)
    assert name == "agnews_tfidf" or classifier.metrics["vectors"]["dim"] == 300


def test_an_unreachable_hub_shows_the_ways_on(no_hub, tmp_path):
    done = python("-m", "newsclf", "train", "agnews_cnn", "--out", tmp_path / "model", env=no_hub)
    assert done.returncode == 2 and "Traceback" not in done.stderr
    for advice in ("cannot be reached", "data.source=PATH", "embeddings.source=random", "--preset fast"):
        assert advice in done.stderr


def test_the_sample_trains_without_a_hub_and_says_so(no_hub, tmp_path):
    done = python("-m", "newsclf", "train", "sample", "--out", tmp_path / "model", env=no_hub)
    assert done.returncode == 0, done.stderr
    assert "random vectors" in done.stderr
    assert newsclf.load(tmp_path / "model").metrics["validation"]["accuracy"] > 0.5
