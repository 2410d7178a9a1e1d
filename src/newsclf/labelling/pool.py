"""The texts to label, with their copies and the labels that came with them."""

from collections.abc import Sequence
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from newsclf.console import note, silenced
from newsclf.data.cells import is_blank
from newsclf.data.classes import match_classes
from newsclf.data.copies import group_copies
from newsclf.data.guessing.names import name_key
from newsclf.data.labelled import NoLabels, read_labelled, read_rows
from newsclf.data.labels import commonest_spellings, natural_order
from newsclf.data.reading import open_source
from newsclf.data.rows import LabelledRows
from newsclf.data.schema import Hints, Schema, as_names
from newsclf.errors import NewsclfError
from newsclf.labelling.folder import Answer, Settings
from newsclf.messages import counted
from newsclf.recipe.loading import load_settings
from newsclf.recipe.schema import build_recipe
from newsclf.training.few_labels.sentences import sample_rows
from newsclf.training.workspace import RECIPE, Workspace

Names = tuple[str, ...]  # a text's labels


class Pool:
    """Copies are one text here, known by the first row that holds it."""

    def __init__(self, data: Any, settings: Settings, known: Schema) -> None:
        """`known` has the classes so far, whose spellings the data's labels take."""
        hints = Hints([*as_names(settings.text), *as_names(settings.label)], settings.header, labelled=True)
        source = open_source(data, hints=hints)
        self.batches = list(source.splits.get("train") or source.held_out())
        named = [*known.labels, *known.aliases]
        try:
            found = read_rows(self.batches, source.name, text=settings.text, label=settings.label, named=named)
        except NoLabels as error:
            raise NewsclfError(f"{error} If nothing is labelled yet, name the classes with --class.") from None
        rows, self.text_columns, label_column = found
        spellings = commonest_spellings(rows.labels.counts())
        matched, key = match_classes(spellings, known), name_key(as_names(label_column)[0])
        is_other = key == "predicted label" or (named and not matched and key not in ("label", "labels"))
        if len(rows) and is_other and not settings.label:
            note(f"Not taking {label_column!r} as the labels so far. If it holds them, name it with --label.")
            rows, spellings, matched = rows.take(np.zeros(0, int)), {}, {}
        elif len(rows):
            note(f"{counted(len(rows), 'row')} in {source.name} came with a label, in {label_column!r}.")
        self.texts, self.multi_label = rows.texts, bool(len(rows)) and rows.labels.multi_label
        names = spellings | matched
        self.given = _labels_by_row(rows.relabelled(names))
        self.classes = natural_order(set(names.values()))
        _, firsts, groups = np.unique(group_copies([self.texts]), return_index=True, return_inverse=True)
        self.first_copy = firsts[groups]
        self.copies = np.bincount(self.first_copy, minlength=len(self.texts))
        self.has_text = ~is_blank(self.texts).to_numpy(zero_copy_only=False)
        if not self.has_text.any():
            raise NewsclfError(f"Every text in {source.name} is blank. Name another column with --text.")
        self.distinct = np.flatnonzero((self.copies > 0) & self.has_text)

    @cached_property
    def sample(self) -> np.ndarray:
        """As many distinct rows as can be embedded soon, in a random order that is the same each time."""
        return self.distinct[sample_rows(self.strings(self.distinct))]

    def strings(self, rows: Sequence[int] | np.ndarray) -> list[str]:
        return self.texts.take(np.asarray(rows, int)).to_pylist()

    def located(self, answers: list[Answer]) -> list[Answer]:
        """The answers, each with the row that has its text now, or None."""

        def is_in_place(each: Answer) -> bool:
            return each.row in range(len(self.texts)) and self.texts[each.row].as_py() == each.text

        if all(each.row is not None and is_in_place(each) for each in answers):
            return answers
        rows = pc.index_in(pa.array([each.text for each in answers], self.texts.type), self.texts).to_pylist()
        return [each._replace(row=row) for each, row in zip(answers, rows, strict=True)]

    def search(self, query: str) -> np.ndarray:
        """The distinct rows that hold every word of the query, in any case."""
        found = self.has_text.copy()
        for word in query.split():
            found &= pc.match_substring(self.texts, word, ignore_case=True).to_numpy(zero_copy_only=False)
        return np.unique(self.first_copy[found])


def earlier_rows(model: str) -> dict[str, Names]:
    """The labels of the texts that a model was trained on, which the recipe beside it leads to."""
    try:
        recipe = build_recipe(load_settings(Workspace(Path(model)).beside(RECIPE)))
        with silenced():
            train, brought, _, _ = read_labelled(recipe.data, few_labels=True)
    except NewsclfError as error:
        note(f"Going on without the rows that {model} was trained on. {str(error).split('. ')[0].rstrip('.')}.")
        return {}
    parts = filter(None, [train, brought.get("validation")])
    return {rows.texts[row].as_py(): names for rows in parts for row, names in _labels_by_row(rows).items()}


def _labels_by_row(rows: LabelledRows) -> dict[int, Names]:
    cells = rows.labels.cells
    return {row: cells[code] or () for row, code in zip(rows.index.tolist(), rows.labels.codes.tolist(), strict=True)}
