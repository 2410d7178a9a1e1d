"""Writing a model folder. Everything in it is safe to publish."""

import shutil
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
from safetensors.numpy import save as serialise
from transformers import PreTrainedTokenizerFast

from newsclf.data.schema import Schema
from newsclf.errors import NewsclfError
from newsclf.inference.folder import CODE_FILES, FORMAT, WEIGHTS
from newsclf.models import modeling
from newsclf.models.configuration import NewsclfConfig
from newsclf.text.vocabulary import PAD, UNKNOWN, Vocabulary

MODEL_CLASS = modeling.NewsclfForSequenceClassification.__name__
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
        NewsclfConfig(
            vocab_size=len(vocabulary.tokens),
            max_tokens=scanner.max_length,
            maps_tokens="token_map" in arrays,
            dtype="float32",
            architectures=[MODEL_CLASS],
            auto_map={
                "AutoConfig": f"configuration.{NewsclfConfig.__name__}",
                "AutoModelForSequenceClassification": f"modeling.{MODEL_CLASS}",
            },
            **self.parts,
            **settings,
        ).save_pretrained(folder)
        contiguous = {name: np.ascontiguousarray(array) for name, array in arrays.items()}
        (folder / WEIGHTS).write_bytes(serialise(contiguous, metadata={"format": "pt"}))
        for name in CODE_FILES:
            shutil.copyfile(Path(modeling.__file__).with_name(name), folder / name)
        PreTrainedTokenizerFast(
            tokenizer_object=vocabulary.tokenizer,
            pad_token=PAD,
            unk_token=UNKNOWN,
            split_special_tokens=True,
            model_max_length=scanner.max_length,
            model_input_names=["input_ids", "attention_mask"],
        ).save_pretrained(folder)
        # Saved again without the special tokens that transformers adds, so a typed "[PAD]" is text to every reader.
        (folder / "tokenizer.json").write_text(vocabulary.tokenizer.to_str(), encoding="utf-8")
