"""A first run spends most of its time compiling kernels, which numba does on one core. This shares the work."""

import importlib
import os
import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np

from newsclf.cores import usable_cores
from newsclf.kernels import jit, scanning
from newsclf.text.ragged import Ragged

SECOND_PROCESS = f"from {__name__} import compile_for_tokenising; compile_for_tokenising()"
TOKENS = Ragged(np.array([2, 3], np.int32), np.array([0, 2]))


@contextmanager
def precompiling() -> Iterator[None]:
    """A second process fills the cache with some kernels, while this one runs the block and then compiles others."""
    if usable_cores() == 1 or not jit.awaits_caching(scanning.scan):
        yield
        return
    variables = os.environ | {"PYTHONPATH": os.pathsep.join(map(os.path.abspath, sys.path))}
    silent = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.DEVNULL)  # if it fails, this process compiles all
    with subprocess.Popen([sys.executable, "-P", "-c", SECOND_PROCESS], env=variables, **silent) as second:  # type: ignore[call-overload]
        try:
            yield
            compile_for_fitting()
            importlib.import_module("newsclf.training.building")  # a second more that can overlap
        except BaseException:
            second.kill()
            raise


def compile_for_tokenising() -> None:
    from newsclf.kernels import novelty, probabilities
    from newsclf.recipe.sections import TokenizerSpec
    from newsclf.text.cleaning import untrained_tokenizer
    from newsclf.text.scanner import Scanner

    Scanner(untrained_tokenizer(TokenizerSpec()), {"a": 2}, 1)
    scores, numbers, values = np.zeros((1, 2), np.float32), np.ones(2, np.float32), np.zeros(4, np.int8)
    probabilities.most_evidence(np.ones(4, np.float32), TOKENS.values, TOKENS.offsets, numbers[:1])
    probabilities.calibrate(scores, numbers, 1.0, 0.0, numbers, scores)
    probabilities.normalise_logits(scores, numbers, 0.0, False)
    signs = novelty.familiarity(TOKENS.values, TOKENS.offsets, scores, values, values, 0)
    novelty.shares_below(numbers, novelty.strangeness(signs, np.ones((2, 2), np.float32)))


def compile_for_fitting() -> None:
    from newsclf.kernels.counting import count_ngrams
    from newsclf.kernels.simd import NARROW
    from newsclf.kernels.svm import fit_svms
    from newsclf.text.features import Featuriser

    keys = np.sort(count_ngrams(TOKENS.values, TOKENS.offsets, np.zeros(1, int), 1, 2)[:, 0])
    featurise = Featuriser({"range": [1, 2], "weighting": "tfidf", "statistics": 0}, keys, np.ones(3, "f"))  # type: ignore[typeddict-item]
    rows, ones = featurise(Ragged(np.zeros(0, "B"), TOKENS.offsets * 0), TOKENS), np.ones((1, NARROW), np.float32)
    featurise.scoring(fit_svms(tuple(rows), len(keys), ones, ones, np.zeros((1, 1), np.int32), 0.1))(TOKENS, ones)()
