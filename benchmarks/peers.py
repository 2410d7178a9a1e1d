"""The other classifiers, set up as their own docs advise. Each `fit_*` returns a `Peer`."""

import pickle
import tempfile
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import regex
from huggingface_hub import cached_assets_path

from newsclf.text.cleaning import UNSPACED
from newsclf.vectors.encoder import ENGLISH

# Punctuation, and each character of a script that has no spaces. Unlike `re`, `regex` keeps a mark in its word.
STANDS_ALONE = regex.compile(rf"([^\w\s]|[\p{{Han}}{UNSPACED}])")
FASTTEXT_THREADS = 10  # with fewer, training sometimes stops with "Encountered NaN"
WORDS, CHARACTERS, IN_WORD = ("word", (1, 2)), ("char", (1, 3)), ("char_wb", (2, 5))
FEATURES = ((WORDS,), (CHARACTERS,), (IN_WORD,), (WORDS, IN_WORD))
Rows = tuple[list[str], np.ndarray]  # texts and labels


@dataclass
class Peer:
    predict: Callable[[list[str]], Any]  # class numbers
    size: Callable[[], int]  # bytes on disk
    model: Any


def normalise(texts: list[str]) -> list[str]:
    """What fastText's tutorial does first: lower-case, and set punctuation apart."""
    return [" ".join(" ".join(STANDS_ALONE.split(text.lower())).split()) for text in texts]


def fit_fasttext(texts: list[str], labels: np.ndarray, seed: int, subwords: bool = False) -> Peer:
    """Bigrams in 10 dimensions. `subwords` adds character 2- to 5-grams, which are slower."""
    import fasttext

    epochs = int(np.clip(400_000 // len(texts), 5, 50))  # five, as in its paper; small data needs more steps
    settings = {"wordNgrams": 2, "dim": 10, "epoch": epochs, "lr": 0.25 if epochs == 5 else 1.0}
    settings |= {"minn": 2, "maxn": 5} if subwords else {}
    with tempfile.TemporaryDirectory() as folder:
        lines = (f"__label__{label} {text}\n" for text, label in zip(normalise(texts), labels, strict=True))
        Path(folder, "train").write_text("".join(lines), "utf-8")
        model = fasttext.train_supervised(f"{folder}/train", thread=FASTTEXT_THREADS, seed=seed, verbose=0, **settings)

    def predict(rows: list[str]) -> list[int]:
        return [int(found[0].removeprefix("__label__")) for found in model.predict(normalise(rows))[0]]

    return Peer(predict, lambda: _saved_size(lambda folder: model.save_model(f"{folder}/model.bin")), model)


def fit_scikit_learn(texts: list[str], labels: np.ndarray, seed: int, features: tuple = (WORDS,)) -> Peer:
    """TF-IDF of `features`, one of FEATURES, into a linear SVM."""
    from sklearn.feature_extraction.text import TfidfVectorizer
    from sklearn.multiclass import OneVsRestClassifier
    from sklearn.pipeline import make_pipeline, make_union
    from sklearn.svm import LinearSVC

    parts = [TfidfVectorizer(analyzer=unit, ngram_range=sizes, sublinear_tf=True) for unit, sizes in features]
    svm = LinearSVC(random_state=seed)
    model = make_pipeline(make_union(*parts), OneVsRestClassifier(svm) if labels.ndim == 2 else svm).fit(texts, labels)
    return Peer(model.predict, lambda: len(pickle.dumps(model)), model)


def best_features(train: Rows, validation: Rows, seed: int) -> tuple:
    """Those of FEATURES with which scikit-learn does best on the validation rows."""
    from sklearn.metrics import f1_score

    def score(features: tuple) -> float:
        return f1_score(validation[1], fit_scikit_learn(*train, seed, features).predict(validation[0]), average="micro")

    return max(FEATURES, key=score)


def static_model(encoder: str = ENGLISH) -> Any:
    """A Model2Vec model at 256 dimensions, distilled once from the encoder that our own vectors come from."""
    from model2vec import StaticModel

    folder = cached_assets_path("newsclf", "benchmarks", encoder)
    if not (folder / "config.json").exists():
        from model2vec.distill import distill

        distill(encoder, pca_dims=256).save_pretrained(folder)
    return StaticModel.from_pretrained(folder)


def fit_model2vec(texts: list[str], labels: np.ndarray, seed: int, static: Any) -> Peer:
    from model2vec.train import StaticModelForClassification

    model = StaticModelForClassification.from_static_model(model=static)
    model.fit(texts, labels.tolist(), random_seed=seed, device="cpu")
    return Peer(model.predict, lambda: sum(weight.nbytes for weight in model.parameters()), model)


def _saved_size(save: Callable[[str], object]) -> int:
    with tempfile.TemporaryDirectory() as folder:
        save(folder)
        return sum(path.stat().st_size for path in Path(folder).iterdir())
