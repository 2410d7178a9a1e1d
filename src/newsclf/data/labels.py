"""From a label column to classes. Python sees each distinct cell once; the rows stay in NumPy."""

import ast
import re
import unicodedata
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from newsclf.console import note
from newsclf.data import limits
from newsclf.data.cells import as_text, is_list
from newsclf.data.formats.lines import FASTTEXT_LABELS
from newsclf.data.guessing.columns import class_names, match_column
from newsclf.data.guessing.names import LIST_LABEL_NAMES, name_key
from newsclf.errors import NewsclfError
from newsclf.messages import listing

Cell = tuple[str, ...] | None  # a row's labels; None if nobody labelled it, and empty if none applies

LIST_SEPARATORS = "|;,"
ITEM_BREAK = "\x1f"
QUOTED = r"""'(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*\""""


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

    def to_arrow(self, classes: Sequence[str], multi_label: bool) -> pa.Array:
        ids = {name: index for index, name in enumerate(classes)}
        lists = [sorted(ids[label] for label in cell or () if label in ids) for cell in self.cells]
        if multi_label:
            return pa.array(lists, pa.list_(pa.int64())).take(self.codes)
        return pa.array(np.array([each[0] if each else -1 for each in lists], dtype=np.int64)[self.codes])


def label_key(label: str) -> str:
    """What the spellings of one class share: `Sports`, `sports ` and `Sports.`; `1` and `1.0`, but not `001`."""
    key = " ".join(unicodedata.normalize("NFKC", label).casefold().split())
    return re.sub(r"^(-?\d+)\.0$|(?<=[^\W\d])\.$", lambda found: found[1] or "", key)


def natural_order(labels: Iterable[str]) -> list[str]:
    def key(label: str) -> tuple[bool, float, str]:
        is_number = re.fullmatch(r"-?\d+(\.\d+)?", label) is not None
        return not is_number, float(label) if is_number else 0, label_key(label)

    return sorted(labels, key=key)


def read_labels(table: pa.Table, name: str, *, multi_label: bool | None = None) -> Labels:
    """`multi_label` says whether `a|b` is two labels, where an earlier file has settled that."""
    column = table.column(name).combine_chunks()
    nested = is_list(column.type)
    if pa.types.is_nested(column.type.value_type if nested else column.type):
        raise NewsclfError(f"The column {name!r} holds {column.type}, not labels. Name another with --label.")
    if nested:
        column = column.cast(pa.list_(column.type.value_type))
        items = pa.ListArray.from_arrays(column.offsets, as_text(column.values))
        column = pc.if_else(column.is_valid(), pc.binary_join(items, ITEM_BREAK), None)
    elif pa.types.is_floating(column.type):
        column = pc.if_else(pc.is_nan(column), None, column)
    encoded = (column if nested else as_text(column)).dictionary_encode(null_encoding="encode")
    _check_cells(encoded.dictionary, name, nested)
    values, codes = encoded.dictionary.to_pylist(), encoded.indices.to_numpy().astype(np.int64)
    if nested:
        cells = [None if value is None else _tidy(value.split(ITEM_BREAK)) for value in values]
        multi = True
        if table.field(name).metadata == FASTTEXT_LABELS.metadata:
            cells = [cell or None for cell in cells]
            multi = any(len(set(cell or ())) > 1 for cell in cells)
    else:
        cells, multi = _parse_cells([value.strip() for value in values], name, multi_label)
    declared = {str(index): label.strip() for index, label in enumerate(class_names(table.schema, name) or ())}
    labels = Labels(codes, cells, multi, declared or _names_beside(table, name, values, codes))
    if not labels.declared:
        return labels
    # -1 is how `datasets` hides a label.
    found = (label for label in labels.counts() if label != "-1" or label in labels.declared)
    return labels.renamed({label: labels.declared.get(label, label) for label in found})


def _check_cells(distinct: pa.Array, name: str, nested: bool) -> None:
    if not nested and (pc.max(pc.utf8_length(distinct)).as_py() or 0) > limits.MAX_LABEL_CHARACTERS:
        raise NewsclfError(
            f"The column {name!r} has a label of over {limits.MAX_LABEL_CHARACTERS:,} characters. "
            "If it is not the label column, name that with --label."
        )
    if not nested:  # spellings may yet merge, and lists come apart
        check_class_count(pc.invert(pc.match_substring_regex(distinct, r"[|;,\[]")).true_count // 4, name)


def check_class_count(count: int, name: str) -> None:
    if count > limits.MAX_CLASSES:
        raise NewsclfError(
            f"The column {name!r} has more than {limits.MAX_CLASSES:,} classes, which is the limit. "
            "If it is not the label column, name that with --label."
        )


def _tidy(labels: Iterable[str]) -> tuple[str, ...]:
    return tuple(label.strip() for label in labels if label.strip())


def _parse_cells(values: list[str], name: str, multi_label: bool | None) -> tuple[list[Cell], bool]:
    """Cells of text, which may spell out lists: `['a', 'b']`, or `a|b`."""
    lists = [_bracketed(value) for value in values]
    pairs = list(zip(values, lists, strict=True))
    # "[urgent]" alone is a label with brackets.
    if any(items is not None and (multi_label or items != (value[1:-1],)) for value, items in pairs):
        return [(_tidy([value]) or None) if items is None else items for value, items in pairs], True
    for separator in LIST_SEPARATORS if multi_label is not False else "":
        parts = [_tidy(value.split(separator)) for value in values]
        if any(len(each) > 1 for each in parts) and (multi_label or _are_lists(parts, name)):
            if multi_label is None:
                note(f"Reading {name!r} as lists of labels separated by {separator!r}.")
            return [each or None for each in parts], True
    return [(value,) if value else None for value in values], False


def _bracketed(value: str) -> tuple[str, ...] | None:
    if not re.fullmatch(rf"\[.*\]|[({{](?:\s*(?:{QUOTED}),?)+[)}}]", value, re.DOTALL):
        return None
    if re.fullmatch(rf"(?:\s*(?:{QUOTED})\s*,?)+\s*", value[1:-1]):
        try:
            return _tidy(ast.literal_eval(item) for item in re.findall(QUOTED, value))
        except (SyntaxError, ValueError):
            return None
    return _tidy(re.split(r"[,\s]" if re.fullmatch(r"\[[\d\s]*\]", value) else ",", value[1:-1]))


def _are_lists(parts: list[tuple[str, ...]], name: str) -> bool:
    """`Arts, Culture` may be one class. In lists, the same labels turn up alone or in other places."""
    if name_key(name) in LIST_LABEL_NAMES:
        return True
    keys = [[label_key(part) for part in each] for each in parts if each]
    alone, first = {each[0] for each in keys if len(each) == 1}, {each[0] for each in keys}
    lists = [each for each in keys if len(each) > 1]
    return 2 * sum(1 for each in lists if each[0] in alone or first.intersection(each[1:])) >= len(lists)


def _names_beside(table: pa.Table, name: str, values: list[str | None], codes: np.ndarray) -> dict[str, str]:
    """Many datasets spell out an integer `label` in a `label_text` column."""
    beside = match_column(f"{name} text", table.column_names) or match_column(f"{name} name", table.column_names)
    if beside is None or not all(re.fullmatch(r"-?\d*", value or "") for value in values):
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
