"""Choosing an output path, checking that it is free, and writing one file."""

import itertools
import os
import re
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO

from newsclf.errors import NewsclfError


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
def writing_file(path: Path) -> Iterator[IO[bytes]]:
    """A file to write, which replaces `path` if the block succeeds. It has no name till then, so a kill leaves none."""
    target = path.expanduser().resolve()
    draft = target.with_name(f"{target.name}.newsclf-partial")
    try:
        target.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryFile(dir=target.parent) as file:
            yield file
            file.seek(0)
            draft.unlink(missing_ok=True)
            try:
                with draft.open("xb") as named:
                    if target.exists():
                        shutil.copymode(target, draft)
                    shutil.copyfileobj(file, named)
                draft.replace(target)
            finally:
                draft.unlink(missing_ok=True)
    except OSError as error:
        raise NewsclfError(f"Cannot write '{path}': {error.strerror or error}. Close it, or choose another.") from None
