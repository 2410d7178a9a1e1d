"""What models are fitted from. Each piece is made once, however many recipes use it."""

import dataclasses
from collections import Counter
from collections.abc import Callable, Hashable, Iterator
from dataclasses import dataclass
from typing import Any, TypeVar

import datasets
import numpy as np

from newsclf.console import note, progress
from newsclf.data.corpus import Corpus
from newsclf.data.spill import Spool, join_rows, join_texts
from newsclf.data.targets import targets
from newsclf.errors import NewsclfError
from newsclf.inference.batching import map_blocks
from newsclf.recipe.kinds import NetworkSpec
from newsclf.recipe.schema import Recipe
from newsclf.recipe.sections import EmbeddingsSpec, TokenizerSpec
from newsclf.text.features import Featuriser, SparseRows
from newsclf.text.ragged import Ragged, pack_column
from newsclf.text.vocabulary import Vocabulary, count_words, train_vocabulary
from newsclf.vectors.encoder import Encoder
from newsclf.vectors.sources import Vectors, VectorSource, open_vector_source, starting_vectors

Value = TypeVar("Value")
WEIGHT_POWERS = {"none": 0.0, "sqrt": 0.5, "balanced": 1.0}
SHORT_TEXT_TOKENS, SMALL_DATA_ROWS = 100, 20_000
BLOCK_BYTES, BLOCK_TOKENS = 32_000_000, 4_000_000  # worked on at a time


@dataclass(frozen=True)
class Examples:
    texts: Ragged
    tokens: Ragged
    targets: np.ndarray  # class numbers [row], or indicators [row, label]
    label_count: int
    soft: np.ndarray | None = None  # [row, label] targets from a teacher

    @property
    def are_short(self) -> bool:
        return self.tokens.lengths.mean() < SHORT_TEXT_TOKENS

    def take(self, rows: np.ndarray) -> "Examples":
        return Examples(self.texts.take(rows), self.tokens.take(rows), self.targets[rows], self.label_count)

    def features(self, featuriser: Featuriser) -> SparseRows:
        values = Spool()

        def blocks() -> Iterator[tuple[np.ndarray, np.ndarray]]:
            for rows, tokens in self.blocks():
                texts = Ragged(self.texts.values, self.texts.offsets[rows.start : rows.stop + 1])
                found = featuriser(texts, tokens)
                values.add(found.values)
                yield found.columns, found.offsets

        columns, offsets = join_rows(blocks())
        return SparseRows(values.array(), columns, offsets)

    def blocks(self) -> Iterator[tuple[slice, Ragged]]:
        """Consecutive rows, and their tokens."""
        start = 0
        for tokens in self.tokens.blocks(BLOCK_TOKENS):
            yield slice(start, start := start + len(tokens)), tokens

    def indicators(self, rows: slice = slice(None), labels: np.ndarray | slice = slice(None)) -> np.ndarray:
        """[row, label]: whether the row has the label."""
        if self.targets.ndim == 2:
            return self.targets[rows][:, labels] == 1
        return self.targets[rows, None] == np.arange(self.label_count)[labels]

    def class_counts(self) -> np.ndarray:
        return self.targets.sum(0) if self.targets.ndim == 2 else np.bincount(self.targets, minlength=self.label_count)

    def class_weights(self, scheme: str) -> np.ndarray:
        """A weight for each class's rows, 1 on average over the rows."""
        counts = self.class_counts().clip(min=1)
        weights = counts ** -WEIGHT_POWERS[scheme]
        return (weights * counts.sum() / (weights @ counts)).astype(np.float32)


class PreparedCorpus:
    def __init__(self, corpus: Corpus, soft_targets: np.ndarray | None = None) -> None:
        self.corpus, self.soft_targets = corpus, soft_targets
        self._made: dict[Hashable, Any] = {}
        self._noted_cuts: set[tuple[str, int, int]] = set()

    def with_validation_rows(self) -> "PreparedCorpus":
        """The same data with the validation rows moved into train, for a refit."""

        def merge() -> PreparedCorpus:
            train, validation = self.corpus.splits["train"], self.corpus.splits["validation"]
            table = datasets.table.concat_tables([train.data, validation.data.cast(train.data.schema)])
            merged = datasets.Dataset(table, info=train.info, fingerprint="refit")
            prepared = PreparedCorpus(dataclasses.replace(self.corpus, splits=datasets.DatasetDict(train=merged)))
            prepared._noted_cuts = self._noted_cuts  # a refit speaks only if it cuts more
            return prepared

        return self.once("refit", merge)

    def texts(self, split: str) -> Ragged:
        column = self.corpus.splits[split].data["text"]
        return self.once(("texts", split), lambda: pack_column(join_texts(column.chunks)))

    def vocabulary(self, spec: TokenizerSpec, embeddings: EmbeddingsSpec | None = None) -> Vocabulary:
        """With `embeddings` from an encoder, the vocabulary is topped up with that encoder's words."""
        counts = self.word_counts(spec)
        encoder = embeddings and self.encoder(embeddings, spec)

        def train() -> Vocabulary:
            with progress("Training the tokenizer"):
                return train_vocabulary(counts, spec, encoder.common_words(counts) if encoder else ())

        return self.once(("vocabulary", repr(spec), encoder and encoder.name), train)

    def vectors(self, recipe: Recipe) -> Vectors:
        assert isinstance(recipe.model, NetworkSpec)
        usual_dim = recipe.model.vector_size(len(self.corpus.splits["train"]))
        spec, vocabulary = recipe.embeddings, self.vocabulary(recipe.tokenizer, recipe.embeddings)
        return self.once(
            ("vectors", id(vocabulary), spec.source, spec.dim, recipe.seed, usual_dim),
            lambda: starting_vectors(self._source(spec, recipe.tokenizer), spec, vocabulary, recipe.seed, usual_dim),
        )

    def examples(self, split: str, vocabulary: Vocabulary) -> Examples:
        scanner = vocabulary.scanner
        return self.once(
            ("examples", split, id(scanner)), lambda: self.tokenised(split, scanner.count_cut, scanner.max_length)
        )

    def tokenised(self, split: str, encode: Callable[[Ragged], tuple[Ragged, int]], limit: int) -> Examples:
        """A split's rows, without any whose only label is one that train lacks. `encode` also counts the cut texts."""
        texts, labels = self.texts(split), len(self.corpus.schema.labels)
        answers = targets(self.corpus.splits[split])
        if answers.ndim == 2:
            answers = answers[:, :labels]
        elif not (known := answers < labels).all():
            if not known.any():
                raise NewsclfError(f"None of the {split} split's labels occurs in the train split. Check both.")
            texts, answers = texts.take(np.flatnonzero(known)), answers[known]
        cut = []

        def blocks() -> Iterator[tuple[np.ndarray, np.ndarray]]:
            for block in texts.blocks(BLOCK_BYTES):
                for tokens, count in map_blocks(encode, block):
                    cut.append(count)
                    yield tokens.values, tokens.offsets

        tokens = Ragged(*join_rows(blocks()))
        if sum(cut) and (finding := (split, limit, sum(cut))) not in self._noted_cuts:
            self._noted_cuts.add(finding)
            note(f"{sum(cut):,} of {len(texts):,} {split} texts were cut at {limit:,} tokens (tokenizer.max_length).")
        return Examples(texts, tokens, answers, labels, self.soft_targets if split == "train" else None)

    def word_counts(self, spec: TokenizerSpec) -> Counter[str]:
        counts = self.once(("counts", repr(spec)), lambda: count_words(self.texts("train"), spec))
        if not counts:
            raise NewsclfError("No words are left in the training texts after cleaning. Check the text column.")
        return counts

    def encoder(self, spec: EmbeddingsSpec, tokenizer: TokenizerSpec) -> Encoder | None:
        source = self._source(spec, tokenizer)
        return source if isinstance(source, Encoder) else None

    def _source(self, spec: EmbeddingsSpec, tokenizer: TokenizerSpec) -> VectorSource:
        return self.once(
            ("source", spec.source, spec.dim), lambda: open_vector_source(spec, self.word_counts(tokenizer))
        )

    def once(self, key: Hashable, make: Callable[[], Value]) -> Value:
        if key not in self._made:
            self._made[key] = make()
        return self._made[key]
