"""The XML inside an .xlsx file (ECMA-376, part 1, 18.3), for number formats and for adding cells.

Cells are put into a sheet's own XML, and all else is copied byte for byte. Saving with openpyxl would drop the results
of formulas, text boxes, sparklines and pictures in cells.
"""

import math
import posixpath
import re
import zipfile
from collections.abc import Iterable, Iterator, Mapping
from functools import cache
from html import escape
from itertools import count
from pathlib import Path
from typing import IO, Any
from xml.etree import ElementTree

from newsclf.data.formats.number_formats import BUILT_IN
from newsclf.errors import NewsclfError

SHEET_ROWS, SHEET_COLUMNS, CELL_CHARACTERS, EXACT_DIGITS = 1_048_576, 16_384, 32_767, 15
MAIN_PARTS = {b"spreadsheetml.sheet.main+xml": ".xlsx", b"sheet.macroEnabled.main+xml": ".xlsm"}
# Some programs give every tag a prefix, as in <x:row>.
ROW = re.compile(rb"<((?:\w+:)?)row\b([^>]*?)(?:/>|>(.*?)</\1row>)", re.DOTALL)
CELL = re.compile(rb"<((?:\w+:)?)c\b([^>]*?)(?:/>|>.*?</\1c>)", re.DOTALL)
PLACE = re.compile(rb"""\sr=["']([A-Z]*)(\d+)""")
STYLE = re.compile(rb"""\ss=["']\d+["']""")
# What XML cannot hold is written as _xHHHH_, and so is the start of text that looks like that.
UNWRITABLE = re.compile(r"[\x00-\x08\x0b-\x1f\ufffe\uffff]|_(?=x[0-9A-Fa-f]{4}_)")


def suffix_of(file: IO[bytes] | Path) -> str | None:
    """`.xlsx` or `.xlsm` if the content is such a workbook, whatever its name."""
    try:
        with zipfile.ZipFile(file) as archive:
            types = archive.read("[Content_Types].xml")
    except (zipfile.BadZipFile, KeyError):
        return None
    return next((suffix for kind, suffix in MAIN_PARTS.items() if kind in types), None)


@cache
def letters(column: int) -> str:
    """A for 0, and AA for 26."""
    return (letters(column // 26 - 1) if column >= 26 else "") + chr(ord("A") + column % 26)


@cache
def _column(name: bytes) -> int:
    return (26 * (_column(name[:-1]) + 1) if name[:-1] else 0) + name[-1] - ord("A")


class Package(zipfile.ZipFile):
    """A workbook's parts."""

    def related(self, part: str, kind: str) -> dict[str, str]:
        """The parts of this kind that `part` refers to, by the id of the reference."""
        folder, name = posixpath.split(part)
        listing = posixpath.join(folder, "_rels", f"{name}.rels")
        return {
            link.attrib["Id"]: posixpath.normpath(posixpath.join("/", folder, link.attrib["Target"])).lstrip("/")
            for link in (self._parse(listing) if listing in self.namelist() else ())
            if link.attrib["Type"].endswith(f"/{kind}")
        }

    def sheet_parts(self) -> dict[str, str]:
        """Each worksheet's part, by the sheet's name."""
        parts = self.related(self._main, "worksheet")
        sheets = self._parse(self._main).iterfind("{*}sheets/{*}sheet")
        return {
            sheet.attrib["name"]: parts[value]
            for sheet in sheets
            for key, value in sheet.items()
            if key.endswith("}id") and value in parts
        }

    def number_formats(self, sheet: str) -> dict[tuple[int, int], str]:
        """The format code at each (row, column) that has one with digits in it."""
        codes = {}
        for styles in map(self._parse, self.related(self._main, "styles").values()):
            own = styles.iterfind("{*}numFmts/*")
            known = BUILT_IN | {int(each.attrib["numFmtId"]): each.get("formatCode", "") for each in own}
            used = (known.get(int(style.get("numFmtId", 0)), "") for style in styles.iterfind("{*}cellXfs/*"))
            codes = {b"%d" % index: code for index, code in enumerate(used) if re.search("[0#]", code)}
        if not codes:
            return {}
        cell = rb'c (?<=[<:]c )(?=(?:[^>]* )?s="(%b)")(?:[^>]* )?r="([A-Z]+)(\d+)"' % b"|".join(codes)
        cells = re.finditer(cell, self.read(self.sheet_parts()[sheet]))
        return {(int(found[3]) - 1, _column(found[2])): codes[found[1]] for found in cells}

    def copy(self, file: IO[bytes], changed: Mapping[str, Iterable[bytes]]) -> None:
        """Write the workbook to `file`, with the `changed` parts first, in their order."""
        unchanged = ((name, [self.read(name)]) for name in self.namelist() if name not in changed)
        with zipfile.ZipFile(file, "w", zipfile.ZIP_DEFLATED, compresslevel=2) as archive:
            for parts in (changed.items(), unchanged):
                for name, chunks in parts:
                    try:
                        with archive.open(name, "w") as part:
                            part.writelines(chunks)
                    except RuntimeError:  # zipfile's error for a part that has outgrown the plain format
                        raise NewsclfError("A worksheet holds 2 GB at most. Write .csv or .parquet.") from None

    @property
    def _main(self) -> str:
        return next(iter(self.related("", "officeDocument").values()))

    def _parse(self, part: str) -> ElementTree.Element:
        return ElementTree.fromstring(self.read(part))


def cell_xml(row: int, column: int, value: Any, prefix: str = "", style: str = "") -> str:
    """A number, or text that is never taken for a formula. Rows and columns count from 0."""
    if isinstance(value, int) and abs(value) >= 10**EXACT_DIGITS:  # Excel would round a long id
        value = str(value)
    start = f'<{prefix}c r="{letters(column)}{row + 1}"{style}'
    if not isinstance(value, str):
        is_number = value is not None and math.isfinite(value)
        return f"{start}><{prefix}v>{value}</{prefix}v></{prefix}c>" if is_number else ""
    if len(value) > CELL_CHARACTERS:
        raise NewsclfError(
            f"Row {row:,} has a cell of {len(value):,} characters, and Excel holds {CELL_CHARACTERS:,}. "
            "Write .csv or .parquet."
        )
    text = UNWRITABLE.sub(lambda found: f"_x{ord(found[0]):04X}_", escape(value, quote=False))
    inline = f'<{prefix}is><{prefix}t xml:space="preserve">{text}</{prefix}t></{prefix}is>'
    return f'{start} t="inlineStr">{inline}</{prefix}c>' if value else ""


def with_rows(empty_sheet: bytes, rows: Iterable[Iterable[Any]]) -> Iterator[bytes]:
    head, _, tail = re.sub(rb"<dimension[^>]*>", b"", empty_sheet).partition(b"<sheetData/>")
    yield head + b"<sheetData>"
    for row, values in enumerate(rows):
        if row == SHEET_ROWS:
            raise NewsclfError(f"A worksheet holds {SHEET_ROWS:,} rows at most. Write .csv or .parquet.")
        cells = "".join([cell_xml(row, column, value) for column, value in enumerate(values)])
        yield f'<row r="{row + 1}">{cells}</row>'.encode()
    yield b"</sheetData>" + tail


def first_free_column(sheet: bytes, least: int, top: int) -> int:
    """Right of any formula, since one may have no result yet, and of any merged cells from row `top` down."""
    formulas = re.findall(rb' r="([A-Z]+)\d+"[^<]*<(?:\w+:)?f\b', sheet)
    merges = re.findall(rb'mergeCell ref="\w+:([A-Z]+)(\d+)"', sheet)
    taken = {*formulas, *(column for column, row in merges if int(row) > top)}
    return max([least, *(_column(name) + 1 for name in taken)])


def with_cells(sheet: bytes, rows: Iterable[tuple[int, dict[int, Any]]], header: int | None) -> Iterator[bytes]:
    """The sheet with values set, given as (row, {column: value}) from the top down."""
    existing, position, at, found = ROW.finditer(sheet), 0, -1, None
    for row, values in rows:
        while at < row and (found := next(existing, None)):
            place = PLACE.search(found[2])
            at = int(place[2]) - 1 if place else at + 1
        if found is None and at < 0:
            raise NewsclfError("The workbook's rows cannot be found. Save it again in Excel, or write .csv.")
        if found is None or at != row:  # a row that is not stored has no text of its own
            continue
        inside = _with_values(found[3] or b"", row, values, found[1].decode(), styled=row == header)
        start = b"<%brow%b>" % (found[1], re.sub(rb'\sspans="[^"]*"', b"", found[2]))
        yield b"%b%b%b</%brow>" % (sheet[position : found.start()], start, inside, found[1])
        position = found.end()
    yield sheet[position:]


def _with_values(content: bytes, row: int, values: dict[int, Any], prefix: str, *, styled: bool) -> bytes:
    """A row's cells, which must be in order. With `styled`, a new cell looks like the one it replaces or follows."""
    last = PLACE.match(content, content.rfind(b"<c r=") + len(b"<c"))
    if not styled and last and _column(last[1]) < min(values):  # the usual case, and several times as fast
        return content + "".join([cell_xml(row, column, value, prefix) for column, value in values.items()]).encode()
    cells, column, end = {}, -1, 0
    for cell in CELL.finditer(content):
        place = PLACE.search(cell[2])
        column, end = _column(place[1]) if place else column + 1, cell.end()
        cells[column] = cell[0]
    for column, value in values.items():
        style = STYLE.search(cells.get(column if column in cells else column - 1, b"")) if styled else None
        cells[column] = cell_xml(row, column, value, prefix, style[0].decode() if style else "").encode()
    return b"".join(cells[column] for column in sorted(cells)) + content[end:]


def widened(xml: bytes, header: int | None, first: int, added: int) -> bytes:
    """A sheet or table whose filter and extent take in the added columns, so that sorting moves them too."""
    last = letters(first + added - 1).encode()
    xml = re.sub(rb'(dimension ref="\w+:)[A-Z]+', rb"\1" + last, xml, count=1)
    if header is None:
        return xml
    ranges = rb'((?:autoFilter|table)\b[^<>]*\sref="[A-Z]+%d:)%b(?=\d)' % (header + 1, letters(first - 1).encode())
    return re.sub(ranges, rb"\1" + last, xml)


def with_table_columns(table: bytes, names: list[str]) -> bytes:
    """An Excel table, which must list the header of each column in its range."""
    ids = [int(number) for number in re.findall(rb'tableColumn\s(?:[^>]*\s)?id="(\d+)"', table)]
    new = "".join(rf'<\2tableColumn id="{id_}" name="{name}"/>' for id_, name in zip(count(max(ids) + 1), names))
    table = re.sub(rb'(tableColumns count=")\d+', rb"\g<1>%d" % (len(ids) + len(names)), table)
    return re.sub(rb"(</((?:\w+:)?)tableColumns>)", new.encode() + rb"\1", table)
