"""The folder of a comparison or a search, which survives being killed."""

import json
import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from newsclf.errors import NewsclfError
from newsclf.training.workspace import locked, new_run_folder, run_name

PROGRESS = ".newsclf"


@dataclass
class Results:
    """A results folder. It lists each file that it is given, and only listed files are ever replaced or removed."""

    path: Path
    state: dict[str, Any]
    resume: bool

    @property
    def scratch(self) -> Path:
        """For work under way. It is kept until the next record."""
        return self.path / PROGRESS / "scratch"

    @property
    def records(self) -> list[dict[str, Any]]:
        return self.state["records"]

    def start(self, fingerprint: str) -> None:
        """Keep the finished work if resuming the same recipes and data, and otherwise drop it."""
        if self.resume and self.state["fingerprint"] == fingerprint:
            return
        if self.resume and self.records:
            raise NewsclfError(
                f"Cannot resume {self.path}: the recipe or the data changed since it began. "
                "Restore them, or pass --overwrite in place of --resume to start afresh."
            )
        self.state |= {"fingerprint": None, "records": []}
        self._save()
        for path in (self.path / name for name in self.state["files"]):
            if path.resolve().is_relative_to(self.path.resolve()):
                path.unlink(missing_ok=True)
                if path.parent != self.path and path.parent.is_dir() and not any(path.parent.iterdir()):
                    path.parent.rmdir()
        shutil.rmtree(self.scratch, ignore_errors=True)
        self.state |= {"fingerprint": fingerprint, "files": []}
        self._save()

    def record(self, record: dict[str, Any]) -> None:
        shutil.rmtree(self.scratch, ignore_errors=True)
        self.records.append(record)
        self._save()

    def reserve(self, name: str) -> Path:
        """Where to write one of the results."""
        path = self.path / name
        if name not in self.state["files"]:
            if path.exists():
                raise NewsclfError(f"{path} is in the way, and newsclf did not write it. Move it, and pass --resume.")
            self.state["files"].append(name)
            self._save()
        path.parent.mkdir(parents=True, exist_ok=True)
        return path

    def _save(self) -> None:
        draft = self.path / PROGRESS / "draft.json"
        draft.write_text(json.dumps(self.state))
        draft.replace(draft.with_name("state.json"))


@contextmanager
def open_results(
    command: str, source: Any, out: str | os.PathLike | None, *, resume: bool, overwrite: bool
) -> Iterator[Results]:
    """Hold `out`, by default a new folder under `runs/`, for one command."""
    if out is None and resume:
        raise NewsclfError(f"--resume needs the --out of the `{command}` to continue.")
    path = Path(out or new_run_folder(f"{run_name(source, 'data')}-{command}")).expanduser()
    progress, was_there = path / PROGRESS, path.exists()
    if was_there and not progress.is_dir() and (not path.is_dir() or any(path.iterdir())):
        raise NewsclfError(f"{path} is not an empty folder, nor one that `{command}` made. Choose another --out.")
    with locked(progress / "lock", path):
        state: dict[str, Any] = {"command": command, "fingerprint": None, "records": [], "files": []}
        if (progress / "state.json").exists():
            state = json.loads((progress / "state.json").read_text())
        if state["command"] != command:
            raise NewsclfError(f"{path} holds the results of `{state['command']}`. Choose another --out.")
        if state["records"] and not (resume or overwrite):
            raise NewsclfError(
                f"{path} holds earlier results. Pass --resume to continue, or --overwrite to replace them."
            )
        results = Results(path, state, resume)
        try:
            yield results
        finally:
            if not (state["records"] or state["files"] or any(results.scratch.rglob("checkpoint-*"))):
                shutil.rmtree(progress, ignore_errors=True)  # nothing is worth keeping, so a second try needs no flag
                if not was_there and not any(path.iterdir()):
                    path.rmdir()
