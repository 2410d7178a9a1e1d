"""From a label column to classes. Python sees each distinct cell once; the rows stay in NumPy."""

import re
from collections import Counter
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass, replace

import numpy as np
import pyarrow as pa

from newsclf.console import note
from newsclf.data.cells import as_text
from newsclf.data.guessing import shapes
from newsclf.data.guessing.columns import class_names, match_column
from newsclf.data.guessing.names import label_key
from newsclf.data.guessing.shapes import Cell
from newsclf.messages import listing


@dataclass
class Labels:
    """A label column: row `i` holds `cells[codes[i]]`."""

    codes: np.ndarray
    cells: list[Cell]
    multi_label: bool
    declared: dict[str, str]  # integer -> name, where the source names its classes

    def take(self, rows: np.ndarray) -> "Labels":
        return replace(self, codes=self.codes[rows])

    def labelled(self) -> np.ndarray:
        return np.array([cell is not None for cell in self.cells], dtype=bool)[self.codes]

    def counts(self) -> Counter[str]:
        counts: Counter[str] = Counter()
        for cell, count in zip(self.cells, np.bincount(self.codes, minlength=len(self.cells)).tolist(), strict=True):
            counts.update(dict.fromkeys(cell or (), count))
        return +counts

    def renamed(self, names: Mapping[str, str]) -> "Labels":
        """Labels that `names` lacks are dropped, and a row that loses all of its labels counts as unlabelled."""
        cells = [
            (tuple(sorted({names[label] for label in cell if label in names})) or None) if cell else cell
            for cell in self.cells
        ]
        distinct = {cell: code for code, cell in enumerate(dict.fromkeys(cells))}
        codes = np.array([distinct[cell] for cell in cells], dtype=np.int64)[self.codes]
        return replace(self, codes=codes, cells=list(distinct))


def natural_order(labels: Iterable[str]) -> list[str]:
    def key(label: str) -> tuple[bool, float, str]:
        is_number = re.fullmatch(r"-?\d+(\.\d+)?", label) is not None
        return not is_number, float(label) if is_number else 0, label_key(label)

    return sorted(labels, key=key)


def read_labels(
    table: pa.Table, name: str | list[str], *, multi_label: bool | None = None, classes: Collection[str] = ()
) -> Labels:
    """`multi_label` and `classes` settle whether `a|b` is two labels, where an earlier file has said so."""
    if not isinstance(name, str):
        return Labels(*shapes.parse_flag_columns(table, name), declared={})
    codes, cells, multi = shapes.parse_column(table, name, multi_label, classes)
    declared = {str(index): label.strip() for index, label in enumerate(class_names(table.schema, name) or ())}
    if multi and (positions := shapes.from_multi_hot(cells)) is not cells:
        # A `ClassLabel` with fewer names than positions names the 0 and the 1.
        declared = declared if len(declared) == max(len(cell or ()) for cell in cells) else {}
        cells = positions
    labels = Labels(codes, cells, multi, declared or ({} if multi else _names_beside(table, name, cells, codes)))
    if not labels.declared:
        return labels
    # -1 is how `datasets` hides a label.
    found = (label for label in labels.counts() if label != "-1" or label in labels.declared)
    return labels.renamed({label: labels.declared.get(label, label) for label in found})


def _names_beside(table: pa.Table, name: str, cells: list[Cell], codes: np.ndarray) -> dict[str, str]:
    """Many datasets spell out an integer `label` in a `label_text` column."""
    beside = match_column(f"{name} text", table.column_names) or match_column(f"{name} name", table.column_names)
    values = [cell[0] if cell else "" for cell in cells]
    if beside is None or not all(re.fullmatch(r"-?\d*", value) for value in values):
        return {}
    both = pa.table({"code": codes, "name": as_text(table.column(beside).combine_chunks())})
    pairs = [
        (values[row["code"]], row["name"].strip()) for row in both.group_by(["code", "name"]).aggregate([]).to_pylist()
    ]
    names = {value: shown for value, shown in pairs if value and shown}
    one_to_one = len(set(names.values())) == sum(1 for value, _ in pairs if value)
    return {value: names[value] for value in natural_order(names)} if one_to_one else {}


def commonest_spellings(counts: Counter[str]) -> dict[str, str]:
    """Each label's class, under its commonest spelling."""
    spellings: dict[str, list[str]] = {}
    for label in sorted(counts, key=lambda label: (-counts[label], len(label), label)):
        spellings.setdefault(label_key(label), []).append(label)
    if merged := [f"{listing(each[1:], 3)} into {each[0]!r}" for each in spellings.values() if len(each) > 1]:
        note(f"Merged spellings of a label: {'; '.join(merged[:5])}{'; and more' if len(merged) > 5 else ''}.")
    return {label: each[0] for each in spellings.values() for label in each}
