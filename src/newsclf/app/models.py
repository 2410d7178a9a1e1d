"""The models on show: those that were asked for and, on loopback, those in `runs/`."""

import hashlib
import itertools
import os
import time
from collections.abc import Container, Sequence
from functools import lru_cache
from pathlib import Path

from filelock import FileLock

import newsclf
from newsclf.bundled import bundled
from newsclf.console import note, silenced
from newsclf.errors import NewsclfError
from newsclf.inference.classifier import Classifier, load
from newsclf.saved.config import FORMAT
from newsclf.saved.folder import CONFIG, holds_model

RUNS = Path("runs")


class Models:
    """`with_runs` adds those in `runs/` and `folder`, opened on demand.

    With no `sources`, the sample stands in, trained by its own recipe or else by `preset`.
    """

    def __init__(
        self,
        sources: Sequence[str | os.PathLike],
        *,
        with_runs: bool = False,
        folder: Path = RUNS,
        preset: str | None = None,
    ) -> None:
        self.served: dict[str, Classifier] = {}
        for source in sources or [sample_model(preset)]:
            classifier = load(source)
            self.served[shown_name(classifier, self.served)] = classifier
        self.with_runs, self._is_sample, self._started = with_runs, not sources, time.time()
        self._folder = folder

    def __getitem__(self, name: str) -> Classifier:
        if name in self.served:
            return self.served[name]
        if not (self.with_runs and holds_model(Path(name))):
            raise NewsclfError(f"The model {name} is no longer there. Reload the page.")
        return _load(name, _saved_at(name))

    def names(self) -> list[str]:
        """The first is the default: the newest in `runs/`, unless it is older than the models that were asked for."""
        saved = self._saved()
        recent = [name for name in saved if self._is_sample or _saved_at(name) > self._started]
        return list(dict.fromkeys([*recent, *self.served, *saved]))

    def compared_with(self, name: str) -> dict[str, Classifier]:
        """The named model, and those that were asked for."""
        return self.served if name in self.served else {name: self[name]} | ({} if self._is_sample else self.served)

    def _saved(self) -> list[str]:
        """Newest first."""
        served = {Path(each.folder.name).expanduser().resolve() for each in self.served.values()}
        found = {*RUNS.glob("*"), *RUNS.glob("*/*"), *self._folder.glob("*")} if self.with_runs else set()
        whole = [path for path in found if path.parent.suffix != ".partial" and holds_model(path)]
        return sorted((path.as_posix() for path in whole if path.resolve() not in served), key=_saved_at, reverse=True)


def _saved_at(name: str) -> float:
    return Path(name, CONFIG).stat().st_mtime


@lru_cache(maxsize=4)
def _load(name: str, saved_at: float) -> Classifier:
    return load(name)


def shown_name(classifier: Classifier, taken: Container[str]) -> str:
    """A Hub id, or a folder's last name: visitors need not learn where it lies."""
    path = Path(classifier.folder.name).expanduser()
    name = path.resolve().name if path.is_dir() else classifier.folder.name
    names = itertools.chain([name], (f"{name} ({number})" for number in itertools.count(2)))
    return next(name for name in names if name not in taken)


def sample_model(preset: str | None = None) -> Path:
    """The bundled sample's model, trained on first use and again if the sample changes."""
    from huggingface_hub import cached_assets_path

    recipe = bundled("recipes") / "sample.yaml"
    digest = hashlib.sha256(recipe.read_bytes() + recipe.with_suffix(".csv").read_bytes()).hexdigest()
    cache = cached_assets_path("newsclf", "demo", f"{FORMAT}-{digest[:12]}" + f"-{preset}" * bool(preset))
    with FileLock(cache / "lock"):
        if not holds_model(cache / "sample"):
            with silenced(bool(preset)):  # one that only stands in is quick, and would puzzle
                note(f"Training the sample model, once, into {cache}.")
                newsclf.train(recipe, out=cache / "sample", preset=preset)
    return cache / "sample"
