"""Arrow columns of text. `pa.array` and `pa.scalar` import pandas, which prediction cannot afford, so these do not."""

import json
from array import array
from collections.abc import Iterable, Mapping
from itertools import accumulate

import pyarrow as pa
import pyarrow.compute as pc


def string_array(values: Iterable[str]) -> pa.Array:
    encoded = [value.encode(errors="replace") for value in values]
    offsets = array("i", accumulate(map(len, encoded), initial=0))
    return pa.StringArray.from_buffers(len(encoded), pa.py_buffer(offsets), pa.py_buffer(b"".join(encoded)))


def string_scalar(value: str) -> pa.Scalar:
    return string_array([value])[0]


def string_batch(columns: Mapping[str, Iterable[str]]) -> pa.RecordBatch:
    return pa.RecordBatch.from_arrays([string_array(values) for values in columns.values()], names=list(columns))


def is_text(kind: pa.DataType) -> bool:
    return pa.types.is_string(kind) or pa.types.is_large_string(kind) or pa.types.is_string_view(kind)


def is_number(kind: pa.DataType) -> bool:
    return pa.types.is_integer(kind) or pa.types.is_floating(kind)


def is_list(kind: pa.DataType) -> bool:
    return pa.types.is_list(kind) or pa.types.is_large_list(kind) or pa.types.is_fixed_size_list(kind)


def without_views(batch: pa.RecordBatch) -> pa.RecordBatch:
    """polars hands over its strings as views, which most of Arrow's functions do not take."""

    def plain(kind: pa.DataType) -> pa.DataType:
        if pa.types.is_dictionary(kind):
            return pa.dictionary(kind.index_type, plain(kind.value_type), kind.ordered)
        if pa.types.is_struct(kind):
            return pa.struct(field.with_type(plain(field.type)) for field in kind)
        if is_list(kind) and plain(kind.value_type) != kind.value_type:
            return pa.large_list(plain(kind.value_type))
        return {pa.string_view(): pa.large_string(), pa.binary_view(): pa.large_binary()}.get(kind, kind)

    schema = pa.schema([field.with_type(plain(field.type)) for field in batch.schema], batch.schema.metadata)
    return batch if schema == batch.schema else batch.cast(schema)


def as_text(column: pa.Array) -> pa.Array:
    """Any column as strings without nulls: a missing cell is empty, and a nested one is its JSON."""
    try:
        column = column.cast(pa.string())
    except pa.ArrowNotImplementedError, pa.ArrowInvalid:
        return string_array(
            "" if cell is None else json.dumps(cell, ensure_ascii=False, default=str) for cell in column.to_pylist()
        )
    return pc.coalesce(column, string_scalar("")) if column.null_count else column


def is_blank(texts: pa.Array) -> pa.Array:
    return pc.or_(pc.utf8_is_space(texts), pc.equal(texts, string_scalar("")))
