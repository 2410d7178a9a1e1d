"""Guesses for a pool's sample: quick enough to make again after each answer."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from newsclf.console import note
from newsclf.errors import NewsclfError
from newsclf.inference.classifier import Classifier
from newsclf.labelling.pool import Names
from newsclf.training.few_labels.sentences import SentenceEncoder
from newsclf.training.few_labels.teacher import Teacher
from newsclf.vectors.encoder import Encoder

MOST_ROWS = 2000  # labelled ones that the teacher is given, since its cost is cubic in them
NOISE = 0.1  # added to margins, so that the questions are not all about one boundary


@dataclass(frozen=True)
class Lessons:
    """All that a guess depends on, copied so that labelling can go on meanwhile."""

    classes: dict[str, str]
    renamed: dict[str, str]
    multi_label: bool
    texts: list[str]  # labelled, oldest first
    labels: list[Names]

    def targets(self) -> np.ndarray:
        """[text, class] indicators."""
        numbers = {name: number for number, name in enumerate(self.classes)}
        targets = np.zeros((len(self.labels), len(numbers)), bool)
        for row, names in zip(targets, self.labels, strict=True):
            row[[numbers[name] for name in names]] = True
        return targets

    def only(self, rows: Sequence[int]) -> "Lessons":
        texts, labels = [self.texts[at] for at in rows], [self.labels[at] for at in rows]
        return Lessons(self.classes, self.renamed, self.multi_label, texts, labels)


class Suggester:
    """The teacher on sentence embeddings, mixed with any model that labelling started from."""

    def __init__(self, sample: list[str], encoder: str | None, model: Classifier | None) -> None:
        self.sample, self.model, self._encoder_name = sample, model, encoder
        self.problem = ""  # why there is no teacher
        self._embeddings: dict[str, np.ndarray] = {}
        self._teacher: tuple[list[tuple[str, str]], Teacher] | None = None  # with the classes that it was made for

    def guess(self, lessons: Lessons, *, at_once: bool = False) -> np.ndarray | None:
        """[sample text, class] probabilities. `at_once` leaves out the teacher, whose first guess takes long."""
        taught = None if at_once or self.problem or len(lessons.classes) < 2 else self._taught(lessons)
        if self.model is None:
            return taught
        earlier, is_known = self._earlier(lessons)
        if taught is None:
            return earlier
        # Each counts by the rows that it learnt from. A class that the model lacks is the teacher's alone.
        rows = len(lessons.texts) + len(lessons.classes)
        share = rows / (rows + self.model.metrics.get("rows", {}).get("train", MOST_ROWS))
        if not lessons.multi_label:
            earlier *= taught[:, is_known].sum(1, keepdims=True)
        return np.where(is_known, share * taught + (1 - share) * earlier, taught)

    def _taught(self, lessons: Lessons) -> np.ndarray | None:
        try:
            if self._teacher is None or self._teacher[0] != [*lessons.classes.items()]:
                teacher = Teacher(self._embed(self.sample), self._encoder.embed_classes(lessons.classes))
                self._teacher = [*lessons.classes.items()], teacher
            if not lessons.texts:
                return self._teacher[1].guess()
            targets = lessons.targets()
            return self._teacher[1].guess(
                self._embed(lessons.texts), targets if lessons.multi_label else targets.argmax(1)
            )
        except NewsclfError as error:
            self.problem = f"Nothing is learnt from the answers until you train. {error}"
            note(self.problem)
            return None

    def _earlier(self, lessons: Lessons) -> tuple[np.ndarray, np.ndarray]:
        """The model's probabilities under today's classes, and which classes it has."""
        assert self.model
        names = [lessons.renamed.get(name, name) for name in self.model.labels]
        merged = np.array(names)[:, None] == np.array([*lessons.classes])
        return (self._model_guess @ merged.astype(np.float32)).clip(max=1), merged.any(0)

    @cached_property
    def _model_guess(self) -> np.ndarray:
        assert self.model
        return self.model.predict_proba(self.sample)

    @cached_property
    def _encoder(self) -> SentenceEncoder:
        name = self._encoder_name
        return SentenceEncoder(Encoder(name)) if name else SentenceEncoder.for_texts(self.sample)

    def _embed(self, texts: list[str]) -> np.ndarray:
        if new := [text for text in texts if text not in self._embeddings]:
            self._embeddings |= zip(new, self._encoder.embed(new), strict=True)
        return np.array([self._embeddings[text] for text in texts])


def chosen(probabilities: np.ndarray, multi_label: bool) -> np.ndarray:
    """[text, class]: the likeliest class and, with several labels, any other that is likelier than not."""
    best = np.arange(probabilities.shape[1]) == probabilities.argmax(1)[:, None]
    return best | (multi_label & (probabilities >= 0.5))


def least_sure_first(probabilities: np.ndarray, multi_label: bool, seed: int) -> np.ndarray:
    """Margin sampling: by the gap between the top two classes, or between the most doubtful label and its absence."""
    if multi_label or probabilities.shape[1] < 2:
        margins = np.abs(2 * probabilities - 1).min(1)
    else:
        margins = np.diff(np.partition(probabilities, -2, 1)[:, -2:])[:, 0]
    return np.argsort(margins + NOISE * np.random.default_rng(seed).random(len(margins)))
