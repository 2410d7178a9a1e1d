"""Choosing how a saved model is run, and going from its raw scores to probabilities."""

from dataclasses import dataclass
from functools import partial
from typing import Protocol, Self, cast

import numpy as np

from newsclf.inference import compiled
from newsclf.kernels.probabilities import calibrate, most_evidence, normalise_logits
from newsclf.saved.config import ModelConfig, Parts
from newsclf.saved.folder import Folder
from newsclf.text.ragged import Ragged
from newsclf.text.scanner import Scanner


class Scorer(Protocol):
    token_count: int  # every token id is below this

    def __call__(self, texts: Ragged) -> tuple[np.ndarray, np.ndarray, Ragged]:
        """[text, label] scores before calibration, how far each text may move from the priors, and its tokens."""

    def tokens(self, texts: Ragged) -> Ragged: ...


@dataclass
class TokenScorer:
    """One of our own architectures, after its tokenizer."""

    whole: compiled.Part
    token_evidence: np.ndarray
    token_count: int

    @classmethod
    def open(cls, folder: Folder) -> Self:
        sizes = cast(Parts, folder.config.parts)
        token_evidence, parts = folder.array("evidence", sizes.vocab_size).clip(0, 1), _parts(folder, sizes)
        adders, bias = [add for part in parts for add in part.adders], np.sum([part.bias for part in parts], 0)
        return cls(compiled.Part(adders, bias), token_evidence, sizes.vocab_size)

    def __call__(self, texts: Ragged, tokens: Ragged) -> tuple[np.ndarray, np.ndarray]:
        scores = self.whole.scores(texts, tokens)
        most_evidence(self.token_evidence, tokens.values, tokens.offsets, evidence := np.empty(len(scores), np.float32))
        return scores, evidence


@dataclass
class CompiledScorer:
    scanner: Scanner
    score_tokens: TokenScorer
    token_count: int

    def __call__(self, texts: Ragged) -> tuple[np.ndarray, np.ndarray, Ragged]:
        tokens = self.scanner(texts)
        return *self.score_tokens(texts, tokens), tokens

    def tokens(self, texts: Ragged) -> Ragged:
        return self.scanner(texts)


def open_scorer(folder: Folder) -> Scorer:
    vocabulary, sizes = folder.vocabulary(), folder.config.parts
    if sizes is None:
        from newsclf.inference.transformer import TransformerScorer

        folder.arrays  # noqa: B018 (checks them)
        with folder.on_disk() as path:
            return TransformerScorer(path)
    size = sizes.vocab_size
    if size < 2 or sizes.max_tokens < 1:
        raise folder.damaged("its sizes are out of range")
    if folder.tokenizer.padding or folder.tokenizer.num_special_tokens_to_add(False):  # their ids may be any number
        raise folder.damaged("tokenizer.json adds tokens of its own")
    token_map = folder.array("token_map", size, dtype=np.int32, below=size) if sizes.maps_tokens else None
    scanner = Scanner(folder.tokenizer, vocabulary, sizes.max_tokens, token_map)
    return CompiledScorer(scanner, TokenScorer.open(folder), size)


def _parts(folder: Folder, saved: Parts) -> list[compiled.Part]:
    parts = []
    if saved.ngrams and saved.forest:
        from newsclf.inference.forest import forest_part

        parts.append(forest_part(folder, saved.ngrams, saved.forest))
    elif saved.ngrams:
        parts.append(compiled.ngram_part(folder, saved.ngrams))
    if saved.network and folder.config.needs_torch:
        from newsclf.inference.torch_network import network_part

        parts.append(network_part(folder, saved.network, saved.vocab_size))
    elif saved.network:
        parts.append(compiled.folded_part(folder, saved.network, saved.vocab_size))
    return parts


class Calibrator:
    """From a scorer's results to probabilities, as the torch model's last steps and `pipeline()` take them."""

    def __init__(self, config: ModelConfig) -> None:
        (self._scale, self._shift, self._noise), self._independent = config.calibration, config.schema.multi_label
        self._priors = np.array(config.priors, np.float32)

    def calibrating(self, scores: np.ndarray, evidence: np.ndarray, logits: np.ndarray) -> partial:
        """The call that writes `logits`."""
        if scores.shape[1] != len(self._priors):
            raise ValueError("the weights and the labels differ in number")
        return partial(calibrate, scores, evidence, self._scale, self._shift, self._priors, logits)

    def logits(self, scores: np.ndarray, evidence: np.ndarray) -> np.ndarray:
        """They rank the labels as the probabilities do."""
        self.calibrating(scores, evidence, logits := np.empty(scores.shape, np.float32))()
        return logits

    def probabilities(self, scores: np.ndarray, evidence: np.ndarray) -> np.ndarray:
        normalise_logits(result := self.logits(scores, evidence), evidence, self._noise, self._independent)
        return result

    def final_logits(self, scores: np.ndarray, evidence: np.ndarray) -> np.ndarray:
        """As the torch model gives them, with any noise mixed in."""
        if not self._noise:
            return self.logits(scores, evidence)
        return np.log(np.maximum(self.probabilities(scores, evidence), np.float32(1e-30)))
