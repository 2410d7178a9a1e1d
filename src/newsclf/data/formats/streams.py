"""A file or standard input as bytes, unpacked; and those bytes as UTF-8 blocks of whole lines."""

import bz2
import codecs
import gzip
import lzma
import re
import sys
import tempfile
import zipfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field
from io import BufferedReader
from pathlib import Path, PurePath
from typing import IO, Any

from newsclf.console import note
from newsclf.data import limits
from newsclf.errors import NewsclfError

STANDARD_INPUT = "-"
BLOCK_BYTES = 1 << 22
PACKED_SUFFIXES = (".gz", ".bz2", ".xz", ".zip")
UNPACKERS: dict[bytes, Any] = {
    b"\x1f\x8b": gzip.open,
    b"\xfd7zXZ": lzma.open,
    **{b"BZh%d" % level: bz2.open for level in range(1, 10)},
}
ZIP, OLD_EXCEL, PARQUET = b"PK\x03\x04", b"\xd0\xcf\x11\xe0", b"PAR1"
NOT_DATA = re.compile(
    r"[.~].*|__MACOSX|(readme|license|licence)(\..*)?|thumbs\.db|desktop\.ini|dataset_infos?\.json", re.I
)


@dataclass
class Stream:
    file: IO[bytes]
    head: bytes  # the first few bytes, still unread
    packed_size: int | None = None  # None unless `file` unpacks as it is read
    member: str | None = None  # its name inside a zip file

    def chunks(self) -> Iterator[bytes]:
        size = 0
        while chunk := self.file.read(BLOCK_BYTES):
            size += len(chunk)
            if self.packed_size is not None:
                limits.check_expansion(self.packed_size, size)
            yield chunk


def format_suffix(file: "str | PurePath | Member") -> str:
    """`.csv` for `news.CSV` and for `news.csv.gz`."""
    path = PurePath(str(file))
    suffix = path.suffix.lower()
    return format_suffix(path.with_suffix("")) if suffix in PACKED_SUFFIXES else suffix


@contextmanager
def open_stream(source: "str | Entry") -> Iterator[Stream]:
    """Text may come straight from a pipe or an unpacker. Parquet and Excel always come in a file that can seek."""
    with ExitStack() as stack:
        path = Path(source) if isinstance(source, str) else source
        file: Any = sys.stdin.buffer if source == STANDARD_INPUT else stack.enter_context(path.open("rb"))
        file = file if hasattr(file, "peek") else BufferedReader(file)
        stream = Stream(file, file.peek(8))
        can_seek = file.seekable() and not isinstance(source, Member)  # a member seeks by unpacking itself again
        if stream.head.startswith((*UNPACKERS, ZIP, OLD_EXCEL, PARQUET)) and not can_seek:
            stream = _spool(stream, stack)
        stream = _unpack(stream, stack)
        if stream.packed_size is not None and stream.head.startswith((ZIP, OLD_EXCEL, PARQUET)):
            stream = _spool(stream, stack)
        yield stream


def _spool(stream: Stream, stack: ExitStack) -> Stream:
    copy = stack.enter_context(tempfile.TemporaryFile())  # noqa: SIM115
    copy.writelines(stream.chunks())
    copy.seek(0)
    return Stream(copy, stream.head)


def _unpack(stream: Stream, stack: ExitStack) -> Stream:
    unpacker = next((opener for magic, opener in UNPACKERS.items() if stream.head.startswith(magic)), None)
    if unpacker is None and not stream.head.startswith(ZIP):
        return stream
    size = stream.file.seek(0, 2)
    stream.file.seek(0)
    if unpacker is not None:
        _probe(stream.file, unpacker)
        inner = stack.enter_context(unpacker(stream.file))
        return Stream(inner, inner.peek(8), size)
    archive = stack.enter_context(zipfile.ZipFile(stream.file))
    names = _members(archive, size)
    if names is None:
        stream.file.seek(0)
        return stream
    if len(names) != 1:
        raise NewsclfError(f"Expected one data file in this zip file, but found {len(names)}. Unpack it first.")
    member: Any = stack.enter_context(archive.open(names[0]))
    return Stream(member, member.peek(8), size, names[0])


def _members(archive: zipfile.ZipFile, size: int) -> list[str] | None:
    """The names of its data files, or None if it is a workbook, which is a zip file too."""
    limits.check_expansion(size, sum(member.file_size for member in archive.infolist()))
    if any(member.flag_bits & 1 for member in archive.infolist()):
        raise NewsclfError("It has a password. Unpack it, and name the file or folder.")
    names = [name for name in archive.namelist() if not name.endswith("/")]
    if "[Content_Types].xml" in names or "mimetype" in names:
        return None
    return [name for name in names if not any(map(NOT_DATA.fullmatch, PurePath(name).parts))]


@dataclass(eq=False)
class Member:
    """A file or folder in a zip file, read in place. `zipfile.Path` would scan every name to list each folder."""

    archive: zipfile.ZipFile
    path: PurePath  # the zip file's name, then the member's
    stored_as: str | None = None  # None for a folder
    children: dict[str, "Member"] = field(default_factory=dict)

    def __str__(self) -> str:
        return str(self.path)

    @property
    def name(self) -> str:
        return self.path.name

    def is_dir(self) -> bool:
        return self.stored_as is None

    def is_file(self) -> bool:
        return not self.is_dir()

    def iterdir(self) -> Iterator["Member"]:
        return iter(self.children.values())

    def open(self, mode: str) -> IO[bytes]:
        return self.archive.open(str(self.stored_as))


Entry = Path | Member


def zipped_folder(path: Path) -> Member | None:
    """A zip file of several data files. Any other file is left to `open_stream`."""
    with path.open("rb") as file:
        if file.read(len(ZIP)) != ZIP:
            return None
    root = Member(zipfile.ZipFile(path), PurePath(path.name))
    names = _members(root.archive, path.stat().st_size) or []
    for name in names:
        member = root
        for part in filter(None, name.split("/")):
            member = member.children.setdefault(part, Member(root.archive, member.path / part))
        member.stored_as = name
    return root if len(names) > 1 else None


def _probe(file: IO[bytes], unpacker: Any) -> None:
    """Unpack the start of a file, so that one that swells past the limit is refused before any of it is parsed."""
    size = 0
    with unpacker(file) as inner:
        while file.tell() * limits.MAX_EXPANSION < limits.FREE_EXPANSION_BYTES and (chunk := inner.read(BLOCK_BYTES)):
            size += len(chunk)
            limits.check_expansion(file.tell(), size)
    file.seek(0)


def text_blocks(stream: Stream) -> Iterator[bytes]:
    """The text as UTF-8 without a byte-order mark, in blocks that each end with a line end."""
    rest = b""
    for chunk in _utf8_chunks(stream):
        # A final carriage return may be half of a Windows line end.
        end = (chunk.rfind(b"\n") + 1) or (chunk.rfind(b"\r", 0, -1) + 1)
        if end:
            yield b"".join((rest, memoryview(chunk)[:end]))
            rest = b""
        rest += chunk[end:]
        limits.check_row(len(rest), "A line")
    if rest.strip(b"\x1a"):  # the end-of-file mark of DOS programs
        yield rest + b"\n"


def _utf8_chunks(stream: Stream) -> Iterator[bytes]:
    decoder = None
    for chunk in stream.chunks():
        if decoder is None:
            if chunk.isascii() and b"\0" not in chunk[:100]:  # says nothing yet about the encoding
                yield chunk
                continue
            encoding = detect_encoding(chunk)
            if not encoding.startswith("utf"):
                note(f"Reading the text as {encoding}. If letters look wrong, save the file as UTF-8.")
            decoder = codecs.getincrementaldecoder(encoding)()
        yield decoder.decode(chunk).encode()
    if decoder is not None:
        yield decoder.decode(b"", final=True).encode()


def detect_encoding(sample: bytes) -> str:
    """The name of a codec, which drops any byte-order mark. The sample may end inside a character."""
    import chardet

    as_utf8 = sample.decode(errors="replace")
    damaged = as_utf8.count("\ufffd")
    if len(as_utf8) - len(as_utf8.encode("ascii", "ignore")) > 4 * damaged > 0:
        return "utf_8_sig"  # with a few stray bytes, which decoding names; any code page would garble the rest
    encoding = chardet.detect(sample, max_bytes=len(sample) + 1, prefer_superset=True, compat_names=False)["encoding"]
    if encoding is None:
        raise NewsclfError("It is not text in one known encoding, nor Excel or Parquet. Save it as UTF-8 CSV.")
    return encoding
