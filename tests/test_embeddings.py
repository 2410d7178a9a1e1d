import json

import numpy as np
import pytest
from scipy.spatial.distance import cdist
from toy import QUICK, TOPICS, cli

import newsclf
from newsclf import NewsclfError
from newsclf.inference.embeddings import WordVectors
from newsclf.reports.maps import pca_figure, tsne_figure


@pytest.fixture(scope="module")
def model(toy_csv, tmp_path_factory):
    changes = QUICK | {"model.kind": "pool", "tokenizer.stop_words": True, "tokenizer.stem": True}
    return newsclf.train(toy_csv, changes, out=tmp_path_factory.mktemp("embeddings") / "model").path


@pytest.fixture(scope="module")
def vectors(model):
    return WordVectors.of(newsclf.load(model))


@pytest.mark.parametrize("distance", ["cosine", "euclidean"])
def test_nearest_words_are_those_of_scipy_and_share_a_topic(vectors, distance):
    expected = cdist([vectors.vector("cricket")], vectors.vectors, distance)[0]
    words, gaps = zip(*vectors.nearest("Cricket", 3, distance), strict=True)
    assert list(words) == [vectors.words[at] for at in expected.argsort()[1:4]]
    assert gaps == pytest.approx(np.sort(expected)[1:4], abs=1e-5)
    assert all(word in TOPICS["Sports"] for word in words)


def test_words_are_read_as_the_model_reads_them(vectors):
    assert np.array_equal(vectors.vector("shares"), vectors.vector("share"))
    assert "share" in vectors.words and not {"shares", "the", ".", "[UNK]"} & set(vectors.words)
    with pytest.raises(NewsclfError, match="Did you mean 'cricket'"):
        vectors.nearest("crickett")


def test_maps_colour_by_class_and_mark_the_words_asked_for(vectors):
    for figure, kind in ((pca_figure(vectors, ["goal"]), "scatter"), (tsne_figure(vectors, ["goal"]), "scatter3d")):
        assert [trace.name for trace in figure.data] == [
            *TOPICS,
            "Nearest words",
            "Your words",
        ]
        assert {trace.type for trace in figure.data} == {kind} and figure.data[-1].text == ("goal",)
        assert "cricket → Sports" in figure.data[2].hovertext


def test_the_command_writes_projector_files_and_replaces_nothing_unasked(model, vectors, tmp_path):
    done = cli("embeddings", model, "goal", "--count", 2, "--json", "--out", tmp_path)
    assert json.loads(done.stdout)["nearest"] == [word for word, _ in vectors.nearest("goal", 2)]
    assert (tmp_path / "metadata.tsv").read_text().splitlines() == vectors.words
    assert np.loadtxt(tmp_path / "vectors.tsv", delimiter="\t") == pytest.approx(vectors.vectors, rel=1e-4)
    assert "t-SNE" in (tmp_path / "maps.html").read_text(encoding="utf-8")
    again = cli("embeddings", model, "--out", tmp_path)
    assert again.returncode == 2 and "--overwrite" in again.stderr


def test_a_model_without_vectors_says_so(trained):
    done = cli("embeddings", trained("svm", multi_label=True), "goal")
    assert done.returncode == 2 and "no word vectors" in done.stderr
