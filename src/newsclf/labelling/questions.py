"""Which rows to ask about. Guesses are made in a thread, so that the next question need not wait for them."""

import threading
from dataclasses import dataclass
from itertools import chain, islice, takewhile

import numpy as np

from newsclf.inference.classifier import Classifier
from newsclf.labelling.annotations import Annotations
from newsclf.labelling.progress import Progress, measure
from newsclf.labelling.suggestions import MOST_ROWS, Lessons, Suggester, chosen, least_sure_first

RANDOM_EVERY = 5  # one question in this many is drawn at random
MOST_RANDOM_ROWS = 1000
MOST_BEHIND = 10  # answers that guesses may lag by, for a caller who can wait


@dataclass(frozen=True)
class Guesses:
    changes: int  # `Annotations.changes`, when they were made
    classes: list[str]
    probabilities: np.ndarray | None  # [text of the sample, class]
    order: list[int]  # rows, least sure first


class Questions:
    def __init__(self, annotations: Annotations, model: Classifier | None) -> None:
        self.annotations, pool = annotations, annotations.pool
        self.suggester = Suggester(pool.strings(pool.sample), annotations.settings.encoder, model)
        self.guesses = Guesses(-MOST_BEHIND, [], None, [])
        self.progress: Progress | None = None
        self._places = {row: place for place, row in enumerate(pool.sample.tolist())}  # in random order
        self._measured, self._working, self._worker = -MOST_BEHIND, threading.RLock(), threading.Thread()

    @property
    def is_busy(self) -> bool:
        return self._worker.is_alive()

    def choose(self, count: int, wait: bool) -> list[int]:
        with self.annotations.current():
            is_stale = self.guesses.classes != [*self.annotations.settings.classes]
        if wait and (is_stale or self.annotations.changes - self.guesses.changes >= MOST_BEHIND):
            self._guess()
        with self.annotations.current():
            self.catch_up(measuring=not wait)
            done = {*self.annotations.labels(), *self.annotations.answers}
            asked, drawn = len(self.annotations.answers), len(self._drawn(done))
        at_random = (row for row in chain(self._places, map(int, self.annotations.pool.distinct)) if row not in done)
        doubtful = chain((row for row in self.guesses.order if row not in done), at_random)
        rows = []
        for number in range(asked + 1, asked + count + 1):
            is_random = drawn < min(number // RANDOM_EVERY, MOST_RANDOM_ROWS)
            if (row := next(at_random if is_random else doubtful, None)) is None:
                break
            drawn += is_random
            done.add(row)
            rows.append(row)
        return rows

    def ranked(self, row: int) -> tuple[list[str], list[str]] | None:
        """The suggested classes, and all classes from the likeliest down."""
        guesses, settings = self.guesses, self.annotations.settings
        if guesses.probabilities is None or row not in self._places:
            return None
        probabilities = guesses.probabilities[self._places[row]]
        count = chosen(probabilities[None], settings.multi_label).sum()
        names = [guesses.classes[at] for at in np.argsort(-probabilities, kind="stable")]
        names = [name if name in settings.classes else settings.renamed.get(name, "") for name in names]
        return (names[:count], [*dict.fromkeys(names)]) if all(names) else None

    def random_rows(self) -> list[int]:
        """The labelled rows that are a random sample of the pool, but no more than half of all."""
        labels = self.annotations.labels()
        rows = [row for row in self._drawn({*labels, *self.annotations.answers}) if row in labels]
        return rows[: len(labels) // 2]

    def catch_up(self, *, measuring: bool) -> None:
        """Start guessing again, unless that is under way or there is nothing new."""

        def work() -> None:
            if self.guesses.changes < 0 and self.suggester.model:
                self._guess(at_once=True)
            while self.guesses.changes != self.annotations.changes:
                self._guess()
                if measuring and self.annotations.changes - self._measured >= MOST_BEHIND:
                    self.measure()

        if self.guesses.changes != self.annotations.changes and not self.is_busy:
            self._worker = threading.Thread(target=work, daemon=True)
            self._worker.start()

    def measure(self) -> Progress | None:
        with self._working:
            with self.annotations.current():
                self._measured, held = self.annotations.changes, self.random_rows()
                lessons, held_out = self._lessons(without=held), self._lessons(only=held)
            self.progress = measure(self.suggester, lessons, held_out, [self._places[row] for row in held])
            return self.progress

    def _guess(self, *, at_once: bool = False) -> None:
        with self._working:
            with self.annotations.current():
                changes, lessons = self.annotations.changes, self._lessons()
            if changes == self.guesses.changes:
                return
            found = self.suggester.guess(lessons, at_once=at_once)
            places = (
                np.zeros(0, int) if found is None else least_sure_first(found, lessons.multi_label, len(lessons.texts))
            )
            order = self.annotations.pool.sample[places].tolist()
            self.guesses = Guesses(self.guesses.changes if at_once else changes, [*lessons.classes], found, order)

    def _drawn(self, done: set[int | str]) -> list[int]:
        """The sample is in random order, so any start of it is a random sample too, however its rows came up."""
        return list(islice(takewhile(done.__contains__, self._places), MOST_RANDOM_ROWS))

    def _lessons(self, *, only: list[int] | None = None, without: list[int] | None = None) -> Lessons:
        """Of very many labelled rows, the latest answers and a random sample of the data's own."""
        labels, answers, settings = self.annotations.labels(), self.annotations.answers, self.annotations.settings
        if only is None:
            given = [row for row in reversed(self._places) if row in labels and row not in answers]
            beyond = [row for row in labels if row not in self._places and row not in answers]
            left_out = set(without or ())
            rows = chain(beyond, given, (row for row in labels if row in answers))
            only = [row for row in rows if row not in left_out][-MOST_ROWS:]
        texts, names = self.annotations.pool.strings(only), [labels[row] for row in only]
        return Lessons(dict(settings.classes), dict(settings.renamed), settings.multi_label, texts, names)
