"""Where `train` writes. The model appears at `out` whole, by one rename, and nothing else there is ever lost."""

import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from newsclf.console import note
from newsclf.errors import NewsclfError
from newsclf.outputs.jobs import LOCK, STATE, Job
from newsclf.outputs.paths import check_folder, is_free
from newsclf.saved.folder import MODEL_FILES, holds_model

SIGNATURE = "Written by newsclf"  # in each file beside a model, so that only our own are replaced
RECIPE, REPORT = "recipe.yaml", "report.html"


class Workspace(Job):
    """A training job. Its work folder is `OUT.partial`, since `OUT` itself is swapped."""

    def __init__(self, out: Path) -> None:
        super().__init__("train", out, Path(f"{out}.partial"))
        self.model = self.folder / "model"  # the new model, until it is published
        self.previous = self.folder / "previous"  # the earlier model, during the swap

    def beside(self, name: str) -> Path:
        return Path(f"{self.out}.{name}")

    def prepare(self, fingerprint: str, *, resume: bool, overwrite: bool) -> bool:
        """Get ready to train. False if `resume` finds the finished model of these very inputs."""
        if resume and holds_model(self.out):
            recipe = self.beside(RECIPE)
            if recipe.is_file() and fingerprint.encode() in recipe.read_bytes():
                if self.began(fingerprint):  # killed while it tidied up
                    self.drop_checkpoints()
                note(f"{self.out} is finished already.")
                return False
            was_being_replaced = self.began(fingerprint) or self.has_progress
            if not (overwrite or was_being_replaced):
                reason = "the recipe or the data changed" if recipe.is_file() else f"{recipe} was removed"
                raise NewsclfError(
                    f"Cannot resume {self.out}: {reason} since its model was trained. Add --overwrite to replace it."
                )
        if self.has_progress and not resume:
            note("Starting afresh. (--resume would have continued the unfinished run.)")
        self.start(fingerprint, resume=resume)
        if self.has_progress:
            note("Resuming from the last checkpoint.")
        shutil.rmtree(self.model, ignore_errors=True)
        return True

    def publish(self) -> None:
        """Move the finished model into place, and its recipe and report beside it."""
        for path in self.model.iterdir():
            with path.open("rb+") as file:
                os.fsync(file.fileno())
        if holds_model(self.out):
            self.out.rename(self.previous)
        elif self.out.exists():
            self.out.rmdir()  # fails if files have appeared since the run began
        self.model.rename(self.out)
        self.settle()
        self.drop_checkpoints()

    def settle(self) -> None:
        """Complete a swap, or undo one that was killed between its two renames."""
        if self.previous.exists() and not self.out.exists():
            self.previous.rename(self.out)
        elif self.previous.exists():
            for path in self.previous.iterdir():
                if path.name not in MODEL_FILES:  # the user's own files follow the model
                    path.rename(self.out / path.name)
            shutil.rmtree(self.previous)
        published = not self.model.exists()
        for name in (RECIPE, REPORT):
            if published and (self.folder / name).exists():
                (self.folder / name).replace(self.beside(name))
            (self.folder / name).unlink(missing_ok=True)

    def tidy(self) -> None:
        self.settle()
        shutil.rmtree(self.model, ignore_errors=True)
        super().tidy()


@contextmanager
def claim(out: Path, *, may_replace: bool) -> Iterator[Workspace]:
    """Hold `out` for one run. Checkpoints outlive a failure, for --resume; nothing else does."""
    out = out.expanduser()
    if Path.cwd().is_relative_to(out.resolve()) or out.is_mount():
        raise NewsclfError(f"--out cannot be {out}, which is in use and cannot be swapped. Name a folder inside it.")
    space = Workspace(out.resolve() if out.is_symlink() or out.name == ".." else out)
    ours = any((space.folder / name).exists() for name in (LOCK, STATE))
    if not (ours or is_free(space.folder)):
        raise NewsclfError(f"The run needs {space.folder}, which newsclf did not make. Choose another --out.")
    with space.locked():
        space.settle()
        check_folder(space.out, "a model", ours=holds_model(space.out), overwrite=may_replace)
        for path in map(space.beside, (RECIPE, REPORT)):
            if path.exists() and not (path.is_file() and SIGNATURE.encode() in path.read_bytes()):
                raise NewsclfError(f"The run would replace {path}, which newsclf did not write. Choose another --out.")
        yield space
