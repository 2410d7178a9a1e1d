"""Learning from a teacher's probabilities, on the training rows and on any unlabelled text."""

from collections.abc import Callable
from dataclasses import replace

import datasets
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from scipy import special

from newsclf.console import note, progress
from newsclf.data.corpus import Corpus
from newsclf.data.guessing.columns import find_text_columns, join_text
from newsclf.data.reading import open_source
from newsclf.data.targets import targets
from newsclf.errors import NewsclfError
from newsclf.inference.classifier import load
from newsclf.inference.transformer import TransformerScorer
from newsclf.recipe.schema import Recipe
from newsclf.saved.folder import holds_model
from newsclf.text.ragged import Ragged, pack_column
from newsclf.training.preprocessing import PreparedCorpus
from newsclf.vectors.pretrained import pretrained_folder

TEMPERATURE = 2  # softens the teacher, whose second choices are what labels do not tell
LABEL_SHARE = 0.3  # of a labelled row's target
BLOCK_BYTES = 200_000


def taught(recipe: Recipe, prepared: PreparedCorpus) -> PreparedCorpus:
    """The same data with soft targets for train, which also gains the unlabelled rows under the teacher's labels."""
    corpus, train = prepared.corpus, prepared.corpus.splits["train"]
    teacher = prepared.once(("teacher", recipe.training.teacher), lambda: _open_teacher(recipe, corpus))
    extra = _unlabelled(recipe.data.unlabelled, corpus) if recipe.data.unlabelled else pa.array([], pa.string())
    texts = pa.chunked_array([*train.data["text"].chunks, extra.cast(train.data["text"].type)])
    blocks = []
    with progress("Asking the teacher", len(texts)) as advance:
        for block in pack_column(texts).blocks(BLOCK_BYTES):
            blocks.append(teacher(block))
            advance(len(block))
    soft, truth = np.concatenate(blocks).astype(np.float32), targets(train)
    if corpus.schema.multi_label:
        guessed = [np.flatnonzero(row >= min(0.5, row.max())) for row in soft[len(train) :]]
    else:
        soft = special.softmax(np.log(soft.clip(min=1e-9)) / TEMPERATURE, 1)
        guessed, truth = soft[len(train) :].argmax(1), np.eye(soft.shape[1], dtype=np.float32)[truth]
    soft[: len(train)] += LABEL_SHARE * (truth - soft[: len(train)])
    labels = pa.chunked_array([*train.data["label"].chunks, pa.array(guessed, train.data["label"].type)])
    table = pa.table({"text": texts, "label": labels}, schema=train.data.schema)
    splits = corpus.splits | {"train": datasets.Dataset(table, info=train.info, fingerprint="taught")}
    return PreparedCorpus(replace(corpus, splits=datasets.DatasetDict(splits)), soft)


def _unlabelled(source: str, corpus: Corpus) -> pa.Array:
    """The source's texts (its train split, if it has splits), without any that the corpus holds."""
    opened, remembered = open_source(source, hints=corpus.schema.hints()), corpus.schema.text_columns
    batches = list(opened.splits.get("train") or opened.held_out())
    columns = find_text_columns(batches[0], remembered=remembered)
    texts = pc.unique(pa.chunked_array([join_text(batch, columns).cast(pa.large_string()) for batch in batches]))
    for split in corpus.splits.values():
        texts = texts.filter(pc.invert(pc.is_in(texts, split.data["text"].cast(pa.large_string()).combine_chunks())))
    note(f"The teacher labels {len(texts):,} more texts from {source}.")
    return texts


def _open_teacher(recipe: Recipe, corpus: Corpus) -> Callable[[Ragged], np.ndarray]:
    """A function from texts to probabilities, with columns ordered as the corpus's labels."""
    name = str(recipe.training.teacher)
    folder = pretrained_folder(name)
    if holds_model(folder):
        classifier = load(name)
        names, predict = classifier.labels, classifier.predict_proba
    else:
        try:
            scorer = TransformerScorer(folder)
        except (OSError, ValueError) as error:
            raise NewsclfError(
                f"The teacher '{name}' is not a text classifier: {str(error).splitlines()[0]}."
            ) from None
        names = [label for _, label in sorted(scorer.model.config.id2label.items())]

        def predict(texts: Ragged) -> np.ndarray:  # type: ignore[misc]
            scores = scorer(texts)[0]
            return special.expit(scores) if corpus.schema.multi_label else special.softmax(scores, 1)

    columns = {recipe.training.teacher_labels.get(label, label).casefold(): at for at, label in enumerate(names)}
    if missing := [label for label in corpus.schema.labels if label.casefold() not in columns]:
        raise NewsclfError(
            f"The teacher's labels are {', '.join(names[:20])}, and none is '{missing[0]}'. "
            f"Match them with training.teacher_labels, such as training.teacher_labels.{names[0]}={missing[0]}"
        )
    order = [columns[label.casefold()] for label in corpus.schema.labels]
    return lambda texts: predict(texts)[:, order]
