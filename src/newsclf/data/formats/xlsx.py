"""What Excelize does with an .xlsx file for us: show its numbers, and add columns while keeping all else.

It runs in a process of its own, by way of `call`, because its Go runtime hangs in a process that has been forked.
"""

import os
import pickle
import re
import subprocess
import sys
import tempfile
import zipfile
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from io import BytesIO
from pathlib import Path
from typing import IO, Any
from xml.dom import minidom

from newsclf.errors import NewsclfError
from newsclf.outputs.paths import OPEN_FILES, scratch_file

MAIN_PARTS = {b"spreadsheetml.sheet.main+xml": ".xlsx", b"sheet.macroEnabled.main+xml": ".xlsm"}
COLUMN_WIDTH = 18
NOT_NUMBER_FORMATS = {0, *range(14, 23), 45, 46, 47, 49}  # General, dates, times and text (ECMA-376, part 1, 18.8.30)


@dataclass
class Place:
    """Where a table is. Rows and columns count from 1."""

    sheet: str
    top: int  # its first row
    has_header: bool
    columns: dict[str, int]
    rows: list[int]  # those of data


@dataclass
class Columns:
    """What to add to the tables of a workbook."""

    names: list[str]
    rows: list[tuple[Any, ...]]  # for one table after another
    renamed: dict[str, str]  # new names for columns that are there already


def suffix_of(file: IO[bytes] | Path) -> str | None:
    """`.xlsx` or `.xlsm` if the content is such a workbook, whatever its name."""
    try:
        with zipfile.ZipFile(file) as archive:
            types = archive.read("[Content_Types].xml")
    except zipfile.BadZipFile, KeyError:
        return None
    return next((suffix for kind, suffix in MAIN_PARTS.items() if kind in types), None)


def call[T](function: Callable[..., T], file: IO[bytes], *arguments: Any) -> T:
    """Run a function of this module on the workbook in `file`."""
    file.seek(0)
    done = subprocess.run(
        [sys.executable, "-P", "-c", f"import {__name__} as xlsx; xlsx._answer()"],
        input=pickle.dumps((function, file.read(), arguments)),
        capture_output=True,
        env=os.environ | {"PYTHONPATH": os.pathsep.join(sys.path)},
    )
    if done.returncode:
        cause = done.stderr.decode(errors="replace").strip().rpartition("\n")[2] or "out of memory"
        raise NewsclfError(f"The workbook cannot be handled ({cause}). Save it again in Excel, or as CSV.")
    return pickle.loads(done.stdout)


def _answer() -> None:
    import excelize

    function, content, arguments = pickle.load(sys.stdin.buffer)
    in_memory = excelize.Options(unzip_size_limit=2**31 - 1, unzip_xml_size_limit=2**31 - 1)  # not in temporary files
    pickle.dump(function(excelize.open_reader(content, in_memory), *arguments), sys.stdout.buffer)


def shown_cells(book: Any, sheets: list[str]) -> dict[str, list[list[str]]]:
    """Each sheet's rows as they are shown. That is slow, so there are none if no style formats a number."""
    for index in range(2**16):
        try:
            style = book.get_style(index)
        except RuntimeError:  # past the last
            break
        if style.num_fmt not in NOT_NUMBER_FORMATS or re.search("[0#?]", style.custom_num_fmt or ""):
            return {sheet: book.get_rows(sheet) for sheet in sheets}
    return {}


def with_columns(book: Any, suffix: str | None, places: list[Place], added: Columns) -> bytes:
    """The workbook with the columns. Filters and Excel tables take them in, so that sorting moves them too."""
    filters, tables, rows = dict[str, str](), {}, iter(added.rows)
    for place in places:
        first = _first_free_column(book, place)
        new = range(first, first + len(added.names))
        renamed = {column: added.renamed[name] for name, column in place.columns.items() if name in added.renamed}
        header = renamed | dict(zip(new, added.names, strict=True))
        _fill(book, place, new, header, rows)
        filters |= _widen_filter(book, place, new)
        for table in book.get_tables(place.sheet):
            area = _widened(table.range, place, new)
            (left, top), (right, _) = _corners(area)
            if place.has_header and top == place.top:
                tables[table.name] = (area, {at - left: name for at, name in header.items() if left <= at <= right})
    with scratch_file() as unnamed, tempfile.TemporaryDirectory() as folder:
        saved = Path(folder, "book").with_suffix(suffix or ".xlsx")  # Excelize saves only under such a name
        if unnamed.is_relative_to(OPEN_FILES):
            saved.symlink_to(unnamed)
        book.save_as(str(saved))
        return _resized(saved, filters, tables) if filters or tables else saved.read_bytes()


def _first_free_column(book: Any, place: Place) -> int:
    """Right of every merged cell, value and formula from the table's top down. A formula may have no result yet."""
    merged = (_corners(each.get_end_axis())[-1] for each in book.get_merge_cells(place.sheet, True))
    taken, right = [column for column, row in merged if row >= place.top], max(place.columns.values())
    if right == _extent(book, place.sheet)[0] and book.get_cell_value(place.sheet, _cell(right, place.top)):
        return 1 + max([right, *taken])  # the usual case, with no need to read every row
    return 1 + max([*map(len, book.get_rows(place.sheet)[place.top - 1 :]), *taken])


def _fill(book: Any, place: Place, new: range, header: dict[int, str], rows: Iterator[tuple[Any, ...]]) -> None:
    sheet, top = place.sheet, place.top
    if place.has_header:
        for column, name in header.items():
            book.set_cell_str(sheet, _cell(column, top), name)
        style = book.get_cell_style(sheet, _cell(new[0] - 1, top))
        book.set_cell_style(sheet, _cell(new[0], top), _cell(new[-1], top), style)
    letters = [_cell(column, 1)[:-1] for column in (new[0], new[-1])]
    book.set_col_width(sheet, *letters, COLUMN_WIDTH)
    book.set_col_visible(sheet, ":".join(letters), True)  # some people hide all the columns that they do not use
    for row, values in zip(place.rows, rows, strict=False):
        for column, value in zip(new, values, strict=True):
            if value and isinstance(value, str):
                book.set_cell_str(sheet, _cell(column, row), value)
            elif isinstance(value, float | int):
                book.set_cell_float(sheet, _cell(column, row), value, -1, 64)
    right, bottom = _extent(book, sheet)
    book.set_sheet_dimension(sheet, f"A1:{_cell(max(right, new[-1]), max([bottom, *place.rows]))}")


def _widen_filter(book: Any, place: Place, new: range) -> dict[str, str]:
    """A filter's range is also kept as a defined name. Change that, and give the range before and after."""
    for name in book.get_defined_name():
        found = re.fullmatch(r"(.*!)([$A-Z]+\d+:[$A-Z]+\d+)", name.refers_to)
        if found and (name.name, name.scope) == ("_xlnm._FilterDatabase", place.sheet):
            before = found[2].replace("$", "")
            after = _widened(before, place, new)
            book.delete_defined_name(name)
            book.set_defined_name(replace(name, refers_to=found[1] + re.sub(r"[A-Z]+|\d+", r"$\g<0>", after)))
            return {before: after}
    return {}


def _widened(area: str, place: Place, new: range) -> str:
    """The range with the new columns, if it starts at the table's header and ends just before them."""
    (left, top), (right, bottom) = _corners(area)
    adjoins = place.has_header and (top, right) == (place.top, new[0] - 1)
    return f"{_cell(left, top)}:{_cell(new[-1], bottom)}" if adjoins else area


def _resized(saved: Path, filters: dict[str, str], tables: dict[str, tuple[str, dict[int, str]]]) -> bytes:
    """Excelize has no call that resizes a table, or a filter without clearing its conditions."""
    with zipfile.ZipFile(saved) as old, zipfile.ZipFile(result := BytesIO(), "w", zipfile.ZIP_DEFLATED) as new:
        for name in old.namelist():
            part = old.read(name)
            if re.fullmatch(r"xl/tables/[^/]+\.xml", name):
                part = _resized_table(part, tables)
            elif name.startswith("xl/worksheets/") and (found := re.search(rb'<autoFilter ref="([^"]+)', part)):
                area = filters.get(found[1].decode(), found[1].decode())
                part = part.replace(found[0], f'<autoFilter ref="{area}'.encode(), 1)
            new.writestr(name, part, compresslevel=2)
    return result.getvalue()


def _resized_table(part: bytes, tables: dict[str, tuple[str, dict[int, str]]]) -> bytes:
    """A table must list the header of each column in its range."""
    document: Any = minidom.parseString(part)
    table = document.documentElement
    area, names = tables.get(table.getAttribute("name"), ("", {}))
    if not names:
        return part
    for each in (table, *table.getElementsByTagNameNS("*", "autoFilter")):
        each.setAttribute("ref", re.sub(r"(?<=:)[A-Z]+", re.findall("[A-Z]+", area)[-1], each.getAttribute("ref")))
    columns = table.getElementsByTagNameNS("*", "tableColumn")
    listed, last_id = columns[0].parentNode, max(int(column.getAttribute("id")) for column in columns)
    for index, name in names.items():
        if index >= len(columns):
            columns.append(listed.appendChild(document.createElement(columns[0].tagName)))
            columns[index].setAttribute("id", str(last_id + index))
        columns[index].setAttribute("name", name)
    listed.setAttribute("count", str(len(columns)))
    return document.toxml("UTF-8")


def _extent(book: Any, sheet: str) -> tuple[int, int]:
    """The last column and row that the sheet claims to use."""
    return _corners(book.get_sheet_dimension(sheet) or "A1")[-1]


def _cell(column: int, row: int) -> str:
    import excelize

    return excelize.coordinates_to_cell_name(column, row)


def _corners(area: str) -> list[tuple[int, int]]:
    """The column and row of the first cell and of the last."""
    import excelize

    return [excelize.cell_name_to_coordinates(area.split(":")[end]) for end in (0, -1)]
