"""Without --overwrite, predictions replace a file only if nothing in it is lost."""

import filecmp
import re
import zipfile
from collections.abc import Callable, Iterator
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
DISPOSABLE = re.compile(r"predicted_score(_\d+)?|predicted_label_\d+|novelty")


def guard(output: Path, original: Path | None, first: pa.RecordBatch) -> Callable[[Path], None] | None:
    """Refuse now if the `first` batch of the result shows a loss. Otherwise give any check left for the whole draft."""

    def refusal(loss: str) -> NewsclfError:
        return NewsclfError(
            f"{output} exists, and replacing it would lose {loss}. Choose another --output, or pass --overwrite."
        )

    is_input = original is not None and output.samefile(original)
    is_workbook = xlsx.suffix_of(output) == output.suffix.lower()
    try:
        with silenced():
            schema = first.schema if is_input else next(read_batches(output, hints=Hints(first.schema.names))).schema
    except NewsclfError:
        raise refusal("what it holds") from None
    around = None if is_workbook else (schema.metadata or {}).get(PARTIAL_KEY)
    if is_input:
        if around:
            raise refusal(f"its {around.decode()}")
        return None
    if "predicted_label" not in schema.names:
        raise refusal("what it holds, which is not predictions")
    kept = [name for name in schema.names if not DISPOSABLE.fullmatch(name)]
    if lost := [name for name in kept if name not in first.schema.names]:
        raise refusal(f"its column {listing(lost)}")

    def check(draft: Path) -> None:
        if filecmp.cmp(output, draft, shallow=False):
            return
        if around:
            raise refusal(f"its {around.decode()}")
        if is_workbook and _other_parts(output) != _other_parts(draft):
            raise refusal("what has been saved in the workbook since")
        with silenced():
            rows = zip(_rows(output, kept), chain(_rows(draft, kept), repeat(("",) * len(kept))), strict=False)
            changed = next((number for number, (old, new) in enumerate(rows, 1) if _differs(old, new)), None)
        if changed:  # a person may have corrected a label
            raise refusal(f"the cells of row {changed:,}, which differ from the new ones")

    return check


def _differs(old: tuple[str, ...], new: tuple[str, ...]) -> bool:
    return old != new and any(cell and cell != other for cell, other in zip(old, new, strict=True))


def _rows(path: Path, names: list[str]) -> Iterator[tuple[str, ...]]:
    for batch in read_batches(path, hints=Hints(names)):
        yield from zip(*(as_text(batch.column(name)).to_pylist() for name in names), strict=True)


def _other_parts(workbook: Path) -> dict[str, int]:
    """The checksums of all but the sheets' cells. A program that saves a workbook changes at least its date."""
    with zipfile.ZipFile(workbook) as archive:
        return {part.filename: part.CRC for part in archive.infolist() if "worksheets/sheet" not in part.filename}
