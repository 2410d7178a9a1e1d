"""Running a function over any collection of texts, in blocks that fit the cache, on all the cores."""

from collections.abc import Callable, Iterable
from typing import Any

from newsclf.cores import on_all_cores
from newsclf.data.limits import MAX_TEXT_BYTES, MB
from newsclf.errors import NewsclfError
from newsclf.text.ragged import Ragged, pack_column, pack_strings

Texts = str | Iterable[str]  # also a pandas or Arrow column
BLOCK_BYTES = 500_000
BLOCK_SCORES = 1_000_000  # rows times classes


def map_blocks[Result](function: Callable[[Ragged], Result], texts: Texts | Ragged, classes: int = 1) -> list[Result]:
    """The function's results for consecutive blocks of the texts. The more `classes`, the fewer rows in a block."""
    source = texts if isinstance(texts, list | Ragged) else _list_or_packed(texts)
    if not len(source):
        return []
    most_rows = max(1, BLOCK_SCORES // classes)

    def run(job: list[str] | Ragged) -> list[Result]:
        packed = job if isinstance(job, Ragged) else pack_strings(job)
        if len(packed.values) <= 2 * BLOCK_BYTES or packed.offsets[-1] - packed.offsets[0] <= 2 * BLOCK_BYTES:
            return [function(packed)]
        if (longest := packed.lengths.max()) > MAX_TEXT_BYTES:
            raise NewsclfError(f"A text has {longest / MB:,.0f} MB; the limit is {MAX_TEXT_BYTES // MB} MB. Split it.")
        return [function(block) for block in packed.blocks(BLOCK_BYTES)]

    jobs: list[Any]
    if isinstance(source, Ragged):
        jobs = list(source.blocks(BLOCK_BYTES, most_rows))
    elif len(source) == 1:
        return run(source)
    else:
        sample = source[:: 1 + len(source) // 16]
        sample_bytes = sum(50 + len(text) if isinstance(text, str) else 50 for text in sample)
        size = max(1, min(most_rows, BLOCK_BYTES * len(sample) // sample_bytes))
        jobs = [source[start : start + size] for start in range(0, len(source), size)]
    return [result for results in on_all_cores(run, jobs) for result in results]


def _list_or_packed(texts: Any) -> list[str] | Ragged:
    if isinstance(texts, str):
        return [texts]
    if hasattr(texts, "columns") or hasattr(texts, "column_names") or isinstance(texts, dict):
        raise NewsclfError("Expected texts, but found a whole table. Pass its text column, such as table['text'].")
    is_arrow = type(texts).__module__.startswith("pyarrow")
    if is_arrow or getattr(getattr(texts, "dtype", None), "storage", None) == "pyarrow":
        return pack_column(texts)
    return list(texts)
