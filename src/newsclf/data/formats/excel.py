"""Reading Excel and OpenDocument workbooks: the sheets that share a text column, as one table."""

import datetime
import json
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import replace
from functools import cache
from itertools import islice
from typing import IO, Any

import pyarrow as pa

from newsclf.console import note
from newsclf.data.cells import string_batch
from newsclf.data.formats import xlsx
from newsclf.data.guessing import headers
from newsclf.data.guessing.columns import match_column
from newsclf.data.schema import PARTIAL_KEY, PLACES_KEY, Hints
from newsclf.errors import NewsclfError
from newsclf.messages import listing

BATCH_ROWS = 8192


def read_excel(file: IO[bytes], hints: Hints) -> Iterator[pa.RecordBatch]:
    """Cells are text, as the sheet shows them. A column that a sheet lacks is empty in its rows."""
    tables, others = find_tables(file, hints)
    if len(tables) + len(others) > 1:
        chosen = listing(table.sheet.name for table in tables)
        rest = f", not {listing(others)}" if others else ""
        note(f"Reading the sheet{'s' * (len(tables) > 1)} {chosen}{rest}.")
    names, rows = all_names(tables), [dict(table.rows()) for table in tables]
    places = json.dumps([vars(table.place(list(own))) for table, own in zip(tables, rows, strict=True)])
    metadata = {PARTIAL_KEY: "sheets, formats and formulas", PLACES_KEY: places}
    for table, own in zip(tables, rows, strict=True):
        table.layout.announce()
        unread, at = iter(own.values()), {name: index for index, name in enumerate(table.names)}
        yield headers.to_batch([], names).replace_schema_metadata(metadata)
        while some := list(islice(unread, BATCH_ROWS)):
            cells = {name: [row[at[name]] for row in some] if name in at else [""] * len(some) for name in names}
            yield string_batch(cells).replace_schema_metadata(metadata)


class Table:
    """The table on one sheet. Rows are numbered as on the sheet, from 0."""

    def __init__(self, sheet: Any, shown_cells: Callable[[], dict[str, list[list[str]]]]) -> None:
        self.sheet, self.shown_cells = sheet, shown_cells
        self.sample = list(islice((each for each in self._all_rows() if headers.filled(each[1])), headers.SAMPLE_ROWS))

    def lay_out(self, hints: Hints) -> None:
        rows = [row for _, row in self.sample]
        self.layout = headers.find_layout(rows, hints)
        self.names = self.layout.names(self.sheet.width)
        self.header_row = None if self.layout.header is None else self.sample[self.layout.start - 1][0]
        self.first_row = self.sample[self.layout.start][0] if self.header_row is None else self.header_row + 1

    def rows(self) -> Iterator[tuple[int, headers.Row]]:
        return (each for each in islice(self._all_rows(), self.first_row, None) if self.layout.is_data(each[1]))

    def place(self, rows: list[int]) -> xlsx.Place:
        top = self.first_row if self.header_row is None else self.header_row
        columns = {name: column for column, name in enumerate(self.names, self.sheet.start[1] + 1)}
        return xlsx.Place(self.sheet.name, top + 1, self.header_row is not None, columns, [row + 1 for row in rows])

    def distinct(self, name: str) -> set[str]:
        """The different cells among the first rows of a column."""
        place = self.names.index(name)
        return {row[place] for _, row in self.sample[self.layout.start :]}

    def wording(self, name: str) -> int:
        """How much a column says: the letters in its different cells."""
        return sum(sum(map(str.isalpha, cell[:200])) for cell in self.distinct(name))

    def _all_rows(self) -> Iterator[tuple[int, headers.Row]]:
        """A cell merged down over several rows is in each of them."""
        sheet, left_edge = self.sheet, self.sheet.start[1]
        last_rows: dict[int, dict[int, int]] = {}  # a merge's first row -> its column -> its last row
        for (top, left), (bottom, _) in merged_ranges(sheet):
            if 0 <= left - left_edge < sheet.width:
                last_rows.setdefault(top, {})[left - left_edge] = bottom
        merged: dict[int, tuple[int, str]] = {}
        for index, cells in enumerate(sheet.iter_rows()):
            row = [
                cell if isinstance(cell, str) else self._shown(cell, index, column)
                for column, cell in enumerate(cells[-sheet.width :], left_edge)
            ]
            if index in last_rows:
                merged |= {column: (last, row[column]) for column, last in last_rows[index].items()}
            for column, (last, cell) in merged.items():
                if index <= last:
                    row[column] = cell
            yield index, row

    def _shown(self, cell: Any, row: int, column: int) -> str:
        if isinstance(cell, bool):
            return str(cell).upper()
        if not isinstance(cell, float | int):
            return cell.isoformat(" ") if isinstance(cell, datetime.datetime) else str(cell)
        typed = str(int(cell)) if cell == int(cell) else f"{cell:.15g}"
        try:
            shown = self.shown_cells()[self.sheet.name][row][column].strip()
        except LookupError:
            return typed
        return typed if not shown or "E+" in shown else shown  # an exponent would cut a long id short


def find_tables(file: IO[bytes], hints: Hints) -> tuple[list[Table], list[str]]:
    """The tables that have the main table's text column, in order, and the names of the other visible sheets."""
    from python_calamine import CalamineError

    @cache
    def shown_cells() -> dict[str, list[list[str]]]:
        return xlsx.call(xlsx.shown_cells, file, [sheet.name for sheet in sheets]) if xlsx.suffix_of(file) else {}

    try:
        sheets = [sheet for sheet, _ in worksheets(file)]
        tables = [Table(sheet, shown_cells) for sheet in sheets if sheet.height]
    except (CalamineError, ValueError, KeyError) as error:
        raise NewsclfError(
            f"It cannot be read as a workbook ({error}). Save the table alone in a new one, or as CSV."
        ) from None
    tables = [table for table in tables if table.sample]
    for table in tables:
        table.lay_out(hints)
    if len(tables) > 1:
        tables = _sharing_text(tables, hints)
    return tables, [sheet.name for sheet in sheets if all(sheet is not table.sheet for table in tables)]


def _sharing_text(tables: list[Table], hints: Hints) -> list[Table]:
    def wanted(table: Table) -> str | None:
        """The caller names its text column first, or else its label column."""
        return match_column(hints.columns[0], table.names) if hints.columns else None

    def rank(table: Table) -> tuple[bool, bool, float]:
        amount = max(map(table.wording, table.names)) * table.sheet.height / len(table.sample)
        usual = table.sheet.height > 1 and headers.named_header([row for _, row in table.sample], hints) is not None
        return wanted(table) is not None, usual, amount

    # One sheet's header tells that of another, whose names are unusual, from a first row of data.
    known = all_names([table for table in tables if table.header_row is not None])
    for table in tables:
        if table.header_row is None:
            table.lay_out(replace(hints, columns=[*hints.columns, *known]))
    main = max(tables, key=rank)
    if main.header_row is None:  # nothing says which columns of other sheets are the same
        return [main]
    text = wanted(main)
    if text is None or 2 * len(main.distinct(text)) <= len(main.sample) - main.layout.start:  # labels repeat
        text = max(main.names, key=main.wording)
    spellings = list(main.names)
    for table in tables:  # "Desk" on one sheet and "desk" on another are one column
        respelt = [match_column(name, spellings) or name for name in table.names]
        table.names = respelt if len(set(respelt)) == len(respelt) else table.names
        spellings += table.names
    return [table for table in tables if table.header_row is not None and text in table.names]


def all_names(tables: list[Table]) -> list[str]:
    return list(dict.fromkeys(name for table in tables for name in table.names))


def worksheets(file: IO[bytes], *, hidden: bool = False) -> Iterator[tuple[Any, bool]]:
    """Each sheet of cells, and whether it is visible."""
    from python_calamine import CalamineWorkbook, SheetTypeEnum, SheetVisibleEnum

    file.seek(0)
    merges = b"opendocument" not in file.read(100)  # calamine reads merged cells from Excel's formats only
    file.seek(0)
    workbook = CalamineWorkbook.from_filelike(file)
    for sheet in workbook.sheets_metadata:
        visible = sheet.visible == SheetVisibleEnum.Visible
        if sheet.typ == SheetTypeEnum.WorkSheet and (visible or hidden):
            yield workbook.get_sheet_by_name(sheet.name, load_merged_cells=merges), visible


def merged_ranges(sheet: Any) -> list[tuple[tuple[int, int], tuple[int, int]]]:
    from python_calamine import MergedCellsNotLoaded, MergedCellsNotSupported

    with suppress(MergedCellsNotLoaded, MergedCellsNotSupported):
        return sheet.merged_cell_ranges
    return []
