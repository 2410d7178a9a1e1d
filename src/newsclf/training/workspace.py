"""Where a run writes. A model appears at `out` whole, by one rename, and nothing else there is ever lost."""

import itertools
import os
import re
import shutil
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass
from pathlib import Path

from filelock import FileLock, Timeout

from newsclf.console import note
from newsclf.errors import NewsclfError
from newsclf.saved.folder import MODEL_FILES, holds_model

LOCK = "newsclf.lock"
SIGNATURE = "Written by newsclf"  # in each file beside a model, so that only our own are replaced
BESIDE = ("recipe.yaml", "report.html")
# As Python, the Rust libraries and torch report it.
FULL_DISK = re.compile(r"(?:Errno|os error) (?:27|28|69|122)\b|unexpected pos \d|file write failed|iostream error")


def run_name(source: object, otherwise: str = "model") -> str:
    """A folder name from a recipe's or a file's name."""
    if not isinstance(source, str | os.PathLike):
        return otherwise
    return re.sub(r"[^\w-]+", "_", Path(source).resolve().name.split(".")[0][:60]) or otherwise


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

    @property
    def stamp(self) -> Path:
        """The fingerprint of the recipe and data of the unfinished run."""
        return self.checkpoints / "fingerprint"

    @property
    def has_checkpoints(self) -> bool:
        return any(self.checkpoints.rglob("checkpoint-*"))

    def began(self, fingerprint: str) -> bool:
        return self.stamp.is_file() and self.stamp.read_text() == fingerprint

    def start(self, fingerprint: str, *, resume: bool, overwrite: bool) -> bool:
        """Keep the checkpoints if resuming, and otherwise drop them. False if the run has finished already."""
        if resume and holds_model(self.out):
            record = self.beside("recipe.yaml")
            unfinished = overwrite or self.began(fingerprint) or self.has_checkpoints
            if fingerprint.encode() in record.read_bytes() if record.is_file() else not unfinished:
                if self.began(fingerprint):  # killed while it tidied up
                    self._drop_checkpoints()
                return False
            if not unfinished:
                raise NewsclfError(
                    f"Cannot resume {self.out}: the recipe or the data changed since its model was trained. "
                    "Add --overwrite to replace it."
                )
        if resume and self.has_checkpoints:
            if not self.began(fingerprint):
                raise NewsclfError(
                    f"Cannot resume {self.out}: the recipe or the data changed since its checkpoints were saved. "
                    "Restore them, or leave out --resume to start afresh."
                )
            note("Resuming from the last checkpoint.")
        else:
            if self.has_checkpoints:
                note("Starting afresh. (--resume would have continued the unfinished run.)")
            self._drop_checkpoints()
            self.checkpoints.mkdir()
            self.stamp.write_text(fingerprint)
        shutil.rmtree(self.model, ignore_errors=True)
        return True

    def _drop_checkpoints(self) -> None:
        """By a rename first, so that a kill cannot leave half of them to resume from."""
        dropped = self.partial / "dropped"
        shutil.rmtree(dropped, ignore_errors=True)
        if self.checkpoints.exists():
            shutil.rmtree(self.checkpoints.rename(dropped))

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
        self._drop_checkpoints()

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
    partial = space.partial
    ours = (partial / LOCK).exists() or space.stamp.exists()
    if not ours and partial.exists() and (not partial.is_dir() or any(partial.iterdir())):
        raise NewsclfError(f"The run needs {partial}, which newsclf did not make. Choose another --out.")
    with locked(partial / LOCK, out):
        try:
            space._settle()
            space._check(may_replace)
            with explaining_faults(space):
                yield space
        finally:
            space._settle()
            shutil.rmtree(space.model, ignore_errors=True)
            if not space.has_checkpoints:
                space._drop_checkpoints()  # before the lock's file, which marks the folder as ours
                shutil.rmtree(partial, ignore_errors=True)


def locked(lock_file: Path, out: Path) -> AbstractContextManager:
    """Keep other runs from writing to `out` meanwhile."""
    try:
        lock_file.parent.mkdir(parents=True, exist_ok=True)
        return FileLock(lock_file, blocking=False).acquire()
    except Timeout:
        raise NewsclfError(f"Another run is writing to {out}. Wait for it, or choose another --out.") from None
    except OSError as error:
        raise NewsclfError(f"Cannot write to {out}: {error.strerror}. Choose another --out.") from None


@contextmanager
def explaining_faults(space: Workspace) -> Iterator[None]:
    try:
        yield
    except KeyboardInterrupt:
        if space.has_checkpoints:
            note(f"Stopped. To continue, run the same command with --out {space.out} --resume")
        raise
    except Exception as error:
        if isinstance(error, NewsclfError) or not FULL_DISK.search(f"{error} {error.__context__}"):
            raise
        raise NewsclfError(
            f"The disk is full, so {space.out} was not written. Free some space there and in the temporary folder, "
            f"then run the same command with --out {space.out} --resume"
        ) from None
