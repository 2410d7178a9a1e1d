"""Arrays that may outgrow memory. Past a size they go to nameless files, which vanish even if the process is killed."""

import mmap
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from pathlib import Path
from typing import IO

import numpy as np
import pyarrow as pa

SPILL_BYTES = 32_000_000
BLOCK_BYTES = 4_000_000  # of text, worked on at a time
_folder: ContextVar[Path | None] = ContextVar("spill folder", default=None)


@contextmanager
def spilling_to(folder: Path) -> Iterator[None]:
    """In place of the system's temporary folder, which is often small or itself in memory."""
    token = _folder.set(folder)
    try:
        yield
    finally:
        _folder.reset(token)


class Spool:
    """One array, built from parts of one dtype."""

    def __init__(self) -> None:
        self._parts: list[np.ndarray] = []
        self._file: IO[bytes] | None = None

    def add(self, part: np.ndarray) -> None:
        if self._file or sum(kept.nbytes for kept in self._parts) > SPILL_BYTES:
            self._file = self._file or _new_file()
            self._file.writelines(kept.data for kept in self._parts)
            self._parts.clear()
        self._parts.append(part)

    def array(self) -> np.ndarray:
        if not self._file:
            return self._parts[0] if len(self._parts) == 1 else np.concatenate(self._parts)
        with self._file as file:
            last = self._parts.pop()
            file.write(last.data)
            return np.frombuffer(_mapped(file), last.dtype)


def join_rows(parts: Iterable[tuple[np.ndarray, np.ndarray]]) -> tuple[np.ndarray, np.ndarray]:
    """The values and offsets of rows laid end to end, from the values and offsets of each part."""
    joined, ends, size = Spool(), Spool(), 0
    ends.add(np.zeros(1, np.int64))
    for values, offsets in parts:
        joined.add(values[offsets[0] : offsets[-1]])
        ends.add(offsets[1:] + (size - offsets[0]))
        size += offsets[-1] - offsets[0]
    return joined.array(), ends.array()


def buffers(texts: pa.Array) -> tuple[np.ndarray, np.ndarray]:
    """The bytes and offsets of strings without nulls."""
    _, offsets, data = (texts := texts.cast(pa.large_string())).buffers()
    return np.frombuffer(data or b"", np.uint8), np.frombuffer(offsets, np.int64, len(texts) + 1, 8 * texts.offset)


def join_texts(parts: Iterable[pa.Array]) -> pa.LargeStringArray:
    """`pa.concat_arrays` for strings without nulls."""
    values, offsets = join_rows(map(buffers, parts))
    return pa.LargeStringArray.from_buffers(len(offsets) - 1, pa.py_buffer(offsets), pa.py_buffer(values))


def collect(batches: Iterator[pa.RecordBatch]) -> list[pa.RecordBatch]:
    """`list(batches)`, for batches of one schema."""
    kept, size = [], 0
    for batch in batches:
        kept.append(batch)
        if (size := size + batch.nbytes) > SPILL_BYTES:
            with _new_file() as file:
                with pa.ipc.new_stream(file, batch.schema) as writer:
                    for source in (kept, batches):
                        for each in source:
                            writer.write_batch(each)
                return list(pa.ipc.open_stream(pa.py_buffer(_mapped(file))))
    return kept


def _new_file() -> IO[bytes]:
    return tempfile.TemporaryFile(prefix="newsclf-", dir=_folder.get())


def _mapped(file: IO[bytes]) -> mmap.mmap:
    file.flush()
    return mmap.mmap(file.fileno(), 0)
