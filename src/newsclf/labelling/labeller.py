"""`newsclf.Labeller`: ask about the texts that teach most, keep the answers, and train on them."""

import os
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from newsclf.data.schema import as_names
from newsclf.errors import NewsclfError
from newsclf.experiments.checking import check
from newsclf.experiments.findings import MISLABELLED
from newsclf.inference.classifier import load
from newsclf.labelling.folder import ANSWERS, Label
from newsclf.labelling.opening import Classes, open_folder
from newsclf.labelling.progress import Progress
from newsclf.labelling.questions import Questions
from newsclf.labelling.results import FEWEST_HELD_OUT, Plan, write_labelled, write_rows
from newsclf.outputs import check_file
from newsclf.recipe.loading import Overrides, parse_overrides
from newsclf.recipe.schema import merge
from newsclf.saved.folder import holds_model
from newsclf.training.run import Run, train


@dataclass(frozen=True)
class Item:
    """A text to label. Labels are lists where a text may have several."""

    row: int  # from 0
    text: str
    suggestion: Label | None
    likeliest: list[str]  # every class, in the order of the guess if there is one
    label: Label | None  # the one that it has now
    copies: int  # the rows that an answer labels, with this one


class Labeller:
    """Label `data`: a file or folder, a Hub dataset id, a DataFrame or a Dataset. It is never changed.

    Args:
        data: The texts, of which some may have labels. Leave it out to open `out` again.
        classes: Names, or `{name: description}`. Those of the data and of `model` are added.
        model: A model to start from. It suggests labels, and `train` learns from its training rows too.
        out: The folder for the answers and the models, by default `runs/NAME-labels`. It reopens where it stopped.
        text: The column or columns that hold the text.
        label: The column that holds the labels so far.
        header: Whether the first row of a CSV file or a sheet names the columns.
        multi_label: Let a text have several labels, even if none has yet.
        encoder: The sentence encoder behind the suggestions, by default one that suits the language.
    """

    def __init__(
        self,
        data: Any = None,
        classes: Classes | None = None,
        *,
        model: str | os.PathLike | None = None,
        out: str | os.PathLike | None = None,
        text: str | Sequence[str] | None = None,
        label: str | Sequence[str] | None = None,
        header: bool | None = None,
        multi_label: bool = False,
        encoder: str | os.PathLike | None = None,
    ) -> None:
        columns = {"text": as_names(text) or None, "label": as_names(label) or None, "header": header}
        options = columns | {"model": model, "multi_label": multi_label or None, "encoder": encoder}
        self._annotations, self._model = open_folder(data, classes, out, options)
        self._data, self._questions = data, Questions(self._annotations, self._model)
        self.path, self.source = self._annotations.out, self._annotations.settings.data
        self.answers_path = self.path / ANSWERS

    def __repr__(self) -> str:
        return f"<Labeller: {self.labelled:,} of {self.texts:,} texts labelled, in {self.path}>"

    @property
    def multi_label(self) -> bool:
        return self._annotations.settings.multi_label

    @property
    def classes(self) -> list[str]:
        with self._annotations.current():
            return [*self._annotations.settings.classes]

    @property
    def texts(self) -> int:
        """How many there are. Copies count once."""
        return len(self._annotations.pool.distinct)

    @property
    def labelled(self) -> int:
        with self._annotations.current():
            return len(self._annotations.labels())

    @property
    def is_busy(self) -> bool:
        """Whether the guesses are catching up."""
        return self._questions.is_busy

    @property
    def status(self) -> str:
        """Why there are no suggestions, or nothing."""
        questions = self._questions
        is_reading = questions.guesses.changes < 0 and self.is_busy
        return questions.suggester.problem or "Reading the texts, once. You can start meanwhile." * is_reading

    def counts(self) -> dict[str, int]:
        """How many texts each class has."""
        with self._annotations.current():
            return dict(self._annotations.counts())

    def next(self, count: int = 1, *, wait: bool = True) -> list[Item]:
        """The unlabelled texts to ask about next: mostly the least certain, and one in five at random.

        Guesses catch up in the background. With `wait`, they are never ten answers behind.
        """
        return self.items(self._questions.choose(count, wait))

    def items(self, rows: Iterable[int]) -> list[Item]:
        """These rows, labelled or not."""
        annotations, pool, items = self._annotations, self._annotations.pool, []
        with annotations.current():
            labels = annotations.labels()
            for row in rows:
                first = int(pool.first_copy[row])
                suggested, ranked = self._questions.ranked(first) or ([], [])
                likeliest = [*dict.fromkeys([*ranked, *annotations.settings.classes])]
                suggestion = annotations.as_label(tuple(suggested)) if suggested else None
                label = annotations.as_label(labels[first]) if first in labels else None
                items.append(
                    Item(int(row), pool.texts[row].as_py(), suggestion, likeliest, label, int(pool.copies[first]))
                )
        return items

    def search(self, query: str, count: int = 50) -> list[Item]:
        """Texts that hold every word of `query`, in any case. The unlabelled ones come first."""
        with self._annotations.current():
            labels = self._annotations.labels()
        return self.items(sorted(self._annotations.pool.search(query).tolist(), key=labels.__contains__)[:count])

    def likely_wrong(self, count: int = 50) -> list[Item]:
        """Texts whose label from the data `check` doubts, with its suggestion. Answers are not doubted."""
        annotations = self._annotations
        with annotations.current():
            labels, answered = annotations.labels(), set(annotations.answers)
        if not labels.keys() - answered:
            return []
        rows = [*labels]
        table = {"text": annotations.pool.strings(rows), "label": [*map(annotations.as_label, labels.values())]}
        problems = check(table, text="text", label="label").problems
        wrong = problems[problems["problem"] == MISLABELLED]
        suggested = {
            rows[number - 1]: label for number, label in zip(wrong["row"], wrong["suggested_label"], strict=True)
        }
        items = self.items([row for row in suggested if row not in answered][:count])
        return [replace(item, suggestion=suggested[item.row]) for item in items]

    def answer(self, row: int, label: str | Sequence[str]) -> None:
        """Label a row and its copies, in place of any earlier label. It is on disk when this returns."""
        with self._annotations.current():
            self._annotations.record(row, label if isinstance(label, str | int) else list(label))

    def skip(self, row: int) -> None:
        """Do not ask about this row again."""
        with self._annotations.current():
            self._annotations.record(row, None)

    def undo(self) -> Item | None:
        """Take back the last answer or skip, and give its text."""
        with self._annotations.current():
            last = self._annotations.undo()
            return self.items([last.row])[0] if last and last.row is not None else None

    def add_class(self, name: str, description: str = "") -> None:
        with self._annotations.current():
            self._annotations.add_classes({name: description})

    def rename_class(self, old: str, new: str) -> None:
        """If `new` is a class already, the two are merged."""
        with self._annotations.current():
            self._annotations.rename_class(old, new)

    def progress(self, *, wait: bool = True) -> Progress | None:
        """The suggestions' accuracy, once ten random rows have labels. Without `wait`, as it was last measured."""
        return self._questions.measure() if wait else self._questions.progress

    def train(self, overrides: Overrides = (), *, preset: str | None = None) -> Run:
        """Train a new model in this folder, on the answers, the data's labels and the first model's rows."""
        plan = self.plan()
        return train(plan.rows, merge(plan.overrides, parse_overrides(overrides)), preset=preset, out=plan.out)

    def plan(self) -> Plan:
        """Write the rows that `train` would use, for running it elsewhere."""
        numbers = [int(path.name[6:]) for path in self.path.glob("model-*") if path.name[6:].isdecimal()]
        out, questions = self.path / f"model-{max(numbers, default=0) + 1}", self._questions
        with self._annotations.current():
            return write_rows(
                self._annotations, questions.random_rows(), out, with_unlabelled=not questions.suggester.problem
            )

    def models(self) -> list[Path]:
        """Those that were trained here, oldest first."""
        return sorted(filter(holds_model, self.path.glob("model-*")), key=lambda path: (len(path.name), path.name))

    def scores(self) -> dict[str, dict[str, Any]]:
        """Each model's `accuracy` and held-out `rows`, newest first. The first model is scored on the random rows."""
        annotations, found = self._annotations, {}
        for model in map(load, reversed(self.models())):
            found[model.path.name] = model.metrics.get("test") or model.metrics.get("validation") or {}
        with annotations.current():
            rows, labels = self._questions.random_rows(), annotations.labels()
        if self._model and len(rows) >= FEWEST_HELD_OUT:
            predicted = (
                annotations.today(tuple(as_names(each))) for each in self._model.predict(annotations.pool.strings(rows))
            )
            right = sum({*names} == {*labels[row]} for names, row in zip(predicted, rows, strict=True))
            found[f"{self._model.path.name} (at the start)"] = {"accuracy": right / len(rows), "rows": len(rows)}
        return found

    def save(self, output: str | os.PathLike, *, overwrite: bool = False) -> Path:
        """Write the data with a label on each row: a person's, or else the newest model's. A workbook stays whole."""
        output = Path(output).expanduser()
        if self.source and output.resolve() == Path(self.source):
            raise NewsclfError(f"{output} is the data itself, which is never changed. Choose another name.")
        check_file(output, overwrite=overwrite)
        # Read afresh, since labels are written into a copy of the workbook as it is now.
        annotations, _ = open_folder(self._data, None, self.path, {})
        write_labelled(annotations, load(models[-1]) if (models := self.models()) else self._model, output)
        return output
