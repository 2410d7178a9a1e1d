"""Writing workbooks: a new one, or the one that was read, with columns added to its tables."""

import datetime
import json
import math
from collections.abc import Iterable, Iterator
from io import BytesIO
from itertools import chain
from typing import IO, Any

import pyarrow as pa

from newsclf.console import note
from newsclf.data.cells import as_text, is_number
from newsclf.data.formats import excel, xlsx
from newsclf.data.schema import PLACES_KEY
from newsclf.errors import NewsclfError

EXACT_DIGITS, CELL_CHARACTERS = 15, 32_767
TIME_FORMATS = {
    datetime.datetime: "yyyy-mm-dd hh:mm:ss",
    datetime.date: "yyyy-mm-dd",
    datetime.time: "hh:mm:ss",
    datetime.timedelta: "[h]:mm:ss",
}


def write_new(file: IO[bytes], schema: pa.Schema, batches: Iterable[pa.RecordBatch]) -> None:
    workbook = _new_workbook(content := BytesIO())
    sheet = workbook.add_worksheet()
    sheet.freeze_panes(1, 0)
    for row, cells in enumerate(chain([schema.names], _rows(batches))):
        _write_row(sheet, row, cells, {})
    workbook.close()
    file.write(content.getbuffer())


def write_extended(file: IO[bytes], schema: pa.Schema, batches: Iterable[pa.RecordBatch], original: IO[bytes]) -> None:
    """`batches` are the rows that `read_excel` gave for `original`, with columns added and perhaps some renamed."""
    places = [xlsx.Place(**place) for place in json.loads(schema.metadata[PLACES_KEY])]
    names = list(dict.fromkeys(name for place in places for name in place.columns))
    renamed = {old: new for old, new in zip(names, schema.names, strict=False) if old != new}
    added = xlsx.Columns(schema.names[len(names) :], list(_rows(batches, len(names))), renamed)
    if any(isinstance(cell, str) and len(cell) > CELL_CHARACTERS for row in added.rows for cell in row):
        raise NewsclfError(
            f"A cell would have more than Excel's {CELL_CHARACTERS:,} characters. Write .csv or .parquet."
        )
    suffix = xlsx.suffix_of(original)
    file.write(xlsx.call(xlsx.with_columns, original if suffix else _converted(original), suffix, places, added))


def _rows(batches: Iterable[pa.RecordBatch], first_column: int = 0) -> Iterator[tuple[Any, ...]]:
    for batch in batches:
        columns = (column if is_number(column.type) else as_text(column) for column in batch.columns[first_column:])
        yield from zip(*(column.to_pylist() for column in columns), strict=True)


def _new_workbook(file: IO[bytes]) -> Any:
    import xlsxwriter

    return xlsxwriter.Workbook(file, {"in_memory": True, "use_zip64": True})  # its temporary files would outlive a kill


def _write_row(sheet: Any, row: int, cells: Iterable[Any], formats: dict[type, Any]) -> None:
    """Text is never taken for a formula or a link."""
    for column, cell in enumerate(cells):
        if isinstance(cell, int) and abs(cell) >= 10**EXACT_DIGITS:  # Excel would round a long id
            cell = str(cell)
        if cell in (None, "") or (isinstance(cell, float) and not math.isfinite(cell)):
            continue
        write = sheet.write_string if isinstance(cell, str) else sheet.write
        if write(row, column, cell, formats.get(type(cell))):
            raise NewsclfError(
                f"Row {row:,}, column {column + 1:,} ({len(str(cell)):,} characters) does not fit. A worksheet holds "
                f"1,048,576 rows, 16,384 columns and {CELL_CHARACTERS:,} characters in a cell. Write .csv or .parquet."
            )


def _converted(original: IO[bytes]) -> IO[bytes]:
    """An .xls, .xlsb or .ods workbook as .xlsx, with each sheet's values in their places."""
    from xlsxwriter.exceptions import XlsxWriterException

    note("Keeping every sheet's values. To keep formats and formulas too, save the input as .xlsx first.")
    try:
        with _new_workbook(converted := BytesIO()) as workbook:
            formats = {kind: workbook.add_format({"num_format": code}) for kind, code in TIME_FORMATS.items()}
            for sheet, visible in excel.worksheets(original, hidden=True):
                copy = workbook.add_worksheet(sheet.name)
                if not visible:
                    copy.hide()
                for top_left, bottom_right in excel.merged_ranges(sheet):
                    copy.merge_range(*top_left, *bottom_right, None, workbook.add_format())
                for row, cells in enumerate(sheet.to_python(skip_empty_area=False)):
                    _write_row(copy, row, cells, formats)
    except XlsxWriterException as error:
        raise NewsclfError(f"The input cannot be saved as .xlsx: {error}. Write .csv or .parquet.") from None
    return converted
