"""Starting vectors from files and encoders."""

import gzip
import zipfile

import numpy as np
import pytest
from safetensors.numpy import load_file
from tokenizers import Tokenizer
from toy import TOPICS, toy_rows, write_csv

import newsclf
from newsclf import NewsclfError

WORDS = [*" ".join(TOPICS.values()).split(), "wicketbank"]
VECTORS = dict(zip(WORDS, np.random.default_rng(0).normal(size=(len(WORDS), 6)).round(4), strict=True))
PLAIN = "".join(f"{word} {' '.join(map(str, vector))}\n" for word, vector in VECTORS.items()).encode()


def train(data, source, out, **settings):
    settings = {"model.kind": "pool", "training.epochs": 1, "embeddings.trainable": False} | settings
    run = newsclf.train(data, settings | {"embeddings.source": source}, out=out)
    matrix = load_file(run.path / "model.safetensors")["network.embedding.weight"].astype(float)
    ids = Tokenizer.from_file(str(run.path / "tokenizer.json")).get_vocab()
    return run, {token: matrix[index] for token, index in ids.items()}


def cosine(a, b):
    return a @ b / np.linalg.norm(a) / np.linalg.norm(b)


def zipped(path, files):
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in files.items():
            archive.writestr(name, content)


FORMS = {
    "plain.txt": lambda path: path.write_bytes(PLAIN),
    "header.vec": lambda path: path.write_bytes(f"{len(WORDS)} 6\n".encode() + PLAIN.replace(b"\n", b" \n")),
    "windows.txt": lambda path: path.write_bytes(b"\xef\xbb\xbf" + PLAIN.replace(b"\n", b"\r\n") + b"\r\n"),
    "phrases.txt": lambda path: path.write_bytes(b"bank holiday 9 9 9 9 9 9\n" + PLAIN + b"goal 2 9 9 9 9 9 9\n"),
    "cased.txt": lambda path: path.write_bytes(PLAIN.replace(b"cricket", b"Cricket")),
    "packed.txt.gz": lambda path: path.write_bytes(gzip.compress(PLAIN)),
    "packed.zip": lambda path: zipped(path, {"vectors.txt": PLAIN}),
}


@pytest.mark.parametrize("name", FORMS)
def test_every_form_of_a_file_gives_its_vectors(name, toy_csv, tmp_path):
    FORMS[name](tmp_path / name)
    run, vectors = train(toy_csv, tmp_path / name, tmp_path / "model")
    assert min(cosine(vectors[word], VECTORS[word]) for word in WORDS[:-1]) > 0.9999
    assert 0.3 < run.metrics["vectors"]["text_coverage"] < 0.5


def test_a_piece_that_the_file_lacks_starts_from_the_words_it_is_in(tmp_path):
    data = write_csv(tmp_path / "data.csv", [*toy_rows(), ("wicketbank", "Lone class")])
    (tmp_path / "vectors.txt").write_bytes(PLAIN)
    run, vectors = train(data, tmp_path / "vectors.txt", tmp_path / "model")
    pieces = Tokenizer.from_file(str(run.path / "tokenizer.json")).encode("wicketbank").tokens
    assert pieces[-1].startswith("##")
    assert cosine(vectors[pieces[-1]], VECTORS["wicketbank"]) > 0.9999


def test_trainable_vectors_move(toy_csv, tmp_path):
    (tmp_path / "vectors.txt").write_bytes(PLAIN)
    settings = {"embeddings.trainable": True, "training.epochs": 3}
    _, vectors = train(toy_csv, tmp_path / "vectors.txt", tmp_path / "model", **settings)
    assert 0.8 < cosine(vectors["bank"], VECTORS["bank"]) < 0.9999


@pytest.mark.parametrize(
    ("content", "settings", "message"),
    [
        (b"3 6\nbank " + np.ones(6, "f").tobytes(), {}, "may be binary"),
        (b"", {}, "not a text file of vectors"),
        (PLAIN, {"embeddings.dim": 300}, "size 6, but embeddings.dim is 300"),
        (PLAIN + b"the 1 2 3\n", {}, f"line {len(WORDS) + 1} does not hold 6"),
        (PLAIN + b"the 1 2 3 4 5 nan\n", {}, "finite numbers"),
    ],
    ids=["binary", "empty", "size", "short line", "nan"],
)
def test_a_bad_file_is_named(content, settings, message, toy_csv, tmp_path):
    (tmp_path / "vectors.txt").write_bytes(content)
    with pytest.raises(NewsclfError, match=message):
        train(toy_csv, tmp_path / "vectors.txt", tmp_path / "model", **settings)


def test_an_encoder_gives_vectors_to_words_that_training_never_saw(toy_csv, tiny_encoder, tmp_path):
    run, vectors = train(toy_csv, tiny_encoder, tmp_path / "model")
    _, cached = train(toy_csv, tiny_encoder, tmp_path / "again")
    assert np.linalg.norm(vectors["umpire"]) > 0.5
    assert np.array_equal(cached["umpire"], vectors["umpire"])
    assert run.metrics["vectors"] == {"source": "a local encoder", "dim": 32}
