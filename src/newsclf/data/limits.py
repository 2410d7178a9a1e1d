"""Sizes past which input is refused. docs/your-data.md states them."""

from newsclf.errors import NewsclfError

MB = 1_000_000

MAX_TEXT_BYTES = 10 * MB
MAX_ROW_BYTES = 32 * MB
MAX_DOCUMENT_BYTES = 500 * MB  # JSON that is one object, which cannot be streamed
MAX_COLUMNS = 16_384
MAX_CLASSES = 10_000
MAX_LABEL_CHARACTERS = 1_000
# Text packs 3 to 10 times. A small file may do much better, and harms nobody.
MAX_EXPANSION = 200
FREE_EXPANSION_BYTES = 256 * MB
FREE_REPEATED_BYTES = 4_000 * MB  # Parquet stores a repeated cell once, and real tables repeat many


def check_expansion(packed: int, unpacked: int, free: int = 0) -> None:
    if unpacked > max(free, FREE_EXPANSION_BYTES, MAX_EXPANSION * packed):
        raise NewsclfError(
            f"It unpacks to over {MAX_EXPANSION} times its size, which is the limit. "
            "If you trust it, unpack it yourself or save it as CSV."
        )


def check_row(size: int, where: str) -> None:
    if size > MAX_ROW_BYTES:
        raise NewsclfError(
            f"{where} is longer than the limit of {MAX_ROW_BYTES // MB} MB. Split it, or look for an unclosed quote."
        )


def check_classes(count: int, column: str | list[str]) -> None:
    if count > MAX_CLASSES:
        raise NewsclfError(
            f"The column {column!r} has more than {MAX_CLASSES:,} classes, which is the limit. "
            "If it is not the label column, name that with --label."
        )


def check_columns(count: int) -> None:
    if count > MAX_COLUMNS:
        raise NewsclfError(f"It has {count:,} columns; the limit is {MAX_COLUMNS:,}. Put one record on each row.")
