"""Turn labelled text into a Hugging Face classifier."""

import importlib
from typing import TYPE_CHECKING, Any

import wrapt

from newsclf import console  # noqa: F401 (sets up the logger)
from newsclf.errors import NewsclfError
from newsclf.version import __version__ as __version__

if TYPE_CHECKING:
    from newsclf import app, hub
    from newsclf.app import Demo, demo, label
    from newsclf.estimator import TextClassifier
    from newsclf.evaluation.evaluating import Evaluation, evaluate
    from newsclf.evaluation.metric_module import ClassificationMetrics
    from newsclf.experiments.checking import Findings, check
    from newsclf.experiments.comparison import Comparison, compare
    from newsclf.experiments.search import Search, tune
    from newsclf.exporting.export import Export, export
    from newsclf.hub import Pushed, push
    from newsclf.inference.classifier import Classifier, load
    from newsclf.inference.embeddings import WordVectors
    from newsclf.inference.explanation import Explanation, explain
    from newsclf.inference.predicting import PredictionSummary, predict
    from newsclf.inference.predictions import Predictions
    from newsclf.labelling.labeller import Labeller
    from newsclf.reports.drifting import Drift, drift
    from newsclf.reports.neighbours import Embeddings, embeddings
    from newsclf.serving.supervisor import Service, serve
    from newsclf.training.run import Run, train

__all__ = [
    "ClassificationMetrics", "Classifier", "Comparison", "Demo", "Drift", "Embeddings", "Evaluation", "Explanation",
    "Export", "Findings", "Labeller", "NewsclfError", "PredictionSummary", "Predictions", "Pushed", "Run", "Search",
    "Service", "TextClassifier", "WordVectors", "app", "check", "compare", "demo", "drift", "embeddings", "evaluate",
    "explain", "export", "hub", "label", "load", "predict", "push", "serve", "train", "tune",
]  # fmt: skip
# Imported on first use, so that `import newsclf` loads neither numba nor torch.
_HOMES = {
    "app": ("Demo", "demo", "label"),
    "estimator": ("TextClassifier",),
    "evaluation.evaluating": ("Evaluation", "evaluate"),
    "evaluation.metric_module": ("ClassificationMetrics",),
    "experiments.checking": ("Findings", "check"),
    "experiments.comparison": ("Comparison", "compare"),
    "experiments.search": ("Search", "tune"),
    "exporting.export": ("Export", "export"),
    "hub": ("Pushed", "push"),
    "inference.classifier": ("Classifier", "load"),
    "inference.embeddings": ("WordVectors",),
    "inference.explanation": ("Explanation", "explain"),
    "inference.predicting": ("PredictionSummary", "predict"),
    "inference.predictions": ("Predictions",),
    "labelling.labeller": ("Labeller",),
    "reports.drifting": ("Drift", "drift"),
    "reports.neighbours": ("Embeddings", "embeddings"),
    "serving.supervisor": ("Service", "serve"),
    "training.run": ("Run", "train"),
}

# `pipeline()` then opens our folders, whichever of the two packages was imported first.
wrapt.register_post_import_hook(lambda _: importlib.import_module("newsclf.inference.registration"), "transformers")


def __getattr__(name: str) -> Any:
    for home, names in _HOMES.items():
        if name == home or name in names:
            module = importlib.import_module(f"newsclf.{home}")
            return module if name == home else getattr(module, name)
    raise AttributeError(f"module 'newsclf' has no attribute '{name}'")


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
