"""Data that does not fit in memory goes through files, and gives the same model."""

import tracemalloc

import datasets
import numpy as np
import pyarrow as pa
import pytest
from toy import EXAMPLES, QUICK, toy_rows, write_csv

import newsclf
from newsclf.data import spill, splitting
from newsclf.data.corpus import load_corpus
from newsclf.recipe.schema import build_recipe
from newsclf.recipe.sections import DataSpec
from newsclf.training import preprocessing
from newsclf.training.ngrams import features

FAST = {"model.kind": "weighted_svm"}


def shrink_the_limits(monkeypatch):
    """Returns the list of scratch files, which grows as they are made."""
    made, new_file = [], spill._new_file
    monkeypatch.setattr(spill, "_new_file", lambda: made.append(new_file()) or made[-1])
    monkeypatch.setattr(spill, "SPILL_BYTES", 1000)
    monkeypatch.setattr(spill, "BLOCK_BYTES", 1500)
    monkeypatch.setattr(preprocessing, "BLOCK_BYTES", 2000)
    monkeypatch.setattr(preprocessing, "BLOCK_TOKENS", 300)
    return made


def weights(run):
    return (run.path / "model.safetensors").read_bytes()


def table(count=240, multi_label=False):
    texts, labels = zip(*toy_rows(count, multi_label=multi_label), strict=True)
    return pa.table({"text": texts, "label": labels})


@pytest.mark.parametrize(
    ("settings", "multi_label"),
    [(FAST | {"model.statistics": True}, True), ({"model.kind": "blend"}, False), ({"model.kind": "mlp"}, False)],
)
def test_spilling_changes_nothing(settings, multi_label, tmp_path, monkeypatch):
    data, settings = table(multi_label=multi_label), QUICK | settings | {"training.epochs": 2}
    in_memory = newsclf.train(data, settings, out=tmp_path / "a")
    files = shrink_the_limits(monkeypatch)
    assert weights(newsclf.train(data, settings, out=tmp_path / "b")) == weights(in_memory)
    assert len(files) > 4 and all(file.closed for file in files)


def test_streamed_and_arrow_backed_sources_give_one_corpus(tmp_path, monkeypatch):
    monkeypatch.setattr("newsclf.data.reading.BATCH_ROWS", 50)
    shrink_the_limits(monkeypatch)
    whole = datasets.Dataset(table())
    whole.save_to_disk(tmp_path / "saved")
    sources = [
        whole.to_iterable_dataset(3),
        datasets.IterableDataset.from_generator(lambda: iter(table().to_pylist())),
        whole.select(range(239, -1, -1)).select(range(239, -1, -1)),
        table().to_reader(70),
        tmp_path / "saved",
    ]
    expected = load_corpus(DataSpec(), 0, write_csv(tmp_path / "data.csv", toy_rows())).splits
    for source in sources:
        splits = load_corpus(DataSpec(), 0, source).splits
        assert all(splits[name].texts == split.texts for name, split in expected.items())
        assert all(splits[name].row_labels() == split.row_labels() for name, split in expected.items())


def test_ngrams_come_from_a_sample(tmp_path, monkeypatch):
    everything = newsclf.train(table(), FAST, out=tmp_path / "a").load()
    monkeypatch.setattr(features, "SAMPLE_TOKENS", 600)
    sampled = newsclf.train(table(), FAST, out=tmp_path / "b").load()
    assert sampled.folder.config.parts.ngrams["size"] < everything.folder.config.parts.ngrams["size"] / 2
    assert sampled.predict(list(EXAMPLES.values())) == list(EXAMPLES)


def test_the_default_validation_split_stops_growing():
    assert splitting.default_validation_share(50_000_000, 4) * 50_000_000 == pytest.approx(20_000)


def test_texts_and_tokens_stay_out_of_memory(monkeypatch):
    shrink_the_limits(monkeypatch)
    for module, name in ((spill, "BLOCK_BYTES"), (preprocessing, "BLOCK_BYTES")):
        monkeypatch.setattr(module, name, 500_000)
    texts = [f"{number} " + "cricket goal " * 300 for number in range(2000)]
    data = pa.table({"text": texts, "label": np.arange(2000) % 2})
    vocabulary = preprocessing.PreparedCorpus(load_corpus(DataSpec(), 0, table())).vocabulary(
        build_recipe({"model": {"kind": "svm"}})
    )
    vocabulary.scanner(preprocessing.pack_column(data["text"][:1]))  # loads the kernels
    in_arrow = pa.total_allocated_bytes()
    tracemalloc.start()
    train = preprocessing.PreparedCorpus(load_corpus(DataSpec(), 0, data.to_reader(100))).examples("train", vocabulary)
    held = tracemalloc.get_traced_memory()[0] + pa.total_allocated_bytes() - in_arrow
    tracemalloc.stop()
    assert held < (train.split.texts.nbytes + train.tokens.values.nbytes) / 10
