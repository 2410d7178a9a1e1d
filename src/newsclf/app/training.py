"""The app's one training run: `newsclf train` in a process of its own. It belongs to the server, not to a page."""

import atexit
import os
import shutil
import subprocess
import sys
import tempfile
import threading
import time
from collections import deque
from collections.abc import Iterable
from pathlib import Path

import yaml

from newsclf.recipe.loading import PRESETS, load_settings
from newsclf.recipe.schema import Settings
from newsclf.saved.folder import holds_model
from newsclf.training.workspace import Workspace

LOG_LINES = 200
COMMAND = "import sys, newsclf.cli.main as cli; cli.main(errors=sys.stdout)"  # an error then comes apart from the notes


class Training:
    """Starts at once. `method` is a preset or a model kind, and `kept` a folder that is only of use with the model."""

    def __init__(self, overrides: Settings, method: str, out: Path, kept: Path, notes: Iterable[str] = ()) -> None:
        self.out, self.source, self._kept = out, overrides["data"]["source"], kept
        if method in PRESETS:
            settings = load_settings(None, overrides, method)
        else:
            settings = load_settings(None, overrides | {"model.kind": method})
        self.state, self.error = "running", ""  # then "trained", "failed" or "stopped"
        self.started, self.lines = time.monotonic(), deque(notes, LOG_LINES)
        # As `data.source` an upload is only ever data. As the command's SOURCE, a .yaml one would be a recipe.
        self._scratch = tempfile.TemporaryDirectory(prefix="newsclf-")
        recipe, self._result = Path(self._scratch.name, "recipe.yaml"), Path(self._scratch.name, "result")
        recipe.write_text(yaml.safe_dump(settings, sort_keys=False), "utf-8")
        with self._result.open("wb") as output:
            self._process = subprocess.Popen(
                [sys.executable, "-c", COMMAND, "train", recipe, f"--out={out}"],
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=subprocess.PIPE,
                env=os.environ | {"PYTHONIOENCODING": "utf-8"},
                encoding="utf-8",
                errors="replace",
            )
        self._stopping, self._watcher = False, threading.Thread(target=self._watch, daemon=True)
        self._watcher.start()
        atexit.register(self.stop)

    def stop(self) -> None:
        self._stopping = True
        self._process.terminate()
        self._watcher.join()

    def _watch(self) -> None:
        with self._scratch:
            with self._process as process:
                self.lines.extend(line.rstrip() for line in process.stderr or ())
            said = self._result.read_text(encoding="utf-8", errors="replace").strip()
        if holds_model(self.out):
            self.state = "trained"
            return
        for folder in (Workspace(self.out).folder, self._kept):  # the app cannot resume a run
            shutil.rmtree(folder, ignore_errors=True)
        self.error = said or "\n".join(["Training stopped unexpectedly.", *self.lines][-20:])
        self.state = "stopped" if self._stopping else "failed"
