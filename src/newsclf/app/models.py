"""The models on show: those that were served to everyone, and those that one visitor trained."""

import hashlib
import itertools
import os
from collections.abc import Container, Sequence
from pathlib import Path

from filelock import FileLock

import newsclf
from newsclf.bundled import bundled
from newsclf.console import note
from newsclf.inference.classifier import Classifier, load
from newsclf.saved.config import FORMAT
from newsclf.saved.folder import holds_model

Models = dict[str, Classifier]


def open_models(sources: Sequence[str | os.PathLike]) -> Models:
    models: Models = {}
    for source in sources:
        classifier = load(source)
        models[shown_name(classifier, models)] = classifier
    return models


def shown_name(classifier: Classifier, taken: Container[str]) -> str:
    """A Hub id, or a folder's last name: visitors need not learn where it lies."""
    path = Path(classifier.folder.name).expanduser()
    name = path.resolve().name if path.is_dir() else classifier.folder.name
    names = itertools.chain([name], (f"{name} ({number})" for number in itertools.count(2)))
    return next(name for name in names if name not in taken)


def sample_model() -> Path:
    """The bundled sample's model, trained on first use and again if the sample changes."""
    from huggingface_hub import cached_assets_path

    recipe = bundled("recipes") / "sample.yaml"
    digest = hashlib.sha256(recipe.read_bytes() + recipe.with_suffix(".csv").read_bytes()).hexdigest()
    cache = cached_assets_path("newsclf", "demo", f"{FORMAT}-{digest[:12]}")
    with FileLock(cache / "lock"):
        if not holds_model(cache / "sample"):
            note(f"Training the sample model, once, into {cache}.")
            newsclf.train(recipe, out=cache / "sample")
    return cache / "sample"
