"""The model that is being served, which follows its folder."""

import gc
import hashlib
import time
from contextlib import suppress
from dataclasses import replace
from typing import NamedTuple

from newsclf.console import logger, note
from newsclf.errors import NewsclfError
from newsclf.inference.classifier import Classifier
from newsclf.inference.fallback import Fallback, check_fallback_options
from newsclf.inference.other_models import OtherModel
from newsclf.inference.predictions import classify
from newsclf.saved.folder import CONFIG, TOKENIZER, WEIGHTS, open_folder
from newsclf.serving import metrics
from newsclf.serving.settings import Settings

POLL_SECONDS = 0.5
WATCHED = (CONFIG, WEIGHTS, TOKENIZER)
WARM_UP = ["A text.", "<p>Caf\u00e9 &amp; \u4e2d\u6587</p>" * 200]  # markup and length take kernels of their own


class Loaded(NamedTuple):
    classifier: Classifier
    sha: str  # of the watched files
    fallback: Fallback | None

    @property
    def needs_torch(self) -> bool:
        return self.classifier.folder.config.needs_torch or bool(self.fallback and self.fallback.model.needs_torch)


class LiveModel:
    """`current` is replaced whole, so a batch that has begun finishes on the model that it began with."""

    def __init__(self, settings: Settings) -> None:
        self._name, self._path = settings.name, settings.path
        check_fallback_options(settings.fallback, settings.threshold, settings.fallback_labels)
        self._settings, self._second = settings, settings.fallback and OtherModel(settings.fallback, "fallback")
        self._tried = self._stamps()
        self.current = self._load()

    def follow(self) -> None:
        """Take up each change of the folder, once it has stayed the same from one look to the next."""
        earlier = self._tried
        while True:
            time.sleep(POLL_SECONDS)
            stamps = self._stamps()
            if stamps and stamps == earlier and stamps != self._tried:
                self._tried = stamps
                self._reload()
            earlier = stamps

    def _reload(self) -> None:
        try:
            self.current = self._load()
        except Exception as error:
            metrics.RELOADS.labels("failure").inc()
            logger.warning(f"Still serving the earlier model. {error}")
        else:
            metrics.RELOADS.labels("success").inc()
            note(f"A worker took up the new {self._name} ({self.current.sha[:12]}).")
        gc.collect()  # a model's caches refer back to it

    def _load(self) -> Loaded:
        folder = replace(open_folder(self._path), name=self._name)
        if self._stamps() != self._tried:
            raise NewsclfError(f"'{self._name}' changed while it was being read. Try again.")
        classifier, digest = Classifier(folder), hashlib.sha256()
        fallback, threshold = None, self._settings.threshold
        if self._second and threshold is not None:
            fallback = Fallback(self._second, classifier.schema, threshold, self._settings.fallback_labels)
        classify(classifier, WARM_UP, fallback=fallback)
        for name in WATCHED:
            digest.update(dict(folder.files)[name])
        return Loaded(classifier, digest.hexdigest(), fallback)

    def _stamps(self) -> list[tuple[int, int, int]] | None:
        """None if a file is missing, as between the two renames of `train --overwrite`."""
        with suppress(OSError):
            files = [(self._path / name).stat() for name in WATCHED]
            return [(file.st_ino, file.st_size, file.st_ctime_ns) for file in files]
        return None
