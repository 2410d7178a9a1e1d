"""Learning from a teacher's probabilities, on the training rows and on any unlabelled text."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np
import pyarrow as pa
from scipy import special

from newsclf.console import note, progress
from newsclf.data.copies import group_copies
from newsclf.data.corpus import Corpus
from newsclf.data.schema import Schema
from newsclf.data.split import Split
from newsclf.inference.other_models import OtherModel
from newsclf.recipe.schema import Recipe
from newsclf.text.ragged import Ragged, pack_column
from newsclf.training.preprocessing import PreparedCorpus

TEMPERATURE = 2  # softens the teacher, whose second choices are what labels do not tell
LABEL_SHARE = 0.3  # of a labelled row's target
BLOCK_BYTES = 200_000


def taught(recipe: Recipe, prepared: PreparedCorpus) -> PreparedCorpus:
    """The same data with soft targets, and with any unlabelled texts under the teacher's labels."""
    corpus = prepared.corpus
    teacher = prepared.once(("teacher", recipe.training.teacher), lambda: _open_teacher(recipe, corpus))

    def soft_targets(texts: pa.Array) -> np.ndarray:
        blocks = [np.zeros((0, len(corpus.schema.labels)), np.float32)]
        with progress("Asking the teacher", len(texts)) as advance:
            for block in pack_column(texts).blocks(BLOCK_BYTES):
                blocks.append(teacher(block))
                advance(len(block))
        soft = np.concatenate(blocks, dtype=np.float32)
        return soft if corpus.schema.multi_label else special.softmax(np.log(soft.clip(min=1e-9)) / TEMPERATURE, 1)

    splits = dict(corpus.splits)
    for name in ("train", "validation"):  # a refit or a fold learns from validation rows too
        soft = soft_targets(splits[name].texts)
        truth = splits[name].indicators(slice(soft.shape[1]))
        splits[name] = replace(splits[name], soft=soft + LABEL_SHARE * (truth - soft))
    extra = None
    if corpus.unlabelled is not None:
        texts, groups = new_texts(corpus.unlabelled, corpus)
        note(f"The teacher labels {len(texts):,} more texts.")
        extra = guessed_split(texts, groups, soft_targets(texts), corpus.schema)
    return PreparedCorpus(replace(corpus, splits=splits), extra)


def guessed_split(texts: pa.Array, groups: np.ndarray, soft: np.ndarray, schema: Schema) -> Split:
    """The texts under their likeliest labels."""
    chosen = soft >= soft.max(1, keepdims=True).clip(max=0.5)
    targets = chosen.astype(np.int8) if schema.multi_label else soft.argmax(1)
    return Split(texts, np.arange(len(texts)), targets, schema.labels, groups, soft)


def new_texts(texts: pa.Array, corpus: Corpus) -> tuple[pa.Array, np.ndarray]:
    """One copy of each of the texts that the corpus lacks, and groups that are theirs alone."""
    known = [split.texts for split in corpus.splits.values()]
    first_rows = np.unique(group_copies([*known, texts]), return_index=True)[1] - sum(map(len, known))
    texts = texts.take(np.sort(first_rows[first_rows >= 0]))
    return texts, np.arange(len(texts)) + 1 + max(split.groups.max(initial=0) for split in corpus.splits.values())


def _open_teacher(recipe: Recipe, corpus: Corpus) -> Callable[[Ragged], np.ndarray]:
    """A function from texts to probabilities, with columns ordered as the corpus's labels."""
    teacher = OtherModel(str(recipe.training.teacher), "teacher")
    columns = teacher.columns(corpus.schema, recipe.training.teacher_labels, "training.teacher_labels.")
    return lambda texts: teacher.probabilities(texts, corpus.schema.multi_label)[:, columns]
