"""Writing workbooks: a new one, or the one that was read, with columns added to its tables."""

import datetime
import re
from collections.abc import Iterable, Iterator
from io import BytesIO
from itertools import chain
from typing import IO, Any

import pyarrow as pa

from newsclf.console import note
from newsclf.data.cells import as_text, is_number
from newsclf.data.formats import excel, xlsx
from newsclf.data.schema import Hints
from newsclf.errors import NewsclfError

TIME_FORMATS = {
    datetime.datetime: "yyyy-mm-dd hh:mm:ss",
    datetime.date: "yyyy-mm-dd",
    datetime.time: "hh:mm:ss",
    datetime.timedelta: "[h]:mm:ss",
}


def write_new(file: IO[bytes], schema: pa.Schema, batches: Iterable[pa.RecordBatch]) -> None:
    """XlsxWriter makes only the empty workbook. It would keep the rows in memory, or in files that outlive a kill."""
    with _new_workbook(empty := BytesIO()) as workbook:
        workbook.add_worksheet().freeze_panes(1, 0)
    package = xlsx.Package(empty)
    (part,) = package.sheet_parts().values()
    package.copy(file, {part: xlsx.with_rows(package.read(part), chain([schema.names], _rows(batches)))})


def write_extended(
    file: IO[bytes], schema: pa.Schema, batches: Iterable[pa.RecordBatch], *, original: IO[bytes], hints: Hints
) -> None:
    """`batches` are the rows that `read_excel` gave for `original`, with columns added and perhaps some renamed."""
    tables, _ = excel.find_tables(original, hints)
    names = excel.all_names(tables)
    renamed = {old: new for old, new in zip(names, schema.names, strict=False) if old != new}
    added, values = schema.names[len(names) :], _rows(batches, len(names))
    package = xlsx.Package(original if xlsx.suffix_of(original) else _converted(original))
    parts, changed = package.sheet_parts(), dict[str, Iterable[bytes]]()
    for table in tables:
        part, header = parts[table.sheet.name], table.header_row
        sheet = package.read(part)
        first = xlsx.first_free_column(sheet, table.sheet.end[1] + 1, table.first_row if header is None else header)
        if first + len(added) > xlsx.SHEET_COLUMNS:
            raise NewsclfError(f"The sheet {table.sheet.name!r} has no room for more columns. Write .csv or .parquet.")
        cells = _new_cells(table, first, added, renamed, values)
        changed[part] = xlsx.with_cells(xlsx.widened(sheet, header, first, len(added)), cells, header)
        for inner in package.related(part, "table").values():  # a range that was formatted as a table in Excel
            before = package.read(inner)
            after = xlsx.widened(before, header, first, len(added))
            for old, new in renamed.items():
                after = after.replace(f' name="{old}"'.encode(), f' name="{new}"'.encode())
            changed[inner] = [xlsx.with_table_columns(after, added) if _extent(after) != _extent(before) else after]
    package.copy(file, changed)
    if next(values, None) is not None:  # asking also lets the source of the batches finish
        raise NewsclfError("The workbook changed while it was read. Try again.")


def _new_cells(
    table: excel.Table, first: int, added: list[str], renamed: dict[str, str], values: Iterator[Any]
) -> Iterator[tuple[int, dict[int, Any]]]:
    if table.header_row is not None:
        places = enumerate(table.names, table.sheet.start[1])
        yield (
            table.header_row,
            {at: renamed[name] for at, name in places if name in renamed} | dict(enumerate(added, first)),
        )
    for (row, _), cells in zip(table.rows(), values, strict=False):
        yield row, dict(enumerate(cells, first))


def _extent(table: bytes) -> list[bytes]:
    return re.findall(rb'\sref="[^"]*"', table)[:1]


def _rows(batches: Iterable[pa.RecordBatch], first_column: int = 0) -> Iterator[tuple[Any, ...]]:
    for batch in batches:
        columns = (column if is_number(column.type) else as_text(column) for column in batch.columns[first_column:])
        yield from zip(*(column.to_pylist() for column in columns), strict=True)


def _new_workbook(file: IO[bytes]) -> Any:
    import xlsxwriter

    workbook = xlsxwriter.Workbook(file, {"in_memory": True})
    workbook.set_properties({"created": datetime.datetime(2000, 1, 1)})  # so that the same rows give the same file
    return workbook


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
                    for column, cell in enumerate(cells):
                        write = copy.write_string if isinstance(cell, str) else copy.write
                        if cell != "" and write(row, column, cell, formats.get(type(cell))):
                            raise XlsxWriterException(f"a cell in row {row + 1:,} of {sheet.name!r} does not fit")
    except XlsxWriterException as error:
        raise NewsclfError(f"The input cannot be saved as .xlsx: {error}. Write .csv or .parquet.") from None
    return converted
