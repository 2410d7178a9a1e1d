"""Training the networks and the MLP."""

import math
from functools import partial
from typing import Any, cast

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional
from transformers import set_seed

from newsclf.kernels.rows import distinct_rows
from newsclf.models.configuration import NewsclfConfig
from newsclf.models.modeling import NewsclfForSequenceClassification
from newsclf.packed.sequences import score_packed
from newsclf.recipe.kinds import NetworkSpec
from newsclf.recipe.schema import Recipe
from newsclf.saved.config import NetworkSettings
from newsclf.text.ragged import Ragged
from newsclf.training.fitted import Fitted
from newsclf.training.fitting import FitRequest
from newsclf.training.neural.augmenting import cropped, with_words_dropped, worsened_vectors
from newsclf.training.neural.batches import Batch, RaggedDataset, padded_ids
from newsclf.training.neural.trainer import ClassifierTrainer, Forward, training_arguments
from newsclf.training.ngrams.features import ngram_inputs
from newsclf.training.preprocessing import Examples, PreparedCorpus
from newsclf.vectors.pretrained import prefers_bfloat16

ADVERSARIAL_SIZE = 0.01
FEWEST_STEPS = 400
WARM_UP = {"warmup_steps": 0.1}  # a share of all steps
MLP_SCALE = 0.02
# On 1,000 rows, batches of 64 train three times as fast as those of 16, and lose about 0.2 points of accuracy.
# So they are for the fits that are only measured. The learning rates grow as this power of the batch size.
PROVISIONAL_BATCH, FEWEST_PROVISIONAL_STEPS, RATE_POWER = 64, 100, 2 / 3


def _schedule(recipe: Recipe, rows: int, pretrained: bool) -> tuple[int, int, float]:
    """Epochs, batch size and the tables' learning rate: the recipe's, or else by the size of the data."""
    spec = recipe.training
    batch_size = spec.batch_size or int(np.clip(2 ** round(math.log2(rows / 200)), 16, 256))
    # 10 epochs for a thousand rows, 5 for a hundred thousand, 2 for a million; more where they would be few steps.
    epochs = max(np.interp(math.log10(rows), [3, 4.3, 5, 6], [10, 6, 5, 2]), min(40, FEWEST_STEPS * batch_size / rows))
    # Few rows cannot improve pretrained vectors much, so those move less.
    table_rate = np.interp(math.log10(rows), [3, 4.3], [2e-3, 8e-3]) if pretrained else 1e-2
    return spec.epochs or round(epochs), batch_size, spec.embedding_learning_rate or float(table_rate)


def _batch_factor(request: FitRequest, steps: float, batch_size: int) -> int:
    """How much larger a provisional fit's batches are, unless the recipe sets them or the refit needs a best epoch."""
    spec = request.recipe.training
    if not request.is_provisional or spec.batch_size or spec.patience is not None:
        return 1
    return max(1, min(PROVISIONAL_BATCH // batch_size, int(steps / FEWEST_PROVISIONAL_STEPS)))


def fit_network(request: FitRequest) -> Fitted:
    recipe, prepared, spec = request.recipe, request.prepared, cast(NetworkSpec, request.recipe.model)
    vocabulary = prepared.vocabulary(recipe)
    vectors = prepared.vectors(recipe)
    settings = NetworkSettings(
        kind=spec.kind,
        encoder=spec.encoder_settings(vocabulary.tokens),
        dim=vectors.matrix.shape[1],
        hidden=spec.hidden,
        dropout=spec.dropout,
        channel_dropout=spec.channel_dropout,
    )
    model = _new_model(recipe, prepared, {"network": settings}, len(vocabulary.tokens))
    model.network.embedding.weight.requires_grad_(recipe.embeddings.trainable).data.copy_(torch.tensor(vectors.matrix))
    examples = _examples(prepared, vocabulary)
    rows = {
        name: RaggedDataset(each.tokens, each.split.targets, soft=each.split.soft) for name, each in examples.items()
    }
    forward = partial(_network_logits, recipe, spec, _adversarial_size(recipe, spec, examples["train"]))
    pretrained = vectors.summary["source"] != "random"
    history = _train(request, model, forward, rows, examples["train"], pretrained)
    details = {"history": history, "vectors": vectors.summary}
    return Fitted(vocabulary, {"network": settings}, _arrays(model, "network"), details)


def fit_mlp(request: FitRequest) -> Fitted:
    vocabulary, train, featuriser = ngram_inputs(request)
    model = _new_model(request.recipe, request.prepared, {"ngrams": featuriser.settings}, len(vocabulary.tokens))
    torch.nn.init.normal_(model.ngrams.embedding.weight, std=MLP_SCALE)
    rows = {}
    for name, each in _examples(request.prepared, vocabulary).items():
        values, columns, offsets = each.features(featuriser)
        rows[name] = RaggedDataset(Ragged(columns, offsets), each.split.targets, values, each.split.soft)
    history = _train(request, model, _mlp_logits, rows, train)
    return Fitted.on_ngrams(vocabulary, featuriser, _arrays(model, "ngrams"), {"history": history})


def _adversarial_size(recipe: Recipe, spec: NetworkSpec, train: Examples) -> float:
    if not recipe.embeddings.trainable:
        return 0
    if spec.adversarial != "auto":
        return spec.adversarial
    return ADVERSARIAL_SIZE if train.are_short else 0


def _network_logits(recipe: Recipe, spec: NetworkSpec, adversarial: float, model: Any, batch: Batch) -> Tensor:
    if model.training:
        batch = with_words_dropped(cropped(batch, spec.crop) if spec.crop else batch, spec.word_dropout)

    def logits() -> Tensor:
        if recipe.training.tuned and batch["ids"].is_cpu:
            dtype = torch.bfloat16 if prefers_bfloat16(batch["ids"].device) else torch.float32
            return score_packed(model.network, Ragged(batch["ids"].numpy(), batch["offsets"].numpy()), dtype)
        return model.network(padded_ids(batch)[0])

    if not (model.training and adversarial):
        return logits()
    with worsened_vectors(model.network, logits, batch, adversarial):
        return logits()


def _mlp_logits(model: Any, batch: Batch) -> Tensor:
    table = model.ngrams.embedding.weight
    distinct, index = (
        torch.from_numpy(a).to(table.device) for a in distinct_rows(batch["ids"].cpu().numpy(), len(table))
    )
    rows = functional.embedding(distinct, table, sparse=True)
    sums = functional.embedding_bag(index, rows, batch["offsets"][:-1], mode="sum", per_sample_weights=batch["weights"])
    return model.ngrams.score(sums)


def _new_model(recipe: Recipe, prepared: PreparedCorpus, parts: dict[str, Any], vocab_size: int) -> Any:
    set_seed(recipe.seed)
    config = NewsclfConfig(vocab_size=vocab_size, num_labels=len(prepared.corpus.schema.labels), **parts)
    return NewsclfForSequenceClassification(config)


def _examples(prepared: PreparedCorpus, vocabulary: Any) -> dict[str, Examples]:
    return {split: prepared.examples(split, vocabulary) for split in prepared.corpus.splits if split != "test"}


def _train(
    request: FitRequest,
    model: Any,
    forward: Forward,
    rows: dict[str, RaggedDataset],
    train: Examples,
    pretrained: bool = False,
) -> list[dict[str, float]]:
    recipe, count = request.recipe, len(rows["train"])
    epochs, batch_size, table_rate = _schedule(recipe, count, pretrained)
    factor = _batch_factor(request, epochs * count / batch_size, batch_size)
    rate, table_rate = (each * factor**RATE_POWER for each in (recipe.training.learning_rate, table_rate))
    extras = WARM_UP | {"learning_rate": rate}
    args = training_arguments(recipe, request.checkpoints, epochs, batch_size * factor, "validation" in rows, extras)
    like_lengths = not (recipe.training.tuned and args.device.type == "cpu")
    class_weights = train.class_weights(recipe.training.class_weights)
    return ClassifierTrainer(
        recipe, forward, class_weights, like_lengths, table_rate=table_rate, model=model, args=args, rows=rows
    ).fit()


def _arrays(model: Any, part: str) -> dict[str, np.ndarray]:
    return {name: array.cpu().numpy() for name, array in model.state_dict().items() if name.startswith(part)}
