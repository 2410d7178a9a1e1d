"""The ways that people write a row's labels: one name, a list, `a|b`, `{"a": 1}`, `[0, 1]`, or a column for each."""

import ast
import json
import re
from collections.abc import Collection, Iterable, Sequence
from contextlib import suppress
from itertools import compress
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from newsclf.console import note
from newsclf.data import limits
from newsclf.data.cells import as_text, is_list
from newsclf.data.guessing.names import FLAGS, LIST_LABEL_NAMES, label_key, name_key
from newsclf.data.schema import ANSWERS_KEY
from newsclf.errors import NewsclfError

Cell = tuple[str, ...] | None  # a row's labels; None if nobody labelled it, and empty if none applies
Parsed = tuple[np.ndarray, list[Cell], bool]  # each row's index into the cells, the cells, and whether multi-label

LIST_SEPARATORS = {"|": r"\|", ";": ";", "#": r"(?<=\S)#(?=\w)", ",": ","}  # doccano's `#`, but not that of `C#`
ITEM_BREAK = "\x1f"
QUOTED = r"""'(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*\""""


def parse_column(table: pa.Table, name: str, multi_label: bool | None, classes: Collection[str]) -> Parsed:
    """`multi_label` and `classes` are a trained model's, if there is one. Python sees each distinct cell once."""
    column = table.column(name).combine_chunks()
    listed = is_list(column.type)
    if listed and pa.types.is_nested(column.type.value_type):
        raise NewsclfError(f"The column {name!r} holds {column.type}, not labels. Name another with --label.")
    if listed:
        column = column.cast(pa.list_(column.type.value_type))
        items = pa.ListArray.from_arrays(column.offsets, as_text(column.values))
        column = pc.if_else(column.is_valid(), pc.binary_join(items, ITEM_BREAK), None)
    elif pa.types.is_floating(column.type):
        column = pc.if_else(pc.is_nan(column), None, column)
    encoded = (column if listed else as_text(column)).dictionary_encode(null_encoding="encode")
    codes = encoded.indices.to_numpy().astype(np.int64)
    if not listed:
        _check_size(encoded.dictionary, name)
        values = [value.strip() for value in encoded.dictionary.to_pylist()]
        return codes, *_parse_texts(values, name, multi_label, classes)
    cells = [None if value is None else _tidy(value.split(ITEM_BREAK)) for value in encoded.dictionary.to_pylist()]
    return codes, cells, ANSWERS_KEY not in (table.field(name).metadata or {}) or _any_but_one(cells)


def parse_flag_columns(table: pa.Table, names: Sequence[str]) -> Parsed:
    """A column of 0 and 1 for each label. A row is unlabelled if all are blank, or -1 as in some test files."""
    ticked, answered = np.zeros((len(table), len(names)), bool), np.zeros(len(table), bool)
    for index, name in enumerate(names):
        encoded = as_text(table.column(name).combine_chunks()).dictionary_encode()
        values = [value.strip().lower() for value in encoded.dictionary.to_pylist()]
        if other := next((value for value in values if value not in FLAGS and value not in ("", "-1", "nan")), None):
            raise NewsclfError(
                f"Several label columns must each hold 0 and 1, but {name!r} holds {other[:40]!r}. Name one --label."
            )
        rows = encoded.indices.to_numpy()
        ticked[:, index] = np.array([FLAGS.get(value, False) for value in values])[rows]
        answered |= np.array([value in FLAGS for value in values])[rows]
    packed = np.packbits(ticked, axis=1)
    _, first_rows, codes = np.unique(packed.view(f"V{packed.shape[1]}")[:, 0], return_index=True, return_inverse=True)
    cells: list[Cell] = [tuple(compress(names, ticked[row])) for row in first_rows]
    return np.where(answered, codes, len(cells)), [*cells, None], True


def from_multi_hot(cells: list[Cell]) -> list[Cell]:
    """Lists of 0 and 1, all of one length, as the positions of their ones. Any other cells stay as they are."""
    lists = [cell for cell in cells if cell]
    if len({len(cell) for cell in lists}) != 1 or len(lists[0]) == 1 or lists == [("0", "1")]:
        return cells
    if not all(item.lower() in FLAGS for cell in lists for item in cell):
        return cells
    return [tuple(str(at) for at, item in enumerate(cell) if FLAGS[item.lower()]) if cell else None for cell in cells]


def against_the_rest(label: str, applies: bool) -> tuple[str]:
    """The two classes of data that asks about one label only."""
    return (label if applies else f"not {label}",)


def _check_size(distinct: pa.Array, name: str) -> None:
    plain = distinct.filter(pc.invert(pc.match_substring_regex(distinct, r"^\s*[\[{]")))
    if (pc.max(pc.utf8_length(plain)).as_py() or 0) > limits.MAX_LABEL_CHARACTERS:
        raise NewsclfError(
            f"The column {name!r} has a label of over {limits.MAX_LABEL_CHARACTERS:,} characters. "
            "If it is not the label column, name that with --label."
        )
    # Spellings may yet merge, and lists come apart.
    limits.check_classes(pc.invert(pc.match_substring_regex(plain, r"[|;,#]")).true_count // 4, name)


def _tidy(labels: Iterable[str]) -> tuple[str, ...]:
    return tuple(label.strip() for label in labels if label.strip())


def _any_but_one(cells: list[Cell]) -> bool:
    return any(len(set(cell)) != 1 for cell in cells if cell is not None)


def _parse_texts(
    values: list[str], name: str, multi_label: bool | None, classes: Collection[str]
) -> tuple[list[Cell], bool]:
    objects = [_object(value) for value in values]
    if any(objects):
        return _parse_objects(values, objects, name, multi_label)
    values = [value if value in classes else _without_prefixes(value) for value in values]
    pairs = [(value, _bracketed(value)) for value in values]
    # "[urgent]" alone is a label with brackets.
    if any(items is not None and (multi_label or items != (value[1:-1],)) for value, items in pairs):
        return [(_tidy([value]) or None) if items is None else items for value, items in pairs], True
    for separator, pattern in LIST_SEPARATORS.items() if multi_label is not False else ():
        parts = [(value,) if value in classes else _tidy(re.split(pattern, value)) for value in values]
        named_as_list = name_key(name) in LIST_LABEL_NAMES and separator != "#"
        if any(len(each) > 1 for each in parts) and (multi_label or named_as_list or _are_lists(parts)):
            if multi_label is None:
                note(f"Reading {name!r} as lists of labels separated by {separator!r}.")
            return [each or None for each in parts], True
    return [(value,) if value else None for value in values], False


def _without_prefixes(value: str) -> str:
    """fastText's `__label__a __label__b` in a table's cell, as `a|b`."""
    return re.sub(r"[\s,;]*__label__", "|", value)[1:] if value.startswith("__label__") else value


def _object(value: str) -> dict[str, Any] | None:
    """A cell written as a JSON object or a Python dict."""
    for parse in (json.loads, ast.literal_eval) if value.startswith("{") else ():
        with suppress(ValueError, SyntaxError, TypeError, RecursionError, MemoryError):
            if isinstance(found := parse(value), dict):
                return found["cats"] if isinstance(found.get("cats"), dict) else found
    return None


def _parse_objects(
    values: list[str], objects: list[dict | None], name: str, multi_label: bool | None
) -> tuple[list[Cell], bool]:
    """spaCy's `{"a": 1, "b": 0}`, and Label Studio's `{"choices": ["a", "b"]}` among its plain single choices."""
    cells: list[Cell] = []
    for value, found in zip(values, objects, strict=True):
        scores = {str(key): score for key, score in (found or {}).items() if score is not None}
        if found is None:
            cells.append(_tidy([value]) or None)
        elif isinstance(scores.get("choices"), list):
            cells.append(_tidy(map(str, scores["choices"])))
        elif all(isinstance(score, int | float) for score in scores.values()):
            cells.append(_tidy(key for key, score in scores.items() if score >= 0.5) if scores else None)
        else:
            raise NewsclfError(f"The column {name!r} holds {value[:60]}, not labels. Name another with --label.")
    keys = {str(key) for found in objects for key in found or ()}
    if len(keys) == 1 and () in cells and not multi_label:
        cells = [cell if cell is None else cell or against_the_rest(min(keys), False) for cell in cells]
    return cells, _any_but_one(cells)


def _bracketed(value: str) -> tuple[str, ...] | None:
    if not re.fullmatch(rf"\[.*\]|[({{](?:\s*(?:{QUOTED}),?)+[)}}]", value, re.DOTALL):
        return None
    if re.fullmatch(rf"(?:\s*(?:{QUOTED})\s*,?)+\s*", value[1:-1]):
        try:
            return _tidy(ast.literal_eval(item) for item in re.findall(QUOTED, value))
        except SyntaxError, ValueError:
            return None
    return _tidy(re.split(r"[,\s]" if re.fullmatch(r"\[[\d.\s]*\]", value) else ",", value[1:-1]))


def _are_lists(parts: list[tuple[str, ...]]) -> bool:
    """`Arts, Culture` may be one class. In lists, the same labels turn up alone or in other places."""
    keys = [[label_key(part) for part in each] for each in parts if each]
    alone, first = {each[0] for each in keys if len(each) == 1}, {each[0] for each in keys}
    lists = [each for each in keys if len(each) > 1]
    return 2 * sum(1 for each in lists if each[0] in alone or first.intersection(each[1:])) >= len(lists)
