"""What models are fitted from. Each piece is made once, however many recipes use it."""

import dataclasses
from collections import Counter
from collections.abc import Callable, Hashable
from dataclasses import dataclass, field
from typing import Any, TypeVar

import datasets
import numpy as np

from newsclf.console import note, progress
from newsclf.data.corpus import Corpus
from newsclf.errors import NewsclfError
from newsclf.evaluation.metrics import targets
from newsclf.recipe.schema import Recipe
from newsclf.recipe.sections import EmbeddingsSpec, TokenizerSpec
from newsclf.text.ragged import Ragged, concatenate, pack_column
from newsclf.text.vocabulary import BLOCK_BYTES, Vocabulary, count_words, train_vocabulary
from newsclf.vectors.encoder import Encoder
from newsclf.vectors.sources import Source, Vectors, open_source, starting_vectors

Value = TypeVar("Value")
WEIGHT_POWERS = {"none": 0.0, "sqrt": 0.5, "balanced": 1.0}


@dataclass(frozen=True)
class Examples:
    texts: Ragged
    tokens: Ragged
    targets: np.ndarray  # class numbers [row], or indicators [row, label]
    label_count: int

    def class_counts(self) -> np.ndarray:
        return self.targets.sum(0) if self.targets.ndim == 2 else np.bincount(self.targets, minlength=self.label_count)

    def class_weights(self, scheme: str) -> np.ndarray:
        """A weight for each class's rows, 1 on average over the rows."""
        counts = self.class_counts().clip(min=1)
        weights = counts ** -WEIGHT_POWERS[scheme]
        return (weights * counts.sum() / (weights @ counts)).astype(np.float32)


@dataclass
class Fitted:
    """A fitted model, before it is saved."""

    vocabulary: Vocabulary
    parts: dict[str, Any]  # the config's `network`, `ngrams` and `forest` entries
    arrays: dict[str, np.ndarray]
    details: dict[str, Any] = field(default_factory=dict)  # for metrics.json


class Materials:
    def __init__(self, corpus: Corpus) -> None:
        self.corpus = corpus
        self._made: dict[Hashable, Any] = {}

    def with_validation_rows(self) -> "Materials":
        """The same data with the validation rows moved into train, for a refit."""

        def merge() -> Materials:
            train, validation = self.corpus.splits["train"], self.corpus.splits["validation"]
            table = datasets.table.concat_tables([train.data, validation.data.cast(train.data.schema)])
            merged = datasets.Dataset(table, info=train.info, fingerprint="refit")
            return Materials(dataclasses.replace(self.corpus, splits=datasets.DatasetDict(train=merged)))

        return self._once("refit", merge)

    def texts(self, split: str) -> Ragged:
        return self._once(("texts", split), lambda: pack_column(self.corpus.splits[split].data["text"]))

    def vocabulary(self, spec: TokenizerSpec, embeddings: EmbeddingsSpec | None = None) -> Vocabulary:
        """With `embeddings` from an encoder, the vocabulary is topped up with that encoder's words."""
        counts = self._word_counts(spec)
        source = embeddings and self._source(embeddings, spec)
        encoder = source if isinstance(source, Encoder) else None

        def train() -> Vocabulary:
            with progress("Training the tokenizer"):
                return train_vocabulary(counts, spec, encoder.common_words(counts) if encoder else ())

        return self._once(("vocabulary", repr(spec), encoder and encoder.name), train)

    def vectors(self, recipe: Recipe) -> Vectors:
        spec, vocabulary = recipe.embeddings, self.vocabulary(recipe.tokenizer, recipe.embeddings)
        return self._once(
            ("vectors", id(vocabulary), spec.source, spec.dim, recipe.seed),
            lambda: starting_vectors(self._source(spec, recipe.tokenizer), spec, vocabulary, recipe.seed),
        )

    def examples(self, split: str, vocabulary: Vocabulary) -> Examples:
        """A split's rows, without any whose only label is one that train lacks."""

        def tokenise() -> Examples:
            texts, labels = self.texts(split), len(self.corpus.schema.labels)
            answers = targets(self.corpus.splits[split])
            if answers.ndim == 2:
                answers = answers[:, :labels]
            elif (known := answers < labels).any() and not known.all():
                texts, answers = texts.take(np.flatnonzero(known)), answers[known]
            blocks, cut = zip(*map(vocabulary.scanner.count_cut, texts.blocks(BLOCK_BYTES)), strict=True)
            if sum(cut):
                limit = vocabulary.scanner.max_length
                note(
                    f"{sum(cut):,} of {len(texts):,} {split} texts were cut at {limit:,} tokens (tokenizer.max_length)."
                )
            return Examples(texts, concatenate(blocks), answers, labels)

        return self._once(("examples", split, id(vocabulary)), tokenise)

    def _word_counts(self, spec: TokenizerSpec) -> Counter[str]:
        counts = self._once(("counts", repr(spec)), lambda: count_words(self.texts("train"), spec))
        if not counts:
            raise NewsclfError("No words are left in the training texts after cleaning. Check the text column.")
        return counts

    def _source(self, spec: EmbeddingsSpec, tokenizer: TokenizerSpec) -> Source:
        return self._once(("source", spec.source, spec.dim), lambda: open_source(spec, self._word_counts(tokenizer)))

    def _once(self, key: Hashable, make: Callable[[], Value]) -> Value:
        if key not in self._made:
            self._made[key] = make()
        return self._made[key]
