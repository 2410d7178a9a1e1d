"""Reading GloVe and word2vec text files, a line at a time."""

import gzip
import itertools
import zipfile
import zlib
from collections.abc import Container, Iterator
from contextlib import ExitStack
from pathlib import Path
from typing import Any

import numpy as np

from newsclf.errors import NewsclfError

LONGEST_LINE = 1 << 20
FORMAT = "Expected GloVe or word2vec text: a word and its numbers on each line"


class VectorFile:
    """A plain, gzipped or zipped file. Making one checks its format and size, and reads no further."""

    def __init__(self, path: Path, dim: int | None) -> None:
        self.path, self._wanted_dim = path, dim
        lines = self._lines()
        _, first = next(lines, (0, b""))
        fields = first.split()
        self._has_header = len(fields) == 2 and all(field.isdigit() for field in fields)
        if self._has_header:
            _, first = next(lines, (0, b""))
        numbers = sum(1 for _ in itertools.takewhile(_is_number, reversed(first.split()[1:])))
        self.dim = int(fields[1]) if self._has_header else numbers
        if b"\0" in first or not 0 < self.dim <= numbers:
            raise NewsclfError(f"{path} is not a text file of vectors; it may be binary. {FORMAT}.")
        if dim not in (None, self.dim):
            raise NewsclfError(
                f"{path} holds vectors of size {self.dim}, but embeddings.dim is {dim}. Set embeddings.dim={self.dim}."
            )

    def read(self, wanted: Container[str], lowercase: bool) -> Iterator[tuple[str, np.ndarray]]:
        """Each wanted word's vector, once. With `lowercase`, a word's first spelling (its commonest) is taken."""
        seen = set()
        for number, line in itertools.islice(self._lines(), int(self._has_header), None):
            word = line.split(None, 1)[0].decode(errors="replace")
            word = word.lower() if lowercase else word
            if word not in wanted or word in seen:
                continue
            fields = line.split()[1:]
            if len(fields) > self.dim and not all(map(_is_number, fields[: -self.dim])):
                continue  # a phrase that starts with this word
            try:
                vector = np.array(fields[-self.dim :], np.float32).reshape(self.dim)
            except ValueError:
                vector = np.array(np.nan)
            if not np.isfinite(vector).all():
                raise NewsclfError(f"{self.path}, line {number} does not hold {self.dim} finite numbers. {FORMAT}.")
            if len(fields) == self.dim:
                seen.add(word)
                yield word, vector

    def _lines(self) -> Iterator[tuple[int, bytes]]:
        try:
            with ExitStack() as stack:
                stream = self._open(stack)
                for number, line in enumerate(iter(lambda: stream.readline(LONGEST_LINE), b""), 1):
                    if line := line.removeprefix(b"\xef\xbb\xbf").strip():
                        yield number, line
        except (OSError, EOFError, zipfile.BadZipFile, zlib.error) as error:
            raise NewsclfError(f"Cannot read the vectors in {self.path}: {error}.") from None

    def _open(self, stack: ExitStack) -> Any:
        suffix = self.path.suffix.lower()
        if suffix != ".zip":
            return stack.enter_context(gzip.open(self.path) if suffix == ".gz" else self.path.open("rb"))
        archive = stack.enter_context(zipfile.ZipFile(self.path))
        names = [name for name in archive.namelist() if not name.endswith("/") and not name.startswith("__MACOSX")]
        matching = names if len(names) == 1 else [name for name in names if f".{self._wanted_dim}d." in name]
        if len(matching) != 1:
            raise NewsclfError(f"{self.path} holds {', '.join(names) or 'no file'}. Choose one with embeddings.dim.")
        return stack.enter_context(archive.open(matching[0]))


def _is_number(field: bytes) -> bool:
    try:
        float(field)
    except ValueError:
        return False
    return True
