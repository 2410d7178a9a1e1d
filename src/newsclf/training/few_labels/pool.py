"""A run's unlabelled text: whether to use it, and the guessed labels that each fit learns from."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np
import pyarrow as pa
from scipy import special

from newsclf.console import note, progress, silenced
from newsclf.data.classes import class_descriptions
from newsclf.data.corpus import Corpus
from newsclf.data.split import Split, join_splits
from newsclf.data.splitting import ranks_in_class, rarest_labels
from newsclf.downloads import HubUnavailable
from newsclf.errors import NewsclfError
from newsclf.messages import counted, listing
from newsclf.recipe.schema import Recipe
from newsclf.recipe.sections import DEFAULT_ENCODER
from newsclf.training.distillation import guessed_split, new_texts
from newsclf.training.few_labels.sentences import SentenceEncoder, sample_rows
from newsclf.training.few_labels.teacher import COMPARED_ROWS, Teacher
from newsclf.training.ngrams.cross_validation import out_of_fold_scores, quick_scores
from newsclf.training.preprocessing import PreparedCorpus
from newsclf.vectors.encoder import Encoder
from newsclf.vectors.pretrained import REVISIONS

FEWEST_TEXTS = 20
FEWEST_TO_MEASURE = 16  # labelled rows, beyond the one that each class must keep
MOST_LABELLED = 10_000  # that the teacher reads, since its memory grows as their square
WIDER_ROWS, WIDER_CHARACTERS = 40_000, 9_000_000  # of the texts that are learnt from, embedded or not
CLASS_SIZES, SUREST_SHARES = (100, 1000), (1, 0.8)  # a small class needs its doubtful texts too
FOLDS, POOL_BYTES, WORD_SAYS = 4, (1e5, 3e6), (0.5, 6)  # the more text, the more that words can tell
FURTHER_SHARE, FURTHER_SHARPNESS = 0.9, 3
SPARE_SHARE, MOST_SPARE = 0.08, 1000
TRIAL_ROWS, TRIAL_ROWS_A_CLASS = 2000, 30  # guessed rows, in a fit that is only there to be measured
OVERLAP, MOST_OVERLAPS = 0.1, 10
FAR_NAME = 0.2  # the cosine of a name and its texts
BLOCK_ROWS = 4096


def open_pool(recipe: Recipe, corpus: Corpus) -> "Pool | None":
    """None where the run goes on from its labelled rows alone."""
    if corpus.unlabelled is None or recipe.training.teacher:
        return None
    named, name = _classes_without_rows(corpus), _encoder_name(recipe)
    is_needed = bool(named) or "validation" not in corpus.splits

    def leave_out(reason: str) -> None:
        note(f"Not using the unlabelled texts: {reason}.")

    if name is None and (is_needed or corpus.has_unlabelled_source):
        raise NewsclfError(
            "Learning from unlabelled text needs a sentence encoder, and this recipe downloads none. Use --preset "
            "balanced, or add embeddings.sentences=auto to download one (91 MB for English, or else 480 MB). "
            "It is used only in training."
        )
    if name is None:
        leave_out("to learn from them too, add embeddings.sentences=auto, which downloads an encoder")
        return None
    enough = FEWEST_TEXTS if is_needed else max(FEWEST_TEXTS, len(corpus.splits["train"]) / 2)
    wider = corpus.unlabelled.take(sample_rows(_strings(corpus.unlabelled), WIDER_ROWS, WIDER_CHARACTERS))
    groups = np.zeros(0, int)
    if len(sample_rows(_strings(wider))) >= enough:
        wider, groups = new_texts(wider, corpus)
    texts = wider[: len(sample_rows(_strings(wider)))]  # both samples are in one order
    if len(texts) < enough and is_needed:
        raise NewsclfError(
            f"{f'No row is labelled {listing(named)}' if named else 'Few rows have a label'}, and there are only "
            f"{counted(len(texts), 'other text')} to learn from. Label more rows, or give at least {FEWEST_TEXTS} "
            "texts with --unlabelled; thousands are better."
        )
    if len(texts) < enough:
        leave_out("they are too few to add to what the labelled rows teach")
        return None
    try:
        encoder = (
            SentenceEncoder.for_texts(texts.to_pylist()) if name == DEFAULT_ENCODER else SentenceEncoder(Encoder(name))
        )
    except HubUnavailable:
        if is_needed or corpus.has_unlabelled_source or not recipe.embeddings.optional:
            raise
        leave_out("the encoder that reads them cannot be downloaded")
        return None
    if recipe.model.is_stock:  # more guesses would take minutes to learn from
        wider, groups = texts, groups[: len(texts)]
    note(f"Guessing labels for {len(wider):,} of {counted(len(corpus.unlabelled), 'unlabelled text')}.")
    return Pool(recipe, corpus, wider, groups, len(texts), encoder)


class Pool:
    """A sample of the unlabelled texts. The teacher embeds the first `embedded`, and an SVM labels the others."""

    def __init__(
        self,
        recipe: Recipe,
        corpus: Corpus,
        texts: pa.Array,
        groups: np.ndarray,
        embedded: int,
        encoder: SentenceEncoder,
    ) -> None:
        self.texts, self.groups, self.embedded, self.encoder, self.seed = texts, groups, embedded, encoder, recipe.seed
        self.labelled = corpus.with_validation_in_train().splits["train"]
        self.named = _classes_without_rows(corpus)
        to_spare = len(self.labelled) - np.count_nonzero(self.labelled.class_counts)
        self.is_measured = "validation" in corpus.splits and (
            to_spare >= FEWEST_TO_MEASURE or "validation" in corpus.copied
        )
        if not self.is_measured:
            splits = {name: split for name, split in corpus.splits.items() if name != "validation"}
            corpus = replace(corpus, splits=splits | {"train": self.labelled}, may_cross_validate=False)
        self.corpus, self.is_refitted = corpus, self.is_measured and bool(recipe.training.refit)

        self.descriptions = class_descriptions(recipe.data, corpus.schema)
        embeddings = encoder.embed(texts[:embedded].to_pylist())
        with progress("Finding each text's neighbours"):
            self.teacher = Teacher(embeddings, encoder.embed_classes(self.descriptions))

    def guessed(self, labelled: Split) -> Split:
        """Every embedded text, as the teacher labels it after reading these rows and no others."""
        rows = labelled.take(
            np.sort(np.argsort(ranks_in_class(rarest_labels(labelled)), kind="stable")[:MOST_LABELLED])
        )
        known = (self.encoder.embed(rows.texts.to_pylist()), rows.targets) if len(rows) else ()
        return self._with_labels(slice(self.embedded), self.teacher.guess(*known))

    def is_like_labelled(self) -> bool:
        rows = self.labelled.take(np.arange(min(COMPARED_ROWS, len(self.labelled))))
        return self.teacher.covers(self.encoder.embed(rows.texts.to_pylist()))

    def revised(self, corpus: Corpus, guessed: Split) -> Split:
        """Co-training: SVMs learn from the surer guesses, and give a second opinion on the texts that they did not see.

        They go by words, so they err on other texts than the teacher does.
        """
        prepared = PreparedCorpus(corpus, replace(guessed, soft=None))
        usable = np.r_[np.ones(len(corpus.splits["train"]), bool), _are_surest(guessed, SUREST_SHARES[1])]
        with progress("Checking the guesses against their words"), silenced():
            scores = out_of_fold_scores(prepared, FOLDS, self.seed, usable)[-len(guessed) :]
        scores *= np.interp(np.log(guessed.texts.nbytes), np.log(POOL_BYTES), WORD_SAYS)
        return self._with_labels(slice(self.embedded), self.teacher.revised(np.asarray(guessed.soft), scores))

    def further(self, learnt: PreparedCorpus) -> Split:
        """The texts that were not embedded, where an SVM that has learnt from the guesses is sure of their labels."""
        rest, classes = slice(self.embedded, None), len(self.corpus.schema.labels)
        unknown = self._with_labels(rest, np.eye(1, classes).repeat(len(self.texts) - self.embedded, 0))
        with progress("Guessing labels for the other texts"), silenced():
            logits = FURTHER_SHARPNESS * quick_scores(learnt, unknown, self.seed)
        guessed = self._with_labels(rest, special.expit(logits) if unknown.multi_label else special.softmax(logits, 1))
        return replace(guessed, soft=None).take(_are_surest(guessed, FURTHER_SHARE))

    def _with_labels(self, rows: slice, probabilities: np.ndarray) -> Split:
        return guessed_split(self.texts[rows], self.groups[rows], probabilities, self.corpus.schema)

    def summary(self, guessed: Split) -> dict[str, Any]:
        """How the model was taught, for metrics.json. It holds no text, and no accuracy."""
        labels, soft, name = guessed.labels, np.asarray(guessed.soft), self.encoder.encoder.name
        is_lost = (guessed.class_counts == 0) | (self.teacher.closeness(soft) < FAR_NAME) & np.isin(labels, self.named)
        sizes = soft.sum(0)
        shared = np.triu(soft.T @ soft, 1) / np.minimum.outer(sizes, sizes).clip(min=1) * (not guessed.multi_label)
        pairs = sorted(zip(*np.nonzero(shared > OVERLAP), strict=True), key=lambda pair: -shared[pair])
        return {
            "encoder": name if name in REVISIONS else "an encoder of the author's choice",
            "unlabelled_rows": len(self.texts),
            "labelled_rows": len(self.labelled),
            "classes_without_rows": self.named,
            "guessed_shares": dict(zip(labels, (guessed.class_counts / len(guessed)).round(4).tolist(), strict=True)),
            "found_nothing": [labels[at] for at in np.flatnonzero(is_lost)],
            "overlapping": [[labels[first], labels[second]] for first, second in pairs[:MOST_OVERLAPS]],
        }


class SelfTaught(PreparedCorpus):
    """Adds the surest guesses to the train rows. Each fold's teacher reads that fold's train rows alone."""

    def __init__(self, corpus: Corpus, pool: Pool) -> None:
        train, self.pool = corpus.splits["train"], pool
        guessed, is_trial = pool.guessed(train), pool.is_refitted and "validation" in corpus.splits
        self.guessed = guessed = guessed if is_trial or train.multi_label else pool.revised(corpus, guessed)
        rows, self._spare = replace(guessed, soft=None), None
        if not pool.is_measured:  # guesses then stand in for labels, to set the scale of the scores
            is_spare = np.arange(len(rows)) < np.clip(SPARE_SHARE * len(rows), 5, MOST_SPARE)
            self._spare, rows, guessed = rows.take(is_spare), rows.take(~is_spare), guessed.take(~is_spare)
        size = np.log(len(guessed) / len(train.labels))
        rows = rows.take(_are_surest(guessed, float(np.interp(size, np.log(CLASS_SIZES), SUREST_SHARES))))
        if is_trial:
            most = max(TRIAL_ROWS, TRIAL_ROWS_A_CLASS * len(train.labels), 2 * len(train))
            rows = rows.take(np.arange(min(most, len(rows))))
        elif len(pool.texts) > pool.embedded:
            rows = join_splits([rows, pool.further(PreparedCorpus(corpus, rows))])
        super().__init__(corpus, join_splits([rows, self._descriptions(corpus)]))

    def held_out(self) -> Split | None:
        return self._spare or super().held_out()

    def _row_count(self) -> int:
        return len(self.pool.labelled) + len(self.pool.texts)

    def _descriptions(self, corpus: Corpus) -> Split:
        """A row for each class that has none, in case no text is guessed to be of it."""
        lacking, schema = np.flatnonzero(corpus.splits["train"].class_counts == 0), corpus.schema
        texts = pa.array([self.pool.descriptions[schema.labels[at]] for at in lacking], pa.large_string())
        certain = (lacking[:, None] == np.arange(len(schema.labels))).astype(np.float32)
        return guessed_split(texts, self.pool.groups.max() + 1 + lacking, certain, schema)

    def _with_corpus(self, corpus: Corpus) -> PreparedCorpus:
        return SelfTaught(corpus, self.pool)


def _encoder_name(recipe: Recipe) -> str | None:
    """A recipe that downloads the default encoder anyway may use it for this too."""
    downloads = recipe.model.starts_from and recipe.embeddings.source == DEFAULT_ENCODER
    return recipe.embeddings.sentences or (DEFAULT_ENCODER if downloads else None)


def _classes_without_rows(corpus: Corpus) -> list[str]:
    return [corpus.schema.labels[at] for at in np.flatnonzero(corpus.splits["train"].class_counts == 0)]


def _strings(texts: pa.Array) -> Iterator[str]:
    for start in range(0, len(texts), BLOCK_ROWS):
        yield from texts[start : start + BLOCK_ROWS].to_pylist()


def _are_surest(guessed: Split, share: float) -> np.ndarray:
    """[row]: whether it is among the surest guesses of its class."""
    soft = np.asarray(guessed.soft)
    order = np.argsort(-np.abs(soft - 0.5).min(1) if guessed.multi_label else -soft.max(1), kind="stable")
    classes = soft.argmax(1)[order]
    return (ranks_in_class(classes) < share * np.bincount(classes)[classes])[order.argsort()]
