"""One file, or standard input, as Arrow batches. The content decides the format; the extension only breaks ties."""

import lzma
import re
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import chain, islice
from pathlib import Path
from typing import Any

import pyarrow as pa

from newsclf.data import limits
from newsclf.data.cells import without_views
from newsclf.data.formats import delimited, excel, json_records, lines, streams
from newsclf.data.guessing.exports import with_texts
from newsclf.data.schema import Hints
from newsclf.errors import NewsclfError

DATA_SUFFIXES = (
    *delimited.TABLE_SUFFIXES,
    *json_records.JSON_SUFFIXES,
    *(".parquet", ".xlsx", ".xlsm", ".xlsb", ".xls", ".ods"),
)
ARFF = re.compile(rb"(?:\s|%[^\n]*\n)*+@relation\s", re.IGNORECASE)
PARQUET_BATCH_ROWS = 16_384
DAMAGE = (OSError, EOFError, zlib.error, lzma.LZMAError, zipfile.BadZipFile, pa.ArrowException)


def read_file(source: str | streams.Entry, hints: Hints) -> Iterator[pa.RecordBatch]:
    """Batches of one schema, some perhaps empty."""
    with (
        naming_errors("Standard input" if source == streams.STANDARD_INPUT else str(source)),
        streams.open_stream(source) as stream,
    ):
        if stream.head.startswith(streams.PARQUET):
            yield from map(without_views, _read_parquet(stream))
        elif stream.head.startswith((streams.ZIP, streams.OLD_EXCEL)):
            yield from excel.read_excel(stream.file, hints)
        else:
            yield from _read_text(stream, streams.format_suffix(stream.member or source), hints)


def json_splits(path: Path) -> dict[str, Iterator[pa.RecordBatch]]:
    """The tables of a JSON file such as `{"train": [...], "test": [...]}`, by their keys. Other files have none."""

    def read(key: str, table: Any) -> Iterator[pa.RecordBatch]:
        with naming_errors(f"{path}, under {key!r}"):
            yield from map(with_texts, json_records.read_part(table))

    if streams.format_suffix(path) != ".json":
        return {}
    with naming_errors(str(path)), streams.open_stream(str(path)) as stream:
        return {key: read(key, table) for key, table in json_records.split_parts(stream).items()}


@contextmanager
def naming_errors(name: str) -> Iterator[None]:
    """Whatever goes wrong with a file becomes an error that names it."""
    try:
        yield
    except NewsclfError as error:
        raise NewsclfError(f"{name}: {error}") from None
    except UnicodeDecodeError as error:
        near = error.object[max(0, error.start - 30) : error.end + 10].decode(error.encoding, errors="replace")
        raise NewsclfError(f"{name} changes its encoding near {near!r}. Save all of it as UTF-8.") from None
    except PermissionError:
        raise NewsclfError(f"{name} cannot be read: permission denied. Close it in other programs.") from None
    except MemoryError:
        raise NewsclfError(f"{name} does not fit in memory. Save a sample of it.") from None
    except DAMAGE as error:
        raise NewsclfError(f"{name} is damaged or cut short ({error}). Save or download it again.") from None


def _read_text(stream: streams.Stream, suffix: str, hints: Hints) -> Iterator[pa.RecordBatch]:
    rest = streams.text_blocks(stream)
    first = next(rest, b"")
    blocks = chain([first], rest)
    if not first or (first.isspace() and suffix in DATA_SUFFIXES):
        return
    if ARFF.match(first):
        raise NewsclfError("It is in Weka's ARFF format. Delete its lines down to @data, and save the rest as .csv.")
    if lines.fits_pattern(first, hints):
        yield from lines.read_pattern(blocks, str(hints.pattern))
    elif json_records.is_json(first, suffix):
        yield from map(with_texts, json_records.read_json(blocks))
    elif lines.is_fasttext(first, named_as_table=suffix in delimited.TABLE_SUFFIXES):
        yield from lines.read_fasttext(blocks)
    elif dialect := delimited.find_dialect(first, suffix, hints):
        yield from delimited.read_delimited(first, rest, dialect, hints)
    else:
        yield from lines.read_lines(blocks)


def _read_parquet(stream: streams.Stream) -> Iterator[pa.RecordBatch]:
    import pyarrow.parquet as pq

    # Without these two settings a whole row group is read ahead, and a file may be a single row group.
    file = pq.ParquetFile(stream.file, pre_buffer=False, buffer_size=streams.BLOCK_BYTES)
    size = sum(file.metadata.row_group(index).total_byte_size for index in range(file.num_row_groups))
    packed, unpacked = stream.file.seek(0, 2), 0
    limits.check_expansion(packed, size)
    yield pa.RecordBatch.from_arrays([pa.nulls(0, field.type) for field in file.schema_arrow], schema=file.schema_arrow)
    # The stored size counts a repeated text once, so measure some rows too.
    row_bytes = max(
        [size // max(file.metadata.num_rows, 1), *(some.nbytes // 16 for some in islice(file.iter_batches(16), 1))]
    )
    rows = min(PARQUET_BATCH_ROWS, 1 + 4 * streams.BLOCK_BYTES // max(row_bytes, 1))
    for batch in file.iter_batches(rows, use_threads=False):
        unpacked += batch.nbytes
        limits.check_expansion(packed, max(unpacked, row_bytes * file.metadata.num_rows), limits.FREE_REPEATED_BYTES)
        yield batch
