"""Folders: of splits, of a folder or a file for each class, of documents, or of the parts of one table."""

import re
from collections.abc import Iterator, Sequence
from pathlib import Path, PurePath

import pyarrow as pa
import pyarrow.compute as pc

from newsclf.console import note
from newsclf.data import limits
from newsclf.data.cells import as_text, is_blank, string_array, string_batch
from newsclf.data.formats import streams
from newsclf.data.formats.files import DATA_SUFFIXES, naming_errors, read_file
from newsclf.data.formats.streams import Entry
from newsclf.data.guessing.names import SPLIT_WORDS, label_key, split_named
from newsclf.data.schema import FILE_KEY, Hints
from newsclf.errors import NewsclfError
from newsclf.messages import counted, listing

LINES_SUFFIXES = (".txt", "", *(f".{word}" for word in SPLIT_WORDS))  # fastText's habit: cooking.train
DOCUMENT_SUFFIX = re.compile(r"(\.(txt|text|md|html?|eml|xml|rst|\d+))?")
FILE_COLUMN = pa.field("file", pa.string(), metadata={FILE_KEY: ""})


def _entries(folder: Entry) -> list[Entry]:
    try:
        return sorted((path for path in folder.iterdir() if not streams.NOT_DATA.fullmatch(path.name)), key=str)
    except OSError as error:
        raise NewsclfError(f"The folder {folder} cannot be read: {error.strerror}.") from None


def _is_table(path: Entry) -> bool:
    return path.is_file() and streams.format_suffix(path) in DATA_SUFFIXES


def _is_document(path: Entry) -> bool:
    return path.is_file() and DOCUMENT_SUFFIX.fullmatch(PurePath(path.name).suffix.lower()) is not None


def find_splits(folder: Entry) -> dict[str, list[Entry]]:
    """The files or folders of each split. A folder that names no split is all `train`."""
    entries = _entries(folder)
    if len(entries) == 1 and entries[0].is_dir() and not split_named(entries[0].name):  # as unzipping leaves it
        inner = find_splits(entries[0])
        return {"train": [folder]} if inner == {"train": entries} and _only_documents(entries[0]) else inner
    splits: dict[str, list[Entry]] = {}
    for path in entries:
        readable = path.is_dir() or _is_table(path) or streams.format_suffix(path) in LINES_SUFFIXES
        if readable and (split := split_named(path.name)):
            splits.setdefault(split, []).append(path)
    named = [path for paths in splits.values() for path in paths]
    others = [path for path in entries if path not in named and (path.is_dir() or _is_table(path))]
    # "training" may be one class among many, and "driving test.txt" one document.
    mostly_splits = len(named) >= len(others) and len(named) * 4 >= len(entries)
    if not splits or not (
        {"train", "test"} <= splits.keys() or (mostly_splits and not any(each.is_dir() for each in others))
    ):
        return {"train": [folder]}
    if others:
        note(f"Not reading {listing(path.name for path in others)} in {folder}: named after no split.")
    return splits


def _only_documents(folder: Entry) -> bool:
    return all(map(_is_document, _entries(folder)))


def parts(paths: Sequence[Entry]) -> Iterator[Entry]:
    """What `read_paths` reads, in order, as pieces that can be read apart."""
    for path in paths:
        entries = _entries(path) if path.is_dir() else []
        tables = [] if any(each.is_dir() for each in entries) else list(filter(_is_table, entries))
        yield from tables or [path]


def read_paths(paths: Sequence[Entry], hints: Hints, schema: pa.Schema | None = None) -> Iterator[pa.RecordBatch]:
    """Files and folders as one table, with the `schema` given or else that of the first."""
    if len(paths) > 1:
        note(f"Reading {listing((path.name for path in paths), 4)} as one table.")
    by_name = (
        _named_as_classes(paths, hints)
        if schema is None
        else any(FILE_KEY in (field.metadata or {}) for field in schema)
    )
    for path in paths:
        for batch in _read_folder(path, hints) if path.is_dir() else read_file(path, hints):
            batch = _with_file_name(batch, path) if by_name else batch
            schema = batch.schema if schema is None else schema
            yield batch if batch.schema == schema else _conform(batch, schema, path)


def _class_named(file: Entry) -> str:
    """`pos` for `pos.txt`, `train_pos.csv.gz` and `reviews.pos`."""
    path = PurePath(file.name)
    path = path.with_suffix("") if path.suffix.lower() in streams.PACKED_SUFFIXES else path
    name = path.stem if path.suffix.lower() in (*DATA_SUFFIXES, *LINES_SUFFIXES) else path.suffix[1:]
    words = "|".join(SPLIT_WORDS)
    return re.sub(rf"^({words})[ ._-]+|[ ._-]+({words})$", "", name, flags=re.IGNORECASE)


def _named_as_classes(paths: Sequence[Entry], hints: Hints) -> bool:
    """Whether files' names differ in more than a number, as those of the parts of one table do not."""
    names = {re.sub(r"[0-9a-f]{8,}|\d+", "", _class_named(path)) for path in paths}
    asked = FILE_COLUMN.name in hints.columns and len(paths) > 1
    return (asked or len(names) > 1) and all(each.is_file() for each in paths)


def _with_file_name(batch: pa.RecordBatch, path: Entry) -> pa.RecordBatch:
    if batch.num_columns == 1 and not _is_table(path):  # blank lines only set the texts apart
        batch = batch.filter(pc.invert(is_blank(as_text(batch.column(0)))))
    if FILE_COLUMN.name in batch.schema.names:
        return batch
    return batch.append_column(FILE_COLUMN, string_array([_class_named(path)] * len(batch)))


def _are_class_files(paths: Sequence[Entry], hints: Hints) -> bool:
    """Text files are a document each, unless they are named after a model's classes, or labels are wanted."""
    if hints.classes:
        classes = set(map(label_key, hints.classes))
        return len(paths) > 1 and 2 * sum(label_key(_class_named(path)) in classes for path in paths) > len(paths)
    return hints.labelled and _named_as_classes(paths, hints)


def _conform(batch: pa.RecordBatch, schema: pa.Schema, path: Entry) -> pa.RecordBatch:
    try:
        if set(batch.schema.names) == set(schema.names):
            return batch.select(schema.names).cast(schema)
    except pa.ArrowException:
        pass
    raise NewsclfError(
        f"{path} has the columns {listing(batch.schema.names)}, which differ in name or type from those of the files "
        f"beside it ({listing(schema.names)}). Name one file, or call the files train and test."
    )


def _read_folder(folder: Entry, hints: Hints) -> Iterator[pa.RecordBatch]:
    entries = _entries(folder)
    classes = {path: list(_files_under(path)) for path in entries if path.is_dir()}
    documents = [(file, path.name) for path, inside in classes.items() for file in inside if _is_document(file)]
    tables = list(filter(_is_table, entries))
    if len(documents) > len(tables) and (not tables or len(classes) > 1):
        if others := sum(map(len, classes.values())) - len(documents):
            note(f"Left out {counted(others, 'file')} in {folder}: only plain text files are read as documents.")
        return _read_documents(folder, documents)
    if tables:
        return read_paths(tables, hints)
    if _are_class_files(files := [path for path in entries if path.is_file()], hints):
        return read_paths(files, hints)
    if documents := [(path, "") for path in entries if _is_document(path)]:
        return (batch.drop_columns("label") for batch in _read_documents(folder, documents))
    raise NewsclfError(
        f"The folder {folder} holds no data. Expected files such as train.csv, or a file or folder for each class."
    )


def _files_under(folder: Entry) -> Iterator[Entry]:
    for path in _entries(folder):
        if path.is_file():
            yield path
        elif path.is_dir() and not (isinstance(path, Path) and path.is_symlink()):
            yield from _files_under(path)


def _read_documents(folder: Entry, documents: list[tuple[Entry, str]]) -> Iterator[pa.RecordBatch]:
    columns: dict[str, list[str]] = {"file": [], "text": [], "label": []}
    size = 0
    for path, label in documents:
        text = _read_document(path)
        name = PurePath(str(path)).relative_to(str(folder)).as_posix()
        for column, cell in zip(columns.values(), (name, text, label), strict=True):
            column.append(cell)
        size += len(text)
        if size > streams.BLOCK_BYTES:
            yield string_batch(columns)
            columns, size = {name: [] for name in columns}, 0
    yield string_batch(columns)


def _read_document(path: Entry) -> str:
    with naming_errors(str(path)), path.open("rb") as file:
        limits.check_row(file.seek(0, 2), "It")
        file.seek(0)
        content = file.read()
        return content.decode(streams.detect_encoding(content))
