"""What labelling leads to: the rows that a model is trained on, and the data with a label on every row."""

import shutil
from collections.abc import Iterator
from itertools import compress
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from newsclf.data.formats.writing import write_batches
from newsclf.errors import NewsclfError
from newsclf.inference.classifier import Classifier
from newsclf.labelling.annotations import Annotations
from newsclf.labelling.folder import names_in
from newsclf.labelling.pool import Names, earlier_rows
from newsclf.recipe.sections import DEFAULT_ENCODER
from newsclf.training.few_labels.pool import FEWEST_TEXTS

FEWEST_HELD_OUT = 30
VALIDATION_SHARE = 0.05  # of the labelled rows. Fewer random rows than this could not calibrate the model


class Plan(NamedTuple):
    """`train` takes these sections of a recipe, which name the folder `rows`, and saves its model in `out`."""

    overrides: dict[str, Any]
    rows: Path
    out: Path


def write_rows(annotations: Annotations, random_rows: list[int], out: Path, *, with_unlabelled: bool) -> Plan:
    """Where the random rows are enough, the model is measured on them."""
    pool, settings, labels = annotations.pool, annotations.settings, annotations.labels()
    earlier = earlier_rows(settings.model) if settings.model else {}
    found = pc.index_in(pa.array(earlier, pool.texts.type), pool.texts).to_pylist()
    train: dict[str, Names | None] = {
        text: annotations.today(names)
        for (text, names), row in zip(earlier.items(), found, strict=True)
        if row is None or pool.first_copy[row] not in labels
    }
    gone = [each for each in annotations.answers.values() if each.row is None and each.label is not None]
    train |= {each.text: tuple(names_in(each.label)) for each in gone}
    train |= zip(pool.strings([*labels]), labels.values(), strict=True)

    unlabelled = [
        text for text in pool.strings([row for row in pool.sample.tolist() if row not in labels]) if text not in train
    ]
    splits = {"train": train}
    if unlabelled and len(random_rows) >= FEWEST_HELD_OUT:
        name = "validation" if len(random_rows) >= VALIDATION_SHARE * len(train) else "test"
        splits[name] = {text: train.pop(text) for text in pool.strings(random_rows)}
    classes = settings.classes
    if with_unlabelled and len(unlabelled) >= FEWEST_TEXTS:
        train |= dict.fromkeys(unlabelled)
    else:
        present = {name for names in train.values() for name in names or ()}
        classes = {name: text for name, text in classes.items() if name in present}
    if len(classes) < 2:
        raise NewsclfError(f"A model needs two classes, but {len(classes)} can be learnt so far. Label some more.")

    rows = Path(f"{out}.data").absolute()
    shutil.rmtree(rows, ignore_errors=True)
    # The model remembers the data's text columns. The first of them gets the joined text.
    first, *others = columns = pool.text_columns
    label = _unused("label", columns)
    for name, split in splits.items():
        table = {first: pa.array(split, pa.string())} | {other: pa.repeat("", len(split)) for other in others}
        table[label] = _label_column(annotations, [*split.values()])
        write_batches(rows / f"{name}.parquet", pa.table(table).to_batches())
    overrides = {
        "data": {"source": str(rows), "text": columns, "label": label, "classes": classes},
        "embeddings": {"sentences": settings.encoder or DEFAULT_ENCODER} if with_unlabelled else {},
        "training": {"refit": True} if "validation" in splits else {},
    }
    return Plan(overrides, rows, out)


def write_labelled(annotations: Annotations, model: Classifier | None, output: Path) -> None:
    """Each row of the data, with a person's label where there is one, and else the model's."""
    pool, labels, source = annotations.pool, annotations.labels(), annotations.settings.data
    answered = {key for key, each in annotations.answers.items() if each.label is not None}

    def labelled(rows: np.ndarray) -> dict[str, pa.Array]:
        final: list[Names | None] = [
            annotations.today(pool.given[row]) if row in pool.given and first not in answered else labels.get(first)
            for row, first in zip(rows.tolist(), pool.first_copy[rows].tolist(), strict=True)
        ]
        by, scores = [None if names is None else "person" for names in final], np.full(len(rows), np.nan)
        if model and (left := [at for at, names in enumerate(final) if names is None and pool.has_text[rows[at]]]):
            probabilities = model.predict_proba(pool.texts.take(rows[left]))
            scores[left] = probabilities.max(1).astype(float).round(6)
            for at, given in zip(left, model.chosen(probabilities), strict=True):
                final[at], by[at] = annotations.today(tuple(compress(model.labels, given))), "model"
        return {
            "final_label": _label_column(annotations, final),
            "labelled_by": pa.array(by, pa.string()),
            "model_score": pa.array(scores, from_pandas=True),
        }

    def batches() -> Iterator[pa.RecordBatch]:
        done = 0
        for batch in pool.batches:
            for name, column in labelled(np.arange(done, done + len(batch))).items():
                batch = batch.append_column(_unused(name, batch.schema.names), column)
            done += len(batch)
            yield batch

    write_batches(output, batches(), original=Path(source) if source and Path(source).is_file() else None)


def _label_column(annotations: Annotations, labels: list[Names | None]) -> pa.Array:
    kind = pa.list_(pa.string()) if annotations.settings.multi_label else pa.string()
    return pa.array([None if names is None else annotations.as_label(names) for names in labels], kind)


def _unused(name: str, taken: list[str]) -> str:
    return _unused(f"new_{name}", taken) if name in taken else name
