"""Long work on an output folder. It is locked against other runs, and can be resumed after a kill."""

import json
import os
import re
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, Self

from filelock import FileLock, Timeout

from newsclf.console import note
from newsclf.errors import NewsclfError, is_interrupt
from newsclf.outputs.paths import check_folder, is_free, new_path

WORK_FOLDER, LOCK, STATE = ".newsclf", "newsclf.lock", "state.json"
# torch and the Rust libraries give text, not an errno. The codes: EFBIG, ENOSPC, EDQUOT, and Windows' ERROR_DISK_FULL.
FULL_DISK = re.compile(r"(?:Errno|os error) (?:27|28|69|112|122)\b|unexpected pos \d|file write failed|iostream error")


class Job:
    """One command's work on `out`. The work `folder` holds its lock, its state and its checkpoints.

    The state is the fingerprint of the inputs, a record of each finished step, and the files written in `out`.
    Only those files are ever replaced or removed.
    """

    def __init__(self, command: str, out: Path, folder: Path | None = None) -> None:
        self.command, self.out, self.folder = command, out, folder or out / WORK_FOLDER
        self.checkpoints = self.folder / "checkpoints"  # and other files of the step under way
        self.state: dict[str, Any] = {"command": command, "fingerprint": None, "records": [], "files": []}

    @property
    def records(self) -> list[dict[str, Any]]:
        return self.state["records"]

    @property
    def has_progress(self) -> bool:
        """Whether there is anything to resume."""
        return bool(self.records) or any(self.checkpoints.rglob("checkpoint-*"))

    def began(self, fingerprint: str) -> bool:
        """Whether the work folder belongs to a run with these inputs."""
        return self._saved_state()["fingerprint"] == fingerprint

    def start(self, fingerprint: str, *, resume: bool) -> None:
        """Keep the earlier progress if resuming, and otherwise drop it."""
        if resume and self.has_progress:
            if not self.began(fingerprint):
                raise NewsclfError(
                    f"Cannot resume {self.out}: the recipe or the data changed since it began. "
                    "Restore them, or pass --overwrite in place of --resume to start afresh."
                )
            return
        self.drop_checkpoints()
        self._save(fingerprint=fingerprint, records=[])
        for path in (self.out / name for name in self.state["files"]):
            if path.resolve().is_relative_to(self.out.resolve()):
                path.unlink(missing_ok=True)
                with suppress(OSError):  # the folder holds something else
                    path.parent.rmdir()
        self._save(files=[])

    def record(self, record: dict[str, Any]) -> None:
        """Mark a step as finished."""
        self.drop_checkpoints()
        self._save(records=[*self.records, record])

    def reserve(self, name: str) -> Path:
        """Where to write one of the results."""
        path = self.out / name
        if name not in self.state["files"]:
            if path.exists():
                raise NewsclfError(f"{path} is in the way, and newsclf did not write it. Move it, and pass --resume.")
            self._save(files=[*self.state["files"], name])
        path.parent.mkdir(parents=True, exist_ok=True)
        return path

    def drop_checkpoints(self) -> None:
        """Rename them first, so that a kill cannot leave half of them to resume from."""
        dropped = self.folder / "dropped"
        shutil.rmtree(dropped, ignore_errors=True)
        if self.checkpoints.exists():
            shutil.rmtree(self.checkpoints.rename(dropped))

    @contextmanager
    def locked(self) -> Iterator[Self]:
        """Keep other runs out. Afterwards, the work folder stays only if it holds progress or lists results."""
        new_folders = [folder for folder in (self.folder, self.out) if folder == self.folder or not folder.exists()]
        try:
            self.folder.mkdir(parents=True, exist_ok=True)
            lock = FileLock(self.folder / LOCK, blocking=False).acquire()
        except Timeout:
            raise NewsclfError(f"Another run is writing to {self.out}. Wait for it, or choose another --out.") from None
        except OSError as error:
            raise NewsclfError(f"Cannot write to {self.out}: {error.strerror}. Choose another --out.") from None
        try:
            with lock:
                self.state = self._saved_state()
                if (other := self.state["command"]) != self.command:
                    raise NewsclfError(f"{self.out} holds the results of `{other}`. Choose another --out.")
                try:
                    with self.explaining_faults():
                        yield self
                finally:
                    self.tidy()
        finally:
            for folder in new_folders:  # if empty, which on Windows it is only once the lock is released
                with suppress(OSError):
                    folder.rmdir()

    def tidy(self) -> None:
        if not (self.has_progress or self.state["files"]):
            self.drop_checkpoints()  # before the lock's file, which marks the folder as ours
            shutil.rmtree(self.folder, ignore_errors=True)

    @contextmanager
    def explaining_faults(self) -> Iterator[None]:
        """After Ctrl-C or a full disk, say how to go on."""
        resuming = f"run the same command with --out {self.out} --resume"
        try:
            yield
        except (KeyboardInterrupt, Exception) as error:
            if is_interrupt(error):
                if self.has_progress:
                    note(f"Stopped. To continue, {resuming}")
                raise KeyboardInterrupt from None
            if isinstance(error, NewsclfError) or not FULL_DISK.search(f"{error} {error.__context__}"):
                raise
            raise NewsclfError(
                f"The disk is full, so {self.out} was not written. Free some space there and in the temporary folder, "
                f"then {resuming if self.has_progress else 'try again.'}"
            ) from None

    def _saved_state(self) -> dict[str, Any]:
        return json.loads((self.folder / STATE).read_bytes()) if (self.folder / STATE).exists() else self.state

    def _save(self, **changes: Any) -> None:
        self.state |= changes
        draft = self.folder / "draft.json"
        draft.write_text(json.dumps(self.state), encoding="utf-8")
        draft.replace(self.folder / STATE)


@contextmanager
def open_results(
    command: str, source: Any, out: str | os.PathLike | None, *, resume: bool, overwrite: bool
) -> Iterator[Job]:
    """Hold the folder of a comparison or a search: `out`, or else a new one under `runs/`."""
    if out is None and resume:
        raise NewsclfError(f"--resume needs the --out of the `{command}` to continue.")
    job = Job(command, Path(out or new_path(source, "data", tag=f"-{command}")).expanduser())
    check_folder(job.out, "results", ours=job.folder.is_dir(), overwrite=True)
    with job.locked():
        if job.records and not (resume or overwrite):
            raise NewsclfError(
                f"{job.out} holds earlier results. Pass --resume to continue, or --overwrite to replace them."
            )
        yield job


@contextmanager
def writing_folder(out: Path, what: str, *, ours: bool, overwrite: bool) -> Iterator[Path]:
    """An empty folder to write in, whose files move into `out` if the block succeeds. See `check_folder`."""
    if not is_free(out, WORK_FOLDER):  # which a killed run leaves
        check_folder(out, what, ours=ours, overwrite=overwrite)
    with Job(what, out).locked() as job:
        job.drop_checkpoints()
        job.checkpoints.mkdir()
        yield job.checkpoints
        for path in list(job.checkpoints.iterdir()):
            path.replace(out / path.name)
