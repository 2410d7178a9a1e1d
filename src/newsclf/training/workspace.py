"""Where a run writes. A model appears at `out` whole, by one rename, and nothing else there is ever lost."""

import itertools
import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from filelock import FileLock, Timeout

from newsclf.console import note
from newsclf.errors import NewsclfError
from newsclf.inference.folder import MODEL_FILES, holds_model

LOCK = "newsclf.lock"
SIGNATURE = "Written by newsclf"  # in each file beside a model, so that only our own are replaced
BESIDE = ("recipe.yaml", "report.html")


def new_run_folder(name: str) -> Path:
    """`runs/NAME`, or `runs/NAME-2` and so on if that is taken."""
    folders = (Path("runs", name if number == 1 else f"{name}-{number}") for number in itertools.count(1))
    return next(
        folder
        for folder in folders
        if not any(Path(f"{folder}{suffix}").exists() for suffix in ("", ".partial", *(f".{end}" for end in BESIDE)))
    )


@dataclass(frozen=True)
class Workspace:
    out: Path

    def beside(self, ending: str) -> Path:
        return self.out.with_name(f"{self.out.name}.{ending}")

    @property
    def partial(self) -> Path:
        return self.beside("partial")

    @property
    def model(self) -> Path:
        """Where the new model is put together."""
        return self.partial / "model"

    @property
    def checkpoints(self) -> Path:
        return self.partial / "checkpoints"

    def start(self, fingerprint: str, resume: bool) -> None:
        """Keep the checkpoints of the same recipe and data if resuming, and otherwise drop them."""
        stamp = self.checkpoints / "fingerprint"
        saved = any(self.checkpoints.rglob("checkpoint-*"))
        if saved and resume:
            if not stamp.is_file() or stamp.read_text() != fingerprint:
                raise NewsclfError(
                    f"Cannot resume {self.out}: the recipe or the data changed since its checkpoints were saved. "
                    "Restore them, or leave out --resume to start afresh."
                )
            note("Resuming from the last checkpoint.")
        else:
            if saved:
                note("Starting afresh. (--resume would have continued the unfinished run.)")
            shutil.rmtree(self.checkpoints, ignore_errors=True)
            self.checkpoints.mkdir()
            stamp.write_text(fingerprint)
        shutil.rmtree(self.model, ignore_errors=True)

    def publish(self) -> None:
        """Move the finished model, and the private files written in `partial`, into place."""
        for path in self.model.iterdir():
            with path.open("rb+") as file:
                os.fsync(file.fileno())
        if holds_model(self.out):
            self.out.rename(self.partial / "previous")
        elif self.out.exists():
            self.out.rmdir()  # fails if files have appeared since the run began
        self.model.rename(self.out)
        self._settle()
        shutil.rmtree(self.checkpoints)

    def _settle(self) -> None:
        """Finish a swap, or undo one that was killed half way. The user's own files follow the model."""
        previous = self.partial / "previous"
        if previous.exists() and not self.out.exists():
            previous.rename(self.out)
        elif previous.exists():
            for path in previous.iterdir():
                if path.name not in MODEL_FILES:
                    path.rename(self.out / path.name)
            shutil.rmtree(previous)
        for ending in BESIDE:
            if (self.partial / ending).exists() and not self.model.exists():
                (self.partial / ending).replace(self.beside(ending))
            (self.partial / ending).unlink(missing_ok=True)

    def _check(self, may_replace: bool) -> None:
        if holds_model(self.out):
            if not may_replace:
                raise NewsclfError(f"{self.out} already holds a model. Pass --overwrite, or choose another --out.")
        elif self.out.exists() and (not self.out.is_dir() or any(self.out.iterdir())):
            raise NewsclfError(f"{self.out} is not an empty folder, nor a newsclf model. Choose another --out.")
        for path in map(self.beside, BESIDE):
            if path.exists() and not (path.is_file() and SIGNATURE.encode() in path.read_bytes()):
                raise NewsclfError(f"The run would replace {path}, which newsclf did not write. Choose another --out.")


@contextmanager
def claim(out: Path, *, may_replace: bool) -> Iterator[Workspace]:
    """Hold `out` for one run. Checkpoints outlive a failure, for --resume; nothing else does."""
    out = out.expanduser()
    if Path.cwd().is_relative_to(out.resolve()) or out.is_mount():
        raise NewsclfError(f"--out cannot be {out}, which is in use and cannot be swapped. Name a folder inside it.")
    space = Workspace(out.resolve() if out.is_symlink() or out.name == ".." else out)
    partial, lock = space.partial, FileLock(space.partial / LOCK, blocking=False)
    if partial.exists() and not (partial.is_dir() and ((partial / LOCK).exists() or not any(partial.iterdir()))):
        raise NewsclfError(f"The run needs {partial}, which newsclf did not make. Choose another --out.")
    try:
        partial.mkdir(parents=True, exist_ok=True)
        lock.acquire()
    except Timeout:
        raise NewsclfError(f"Another run is writing to {out}. Wait for it, or choose another --out.") from None
    except OSError as error:
        raise NewsclfError(f"Cannot write to {out}: {error.strerror}. Choose another --out.") from None
    try:
        space._settle()
        space._check(may_replace)
        yield space
    finally:
        space._settle()
        shutil.rmtree(space.model, ignore_errors=True)
        if not any(space.checkpoints.rglob("checkpoint-*")):
            shutil.rmtree(partial, ignore_errors=True)
        lock.release()
        if partial.exists():
            (partial / LOCK).touch()  # it marks the folder as ours, and releasing may have removed it
