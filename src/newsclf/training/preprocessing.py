"""What models are fitted from: vocabularies, tokens and starting vectors. Each is made once, however many use it."""

from collections.abc import Callable, Hashable, Iterator
from dataclasses import dataclass
from functools import partial
from typing import Any, cast

import numpy as np

from newsclf.console import note, progress
from newsclf.data.corpus import Corpus
from newsclf.data.spill import Spool, join_rows
from newsclf.data.split import Split, join_splits
from newsclf.errors import NewsclfError
from newsclf.inference.batching import map_blocks
from newsclf.recipe.kinds import NetworkSpec
from newsclf.recipe.schema import Recipe
from newsclf.text.features import Featuriser, SparseRows
from newsclf.text.ragged import Ragged, pack_column
from newsclf.text.vocabulary import Vocabulary, train_vocabulary
from newsclf.text.word_counts import WordCounts, count_words
from newsclf.training.few_labels.sentences import SentenceEncoder
from newsclf.vectors.encoder import Encoder
from newsclf.vectors.sources import Vectors, VectorSource, open_vector_source, starting_vectors

WEIGHT_POWERS = {"none": 0.0, "sqrt": 0.5, "balanced": 1.0}
SHORT_TEXT_TOKENS = 100
FEW_ROWS, FEW_ROWS_A_CLASS, MANY_CLASSES = 1000, 24, 20
BLOCK_BYTES, BLOCK_TOKENS = 32_000_000, 4_000_000  # worked on at a time


@dataclass(frozen=True)
class Examples:
    """A split and its tokens."""

    split: Split
    tokens: Ragged

    @property
    def are_short(self) -> bool:
        return self.tokens.lengths.mean() < SHORT_TEXT_TOKENS

    def take(self, rows: np.ndarray) -> "Examples":
        return Examples(self.split.take(rows), self.tokens.take(rows))

    def features(self, featuriser: Featuriser) -> SparseRows:
        values = Spool()

        def blocks() -> Iterator[tuple[np.ndarray, np.ndarray]]:
            for rows, tokens in self.blocks():
                texts = pack_column(self.split.texts[rows]) if featuriser.settings["statistics"] else tokens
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

    def class_weights(self, scheme: str, auto_power: float = 0.5) -> np.ndarray:
        """A weight for each class's rows, 1 on average over the rows."""
        counts = self.split.class_counts.clip(min=1)
        weights = counts ** -WEIGHT_POWERS.get(scheme, auto_power)
        return (weights * counts.sum() / (weights @ counts)).astype(np.float32)


class PreparedCorpus:
    """`pseudo_labelled` rows join the train split, in every fold too."""

    def __init__(self, corpus: Corpus, pseudo_labelled: Split | None = None) -> None:
        self.corpus, self.pseudo_labelled = corpus, pseudo_labelled
        self._made: dict[Hashable, Any] = {}
        self._for_all_folds: dict[Hashable, Any] = {}

    def with_validation_in_train(self) -> "PreparedCorpus":
        return self.once("refit", lambda: self._derived(self.corpus.with_validation_in_train()))

    def further_folds(self, wanted_rows: int, seed: int) -> list["PreparedCorpus"]:
        folds = partial(self.corpus.further_folds, wanted_rows, seed)
        return self.once(("folds", wanted_rows, seed), lambda: [*map(self._derived, folds())])

    def held_out(self) -> Split | None:
        """The rows that a fit is calibrated on. A refit has none."""
        return self.corpus.splits.get("validation")

    @property
    def row_count(self) -> int:
        """Of all that a refit would learn from."""
        labelled = (split for name, split in self.corpus.splits.items() if name != "test")
        return sum(map(len, labelled)) + len(self.pseudo_labelled or ())

    @property
    def has_few_rows(self) -> bool:
        """Whether a discriminant of embeddings is worth fitting. Every fold and the refit agree on it."""
        schema = self.corpus.schema
        return not schema.multi_label and self.row_count < max(FEW_ROWS, FEW_ROWS_A_CLASS * len(schema.labels))

    @property
    def has_many_small_classes(self) -> bool:
        return self.has_few_rows and len(self.corpus.schema.labels) >= MANY_CLASSES

    def split(self, name: str) -> Split:
        """Without the rows whose only label is one that train lacks."""
        split, extra = self.corpus.splits[name].with_first_labels(len(self.corpus.schema.labels)), self.pseudo_labelled
        if not len(split) and not (extra and name == "train"):
            raise NewsclfError(f"None of the {name} split's labels occurs in the train split. Check both.")
        return self.once(("split", name), lambda: join_splits([split, extra]) if extra and name == "train" else split)

    def vocabulary(self, recipe: Recipe) -> Vocabulary:
        """Where vectors come from an encoder, the vocabulary is topped up with that encoder's words."""
        spec, rare = recipe.tokenizer, recipe.training.keep_rare_text
        words, encoder = self.word_counts(recipe), self.encoder(recipe)

        def train() -> Vocabulary:
            with progress("Training the tokenizer"):
                return train_vocabulary(words, spec, encoder.common_words(words.counts) if encoder else (), rare)

        return self.once(("vocabulary", repr(spec), rare, encoder and encoder.name), train)

    def vectors(self, recipe: Recipe) -> Vectors:
        usual_dim = cast(NetworkSpec, recipe.model).vector_size(len(self.split("train")), self.has_many_small_classes)
        spec, vocabulary = recipe.embeddings, self.vocabulary(recipe)
        return self.once(
            ("vectors", id(vocabulary), spec.source, spec.dim, recipe.seed, usual_dim),
            lambda: starting_vectors(self._source(recipe), spec, vocabulary, recipe.seed, usual_dim),
        )

    def examples(self, name: str, vocabulary: Vocabulary) -> Examples:
        scanner = vocabulary.scanner
        return self.once(
            ("examples", name, id(scanner)), lambda: self.tokenised(name, scanner.count_cut, scanner.max_length)
        )

    def tokenised(self, name: str, encode: Callable[[Ragged], tuple[Ragged, int]], limit: int) -> Examples:
        """`encode` also counts the texts that it cut at `limit` tokens."""
        split, cut = self.split(name), []

        def blocks() -> Iterator[tuple[np.ndarray, np.ndarray]]:
            for block in pack_column(split.texts).blocks(BLOCK_BYTES):
                for tokens, count in map_blocks(encode, block):
                    cut.append(count)
                    yield tokens.values, tokens.offsets

        tokens = Ragged(*join_rows(blocks()))
        if sum(cut) > self._for_all_folds.get(noted := ("cut", name, limit), 0):  # a refit speaks only if it cuts more
            self._for_all_folds[noted] = sum(cut)
            note(f"{sum(cut):,} of {len(split):,} {name} texts were cut at {limit:,} tokens (tokenizer.max_length).")
        return Examples(split, tokens)

    def word_counts(self, recipe: Recipe) -> WordCounts:
        spec, train = recipe.tokenizer, self.split("train")
        words = self.once(("counts", repr(spec)), lambda: count_words(pack_column(train.texts), train.groups, spec))
        if not words.counts:
            raise NewsclfError("No words are left in the training texts after cleaning. Check the text column.")
        return words

    def encoder(self, recipe: Recipe) -> Encoder | None:
        """The encoder that the recipe's word vectors come from, if they do."""
        source = self._source(recipe) if recipe.model.starts_from == "vectors" else None
        return source if isinstance(source, Encoder) else None

    def sentence_encoder(self, recipe: Recipe) -> SentenceEncoder | None:
        """The same encoder, if it can embed whole texts."""
        encoder = self.encoder(recipe)
        if encoder is None or not SentenceEncoder.can_use(encoder):
            return None
        return self._for_all_folds.setdefault(("sentences", encoder.name), SentenceEncoder(encoder))

    def once[Value](self, key: Hashable, make: Callable[[], Value]) -> Value:
        if key not in self._made:
            self._made[key] = make()
        return self._made[key]

    def _source(self, recipe: Recipe) -> VectorSource:
        spec = recipe.embeddings
        if (key := ("source", spec.source, spec.dim)) not in self._for_all_folds:
            self._for_all_folds[key] = open_vector_source(spec, self.word_counts(recipe).counts)
        return self._for_all_folds[key]

    def _derived(self, corpus: Corpus) -> "PreparedCorpus":
        derived = self._with_corpus(corpus)
        derived._for_all_folds = self._for_all_folds
        return derived

    def _with_corpus(self, corpus: Corpus) -> "PreparedCorpus":
        return PreparedCorpus(corpus, self.pseudo_labelled)
