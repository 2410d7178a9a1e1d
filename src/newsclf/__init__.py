"""Turn labelled text into a Hugging Face classifier."""

import importlib
from typing import TYPE_CHECKING, Any

import wrapt

from newsclf import console  # noqa: F401 (sets up the logger)
from newsclf.errors import NewsclfError

if TYPE_CHECKING:
    from newsclf.estimator import TextClassifier
    from newsclf.experiments.checking import check
    from newsclf.experiments.comparison import compare
    from newsclf.experiments.search import tune
    from newsclf.inference.classifier import Classifier, load
    from newsclf.training.run import Run, train

__version__ = "0.2.0"
__all__ = ["Classifier", "NewsclfError", "Run", "TextClassifier", "check", "compare", "load", "train", "tune"]
# Imported on first use, so that `import newsclf` loads neither numba nor torch.
_HOMES = {
    "Classifier": "inference.classifier",
    "load": "inference.classifier",
    "check": "experiments.checking",
    "TextClassifier": "estimator",
    "compare": "experiments.comparison",
    "tune": "experiments.search",
    "Run": "training.run",
    "train": "training.run",
}

# `pipeline()` then opens our folders, whichever of the two packages was imported first.
wrapt.register_post_import_hook(lambda _: importlib.import_module("newsclf.models.registration"), "transformers")


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'newsclf' has no attribute '{name}'")
    return getattr(importlib.import_module(f"newsclf.{_HOMES[name]}"), name)
