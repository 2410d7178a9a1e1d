"""One text on each line: plain, laid out by a pattern, or among fastText's `__label__` words."""

import re
from array import array
from collections.abc import Iterable, Iterator
from itertools import accumulate, chain

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from newsclf.data.cells import as_text, is_blank, string_array, string_batch
from newsclf.data.guessing.names import label_key
from newsclf.data.schema import ANSWERS_KEY, Hints
from newsclf.errors import NewsclfError

# A comma or semicolon after a label is a separator. Inside one it is too, in a file that has one on every line.
LABEL_WORD = re.compile(r"(?<![^\s,;])__label__(\S+?)(?: ?[,;](?:\s|$|(?=__label__))|\s|$)")
GLUED_LABEL_WORD = re.compile(r"(?<![^\s,;])__label__([^\s,;]+)[,;]?\s?")
FASTTEXT_LABELS = pa.field("label", pa.list_(pa.string()), metadata={ANSWERS_KEY: ""})


def _lines(block: bytes) -> list[str]:
    if b"\n" not in block[:-1]:
        return [line.decode() for line in block.splitlines()]
    return block.decode().replace("\r\n", "\n").removesuffix("\n").split("\n")


def read_lines(blocks: Iterable[bytes]) -> Iterator[pa.RecordBatch]:
    """Blank lines stay, so that results line up with the input."""
    for block in blocks:
        yield string_batch({"text": _lines(block)})


def _first_lines(block: bytes) -> list[str]:
    return [line for line in block[:100_000].decode(errors="ignore").split("\n") if line.strip()][:20]


def fits_pattern(block: bytes, hints: Hints) -> bool:
    """A model's pattern holds for a later file only if it finds the model's labels there."""
    if not hints.pattern or not hints.classes:
        return bool(hints.pattern)
    columns = map(as_text, pc.extract_regex(string_array(_first_lines(block)), _regex(hints.pattern)).flatten())
    classes = set(map(label_key, hints.classes))
    return any(2 * sum(label_key(cell) in classes for cell in column.to_pylist()) > len(column) for column in columns)


def _regex(pattern: str) -> str:
    """`text@label`: each word is a column, and `text` takes all that it can. A space stands for any white space."""

    def part(found: re.Match[str]) -> str:
        if found[1]:
            return f"(?P<{found[1]}>{'.*' if found[1] == 'text' else '.*?'})"
        return r"\s+" if found[0].isspace() else re.escape(found[0])

    return r"^\s*" + re.sub(r"(\w+)|\s+|.", part, pattern, flags=re.ASCII) + r"\s*$"


def read_pattern(blocks: Iterable[bytes], pattern: str) -> Iterator[pa.RecordBatch]:
    done = 0
    for block in blocks:
        lines = string_array(_lines(block))
        fields = pc.extract_regex(lines, _regex(pattern))
        if len(unfit := pc.indices_nonzero(pc.and_not(fields.is_null(), is_blank(lines)))):
            line = unfit[0].as_py()
            raise NewsclfError(
                f"Line {done + line + 1:,} does not fit the pattern {pattern!r}: {lines[line].as_py()[:80]!r}. "
                "Correct the line or the pattern."
            )
        done += len(lines)
        yield pa.RecordBatch.from_arrays([*map(as_text, fields.flatten())], names=[each.name for each in fields.type])


def is_fasttext(block: bytes, *, named_as_table: bool) -> bool:
    lines = _first_lines(block)
    if not lines or (_glued(lines[:1]) and (named_as_table or re.search(rb'__label__[^\s,;]+[,;]"', block))):
        return False  # a CSV that kept the prefix
    return lines[0].startswith("__label__") or all(re.search(r"(?<!\S)__label__\S", line) for line in lines[:5])


def _glued(lines: list[str]) -> bool:
    return all(re.match(r"(__label__[^\s,;]+[,;])+(?!__label__)\S", line) for line in lines)


def read_fasttext(blocks: Iterable[bytes]) -> Iterator[pa.RecordBatch]:
    word = None
    for block in blocks:
        word = word or (GLUED_LABEL_WORD if _glued(_first_lines(block)) else LABEL_WORD)
        pieces = [word.split(line) for line in _lines(block) if line.strip()]
        labels = [parts[1::2] for parts in pieces]
        offsets = pa.py_buffer(array("i", accumulate(map(len, labels), initial=0)))
        labelled = pa.py_buffer(np.packbits([bool(each) for each in labels] or [False], bitorder="little"))
        columns = [
            string_array("".join(parts[::2]).strip() for parts in pieces),
            pa.Array.from_buffers(
                FASTTEXT_LABELS.type, len(labels), [labelled, offsets], children=[string_array(chain(*labels))]
            ),
        ]
        yield pa.RecordBatch.from_arrays(columns, schema=pa.schema([("text", pa.string()), FASTTEXT_LABELS]))
