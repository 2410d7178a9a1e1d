"""Without --overwrite, predictions replace a file only if nothing in it is lost."""

import os
import re
from collections.abc import Callable, Iterator
from contextlib import suppress
from itertools import chain, repeat
from pathlib import Path

import pyarrow as pa

from newsclf.console import silenced
from newsclf.data.cells import as_text
from newsclf.data.formats import xlsx
from newsclf.data.reading import read_batches
from newsclf.data.schema import PARTIAL_KEY, Hints
from newsclf.errors import NewsclfError
from newsclf.messages import listing

# Nobody corrects these by hand, and they can be computed again.
DISPOSABLE = re.compile(r"predicted_score(_\d+)?|predicted_label_\d+|novelty|used_fallback")
TICK_NS, MARKS = 100, 100_000  # the finest time that Windows keeps, and how many of those make a hundredth of a second


def mark(output: Path) -> None:
    """Set the digits of the file's time below a hundredth of a second. Any program that saves it sets others."""
    with suppress(OSError):  # without the mark, the file only counts as edited
        status = output.stat()
        os.utime(output, ns=(status.st_atime_ns, _marked_time(status)))


def _marked_time(status: os.stat_result) -> int:
    return status.st_mtime_ns - status.st_mtime_ns % (MARKS * TICK_NS) + (1 + status.st_size % (MARKS - 1)) * TICK_NS


def guard(output: Path, first: pa.RecordBatch, *, is_input: bool) -> Callable[[Path], None] | None:
    """Refuse now if the `first` batch of the result shows a loss. Otherwise give any check left for the whole draft."""

    def refusal(loss: str) -> NewsclfError:
        return NewsclfError(
            f"{output} exists, and replacing it would lose {loss}. Choose another --output, or pass --overwrite."
        )

    try:
        with silenced():
            schema = first.schema if is_input else next(read_batches(output, hints=Hints(first.schema.names))).schema
    except NewsclfError:
        raise refusal("what it holds") from None
    around = (schema.metadata or {}).get(PARTIAL_KEY)
    if is_input:
        if around and xlsx.suffix_of(output) != output.suffix.lower():  # an .xlsx workbook comes back whole
            raise refusal(f"its {around.decode()}")
        return None
    if "predicted_label" not in schema.names:
        raise refusal("what it holds, which is not predictions")
    kept = [name for name in schema.names if not DISPOSABLE.fullmatch(name)]
    if lost := [name for name in kept if name not in first.schema.names]:
        raise refusal(f"its column {listing(lost)}")

    def check(draft: Path) -> None:
        edited = (status := output.stat()).st_mtime_ns != _marked_time(status)
        compared = [name for name in kept if edited or name != "predicted_label"]  # a person may have corrected it
        with silenced():
            new_rows = chain(_rows(draft, compared), repeat(("",) * len(compared)))
            for number, (old, new) in enumerate(zip(_rows(output, compared), new_rows, strict=False), 1):
                if _differs(old, new):
                    raise refusal(f"the cells of row {number:,}, which differ from the new ones")
        if edited and around:
            raise refusal(f"its {around.decode()}, which may have been edited")

    return check


def _differs(old: tuple[str, ...], new: tuple[str, ...]) -> bool:
    return old != new and any(cell and cell != other for cell, other in zip(old, new, strict=True))


def _rows(path: Path, names: list[str]) -> Iterator[tuple[str, ...]]:
    for batch in read_batches(path, hints=Hints(names)):
        yield from zip(*(as_text(batch.column(name)).to_pylist() for name in names), strict=True)
