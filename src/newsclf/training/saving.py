"""Writing a model folder. Everything in it is safe to publish."""

import shutil
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
from safetensors.numpy import save as serialise

from newsclf.data.schema import Schema
from newsclf.errors import NewsclfError
from newsclf.saved.folder import CODE_FILES, CODE_FOLDER, CONFIG, FORMAT, WEIGHTS, write_json
from newsclf.text.vocabulary import PAD, UNKNOWN, Vocabulary

# What `save_pretrained` would write. Importing transformers for it takes longer than fitting `fast` does.
MODEL_CONFIG: dict[str, Any] = {
    "model_type": "newsclf",
    "architectures": ["NewsclfForSequenceClassification"],
    "auto_map": {
        "AutoConfig": "configuration.NewsclfConfig",
        "AutoModelForSequenceClassification": "modeling.NewsclfForSequenceClassification",
    },
    "dtype": "float32",
}
TOKENIZER_CONFIG: dict[str, Any] = {
    "tokenizer_class": "TokenizersBackend",
    "model_input_names": ["input_ids", "attention_mask"],
    "pad_token": PAD,
    "unk_token": UNKNOWN,
    "split_special_tokens": True,  # so that a typed "[PAD]" is text to every reader
}
HALVED = ("embedding.weight", "ngrams.idf")  # the large tables, stored as float16


def label_settings(kind: str, schema: Schema, priors: list[float]) -> dict[str, Any]:
    """The config entries that every kind of model has."""
    return {
        "id2label": dict(enumerate(schema.labels)),
        "label2id": {label: index for index, label in enumerate(schema.labels)},
        "problem_type": "multi_label_classification" if schema.multi_label else "single_label_classification",
        "priors": priors,
        "newsclf": {"format": FORMAT, "kind": kind, "schema": asdict(schema)},
    }


@dataclass
class Fitted:
    """A fitted model, before it is saved."""

    vocabulary: Vocabulary
    parts: dict[str, Any]  # the config's `network`, `ngrams` and `forest` entries
    arrays: dict[str, np.ndarray]
    details: dict[str, Any] = field(default_factory=dict)  # for metrics.json

    def save(self, settings: dict[str, Any], folder: Path) -> None:
        vocabulary, scanner = self.vocabulary, self.vocabulary.scanner
        arrays = self.arrays | {"evidence": vocabulary.evidence()}
        if len(scanner.token_map):
            arrays["token_map"] = scanner.token_map
        with np.errstate(over="ignore"):
            arrays = {
                name: array.astype(np.float16) if name.endswith(HALVED) else array for name, array in arrays.items()
            }
        if not all(np.isfinite(array).all() for array in arrays.values()):
            raise NewsclfError("Training diverged: the weights grew without bound. Lower the recipe's learning rates.")
        folder.mkdir(parents=True, exist_ok=True)
        sizes = {"vocab_size": len(vocabulary.tokens), "max_tokens": scanner.max_length}
        write_json(
            folder / CONFIG, MODEL_CONFIG | sizes | {"maps_tokens": "token_map" in arrays} | self.parts | settings
        )
        contiguous = {name: np.ascontiguousarray(array) for name, array in arrays.items()}
        (folder / WEIGHTS).write_bytes(serialise(contiguous, metadata={"format": "pt"}))
        for name in CODE_FILES:
            shutil.copyfile(CODE_FOLDER / name, folder / name)
        write_json(folder / "tokenizer_config.json", TOKENIZER_CONFIG | {"model_max_length": scanner.max_length})
        (folder / "tokenizer.json").write_text(vocabulary.tokenizer.to_str(), encoding="utf-8")
