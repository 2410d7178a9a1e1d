"""The one reader: any source as Arrow batches, split by split. Local files need neither datasets nor pandas."""

import os
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import pyarrow as pa

from newsclf import downloads
from newsclf.console import note
from newsclf.data.cells import string_batch, without_views
from newsclf.data.formats import files, folders, hub, streams
from newsclf.data.guessing.names import split_named
from newsclf.data.schema import NO_HINTS, Hints
from newsclf.errors import NewsclfError, suggest
from newsclf.messages import listing

Batches = Iterator[pa.RecordBatch]
BATCH_ROWS = 16_384


@dataclass
class Source:
    name: str  # for messages
    splits: dict[str, Batches]  # any of train, validation and test; each is read only when iterated
    hub_id: str | None = None
    paths: dict[str, list[streams.Entry]] = field(default_factory=dict)  # each split's, if it is plain files or folders

    @property
    def held_out_split(self) -> str:
        return next(name for name in ("test", "validation", "train") if name in self.splits)

    def held_out(self) -> Batches:
        """The split to evaluate or predict on."""
        if len(self.splits) > 1:
            note(f"Using the {self.held_out_split} split of {self.name}.")
        return self.splits[self.held_out_split]


def read_batches(source: Any, *, hints: Hints = NO_HINTS) -> Batches:
    """The rows of a file, folder, Hub dataset, table object or "-" (standard input), with memory flat in their number.

    All batches have one schema, and there is always at least one: it is empty only if the source has no rows.
    """
    last, any_rows = string_batch({"text": []}), False
    for last in open_source(source, hints=hints).held_out():
        if len(last):
            any_rows = True
            yield last
    if not any_rows:
        yield last


def open_source(source: Any, *, subset: str | None = None, hints: Hints = NO_HINTS) -> Source:
    if not isinstance(source, str | os.PathLike):
        return Source("the data", _object_splits(source))
    name = os.fspath(source)
    if name == streams.STANDARD_INPUT:
        return Source("standard input", {"train": files.read_file(name, hints)})
    path = Path(os.path.expanduser(name))  # noqa: PTH111 (Path.expanduser raises on Excel's "~$name")
    if name and os.path.isdir(path):  # noqa: PTH112 (Path.is_dir raises on a name that is too long)
        if hub.is_saved_dataset(path):
            return Source(name, _object_splits(hub.load_saved(path)))
        splits = folders.find_splits(path)
        batches = {split: folders.read_paths(paths, hints) for split, paths in splits.items()}
        return Source(name, batches, paths=splits)
    if name and os.path.exists(path):  # noqa: PTH110
        return _open_file(name, path, hints)
    if isinstance(source, str) and _could_be_on_hub(name):
        return Source(name, _object_splits(hub.load_from_hub(name, subset)), hub_id=name)
    raise NewsclfError(f"There is no file or folder '{name}'. {_nearby(path)}")


def _open_file(name: str, path: Path, hints: Hints) -> Source:
    """Only a regular file is looked into for splits, since a pipe can be read just once."""
    with files.naming_errors(name):
        root = streams.zipped_folder(path) if path.is_file() else None
    if root:
        while len(inside := list(root.iterdir())) == 1 and not split_named(inside[0].name):
            root = inside[0]
        splits = folders.find_splits(root)
        return Source(name, {split: folders.read_paths(paths, hints) for split, paths in splits.items()})
    if path.is_file() and (parts := files.json_splits(path)):
        return Source(name, {split: parts[key] for split, key in _split_keys(parts).items()})
    return Source(name, {"train": files.read_file(str(path), hints)}, paths={"train": [path]})


def _could_be_on_hub(name: str) -> bool:
    path = Path(name)
    is_file_name = path.suffix.lower() in (*files.DATA_SUFFIXES, *streams.PACKED_SUFFIXES, ".txt", ".yaml", ".yml")
    # `data/newz` is a typo if there is a folder called `data`.
    return not is_file_name and downloads.looks_like_hub_id(name) and not path.parent.is_dir()


def _nearby(path: Path) -> str:
    try:
        names = sorted(str(entry) for entry in path.parent.iterdir())
    except OSError:
        names = []
    return suggest(str(path), names, "Give a file, a folder, or a Hub dataset as owner/name.")


def _object_splits(data: Any) -> dict[str, Batches]:
    is_table = not isinstance(data, Mapping) or (
        all(isinstance(value, list | tuple) for value in data.values()) and "train" not in data
    )
    if is_table or len(data) == 1:
        tables = {"train": data if is_table else next(iter(data.values()))}
    else:
        tables = {split: data[key] for split, key in _split_keys(data).items()}
    return {split: map(without_views, _object_batches(table)) for split, table in tables.items()}


def _split_keys(tables: Mapping[str, Any]) -> dict[str, str]:
    # Of `test` and `test_hard`, the plain name wins.
    keys = {split: key for key in sorted(tables, key=len, reverse=True) if (split := split_named(key))}
    if not keys:
        raise NewsclfError(f"The splits are called {listing(tables)}. Call one of them 'train'.")
    if others := [key for key in tables if key not in keys.values()]:
        note(f"Not reading the split {listing(others)}.")
    return keys


def _object_batches(data: Any) -> Batches:
    import datasets
    import pandas as pd

    if isinstance(data, datasets.Dataset | datasets.IterableDataset):
        yield from _dataset_batches(data)
        return
    if isinstance(data, pa.Table):
        table = data
    elif isinstance(data, pd.DataFrame | Mapping | list):
        table = pa.table({str(name): _from_pandas(column) for name, column in pd.DataFrame(data).items()})
    elif hasattr(data, "__arrow_c_stream__"):
        for batch in pa.RecordBatchReader.from_stream(data):
            yield from pa.table(batch).to_batches(BATCH_ROWS)
        return
    else:
        raise NewsclfError(f"Expected a path, a Hub id, a DataFrame or a Dataset; found {type(data).__name__}.")
    yield from table.to_batches(BATCH_ROWS)


def _dataset_batches(data: Any) -> Batches:
    """A streamed dataset may not know its columns' types, and then takes those of its first rows."""
    schema = data.features and data.features.arrow_schema
    for table in data.with_format("arrow").iter(BATCH_ROWS):
        schema = schema or table.schema
        try:
            yield from table.select(schema.names).cast(schema).combine_chunks().to_batches()
        except (KeyError, pa.ArrowException) as error:
            raise NewsclfError(f"The dataset's columns change part way ({error}). Give it `features`.") from None


def _from_pandas(column: Any) -> pa.Array:
    try:
        return pa.array(column, from_pandas=True)
    except pa.ArrowException, UnicodeEncodeError, OverflowError:  # cells of mixed types
        cells = zip(column, column.isna(), strict=True)
        return pa.array(
            [None if missing else str(cell).encode(errors="replace") for cell, missing in cells], pa.string()
        )
