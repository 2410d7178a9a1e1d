"""What is known about each text: the answers on disk, over the labels that came with the data."""

import operator
from collections import Counter
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from itertools import chain
from pathlib import Path

from filelock import FileLock

from newsclf.data.guessing.names import label_key
from newsclf.errors import NewsclfError, suggest
from newsclf.labelling import folder
from newsclf.labelling.folder import Answer, Label, Settings, names_in
from newsclf.labelling.pool import Names, Pool


class Annotations:
    """Each change is on disk before it returns. Several threads and processes may share the folder."""

    def __init__(self, out: Path, pool: Pool, settings: Settings) -> None:
        self.out, self.pool, self.settings = out, pool, settings
        self.answers: dict[int | str, Answer] = {}  # oldest first, by `Pool.first_copy`, or by a text that has gone
        self.changes = 0
        self._given: dict[int, Names] = {}
        self._replaced: list[tuple[Answer, Answer | None]] = []  # for `undo`
        self._lock, self._stamp = FileLock(out / folder.LOCK), list[tuple[int, int, int]]()

    @contextmanager
    def current(self) -> Iterator[None]:
        """Hold the folder, having read whatever another process wrote."""
        with self._lock:
            if self._lock.lock_counter == 1 and self._stamp != folder.stamp(self.out):
                self._read()
            try:
                yield
            except OSError as error:
                self._stamp = []
                raise NewsclfError(f"Cannot save in {self.out}: {error.strerror}. Make room, and try again.") from None

    def labels(self) -> dict[int, Names]:
        """Of each labelled text in the pool: those from the data, then the answers, oldest first."""
        answered = {key: each.label for key, each in self.answers.items() if isinstance(key, int)}
        given = {row: names for row, names in self._given.items() if answered.get(row) is None}
        return given | {row: tuple(names_in(label)) for row, label in answered.items() if label is not None}

    def counts(self) -> Counter[str]:
        counts = Counter(dict.fromkeys(self.settings.classes, 0))
        counts.update(chain.from_iterable(self.labels().values()))
        return counts

    def today(self, names: Names) -> Names:
        """Labels of the data or of the model, under the names that their classes have now."""
        return tuple(dict.fromkeys(self.settings.renamed.get(name, name) for name in names))

    def as_label(self, names: Names) -> Label:
        return list(names) if self.settings.multi_label else names[0]

    def record(self, row: int, label: Label | None) -> None:
        row = operator.index(row)
        if row not in range(len(self.pool.texts)):
            raise NewsclfError(f"There is no row {row:,}. Expected 0 to {len(self.pool.texts) - 1:,}.")
        answer = Answer(row, self.pool.texts[row].as_py(), None if label is None else self._checked(label))
        earlier = self.answers.get(self._key(answer))
        if label is None and earlier:  # a skip takes no label away
            return
        if earlier:
            self._rewrite([*(each for each in self.answers.values() if each is not earlier), answer])
        else:
            folder.append_answer(self.out, answer)
            self.answers[self._key(answer)] = answer
            self._changed()
        self._replaced.append((answer, earlier))

    def undo(self) -> Answer | None:
        """Take back the last answer, and give it. One that it replaced since the folder was opened comes back."""
        if not self.answers:
            return None
        *kept, last = self.answers.values()
        earlier = None
        if self._replaced and self._replaced[-1][0] in self.answers.values():
            last, earlier = self._replaced.pop()
            kept = [each for each in self.answers.values() if each != last]
        self._rewrite([*kept, earlier] if earlier else kept)
        return last

    def add_classes(self, classes: Mapping[str, str | None]) -> None:
        for given, description in classes.items():
            if (name := self._spelt(given)) != given:
                self.settings.renamed[given] = name
            self.settings.classes[name] = description or self.settings.classes.get(name, "")
        self._save_settings()

    def rename_class(self, old: str, new: str) -> None:
        (old,), settings = names_in(self._checked(old)), self.settings
        new = new.strip() if label_key(new) == label_key(old) else self._spelt(new)

        def moved(name: str) -> str:
            return new if name == old else name

        def relabelled(answer: Answer) -> Answer:
            names = tuple(dict.fromkeys(map(moved, names_in(answer.label))))
            return answer if answer.label is None else answer._replace(label=self.as_label(names))

        self._rewrite([relabelled(answer) for answer in self.answers.values()])
        self._replaced = [(relabelled(answer), earlier and relabelled(earlier)) for answer, earlier in self._replaced]
        settings.classes = {
            moved(name): settings.classes.get(moved(name), text) for name, text in settings.classes.items()
        }
        settings.renamed = {name: moved(now) for name, now in ({old: old} | settings.renamed).items()}
        self._save_settings()

    def _checked(self, label: Label) -> Label:
        known = {label_key(name): name for name in self.settings.classes}
        names = [str(name) for name in (label if isinstance(label, list | tuple) else [label])]
        for name in names:
            if label_key(name) not in known:
                raise NewsclfError(f"There is no class '{name}'. {suggest(name, known.values(), 'Add it first.')}")
        if len(names) != 1 and not self.settings.multi_label:
            raise NewsclfError(f"Expected one label, but found {len(names)}. For several, start with --multi-label.")
        return self.as_label(tuple(dict.fromkeys(known[label_key(name)] for name in names)))

    def _spelt(self, name: str) -> str:
        """Names that differ only in case or spacing are one class to `train`."""
        if not name.strip():
            raise NewsclfError("A class needs a name.")
        return next((each for each in self.settings.classes if label_key(each) == label_key(name)), name.strip())

    def _key(self, answer: Answer) -> int | str:
        return answer.text if answer.row is None else int(self.pool.first_copy[answer.row])

    def _read(self) -> None:
        self.settings = folder.read_settings(self.out) or self.settings
        answers = self.pool.located(folder.read_answers(self.out))
        self.answers = {self._key(answer): answer for answer in answers}
        self.settings.multi_label |= any(isinstance(answer.label, list) for answer in answers)
        for name in chain.from_iterable(names_in(answer.label) for answer in answers):
            self.settings.classes.setdefault(name, "")
        self._settings_changed()

    def _rewrite(self, answers: list[Answer]) -> None:
        folder.write_answers(self.out, answers)
        self.answers = {self._key(answer): answer for answer in answers}
        self._changed()

    def _save_settings(self) -> None:
        folder.write_settings(self.out, self.settings)
        self._settings_changed()

    def _settings_changed(self) -> None:
        rows = [row for row in self.pool.given if self.pool.has_text[row]]
        self._given = {int(self.pool.first_copy[row]): self.today(self.pool.given[row]) for row in rows}
        self._changed()

    def _changed(self) -> None:
        self._stamp = folder.stamp(self.out)
        self.changes += 1
