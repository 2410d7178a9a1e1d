"""Choosing an output path, checking that it is free, and writing one file."""

import itertools
import os
import re
import shutil
import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext, suppress
from pathlib import Path
from typing import IO

from newsclf.errors import NewsclfError

OPEN_FILES = Path("/proc/self/fd")


def new_path(source: object, otherwise: str, *, tag: str = "", ending: str = "") -> Path:
    """An unused `runs/NAME{tag}{ending}`, numbered if need be. NAME is from the source's path, or else `otherwise`."""
    name = Path(source).resolve().name.split(".")[0] if isinstance(source, str | os.PathLike) else ""
    name = (re.sub(r"[^\w-]+", "_", name[:60]) or otherwise) + tag
    paths = (f"runs/{name}{f'-{number}' * (number > 1)}{ending}" for number in itertools.count(1))
    companions = ("", ".partial", ".recipe.yaml", ".report.html")
    return next(Path(path) for path in paths if not any(Path(path + end).exists() for end in companions))


def check_file(path: Path, *, overwrite: bool, option: str = "--output") -> None:
    if path.exists() and not overwrite:
        raise NewsclfError(f"{path} exists already. Pass --overwrite, or choose another {option}.")


def check_folder(path: Path, what: str, *, ours: bool, overwrite: bool) -> None:
    """A folder must be new or empty, or else be `ours`: hold `what` an earlier run wrote, such as "a model"."""
    if ours and not overwrite:
        raise NewsclfError(f"{path} already holds {what}. Pass --overwrite, or choose another --out.")
    if not (ours or is_free(path)):
        raise NewsclfError(f"{path} is not an empty folder, nor {what} from newsclf. Choose another --out.")


def is_free(path: Path, *ignored: str) -> bool:
    return not path.exists() or (path.is_dir() and all(entry.name in ignored for entry in path.iterdir()))


@contextmanager
def writing_file(path: Path, check: Callable[[Path], None] | None = None) -> Iterator[IO[bytes]]:
    """A file to write, which replaces `path` if the block succeeds and `check`, given the draft, does not raise.

    It has no name till then, so a kill leaves none. Where it cannot be linked, it is copied to a named one at the end.
    """
    target = path.expanduser().resolve()
    named = target.with_name(f"{target.name}.newsclf-partial")
    try:
        target.parent.mkdir(parents=True, exist_ok=True)
        linkable = _open_linkable(target.parent)
        with linkable or tempfile.TemporaryFile(dir=target.parent) as file:
            yield file
            file.seek(0)  # which flushes it
            named.unlink(missing_ok=True)
            try:
                draft = OPEN_FILES / str(file.fileno()) if linkable else named
                with nullcontext() if linkable else named.open("xb") as copy:
                    if target.exists():  # before the copy, since the file may be private
                        shutil.copymode(target, draft)
                    if copy:
                        shutil.copyfileobj(file, copy)
                if check:
                    check(draft)
                if linkable:  # Python follows the link in /proc only if given a `dir_fd`, which is otherwise unused
                    os.link(draft, named, src_dir_fd=file.fileno())
                file.close()
                named.replace(target)
            finally:
                named.unlink(missing_ok=True)
    except OSError as error:
        raise NewsclfError(f"Cannot write '{path}': {error.strerror or error}. Close it, or choose another.") from None


@contextmanager
def scratch_file() -> Iterator[Path]:
    """The path of a temporary file. On Linux it has no name of its own, so a kill leaves nothing."""
    if OPEN_FILES.is_dir():
        with tempfile.TemporaryFile() as file:
            yield OPEN_FILES / str(file.fileno())
    else:
        with tempfile.TemporaryDirectory() as folder:
            yield Path(folder, "scratch")


def _open_linkable(folder: Path) -> IO[bytes] | None:
    """A file with no name that can be given one, as on most of Linux's file systems."""
    if hasattr(os, "O_TMPFILE") and OPEN_FILES.is_dir():
        with suppress(OSError):
            return os.fdopen(os.open(folder, os.O_TMPFILE | os.O_RDWR, 0o666), "w+b")
    return None
