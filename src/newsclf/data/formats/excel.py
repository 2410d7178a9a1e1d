"""Excel and OpenDocument workbooks."""

import datetime
from collections.abc import Iterator
from contextlib import suppress
from itertools import islice
from typing import IO, Any

import pyarrow as pa

from newsclf.console import note
from newsclf.data.guessing import headers
from newsclf.data.schema import Hints
from newsclf.errors import NewsclfError
from newsclf.messages import listing

BATCH_ROWS = 8192


def read_excel(file: IO[bytes], hints: Hints) -> Iterator[pa.RecordBatch]:
    sheet = _choose_sheet(file, hints)
    sample = _sample(sheet)
    if not sample:
        return
    layout = headers.find_layout([row for _, row in sample], hints)
    layout.announce()
    names = layout.names(sheet.width)
    start = sample[layout.start][0] if layout.header is None else sample[layout.start - 1][0] + 1
    rows = filter(layout.is_data, islice(_rows(sheet), start, None))
    yield headers.to_batch([], names)
    while batch := list(islice(rows, BATCH_ROWS)):
        yield headers.to_batch(batch, names)


def _choose_sheet(file: IO[bytes], hints: Hints) -> Any:
    """The largest visible sheet, among those with usual column names if there are any."""
    from python_calamine import CalamineError, CalamineWorkbook, SheetTypeEnum, SheetVisibleEnum

    def rank(sheet: Any) -> tuple[bool, int]:
        named = sheet.height > 1 and headers.named_header([row for _, row in _sample(sheet)], hints) is not None
        return named, sheet.height * sheet.width

    merges = b"opendocument" not in file.read(100)  # calamine reads merged cells from Excel's formats only
    file.seek(0)
    try:
        workbook = CalamineWorkbook.from_filelike(file)
        names = [
            sheet.name
            for sheet in workbook.sheets_metadata
            if sheet.typ == SheetTypeEnum.WorkSheet and sheet.visible == SheetVisibleEnum.Visible
        ]
        chosen = max((workbook.get_sheet_by_name(name, load_merged_cells=merges) for name in names), key=rank)
    except (CalamineError, ValueError) as error:
        raise NewsclfError(
            f"It cannot be read as a workbook ({error}). Save the table alone in a new one, or as CSV."
        ) from None
    if others := [name for name in names if name != chosen.name]:
        note(f"Reading the sheet {chosen.name!r}, not {listing(others)}.")
    return chosen


def _rows(sheet: Any) -> Iterator[headers.Row]:
    """Rows as text. A cell merged down over several rows is in each of them."""
    from python_calamine import MergedCellsNotLoaded, MergedCellsNotSupported

    if not sheet.height:
        return
    last_rows: dict[int, dict[int, int]] = {}  # a merge's first row -> its column -> its last row
    with suppress(MergedCellsNotLoaded, MergedCellsNotSupported):
        for (top, left), (bottom, _) in sheet.merged_cell_ranges:
            if 0 <= left - sheet.start[1] < sheet.width:
                last_rows.setdefault(top, {})[left - sheet.start[1]] = bottom
    merged: dict[int, tuple[int, str]] = {}
    for index, cells in enumerate(sheet.iter_rows()):
        row = [cell if isinstance(cell, str) else _shown(cell) for cell in cells[-sheet.width :]]
        merged |= {column: (last, row[column]) for column, last in last_rows.get(index, {}).items()}
        for column, (last, cell) in merged.items():
            if index <= last:
                row[column] = cell
        yield row


def _sample(sheet: Any) -> list[tuple[int, headers.Row]]:
    return list(
        islice(((index, row) for index, row in enumerate(_rows(sheet)) if headers.filled(row)), headers.SAMPLE_ROWS)
    )


def _shown(cell: Any) -> str:
    if isinstance(cell, bool):
        return str(cell).upper()
    if isinstance(cell, float):
        return str(int(cell)) if cell.is_integer() else f"{cell:.15g}"
    return cell.isoformat(" ") if isinstance(cell, datetime.datetime) else str(cell)
