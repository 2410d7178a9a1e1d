"""Batches to a file, in the format of its extension: whole, or not at all."""

import codecs
import gzip
import json
import os
from collections.abc import Callable, Iterable, Iterator
from contextlib import nullcontext
from functools import partial
from io import BytesIO
from itertools import chain
from pathlib import Path
from typing import IO, Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from newsclf.console import note
from newsclf.data.cells import as_text, is_number, string_array, string_batch
from newsclf.data.formats import streams, workbooks, xlsx
from newsclf.data.schema import PLACES_KEY, SEPARATOR_KEY
from newsclf.errors import NewsclfError
from newsclf.messages import counted
from newsclf.outputs import writing_file

Batches = Iterator[pa.RecordBatch]
Writer = Callable[[IO[bytes], pa.Schema, Batches], None]

# What a spreadsheet would run. "-5", "+44 20" and "@name" call nothing, and stay as they are.
FORMULA = r"^([\t\r ]*(?:=|[-+@][^a-zA-Z]*[\w.]+ ?\|.*!|[-+@][^a-zA-Z]*[a-zA-Z][\w.]*\())"
STARTS_FORMULA = np.isin(np.arange(256), list(b"\t\r =-+@"))  # for each byte


def choose_writer(path: Path) -> Writer:
    writer = WRITERS.get(_format(path).replace(".xlsm", ".xlsx"))
    if writer is None or path.is_dir():
        raise NewsclfError(
            f"Cannot write '{path}'. Name a file ending in {', '.join(WRITERS)}; add .gz to compress it."
        )
    return writer


def _format(path: Path) -> str:
    return (path.with_suffix("") if path.suffix.lower() == ".gz" else path).suffix.lower()


def write_batches(
    path: str | os.PathLike[str],
    batches: Iterable[pa.RecordBatch],
    *,
    original: Path | None = None,
    check: Callable[[Path], None] | None = None,
) -> None:
    """A bad path is refused before the first batch is asked for. An earlier file is replaced only on success.

    `original` is the file that the batches were read from before columns were added to them. A workbook
    then comes back whole, and a CSV file with its separator. `check` may refuse the finished draft.
    """
    path = Path(path)
    writer = choose_writer(path)
    packed = path.suffix.lower() == ".gz"
    with writing_file(path, check) as draft:
        rest = iter(batches)
        first = next(rest, string_batch({"text": []}))
        if _format(path) == ".csv":
            writer = partial(_write_delimited, separator=_separator(first.schema, original), mark=not packed)
        elif writer is workbooks.write_new and (workbook := _workbook(original, first.schema, _format(path))):
            writer = partial(workbooks.write_extended, original=workbook)
        file: Any = gzip.GzipFile("", "wb", compresslevel=1, fileobj=draft, mtime=0) if packed else nullcontext(draft)
        with file as opened:
            writer(opened, first.schema, chain([first], rest))


def _separator(schema: pa.Schema, original: Path | None) -> str:
    """The input's, unless it is the tab of a file that was not called CSV either."""
    separator = (schema.metadata or {}).get(SEPARATOR_KEY, b",").decode()
    is_csv = original is not None and streams.format_suffix(original) == ".csv"
    return separator if is_csv or separator != "\t" else ","


def _workbook(original: Path | None, schema: pa.Schema, suffix: str) -> IO[bytes] | None:
    """The content of `original`, if it is a workbook."""
    workbook = None
    if original is not None and PLACES_KEY in (schema.metadata or {}) and not streams.zipped_folder(original):
        with streams.open_stream(str(original)) as stream:
            workbook = BytesIO(stream.file.read())
    expected = (workbook and xlsx.suffix_of(workbook)) or ".xlsx"
    if suffix != expected:  # Excel would not open it
        raise NewsclfError(f"The input has {'no ' * (expected == '.xlsx')}macros. End the output's name in {expected}.")
    return workbook


def _write_delimited(
    file: IO[bytes], schema: pa.Schema, batches: Batches, *, separator: str, mark: bool = False
) -> None:
    """With `mark`, text beyond ASCII gets a byte-order mark, without which Excel does not read it as UTF-8."""
    header = pa.RecordBatch.from_arrays([string_array([name]) for name in schema.names], names=schema.names)
    formulas = 0
    for batch in chain([header], batches):
        columns = []
        for column in batch.columns:
            if not is_number(column.type):
                column, found = _defused(as_text(column))
                formulas += found
            columns.append(column)
        lines = _delimited(pa.RecordBatch.from_arrays(columns, names=schema.names), separator)
        if mark and np.frombuffer(lines, np.uint8).max(initial=0) > 127:
            _prepend(file, codecs.BOM_UTF8)
            mark = False
        file.write(lines)
    if formulas:
        note(f"Put ' before {counted(formulas, 'cell')} that a spreadsheet would run. Other formats keep them as is.")


def _prepend(file: IO[bytes], head: bytes) -> None:
    file.seek(0)
    while chunk := file.read(streams.BLOCK_BYTES):
        file.seek(-len(chunk), os.SEEK_CUR)
        moved = head + chunk
        file.write(moved[: len(chunk)])
        head = moved[len(chunk) :]
    file.write(head)


def _defused(cells: pa.Array) -> tuple[pa.Array, int]:
    """The cells with ' before any formula, and how many those are. The pattern is slow, so it meets only suspects."""
    _, offsets, data = cells.buffers()
    starts = np.frombuffer(offsets or b"\0" * 4, np.int32, len(cells), 4 * cells.offset)
    first_bytes = np.frombuffer(data or b"\0", np.uint8).take(starts, mode="clip")
    bits = pa.py_buffer(np.packbits(STARTS_FORMULA[first_bytes], bitorder="little"))
    suspect = pa.Array.from_buffers(pa.bool_(), len(cells), [None, bits])
    suspects = cells.filter(suspect)
    if found := pc.match_substring_regex(suspects, FORMULA).true_count:
        cells = pc.replace_with_mask(cells, suspect, pc.replace_substring_regex(suspects, FORMULA, r"'\1"))
    return cells, found


def _delimited(batch: pa.RecordBatch, separator: str) -> pa.Buffer:
    def written(quoting: str) -> pa.Buffer:
        sink = pa.BufferOutputStream()
        options = pyarrow.csv.WriteOptions(include_header=False, delimiter=separator, quoting_style=quoting)
        pyarrow.csv.write_csv(batch, sink, options)
        return sink.getvalue()

    try:  # Arrow quotes every string or none; none is kinder to `cut` and `awk`
        return written("none" if batch.num_columns > 1 else "needed")
    except pa.ArrowInvalid:
        return written("needed")


def _json_rows(batch: pa.RecordBatch) -> Iterator[bytes]:
    encode = json.JSONEncoder(ensure_ascii=False, default=str, allow_nan=False).encode
    for row in batch.to_pylist():
        try:
            line = encode(row)
        except ValueError:  # JSON has no NaN
            line = encode(json.loads(json.dumps(row, default=str), parse_constant=lambda _: None))
        # Some readers take these two for line ends.
        yield line.replace("\u2028", "\\u2028").replace("\u2029", "\\u2029").encode()


def _write_json_lines(file: IO[bytes], schema: pa.Schema, batches: Batches) -> None:
    for batch in batches:
        file.write(b"".join(row + b"\n" for row in _json_rows(batch)))


def _write_json(file: IO[bytes], schema: pa.Schema, batches: Batches) -> None:
    file.write(b"[")
    for index, row in enumerate(chain.from_iterable(map(_json_rows, batches))):
        file.write((b",\n" if index else b"\n") + row)
    file.write(b"\n]\n")


def _write_parquet(file: IO[bytes], schema: pa.Schema, batches: Batches) -> None:
    import pyarrow.parquet as pq

    theirs = {key: value for key, value in (schema.metadata or {}).items() if not key.startswith(b"newsclf.")}
    with pq.ParquetWriter(file, schema.with_metadata(theirs)) as writer:
        for batch in batches:
            writer.write_batch(batch)


WRITERS: dict[str, Writer] = {
    ".csv": partial(_write_delimited, separator=","),
    ".tsv": partial(_write_delimited, separator="\t"),
    ".jsonl": _write_json_lines,
    ".ndjson": _write_json_lines,
    ".json": _write_json,
    ".parquet": _write_parquet,
    ".xlsx": workbooks.write_new,
}
