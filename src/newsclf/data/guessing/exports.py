"""The exports of annotation tools, as tables with a plain label column. Every row keeps its place.

Where several rows are about one text, the first gets the labels that most annotators chose, and the others get none.
"""

import json
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Sequence
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from newsclf.console import note
from newsclf.data.cells import as_text, is_list, is_text
from newsclf.data.guessing.names import label_key
from newsclf.data.guessing.shapes import Cell, against_the_rest
from newsclf.data.schema import ANSWERS_KEY, PARTIAL_KEY
from newsclf.messages import counted

LABEL_STUDIO_COLUMNS = {"annotation_id", "annotator", "lead_time", "created_at", "updated_at", "agreement", "history"}
PRODIGY_ANSWERS = {"accept", "reject", "ignore"}


def read_export(table: pa.Table, classes: Collection[str] = ()) -> pa.Table:
    """Any other table comes back as it is. `classes` are a trained model's, if there is one."""
    names = set(table.column_names)
    for key in ("annotations", "completions"):  # the second is Label Studio's earlier name
        if "result" in _item_keys(table, key):
            return _label_studio(with_texts(table), key)
    if {"id", "annotation_id", "annotator", "lead_time"} <= names:
        return _label_studio_rows(table)
    if "answer" in names and names & {"label", "accept", "_task_hash"} and is_text(table["answer"].type):
        answers = {label_key(answer) for answer in pc.unique(table["answer"])[:20].to_pylist() if answer}
        if 2 * len(answers & PRODIGY_ANSWERS) > len(answers):
            return _prodigy(table, classes)
    if {"label", "user"} <= _item_keys(table, "annotations"):
        return _early_doccano(table)
    if {"label", "value"} <= _item_keys(table, "cats"):
        return _spacy(table)
    if {"id", "label"} <= names and is_list(table["label"].type):
        return _doccano(table)
    return table


def with_texts(rows: Any) -> Any:
    """A table or batch with its nested texts as columns: Label Studio's `data`, or spaCy's `paragraphs`."""
    names = rows.schema.names
    if {"raw", "cats"} <= _item_keys(rows, "paragraphs"):
        paragraphs = type(rows).from_struct_array(pc.list_flatten(rows["paragraphs"]))
        return paragraphs.rename_columns({"raw": "text"}).replace_schema_metadata({PARTIAL_KEY: "spaCy's documents"})
    if "data" in names and "text" not in names and pa.types.is_struct(rows["data"].type):
        for field, column in zip(rows["data"].type, rows["data"].flatten(), strict=True):
            rows = rows if field.name in names else rows.append_column(field.name, column)
    return rows


def _label_studio(table: pa.Table, key: str) -> pa.Table:
    """A column for each question. Skipped annotations, drafts and a model's predictions are not answers."""
    questions: dict[str, dict[int, list[Cell]]] = defaultdict(lambda: defaultdict(list))
    for row, annotations in enumerate(table[key].to_pylist()):
        done = [each for each in annotations or () if not (each.get("was_cancelled") or each.get("skipped"))]
        for annotation in [each for each in done if each.get("ground_truth")] or done:
            for result in annotation["result"] or ():
                if chosen := _chosen(result.get("value") or {}):
                    questions[result.get("from_name") or "label"][row].append(chosen)
    for name, votes in (questions or {"label": {}}).items():
        table = _with_answers(table, name, _settle(votes, len(table)))
    return table


def _chosen(value: dict[str, Any]) -> Cell:
    if value.get("start") is not None:  # about a span of the text
        return None
    paths = [" > ".join(path) for path in value.get("taxonomy") or ()]
    return tuple(map(str, value.get("choices") or paths or filter(None, [value.get("rating")])))


def _label_studio_rows(table: pa.Table) -> pa.Table:
    """Its CSV and JSON-MIN have a row for each annotation, and nothing tells the answers' columns from the task's."""
    table = table.drop_columns(list(LABEL_STUDIO_COLUMNS.intersection(table.column_names)))
    tasks = _rows_by(table, "id")
    for index, name in enumerate(table.column_names if len(tasks) < len(table) else ()):
        cells = as_text(table[name].combine_chunks()).to_pylist()
        votes: dict[int, list[Cell]] = {rows[0]: [(cells[row],) for row in rows if cells[row]] for rows in tasks}
        agreed = pa.array([cell and cell[0] for cell in _settle(votes, len(table))], pa.string())
        table = table.set_column(index, name, table[name].take(pc.index_in(agreed, pa.array(cells))))
    return table


def _prodigy(table: pa.Table, classes: Collection[str]) -> pa.Table:
    """A task offers options, of which `accept` lists the chosen, or one `label` to accept or reject."""
    tasks = table.select([name for name in ("answer", "accept", "label") if name in table.column_names]).to_pylist()
    has_options = "accept" in table.column_names and is_list(table["accept"].type)
    asked = {str(task["label"]) for task in tasks if task.get("label") not in (None, "")}
    one_label = (
        len(asked) == 1 and not has_options and (not classes or against_the_rest(min(asked), False)[0] in classes)
    )
    none_may_apply = has_options and any(len(task["accept"] or ()) > 1 for task in tasks)
    votes: dict[int, list[Cell]] = {}
    for rows in _rows_by(table, "_input_hash" if "_input_hash" in table.column_names else "text"):
        own, margins = votes.setdefault(rows[0], []), Counter[str]()
        for task in (tasks[row] for row in rows):
            answer = label_key(task["answer"] or "")
            if answer not in ("accept", "reject"):
                continue
            accepted = answer == "accept"
            if has_options and task["accept"] is not None:
                own += [tuple(map(str, task["accept"]))] if accepted and (task["accept"] or none_may_apply) else []
            elif not asked and not has_options:
                own.append((answer,))
            elif one_label:
                own.append(against_the_rest(min(asked), accepted))
            elif task.get("label") not in (None, ""):
                margins[str(task["label"])] += 1 if accepted else -1
        own += [tuple(+margins)] if +margins else []
    return _with_answers(table, "accept" if has_options else "label", _settle(votes, len(table)))


def _doccano(table: pa.Table) -> pa.Table:
    """It writes a list even where one label is allowed, and an empty one for a text that nobody has labelled."""
    sizes = pc.list_value_length(table["label"])
    if pa.types.is_nested(table["label"].type.value_type):  # spans
        return table
    if pc.max(sizes).as_py() != 1 and not {"Comments", "data"}.intersection(table.column_names):
        return table  # any multi-label data, in which an empty list means that no label applies
    return _with_answers(table, "label", pc.if_else(pc.greater(sizes, 0), table["label"], None))


def _early_doccano(table: pa.Table) -> pa.Table:
    votes: dict[int, list[Cell]] = {}
    for row, annotations in enumerate(table["annotations"].to_pylist()):
        users = {each["user"] for each in annotations or ()}
        votes[row] = [tuple(str(each["label"]) for each in annotations if each["user"] == user) for user in users]
    return _with_answers(table, "label", _settle(votes, len(table)))


def _spacy(table: pa.Table) -> pa.Table:
    """Its JSON training format lists what `Doc.cats` maps."""
    cats = [json.dumps({each["label"]: each["value"] for each in cats or ()}) for cats in table["cats"].to_pylist()]
    return table.drop_columns("cats").append_column("cats", pa.array(cats))


def _item_keys(table: pa.Table | pa.RecordBatch, name: str) -> set[str]:
    """The keys of the objects in a column of lists."""
    if name in table.column_names and is_list(kind := table[name].type) and pa.types.is_struct(kind.value_type):
        return {field.name for field in kind.value_type}
    return set()


def _rows_by(table: pa.Table, name: str) -> Collection[list[int]]:
    """The rows that share each value of a column. Without the column, or a value, a row stands alone."""
    keys: Iterable[str] = (
        as_text(table[name].combine_chunks()).to_pylist() if name in table.column_names else [""] * len(table)
    )
    rows = defaultdict(list)
    for row, key in enumerate(keys):
        rows[key or row].append(row)
    return rows.values()


def _settle(votes: dict[int, list[Cell]], rows: int) -> list[Cell]:
    """For each row, the labels that more than half of its annotators chose."""
    cells: list[Cell] = [None] * rows
    for row, answers in votes.items():
        counts = Counter(label for answer in answers for label in set(answer or ()))
        agreed = tuple(sorted(label for label, count in counts.items() if 2 * count > len(answers)))
        cells[row] = agreed if agreed or 2 * answers.count(()) > len(answers) else None
    if disputed := sum(1 for row, answers in votes.items() if answers and cells[row] is None):
        note(f"The annotators have no majority on {counted(disputed, 'text')}, which count as unlabelled.")
    return cells


def _with_answers(table: pa.Table, name: str, cells: Sequence[Cell] | pa.ChunkedArray) -> pa.Table:
    column = cells if isinstance(cells, pa.ChunkedArray) else pa.array(cells, pa.list_(pa.string()))
    others = table.select([other for other in table.column_names if other != name])
    return others.append_column(pa.field(name, column.type, metadata={ANSWERS_KEY: ""}), column)
