"""Batches to a file, in the format of its extension: whole, or not at all."""

import gzip
import json
import math
import os
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack
from functools import partial
from itertools import chain
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import IO, Any

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from newsclf.console import note
from newsclf.data.cells import as_text, string_array, string_batch
from newsclf.errors import NewsclfError
from newsclf.messages import counted

Batches = Iterator[pa.RecordBatch]

SHEET_ROWS, CELL_CHARACTERS, EXACT_DIGITS = 1_048_576, 32_767, 15
# What a spreadsheet would run. "-5", "+44 20" and "@name" call nothing, and stay as they are.
FORMULA = r"^([\t\r ]*(?:=|[-+@][^a-zA-Z]*[\w.]+ ?\|.*!|[-+@][^a-zA-Z]*[a-zA-Z][\w.]*\())"
FORMULA_STARTS = string_array("\t\r =-+@").view(pa.binary())


def choose_writer(path: Path) -> Callable[[IO[bytes], pa.Schema, Batches], None]:
    writer = WRITERS.get((path.with_suffix("") if path.suffix.lower() == ".gz" else path).suffix.lower())
    if writer is None or path.is_dir():
        raise NewsclfError(
            f"Cannot write '{path}'. Name a file ending in {', '.join(WRITERS)}; add .gz to compress it."
        )
    return writer


def write_batches(path: str | os.PathLike[str], batches: Iterable[pa.RecordBatch]) -> None:
    """A bad path is refused before the first batch is asked for. An earlier file is replaced only on success."""
    path = Path(path)
    writer, packed = choose_writer(path), path.suffix.lower() == ".gz"
    try:
        target = path.resolve()
        target.parent.mkdir(parents=True, exist_ok=True)
        with TemporaryDirectory(prefix=".newsclf-", dir=target.parent) as folder:
            draft = Path(folder, target.name)
            with ExitStack() as stack:
                file: Any = stack.enter_context(draft.open("wb"))
                if packed:
                    file = stack.enter_context(gzip.GzipFile(fileobj=file, mode="wb", compresslevel=1, mtime=0))
                rest = iter(batches)
                first = next(rest, string_batch({"text": []}))
                writer(file, first.schema, chain([first], rest))
            if target.exists():
                draft.chmod(target.stat().st_mode)
            draft.replace(target)
    except OSError as error:
        raise NewsclfError(f"Cannot write '{path}': {error.strerror or error}. Close it, or choose another.") from None


def _write_delimited(file: IO[bytes], schema: pa.Schema, batches: Batches, *, separator: str) -> None:
    header = pa.RecordBatch.from_arrays([string_array([name]) for name in schema.names], names=schema.names)
    formulas = 0
    for batch in chain([header], batches):
        columns = []
        for column in batch.columns:
            if not _is_number(column.type):
                column, found = _defused(as_text(column))
                formulas += found
            columns.append(column)
        file.write(_delimited(pa.RecordBatch.from_arrays(columns, names=schema.names), separator))
    if formulas:
        note(f"Put ' before {counted(formulas, 'cell')} that a spreadsheet would run. Other formats keep them as is.")


def _defused(cells: pa.Array) -> tuple[pa.Array, int]:
    """The cells with ' before any formula, and how many those are. The pattern is slow, so it meets only suspects."""
    suspect = pc.is_in(pc.binary_slice(cells.view(pa.binary()), 0, 1), FORMULA_STARTS)
    suspects = cells.filter(suspect)
    found = pc.match_substring_regex(suspects, FORMULA).true_count
    return pc.replace_with_mask(
        cells, suspect, pc.replace_substring_regex(suspects, FORMULA, r"'\1")
    ) if found else cells, found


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


def _is_number(kind: pa.DataType) -> bool:
    return pa.types.is_integer(kind) or pa.types.is_floating(kind)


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

    with pq.ParquetWriter(file, schema) as writer:
        for batch in batches:
            writer.write_batch(batch)


def _write_excel(file: IO[bytes], schema: pa.Schema, batches: Batches) -> None:
    import xlsxwriter

    with TemporaryDirectory() as scratch:
        options = {"constant_memory": True, "use_zip64": True, "tmpdir": scratch}
        with xlsxwriter.Workbook(file, options) as workbook:
            sheet = workbook.add_worksheet()
            sheet.freeze_panes(1, 0)
            for index, row in enumerate(chain([schema.names], chain.from_iterable(map(_sheet_rows, batches)))):
                if index == SHEET_ROWS:
                    raise NewsclfError(f"A worksheet holds {SHEET_ROWS:,} rows at most. Write .csv or .parquet.")
                for position, cell in enumerate(row):
                    _write_cell(sheet, index, position, cell)


def _sheet_rows(batch: pa.RecordBatch) -> Iterable[Any]:
    columns = (column if _is_number(column.type) else as_text(column) for column in batch.columns)
    return zip(*(column.to_pylist() for column in columns), strict=True)


def _write_cell(sheet: Any, row: int, column: int, cell: Any) -> None:
    if isinstance(cell, int) and abs(cell) >= 10**EXACT_DIGITS:  # Excel would round a long id
        cell = str(cell)
    if isinstance(cell, str):
        if len(cell) > CELL_CHARACTERS:
            raise NewsclfError(
                f"Row {row:,} has a cell of {len(cell):,} characters, and Excel holds {CELL_CHARACTERS:,}. "
                "Write .csv or .parquet."
            )
        if cell.startswith("<r>") and cell.endswith("</r>"):  # XlsxWriter would take it for its own markup
            sheet.write_rich_string(row, column, cell[0], cell[1], cell[2:])
        elif cell:
            sheet.write_string(row, column, cell)
    elif cell is not None and math.isfinite(cell):
        sheet.write_number(row, column, cell)


WRITERS: dict[str, Callable[[IO[bytes], pa.Schema, Batches], None]] = {
    ".csv": partial(_write_delimited, separator=","),
    ".tsv": partial(_write_delimited, separator="\t"),
    ".jsonl": _write_json_lines,
    ".ndjson": _write_json_lines,
    ".json": _write_json,
    ".parquet": _write_parquet,
    ".xlsx": _write_excel,
}
