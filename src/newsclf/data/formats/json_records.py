"""JSON Lines and JSON, through DuckDB, which settles each key's type over the whole file without holding it."""

import json
import re
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

import pyarrow as pa

from newsclf.data import limits
from newsclf.data.formats import streams
from newsclf.data.guessing.names import count_known, positional_name, split_named
from newsclf.data.schema import PARTIAL_KEY
from newsclf.errors import NewsclfError
from newsclf.outputs.paths import scratch_file

JSON_SUFFIXES = (".json", ".jsonl", ".ndjson")
BATCH_ROWS = 8192
# Texts cut in the middle of an emoji end in half a surrogate pair, which JSON allows and UTF-8 does not.
ESCAPE = re.compile(rb"(\\\\|\\u[dD][89abAB]\w\w\\u[dD][c-fC-F]\w\w)|\\u[dD][89a-fA-F]\w\w")
RECORDS = re.compile(rb"\s*\[\s*\{|\s*\{.*\}\s*[\r\n]\{")  # a list of objects, or one on each line
OFFLINE = {"autoinstall_known_extensions": False, "autoload_known_extensions": False}


def is_json(block: bytes, suffix: str) -> bool:
    return suffix in JSON_SUFFIXES or re.match(rb'\s*(\[\s*)?\{\s*"[^"\n]*"\s*:', block) is not None


def read_json(blocks: Iterable[bytes]) -> Iterator[pa.RecordBatch]:
    import duckdb

    with scratch_file() as path, duckdb.connect(config={**OFFLINE, "threads": 1}) as database:
        with path.open("wb") as copy:
            copy.writelines(ESCAPE.sub(lambda found: found[1] or rb"\ufffd", block) for block in blocks)
        metadata = {PARTIAL_KEY: "JSON around the table"} if _unwrap(path) else {}
        try:
            for batch in _query(database, path).to_arrow_reader(BATCH_ROWS):
                yield batch.replace_schema_metadata(metadata)
        except (duckdb.Error, OSError) as error:
            raise NewsclfError(f"{_reason(error)}. Expected JSON objects, one on each line or in a list.") from None


def split_parts(stream: streams.Stream) -> dict[str, Any]:
    """The lists and objects in a document that is one object with a key for each split."""
    blocks = streams.text_blocks(stream)
    content = bytearray(next(blocks, b""))
    keys = re.findall(rb'"([\w -]{1,40})"\s*:\s*[\[{]', content[:100_000])
    if RECORDS.match(content[:100_000]) or not any(split_named(key.decode()) for key in keys):
        return {}
    for block in blocks:
        content += block
        if len(content) > limits.MAX_DOCUMENT_BYTES:
            return {}
    try:
        parts = {key: part for key, part in json.loads(content).items() if isinstance(part, list | dict)}
    except ValueError, RecursionError, AttributeError:
        return {}
    return parts if "train" in map(split_named, parts) and not count_known(parts, ()) else {}


def read_part(part: Any) -> Iterator[pa.RecordBatch]:
    for batch in read_json([json.dumps(part).encode()]) if part else ():
        yield batch.replace_schema_metadata({PARTIAL_KEY: "other splits"})


def _query(database: Any, path: Path) -> Any:
    from duckdb import ConstantExpression as Literal

    read = f"FROM read_json({Literal(str(path))}, records=true, maximum_object_size={limits.MAX_ROW_BYTES}"
    for sample_size in (20_000, -1):  # a quick look first, since a whole file of ever new keys takes very long
        found = database.sql(
            f"{read}, sample_size={sample_size}, map_inference_threshold=-1, field_appearance_threshold=0)"
        )
        limits.check_columns(len(found.columns))
    types = zip(found.columns, map(_as_typed, found.types), strict=True)
    columns = ", ".join(f"{Literal(name)}: {Literal(str(kind))}" for name, kind in types)
    return database.sql(f"{read}, columns={{{columns}}})")


def _reason(error: Exception) -> str:
    """DuckDB's message without our temporary file, and with its position, which is one too high, put right."""
    reason = re.sub(r'^.*?Error: | in file "[^"]*",?', "", str(error).splitlines()[0]).rstrip(". ")
    return re.sub(r"(in line|in record)(?:/value)? (\d+)", lambda found: f"{found[1]} {int(found[2]) - 1}", reason)


def _as_typed(kind: Any) -> Any:
    """DuckDB reads strings as dates and times where it can. They stay strings here, as do keys of mixed types."""
    import duckdb

    if kind.id == "list":
        return duckdb.list_type(_as_typed(kind.child))
    if kind.id == "struct":
        return duckdb.struct_type({name: _as_typed(child) for name, child in kind.children})
    return kind if kind.id in ("boolean", "bigint", "ubigint", "double") else duckdb.sqltype("VARCHAR")


def _unwrap(path: Path) -> bool:
    """Rewrite as JSON Lines a file that is one value with the table inside it. Says whether it was one."""
    if path.stat().st_size > limits.MAX_DOCUMENT_BYTES:
        return False
    with path.open("rb") as file:
        head = file.read(100_000)
    if RECORDS.match(head):
        return False
    try:
        records = _records(json.loads(path.read_bytes()))
    except ValueError, RecursionError:
        return False  # DuckDB says what is wrong, and where
    with path.open("w", encoding="utf-8") as file:
        file.writelines(json.dumps(record) + "\n" for record in records)
    return True


def _records(document: Any) -> list[Any]:
    if not isinstance(document, dict):
        items = document if isinstance(document, list) else [document]
        if items and all(isinstance(item, list) for item in items):  # [[text, label], ...]
            has_header = count_known(map(str, items[0]), ()) > 1
            names = items.pop(0) if has_header else list(map(positional_name, range(max(map(len, items)))))
            return [dict(zip(map(str, names), item, strict=False)) for item in items]
        return [{"text": item} if isinstance(item, str) else item for item in items]
    values = list(document.values())
    if all(isinstance(value, dict) for value in values):  # pandas writes {column: {row: cell}}, or the reverse
        rows = dict.fromkeys(row for value in values for row in value)
        if not all(row.isdigit() for row in rows):
            return [{"id": key, **value} for key, value in document.items()]
        return [{name: column.get(row) for name, column in document.items()} for row in rows]
    if {"columns", "data"} <= document.keys():
        return [dict(zip(document["columns"], row, strict=True)) for row in document["data"]]
    if isinstance(document.get("text"), str):
        return [document]
    tables = [value for value in values if isinstance(value, list) and value and isinstance(value[0], dict)]
    if len(tables) == 1:  # {"data": [...]}
        return tables[0]
    if not tables and all(isinstance(value, list) for value in values):  # {column: [cells]}
        return [dict(zip(document, row, strict=True)) for row in zip(*values, strict=True)]
    return [document]
