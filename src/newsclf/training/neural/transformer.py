"""Fine-tuning a Hub encoder. It is saved in its stock architecture, so it needs no remote code."""

import json
import shutil
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any, cast

import numpy as np
import torch
from safetensors.numpy import load as load_arrays
from tokenizers import Tokenizer, normalizers
from torch import Tensor, nn
from transformers import (
    AutoModelForSequenceClassification,
    PreTrainedTokenizerFast,
    set_seed,
)

from newsclf.console import progress, quiet_libraries
from newsclf.data.classes import class_descriptions
from newsclf.errors import NewsclfError
from newsclf.inference.transformer import LONGEST_INPUT, encode, stock_logits
from newsclf.packed.bert import is_plain_bert, score_bert
from newsclf.recipe.kinds import Transformer
from newsclf.recipe.schema import Recipe
from newsclf.recipe.sections import DEFAULT_ENCODER
from newsclf.saved.config import ModelConfig
from newsclf.saved.folder import CONFIG, TOKENIZER_CONFIG, WEIGHTS, open_folder, save_folder
from newsclf.text.cleaning import markup_steps
from newsclf.text.ragged import Ragged, concatenate, pack_strings
from newsclf.training.fitting import FitRequest
from newsclf.training.neural.augmenting import with_words_left_out
from newsclf.training.neural.batches import Batch, RaggedDataset
from newsclf.training.neural.head_start import give_head_start
from newsclf.training.neural.trainer import ClassifierTrainer, training_arguments
from newsclf.training.ngrams.cross_validation import out_of_fold_probabilities
from newsclf.training.preprocessing import MANY_CLASSES, Examples, PreparedCorpus
from newsclf.vectors.encoder import Encoder, encoder_for
from newsclf.vectors.pretrained import (
    ENGLISH_FOR_PHRASES,
    ENGLISH_TO_FINE_TUNE,
    best_device,
    load_model,
    prefers_bfloat16,
)

SILENT_TEXTS = ("", "", "a", "😀", "...", "?", "zxqv", "qqq wkj")
SILENT_SHARE = 0.005
BATCH_TOKENS, FEWEST_STEPS, FEWEST_PASSES = 4096, 100, 1.1
SMALL_CLASS, LARGE_CLASS = 300, 1000  # rows
SMALL_CLASS_PASSES = 3
PHRASE_BYTES = 120
FEWEST_ROWS_TO_SKIP, FOLDS = 5000, 4
HARD_ERROR, LEAST_CHANCE = 0.15, 0.12  # a row whose label gets that much less than certainty is in every epoch


@dataclass
class FineTuned:
    model: Any
    tokenizer: Any
    details: dict[str, Any]

    def members(self) -> list["FineTuned"]:
        return [self]

    def save(self, config: ModelConfig, path: Path, mix: Sequence[float] = (1,)) -> None:
        """Calibration is folded into the last layer, so that a stock `pipeline()` has it too."""
        with quiet_libraries():  # transformers knows the names under which it will look for the weights
            self.model.save_pretrained(path)
            self.tokenizer.save_pretrained(path)
        stock = open_folder(path)
        arrays = load_arrays(dict(stock.files)[WEIGHTS])
        last = [name for name, module in self.model.named_modules() if isinstance(module, nn.Linear)][-1]
        arrays[f"{last}.weight"] = arrays[f"{last}.weight"] * config.calibration.scale
        if f"{last}.bias" in arrays:
            arrays[f"{last}.bias"] = arrays[f"{last}.bias"] * config.calibration.scale + config.calibration.shift
        shutil.rmtree(path)  # safetensors writes files that only their owner can read
        save_folder(path, config, arrays, stock.tokenizer, stock.read_json(TOKENIZER_CONFIG), stock.read_json(CONFIG))


def fine_tune(request: FitRequest) -> FineTuned:
    recipe, prepared, checkpoints = request.recipe, request.prepared, request.checkpoints
    spec, name = cast(Transformer, recipe.model), recipe.embeddings.source
    is_default = name == DEFAULT_ENCODER
    encoder = encoder_for(prepared.word_counts(recipe).counts, _english(prepared)) if is_default else Encoder(name)
    set_seed(recipe.seed)
    model, tokenizer = _pretrained(encoder, recipe, spec.dropout, len(prepared.corpus.schema.labels))
    words = model.get_input_embeddings()
    words.sparse = True
    for table in (module for module in model.modules() if isinstance(module, nn.Embedding)):
        table.requires_grad_(recipe.embeddings.trainable and table is words)
    examples = {
        split: prepared.tokenised(split, partial(encode, tokenizer), tokenizer.model_max_length)
        for split in prepared.corpus.splits
        if split != "test"
    }
    rows = {split: RaggedDataset(found.tokens, found.split.targets) for split, found in examples.items()}
    rows["train"] = _with_silent_texts(examples["train"], tokenizer, recipe.seed)
    if spec.skip_easy and len(examples["train"].tokens) >= FEWEST_ROWS_TO_SKIP:
        rows["train"] = replace(rows["train"], chances=_chances(prepared, len(rows["train"]), recipe.seed))

    has_head_start = _is_bare_bert(model) and _rows_a_class(prepared) < LARGE_CLASS
    if has_head_start:
        names = [*class_descriptions(recipe.data, prepared.corpus.schema).values()]
        give_head_start(model, tokenizer, examples["train"], names)

    device = best_device()
    tuned = recipe.training.tuned and device.type == "cpu" and is_plain_bert(model)
    extras: dict[str, Any] = {"bf16": prefers_bfloat16(device), "max_grad_norm": 1.0, "warmup_steps": 0.06}
    if has_head_start and prepared.has_few_rows and recipe.training.patience is None:
        extras["save_strategy"] = "no"  # a checkpoint takes as long as an epoch of so few rows
    schedule = _schedule(recipe, rows["train"], _rows_a_class(prepared) if has_head_start else None)
    args = training_arguments(recipe, checkpoints, *schedule, "validation" in rows, extras)

    def logits(model: Any, batch: Batch) -> Tensor:
        batch = with_words_left_out(batch, spec.word_dropout) if model.training else batch
        tokens = Ragged(batch["ids"].cpu().numpy(), batch["offsets"].cpu().numpy())
        if tuned:
            return score_bert(model, tokens, torch.bfloat16 if args.bf16 else torch.float32)
        return stock_logits(model, tokenizer, tokens)

    class_weights = examples["train"].class_weights(recipe.training.class_weights)
    table_rate = recipe.training.embedding_learning_rate or recipe.training.learning_rate
    trainer = ClassifierTrainer(
        recipe,
        logits,
        class_weights,
        not tuned,
        table_rate=table_rate,
        head=_head(model),
        model=model,
        args=args,
        rows=rows,
    )
    history = trainer.fit()
    model = trainer.accelerator.unwrap_model(trainer.model, keep_fp32_wrapper=False)
    is_local = Path(encoder.name).expanduser().exists()
    return FineTuned(model, tokenizer, {"history": history, "base_model": None if is_local else encoder.name})


def _english(prepared: PreparedCorpus) -> str:
    """An encoder that was trained on paraphrases is better at telling many small classes of short text apart."""
    splits = [*filter(None, [prepared.split("train"), prepared.held_out()])]
    are_short = sum(split.texts.nbytes for split in splits) < PHRASE_BYTES * sum(map(len, splits))
    are_many = len(prepared.corpus.schema.labels) >= MANY_CLASSES and _rows_a_class(prepared) < LARGE_CLASS
    return ENGLISH_FOR_PHRASES if are_short and are_many else ENGLISH_TO_FINE_TUNE


def _rows_a_class(prepared: PreparedCorpus) -> float:
    return prepared.row_count / len(prepared.corpus.schema.labels)


def _is_bare_bert(model: Any) -> bool:
    """Whether it is a BERT whose folder held no classifier."""
    return is_plain_bert(model) and type(model).__name__ not in (model.config.architectures or ())


def _head(model: Any) -> list[Tensor]:
    """What turns the encoder's last states into scores. BERT keeps a part of that, its pooler, in the encoder."""
    inside = f"{model.base_model_prefix}."
    return [weight for name, weight in model.named_parameters() if not name.startswith(inside) or ".pooler." in name]


def _chances(prepared: PreparedCorpus, row_count: int, seed: int) -> np.ndarray:
    """A row that even a linear model gets right adds little to a gradient, so it can sit most epochs out."""
    with progress("Finding the easy rows"):
        errors = np.abs(out_of_fold_probabilities(prepared, FOLDS, seed) - prepared.split("train").indicators()).max(1)
    chances = np.sqrt(errors / HARD_ERROR).clip(LEAST_CHANCE, 1).astype(np.float32)
    return np.pad(chances, (0, row_count - len(chances)), constant_values=LEAST_CHANCE)


def _schedule(recipe: Recipe, train: RaggedDataset, rows_a_class: float | None) -> tuple[int, int]:
    """Epochs and batch size: the recipe's, or else by the number of rows and, to bound memory, their length.

    `rows_a_class` is given after a head start, which needs no steps for its head.
    """
    usual = 32 if len(train) > 500 else 16
    batch_size = recipe.training.batch_size or int(np.clip(BATCH_TOKENS // train.ids.lengths.mean(), 8, usual))
    passes = max(FEWEST_PASSES, FEWEST_STEPS * batch_size / len(train))
    if rows_a_class:
        passes = np.interp(rows_a_class, [SMALL_CLASS, LARGE_CLASS], [SMALL_CLASS_PASSES, FEWEST_PASSES])
    return recipe.training.epochs or int(np.clip(round(passes / train.mean_chance), 2, 12)), batch_size


def _pretrained(encoder: Encoder, recipe: Recipe, dropout: float, labels: int) -> tuple[Any, Any]:
    own = encoder.tokenizer
    if not own.is_fast:
        raise NewsclfError(
            f"Cannot fine-tune '{encoder.name}': its {type(own).__name__} cannot be saved as a tokenizer.json. "
            "Choose another embeddings.source."
        )
    try:
        model = load_model(
            AutoModelForSequenceClassification, encoder.folder, whole=False, dropout=dropout, labels=labels
        )
    except (OSError, ValueError) as error:
        raise NewsclfError(f"Cannot fine-tune '{encoder.name}' as a classifier: {str(error).splitlines()[0]}") from None
    if _is_bare_bert(model):
        # A sentence encoder never trained its pooler, which would scramble what [CLS] knows.
        nn.init.eye_(model.bert.pooler.dense.weight)
        nn.init.zeros_(model.bert.pooler.dense.bias)
    backend = Tokenizer.from_str(
        json.dumps(json.loads(own.backend_tokenizer.to_str()) | {"padding": None, "truncation": None})
    )
    backend.normalizer = normalizers.Sequence([*markup_steps(recipe.tokenizer), *filter(None, [backend.normalizer])])
    # The multilingual encoder was trained on 128 tokens, yet long texts score as well or better with all 512.
    positions = getattr(model.config, "max_position_embeddings", LONGEST_INPUT)
    tokenizer = PreTrainedTokenizerFast(
        tokenizer_object=backend,
        model_max_length=min(recipe.tokenizer.max_length, own.model_max_length, positions),
        model_input_names=["input_ids", "attention_mask"],
        **{"pad_token": own.eos_token} | own.special_tokens_map,
    )
    model.config.pad_token_id = tokenizer.pad_token_id
    return model, tokenizer


def _with_silent_texts(train: Examples, tokenizer: Any, seed: int) -> RaggedDataset:
    """Adds texts that say nothing, with the class priors as targets: stock code has no other way to give those."""
    count = max(2 * len(SILENT_TEXTS), int(SILENT_SHARE * len(train.tokens)))
    silent, _ = encode(tokenizer, pack_strings([SILENT_TEXTS[row % len(SILENT_TEXTS)] for row in range(count)]))
    wanted = train.split.indicators().astype(np.float32) if train.split.soft is None else train.split.soft
    labels = train.split.targets[np.random.default_rng(seed).integers(len(train.tokens), size=count)]
    soft = np.concatenate([wanted, np.tile(wanted.mean(0), (count, 1))])
    return RaggedDataset(concatenate([train.tokens, silent]), np.concatenate([train.split.targets, labels]), soft=soft)
