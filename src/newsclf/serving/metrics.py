"""Prometheus metrics, summed over the workers. Those that begin with te_ are Text Embeddings Inference's."""

import functools
import re

import numpy as np
from prometheus_client import CollectorRegistry, Counter, Histogram, generate_latest
from prometheus_client.multiprocess import MultiProcessCollector

from newsclf.inference.predictions import USED_FALLBACK, Predictions

NOVEL = 0.95
SECONDS = (0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 10, 30)

REQUESTS = Counter("te_request_count", "Requests to classify that were well formed.", ["method"])
SUCCESSES = Counter("te_request_success", "Requests to classify that were answered.", ["method"])
FAILURES = Counter("te_request_failure", "Requests that were refused, or that failed.", ["err"])
DURATION = Histogram("te_request_duration", "Seconds from a request's headers to its answer.", buckets=SECONDS)
BATCH_SIZE = Histogram("te_batch_next_size", "Texts scored together.", buckets=[4**power for power in range(7)])
LABELS = Counter("newsclf_predictions", "Texts, by their likeliest label.", ["label"])
SCORES = Counter("newsclf_top_score", "The sum of the texts' top probabilities.")
NOVEL_TEXTS = Counter("newsclf_novel_texts", f"Texts whose novelty is over {NOVEL}.")
FALLBACK_TEXTS = Counter("newsclf_fallback_texts", "Texts that the fallback model was asked about.")
RELOADS = Counter("newsclf_model_reloads", "Times that a worker opened a changed model folder.", ["outcome"])
# Keyed by whether the request is a batch. Looking a label up takes longer than counting does.
REQUESTS_BY, SUCCESSES_BY = ([counter.labels("single"), counter.labels("batch")] for counter in (REQUESTS, SUCCESSES))
LABEL_COUNTERS = functools.cache(LABELS.labels)


def record(predictions: Predictions) -> None:
    BATCH_SIZE.observe(len(predictions))
    SCORES.inc(float(predictions.scores[:, 0].sum()))
    counts = np.bincount(predictions.order[:, 0])
    for label in counts.nonzero()[0].tolist():
        LABEL_COUNTERS(predictions.classes[label]).inc(int(counts[label]))
    if novel := int(np.count_nonzero(predictions.extras["novelty"] > NOVEL)):
        NOVEL_TEXTS.inc(novel)
    if USED_FALLBACK in predictions.extras:
        FALLBACK_TEXTS.inc(int(predictions.extras[USED_FALLBACK].sum()))


def exposition() -> bytes:
    MultiProcessCollector(registry := CollectorRegistry())
    # Python's client ends a counter's name in _total, where a dashboard made for TEI expects no ending.
    return re.sub(rb"(?m)^((?:# \w+ )?te_\w+)_total", rb"\1", generate_latest(registry))
