"""A run's report."""

import numpy as np

from newsclf.data.corpus import Corpus
from newsclf.inference.classifier import Classifier


def render_report(title: str, classifier: Classifier, corpus: Corpus, probabilities: dict[str, np.ndarray]) -> str:
    return "<!doctype html>"
