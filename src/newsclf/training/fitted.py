"""A fitted model, before it is saved."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, Protocol

import numpy as np

from newsclf.saved.config import ModelConfig, Parts, dense_layer_names
from newsclf.saved.folder import Arrays, save_folder
from newsclf.text.cleaning import PAD, UNKNOWN
from newsclf.text.features import Featuriser
from newsclf.text.vocabulary import Vocabulary

TOKENIZER_CONFIG: dict[str, Any] = {
    "tokenizer_class": "TokenizersBackend",
    "model_input_names": ["input_ids", "attention_mask"],
    "pad_token": PAD,
    "unk_token": UNKNOWN,
    "split_special_tokens": True,  # so that a typed "[PAD]" is text to every reader
}
HALVED = ("embedding.weight", "ngrams.idf")  # the large tables, stored as float16
LINEAR_OUTPUTS = ["ngrams.embedding.weight", "ngrams.bias"]


class FittedModel(Protocol):
    """What every family's fitter returns."""

    details: dict[str, Any]  # for metrics.json

    def members(self) -> Sequence["FittedModel"]:
        """The models whose scores it adds up: itself, unless it is an ensemble."""

    def save(self, config: ModelConfig, path: Path, mix: Sequence[float] = (1,)) -> None:
        """Write its folder, with a weight for each member."""


@dataclass
class Fitted:
    """One of our own architectures."""

    vocabulary: Vocabulary
    parts: dict[str, Any]  # the fields of `Parts` that it has: ngrams, network, forest
    arrays: Arrays
    details: dict[str, Any] = field(default_factory=dict)

    @classmethod
    def on_ngrams(
        cls,
        vocabulary: Vocabulary,
        featuriser: Featuriser,
        arrays: Arrays,
        details: dict[str, Any] | None = None,
        **parts: Any,
    ) -> "Fitted":
        features = {"ngrams.keys": featuriser.keys, "ngrams.idf": featuriser.idf}
        return cls(vocabulary, {"ngrams": featuriser.settings} | parts, arrays | features, details or {})

    def members(self) -> list["Fitted"]:
        return [self]

    def scaled(self, factor: float) -> "Fitted":
        """A linear model or a network whose scores are this many times as large."""
        if network := self.parts.get("network"):
            last = dense_layer_names("network.head", len(network["hidden"]) + 1)[-1]
            outputs = [f"{last}.weight", f"{last}.bias"]
        else:
            outputs = LINEAR_OUTPUTS
        return replace(self, arrays=self.arrays | {name: self.arrays[name] * factor for name in outputs})

    def save(self, config: ModelConfig, path: Path, mix: Sequence[float] = (1,)) -> None:
        vocabulary, scanner = self.vocabulary, self.vocabulary.scanner
        arrays = self.arrays | {"evidence": vocabulary.evidence()}
        if len(scanner.token_map):
            arrays["token_map"] = scanner.token_map
        with np.errstate(over="ignore"):
            arrays |= {name: array.astype(np.float16) for name, array in arrays.items() if name.endswith(HALVED)}
        parts = Parts(len(vocabulary.tokens), scanner.max_length, "token_map" in arrays, **self.parts)
        tokenizer_config = TOKENIZER_CONFIG | {"model_max_length": scanner.max_length}
        save_folder(path, replace(config, parts=parts), arrays, vocabulary.tokenizer, tokenizer_config)
