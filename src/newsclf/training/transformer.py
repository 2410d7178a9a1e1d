"""Fine-tuning a Hub encoder. It is saved in its stock architecture, so it needs no remote code."""

import json
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from tokenizers import Tokenizer, normalizers
from torch import Tensor, nn
from torch.nn import functional
from transformers import (
    AutoModelForSequenceClassification,
    PreTrainedTokenizerFast,
    set_seed,
)

from newsclf.console import quiet_libraries
from newsclf.errors import NewsclfError
from newsclf.inference.transformer import LONGEST_INPUT, prefers_bfloat16, rounded_length
from newsclf.recipe.kinds import Transformer
from newsclf.recipe.schema import Recipe
from newsclf.recipe.sections import DEFAULT_ENCODER
from newsclf.text.cleaning import markup_steps
from newsclf.text.ragged import Ragged, concatenate, offsets_of, pack_strings
from newsclf.training.batches import Batch, Rows, padded_ids
from newsclf.training.materials import Examples, Materials
from newsclf.training.trainer import ClassifierTrainer, training_arguments
from newsclf.vectors.encoder import Encoder, encoder_for
from newsclf.vectors.pretrained import best_device, load_model

SILENT_TEXTS = ("", "", "a", "😀", "...", "?", "zxqv", "qqq wkj")
SILENT_SHARE = 0.005
BATCH_TOKENS, FEWEST_STEPS = 4096, 100


@dataclass
class FineTuned:
    model: Any
    tokenizer: Any
    details: dict[str, Any]

    def save(self, settings: dict[str, Any], folder: Path) -> None:
        """Calibration is folded into the last layer, so that a stock `pipeline()` has it too."""
        calibration = settings.get("calibration") or {"scale": 1, "shift": 0}
        self.model.config.update({key: value for key, value in settings.items() if key != "calibration"})
        name = [name for name, module in self.model.named_modules() if isinstance(module, nn.Linear)][-1]
        weights = dict(self.model.state_dict())
        weights[f"{name}.weight"] = weights[f"{name}.weight"] * calibration["scale"]
        if f"{name}.bias" in weights:
            weights[f"{name}.bias"] = weights[f"{name}.bias"] * calibration["scale"] + calibration["shift"]
        with quiet_libraries():
            self.model.save_pretrained(folder, state_dict=weights)
            self.tokenizer.save_pretrained(folder)
        for path in folder.iterdir():  # safetensors writes files that only their owner can read
            path.chmod((folder / "config.json").stat().st_mode)


def fine_tune(recipe: Recipe, materials: Materials, checkpoints: Path) -> FineTuned:
    spec, name = recipe.model, recipe.embeddings.source
    assert isinstance(spec, Transformer)
    encoder = encoder_for(materials.word_counts(recipe.tokenizer)) if name == DEFAULT_ENCODER else Encoder(name)
    set_seed(recipe.seed)
    model, tokenizer = _pretrained(encoder, recipe, spec.dropout, len(materials.corpus.schema.labels))
    model.get_input_embeddings().sparse = True
    for table in (module for module in model.modules() if isinstance(module, nn.Embedding)):
        table.requires_grad_(recipe.embeddings.trainable)
    splits = [split for split in materials.corpus.splits if split != "test"]
    examples = {
        split: materials.tokenised(split, lambda texts: _encode(tokenizer, texts), tokenizer.model_max_length)
        for split in splits
    }
    rows = {split: Rows(found.tokens, found.targets) for split, found in examples.items()}
    rows["train"] = _with_silent_texts(examples["train"], tokenizer, recipe.seed)

    epochs, batch_size = _schedule(recipe, rows["train"])
    device = best_device()
    extras = {
        "bf16": prefers_bfloat16(device),
        "use_cpu": device.type == "cpu",
        "max_grad_norm": 1.0,
        "warmup_steps": 0.06,
    }
    args = training_arguments(recipe, checkpoints, epochs, batch_size, "validation" in rows, extras)

    def logits(model: Any, batch: Batch) -> Tensor:
        ids, mask = padded_ids(batch, tokenizer.pad_token_id)
        spare = 0, rounded_length(ids.shape[1], tokenizer.model_max_length) - ids.shape[1]
        ids, mask = functional.pad(ids, spare, value=tokenizer.pad_token_id), functional.pad(mask.long(), spare)
        return model(input_ids=ids, attention_mask=mask).logits

    class_weights = examples["train"].class_weights(recipe.training.class_weights)
    table_rate = recipe.training.embedding_learning_rate or recipe.training.learning_rate / 5
    trainer = ClassifierTrainer(
        recipe, logits, class_weights, True, table_rate=table_rate, model=model, args=args, rows=rows
    )
    history = trainer.fit()
    model = trainer.accelerator.unwrap_model(trainer.model, keep_fp32_wrapper=False)
    is_local = Path(encoder.name).expanduser().exists()
    return FineTuned(model, tokenizer, {"history": history, "base_model": None if is_local else encoder.name})


def _schedule(recipe: Recipe, train: Rows) -> tuple[int, int]:
    """Epochs and batch size: the recipe's, or else by the number of rows and, to bound memory, their length."""
    usual = 64 if len(train) > 20_000 else 32 if len(train) > 500 else 16
    batch_size = recipe.training.batch_size or int(np.clip(BATCH_TOKENS // train.ids.lengths.mean(), 8, usual))
    return recipe.training.epochs or int(np.clip(round(FEWEST_STEPS * batch_size / len(train)), 2, 12)), batch_size


def _pretrained(encoder: Encoder, recipe: Recipe, dropout: float, labels: int) -> tuple[Any, Any]:
    try:
        model = load_model(
            AutoModelForSequenceClassification, encoder.folder, whole=False, dropout=dropout, labels=labels
        )
        own = encoder.tokenizer
    except (OSError, ValueError) as error:
        raise NewsclfError(f"Cannot fine-tune '{encoder.name}' as a classifier: {str(error).splitlines()[0]}") from None
    backend = Tokenizer.from_str(
        json.dumps(json.loads(own.backend_tokenizer.to_str()) | {"padding": None, "truncation": None})
    )
    backend.normalizer = normalizers.Sequence([*markup_steps(recipe.tokenizer), *filter(None, [backend.normalizer])])
    positions = getattr(model.config, "max_position_embeddings", LONGEST_INPUT)
    tokenizer = PreTrainedTokenizerFast(
        tokenizer_object=backend,
        model_max_length=min(recipe.tokenizer.max_length, own.model_max_length, positions),
        model_input_names=["input_ids", "attention_mask"],
        **{"pad_token": own.eos_token} | own.special_tokens_map,
    )
    model.config.pad_token_id = tokenizer.pad_token_id
    return model, tokenizer


def _encode(tokenizer: Any, texts: Ragged) -> tuple[Ragged, int]:
    """The ids, and how many texts were cut."""
    encoded = tokenizer(texts.strings(), truncation=True, return_attention_mask=False)
    cut = sum(bool(encoding.overflowing) for encoding in encoded.encodings)
    return Ragged(np.concatenate(encoded.input_ids, dtype=np.int32), offsets_of([*map(len, encoded.input_ids)])), cut


def _with_silent_texts(train: Examples, tokenizer: Any, seed: int) -> Rows:
    """Adds texts that say nothing, with the class priors as targets: stock code has no other way to give those."""
    count = max(2 * len(SILENT_TEXTS), int(SILENT_SHARE * len(train.tokens)))
    silent, _ = _encode(tokenizer, pack_strings([SILENT_TEXTS[row % len(SILENT_TEXTS)] for row in range(count)]))
    wanted = train.indicators().astype(np.float32) if train.soft is None else train.soft
    labels = train.targets[np.random.default_rng(seed).integers(len(train.tokens), size=count)]
    soft = np.concatenate([wanted, np.tile(wanted.mean(0), (count, 1))])
    return Rows(concatenate([train.tokens, silent]), np.concatenate([train.targets, labels]), soft=soft)
