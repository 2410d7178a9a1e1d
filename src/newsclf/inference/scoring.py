"""Choosing how a saved model is run, and going from its raw scores to probabilities."""

from collections.abc import Callable
from typing import Any

import numpy as np

from newsclf.inference import compiled
from newsclf.inference.runtimes import needs_torch
from newsclf.kernels.probabilities import finish_scores, most_evidence
from newsclf.saved.folder import Folder
from newsclf.text.ragged import Ragged
from newsclf.text.scanner import Scanner

# Texts in; out come [text, label] scores before calibration, and how far each text may move from the priors.
Scorer = Callable[[Ragged], tuple[np.ndarray, np.ndarray]]


def open_scorer(folder: Folder) -> Scorer:
    config = folder.config
    if config["newsclf"]["kind"] == "transformer":
        from newsclf.inference.transformer import TransformerScorer

        return TransformerScorer(folder.path)
    size = config["vocab_size"]
    vocabulary = folder.tokenizer.get_vocab()
    if max(vocabulary.values()) >= size or size < 2 or config["max_tokens"] < 1:
        raise folder.damaged("the tokenizer does not belong to these weights")
    if folder.tokenizer.padding or folder.tokenizer.num_special_tokens_to_add(False):  # their ids may be any number
        raise folder.damaged("tokenizer.json adds tokens of its own")
    token_map = folder.array("token_map", size, dtype=np.int32, below=size) if config["maps_tokens"] else None
    scanner = Scanner(folder.tokenizer, vocabulary, config["max_tokens"], token_map)
    token_evidence, parts = folder.array("evidence", size), _parts(folder)
    whole = compiled.Part([add for part in parts for add in part.adders], np.sum([part.bias for part in parts], 0))

    def score(texts: Ragged) -> tuple[np.ndarray, np.ndarray]:
        tokens, _ = scanner.count_cut(texts)
        scores = whole.scores(texts, tokens)
        evidence = np.empty(len(scores), np.float32)
        most_evidence(token_evidence, tokens.values, tokens.offsets, evidence)
        return scores, evidence

    return score


def _parts(folder: Folder) -> list[compiled.Part]:
    config = folder.config
    if config.get("forest"):
        from newsclf.inference.forest import forest_part

        return [forest_part(folder)]
    parts = [compiled.ngram_part(folder)] if config.get("ngrams") else []
    if needs_torch(config):
        from newsclf.inference.torch_network import network_part

        parts.append(network_part(folder))
    elif config.get("network"):
        parts.append(compiled.folded_part(folder))
    return parts


def probability_function(config: dict[str, Any]) -> Callable[[np.ndarray, np.ndarray], np.ndarray]:
    """From a scorer's results to probabilities, as the torch model's last steps and `pipeline()` take them."""
    calibration = config.get("calibration") or {"scale": 1, "shift": 0}
    scale, shift = float(calibration["scale"]), float(calibration["shift"])
    priors = np.array(config["priors"], np.float32).reshape(len(config["id2label"]))
    independent = bool(config["newsclf"]["schema"]["multi_label"])

    def probabilities(scores: np.ndarray, evidence: np.ndarray) -> np.ndarray:
        if scores.shape[1] != len(priors):
            raise ValueError("the weights and the labels differ in number")
        result = np.empty(scores.shape, np.float32)
        finish_scores(scores, evidence, scale, shift, priors, independent, result)
        return result

    return probabilities
