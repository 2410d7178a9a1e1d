"""One text on each line: plain, or among fastText's `__label__` words."""

import re
from array import array
from collections.abc import Iterable, Iterator
from itertools import accumulate, chain

import pyarrow as pa

from newsclf.data.cells import string_array, string_batch

LABEL_WORD = re.compile(r"(?<!\S)__label__(\S+)\s?")
# fastText has no other way to write a single label, so a list in this column need not mean multi-label data.
FASTTEXT_LABELS = pa.field("label", pa.list_(pa.string()), metadata={"fasttext": "labels"})


def _lines(block: bytes) -> list[str]:
    if b"\n" not in block[:-1]:
        return [line.decode() for line in block.splitlines()]
    return block.decode().replace("\r\n", "\n").removesuffix("\n").split("\n")


def read_lines(blocks: Iterable[bytes]) -> Iterator[pa.RecordBatch]:
    """Blank lines stay, so that results line up with the input."""
    for block in blocks:
        yield string_batch({"text": _lines(block)})


def is_fasttext(block: bytes) -> bool:
    lines = [line for line in block[:100_000].decode(errors="ignore").splitlines() if line.strip()]
    if not lines or re.match(r"__label__[^\s,;]+[,;](?!__label__)\S", lines[0]):  # a CSV that kept the prefix
        return False
    return lines[0].startswith("__label__") or all(map(LABEL_WORD.search, lines[:5]))


def read_fasttext(blocks: Iterable[bytes]) -> Iterator[pa.RecordBatch]:
    for block in blocks:
        pieces = [LABEL_WORD.split(line) for line in _lines(block) if line.strip()]
        labels = [parts[1::2] for parts in pieces]
        offsets = pa.py_buffer(array("i", accumulate(map(len, labels), initial=0)))
        columns = [
            string_array("".join(parts[::2]).strip() for parts in pieces),
            pa.Array.from_buffers(
                FASTTEXT_LABELS.type, len(labels), [None, offsets], children=[string_array(chain(*labels))]
            ),
        ]
        yield pa.RecordBatch.from_arrays(columns, schema=pa.schema([("text", pa.string()), FASTTEXT_LABELS]))
