"""The other classifiers, set up as their own docs advise. Each `fit_*` returns a `Peer`."""

import pickle
import re
import tempfile
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from huggingface_hub import cached_assets_path

from newsclf.vectors.encoder import ENGLISH

PUNCTUATION = re.compile(r"([^\w\s]|[\u4e00-\u9fff])")  # and Chinese characters, which have no spaces between them


@dataclass
class Peer:
    predict: Callable[[list[str]], Any]  # class numbers
    size: Callable[[], int]  # bytes on disk
    model: Any


def normalise(texts: list[str]) -> list[str]:
    """What fastText's tutorial does first: lower-case, and set punctuation apart."""
    return [" ".join(" ".join(PUNCTUATION.split(text.lower())).split()) for text in texts]


def fasttext_labels(model: Any, lines: list[str]) -> list[list[str]]:
    return model.f.multilinePredict([f"{line}\n" for line in lines], 1, 0.0, "strict")[0]


def fit_fasttext(texts: list[str], labels: np.ndarray, seed: int, threads: int, **settings: Any) -> Peer:
    """Bigrams in 10 dimensions. `validation=(texts, labels)` and `seconds` turn on autotune."""
    import fasttext

    def written(path: Path, rows: list[str], classes: np.ndarray) -> str:
        path.write_text("".join(f"__label__{c} {row}\n" for row, c in zip(normalise(rows), classes, strict=True)))
        return str(path)

    with tempfile.TemporaryDirectory() as folder:
        if "validation" in settings:
            held = written(Path(folder, "validation"), *settings["validation"])
            settings = {"autotuneValidationFile": held, "autotuneDuration": settings["seconds"]}
        else:  # five epochs, as in its paper; small data needs more steps than that
            epochs = int(np.clip(400_000 // len(texts), 5, 50))
            settings = {"wordNgrams": 2, "dim": 10, "epoch": epochs, "lr": 0.25 if epochs == 5 else 1.0}
        train = written(Path(folder, "train"), texts, labels)
        model = fasttext.train_supervised(train, thread=threads, seed=seed, verbose=0, **settings)

    def predict(rows: list[str]) -> list[int]:
        return [int(found[0].removeprefix("__label__")) for found in fasttext_labels(model, normalise(rows))]

    return Peer(predict, lambda: _saved_size(lambda folder: model.save_model(f"{folder}/model.bin")), model)


def fit_scikit_learn(texts: list[str], labels: np.ndarray, seed: int) -> Peer:
    """TF-IDF of words and word pairs (of characters, where texts have no spaces) into a linear SVM."""
    from sklearn.feature_extraction.text import TfidfVectorizer
    from sklearn.multiclass import OneVsRestClassifier
    from sklearn.pipeline import make_pipeline
    from sklearn.svm import LinearSVC

    spaced = np.median([text.count(" ") for text in texts]) > 1
    vectoriser = TfidfVectorizer(analyzer="word" if spaced else "char", ngram_range=(1, 2), sublinear_tf=True)
    svm = LinearSVC(random_state=seed)
    model = make_pipeline(vectoriser, OneVsRestClassifier(svm) if labels.ndim == 2 else svm).fit(texts, labels)
    return Peer(model.predict, lambda: len(pickle.dumps(model)), model)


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
