"""CSV and its kin. The `csv` module defines how a row is read; Arrow reads the blocks that hold nothing unusual."""

import csv
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from itertools import chain, islice, product
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from newsclf.console import note
from newsclf.data import limits
from newsclf.data.cells import is_blank, string_scalar
from newsclf.data.guessing import headers
from newsclf.data.guessing.headers import Row
from newsclf.data.guessing.names import count_known
from newsclf.data.schema import SEPARATOR_KEY, Hints
from newsclf.errors import NewsclfError
from newsclf.messages import counted

SEPARATORS = "\t;|,"  # on a tie, the one that is rarer in prose wins
ONE_COLUMN = "\x1f"  # a separator that no text holds
TABLE_SUFFIXES = (".csv", ".tsv", ".tab", ".psv")
SAMPLE_BYTES = 500_000
MIN_EVEN_ROWS = 5


class Dialect(NamedTuple):
    separator: str
    spaced: bool = False  # a space follows each separator
    quote: str = '"'


class Records:
    """The rows of some lines, with the index of each row's first line. `done` counts the lines read so far."""

    def __init__(self, lines: list[str], dialect: Dialect, *, final: bool) -> None:
        self.lines, self.dialect, self.final, self.done = lines, dialect, final, 0

    def __iter__(self) -> Iterator[tuple[int, Row]]:
        csv.field_size_limit(max(csv.field_size_limit(), 2 * limits.MAX_ROW_BYTES))
        lines, (separator, spaced, quote) = self.lines, self.dialect
        while self.done < len(lines):
            base = self.done
            ahead = (lines[index] for index in range(base, len(lines)))
            reader = csv.reader(ahead, delimiter=separator, quotechar=quote, skipinitialspace=spaced, strict=True)
            try:
                for row in reader:
                    start, end = self.done, base + reader.line_num
                    if end - start > 1 and self._are_whole_rows(lines[start:end], len(row)):
                        break
                    self.done = end
                    yield start, row
                else:
                    return
            except csv.Error:
                if base + reader.line_num == len(lines) and not self.final:
                    return  # the quoted cell may close in the next block
            self.done += 1
            yield self.done - 1, self._split_loosely(lines[self.done - 1])

    def _are_whole_rows(self, lines: list[str], width: int) -> bool:
        """Tab-separated files are often written with no quoting: two stray quotes must not merge their rows."""
        return self.dialect.separator == "\t" and width > 1 and all(line.count("\t") == width - 1 for line in lines)

    def _split_loosely(self, line: str) -> Row:
        """A line whose quotes do not pair up. Only those around a whole cell count; the others are text."""
        separator, quote = re.escape(self.dialect.separator), self.dialect.quote
        cell = rf"{separator}(?:{quote}(.{{0,100000}}?){quote}(?={separator}|$)|([^{separator}]*))"
        found = re.findall(cell, self.dialect.separator + line.rstrip("\r\n"))
        return [quoted.replace(2 * quote, quote) or bare for quoted, bare in found]


def split_lines(block: bytes) -> list[str]:
    # Unlike str.splitlines, this leaves U+2028 and form feeds inside their texts.
    return [line.decode() for line in block.splitlines(keepends=True)]


def _sample(block: bytes, dialect: Dialect) -> list[tuple[int, Row]]:
    lines = split_lines(block[: block.find(b"\n", SAMPLE_BYTES) + 1 or None])
    cut = len(block) > SAMPLE_BYTES
    rows = ((line, row) for line, row in Records(lines, dialect, final=not cut) if headers.filled(row))
    return list(islice(rows, headers.SAMPLE_ROWS)) or list(islice(Records(lines, dialect, final=True), 1))


def find_dialect(block: bytes, suffix: str, hints: Hints) -> Dialect | None:
    """How the first block divides into columns, or None if it is plain lines of text."""
    declared = suffix in TABLE_SUFFIXES or bool(hints.header)
    fitting = [
        found
        for separator, quote in product(SEPARATORS, "\"'")
        if separator.encode() in block and (found := _fit(block, Dialect(separator, quote=quote), declared, hints))
    ]
    if fitting:
        return max(fitting, key=lambda found: found[0])[1]
    first_line = re.split(rb"[\r\n]", block, maxsplit=1)[0].decode().strip('" ')
    return Dialect(ONE_COLUMN) if declared or first_line in ("text", "Text", *hints.columns) else None


def _fit(block: bytes, dialect: Dialect, declared: bool, hints: Hints) -> tuple[tuple, Dialect] | None:
    """A score for how well the dialect fits, if it does, and the dialect with `spaced` settled."""
    separator, single_quoted = dialect.separator, 0
    if dialect.quote == "'":  # only where it wraps whole cells; elsewhere it is an apostrophe
        cell = re.compile(rb"(?:^|%b)'.*'(?:%b|$)" % ((re.escape(separator).encode(),) * 2))
        lines = block[:SAMPLE_BYTES].splitlines()[: headers.SAMPLE_ROWS]
        if not (single_quoted := sum(1 for line in lines if cell.search(line[:10_000]))):
            return None
    rows = [row for _, row in _sample(block, dialect)]
    header = headers.named_header(rows, hints)
    first = rows[header] if header is not None else next((row for row in rows if len(row) > 1), [])
    if len(first) < 2:
        return None
    if all(cell.startswith(" ") for cell in first[1:] if cell):
        dialect = dialect._replace(spaced=True)
        rows = [row for _, row in _sample(block, dialect)]
    widths = Counter(len(row) for row in rows[header:] if len(row) > 1)
    evenness = max(widths.values(), default=0) / len(rows[header:])
    known = 0 if header is None else count_known(first, hints.columns)
    if not declared and known < 2 and (dialect.spaced or evenness < 0.5):
        return None  # sentences with commas in them
    if known < 2 and count_known([separator.join(rows[0])], hints.columns):
        return None  # one column, under its name
    if declared:
        fits = evenness > (0.9 if dialect.spaced else 0.5)
    else:
        fits = evenness >= 0.95 and (separator == "\t" or len(rows) >= MIN_EVEN_ROWS)
    unread_quotes = sum(cell.count('"') for row in rows for cell in row)  # as the wrong separator leaves them
    return ((known, evenness, -unread_quotes, 2 * single_quoted > len(rows)), dialect) if known or fits else None


def read_delimited(first: bytes, blocks: Iterable[bytes], dialect: Dialect, hints: Hints) -> Iterator[pa.RecordBatch]:
    sample = _sample(first, dialect)
    layout = headers.find_layout([row for _, row in sample], hints)
    layout.announce()
    table = _Table(dialect, layout, _width(layout, [row for _, row in sample[layout.start :]]))
    # Data starts on the line after the header, which may itself span lines, or else with its own first row.
    if layout.header is None:
        table.line = sample[layout.start][0]
    else:
        table.line = sample[layout.start - 1][0] + len(("".join(layout.header) + "\n").encode().splitlines())
    above = first.splitlines(keepends=True)[: table.line]
    metadata = layout.metadata() | ({} if dialect.separator == ONE_COLUMN else {SEPARATOR_KEY: dialect.separator})
    for batch in table.read(chain([first[sum(map(len, above)) :]], blocks)):
        yield batch.replace_schema_metadata(metadata)


def _width(layout: headers.Layout, rows: list[Row]) -> int:
    usual = Counter(map(len, rows)).most_common(1)[0][0] if rows else 0
    if layout.header is None:
        return usual
    named = len(layout.header)
    ends_in_separator = len(rows) > 1 and usual > named and not any(headers.filled(row[named:]) for row in rows)
    return usual if ends_in_separator else named


class _Table:
    def __init__(self, dialect: Dialect, layout: headers.Layout, width: int) -> None:
        self.dialect, self.layout, self.names = dialect, layout, layout.names(width)
        self.line = 0  # lines before the current block
        self.short_lines: list[int] = []
        edge = re.escape(dialect.separator).encode() + rb"\r\n"
        quoted_cell = rb'(?<![^%b])"[^"]*+(?:""[^"]*+)*+"(?=[%b])' % (edge, edge)
        self.well_quoted = re.compile(rb'(?:[^"]*+(?:%b|(?<=[^%b])"))*+[^"]*+' % (quoted_cell, edge))

    def read(self, blocks: Iterable[bytes]) -> Iterator[pa.RecordBatch]:
        rest = b""
        for block in blocks:
            if not rest and (batch := self._read_regular(block)) is not None:
                yield batch
                continue
            batch, rest = self._read_any(rest + block, final=False)
            limits.check_row(len(rest), f"The row at line {self.line + 1:,}")
            yield batch
        yield self._read_any(rest, final=True)[0]
        if self.short_lines:
            note(
                f"{counted(len(self.short_lines), 'row')} had too few fields, first at line {self.short_lines[0]:,}; "
                "the missing ones count as empty."
            )

    def _read_regular(self, block: bytes) -> pa.RecordBatch | None:
        """The block, if each of its lines is one full row of data."""
        if self.dialect.spaced or self.dialect.quote != '"' or not self.well_quoted.fullmatch(block):
            return None
        try:
            table = pyarrow.csv.read_csv(
                pa.py_buffer(block),
                pyarrow.csv.ReadOptions(column_names=self.names, use_threads=False, block_size=len(block) + 1),
                pyarrow.csv.ParseOptions(delimiter=self.dialect.separator),
                pyarrow.csv.ConvertOptions(column_types=dict.fromkeys(self.names, pa.string()), check_utf8=False),
            )
        except pa.ArrowInvalid:
            return None
        if table.num_rows != np.count_nonzero(np.frombuffer(block, np.uint8) == ord("\n")):
            return None
        batch = table.combine_chunks().to_batches()[0]
        self.line += len(batch)
        # Only a row that starts with a blank or with the header's first cell can be something other than data.
        starts = batch.column(0)
        doubtful = pc.or_(is_blank(starts), pc.equal(starts, string_scalar((self.layout.header or [""])[0])))
        if all(self.layout.is_data(list(row.values())) for row in batch.filter(doubtful).to_pylist()):
            return batch
        self.line -= len(batch)
        return None

    def _read_any(self, block: bytes, *, final: bool) -> tuple[pa.RecordBatch, bytes]:
        """The block's rows, and the lines at its end that belong to an unfinished one."""
        records, width, rows = Records(split_lines(block), self.dialect, final=final), len(self.names), []
        for index, row in records:
            full = headers.padded(row, width)
            if not row or not self.layout.is_data(full):
                continue
            if len(row) > width:
                raise NewsclfError(
                    f"Line {self.line + index + 1:,} has {len(row)} fields where the table has {width}. "
                    f"Put double quotes around any cell that holds {self.dialect.separator!r}."
                )
            if len(row) < width:
                self.short_lines.append(self.line + index + 1)
            rows.append(full)
        self.line += records.done
        return headers.to_batch(rows, self.names), "".join(records.lines[records.done :]).encode()
