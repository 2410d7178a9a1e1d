"""What a model predicts for some texts, and every form in which that is shown or saved."""

import json
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache
from typing import TYPE_CHECKING, Any

import numpy as np

from newsclf.inference.batching import Texts, map_blocks
from newsclf.inference.classifier import Classifier, in_order
from newsclf.messages import counted
from newsclf.text.ragged import Ragged, concatenate, pack_strings

if TYPE_CHECKING:
    import pyarrow as pa

    from newsclf.inference.fallback import Fallback

USED_FALLBACK = "used_fallback"
NOTEBOOK_ROWS, NOTEBOOK_CHARACTERS = 10, 120


def classify(
    classifier: Classifier,
    texts: Texts,
    *,
    top_k: int | None = None,
    threshold: float | None = None,
    max_novelty: float | None = None,
    fallback: "Fallback | None" = None,
) -> "Predictions":
    """Only a block of texts at a time has a probability for every class."""

    def classify_block(block: Ragged) -> Predictions:
        probabilities, novelty = classifier.assess(block)
        extras = {"novelty": novelty}
        if fallback:
            extras[USED_FALLBACK] = fallback.revise(block, probabilities, max_novelty is None or novelty <= max_novelty)
        return decide(
            classifier, block, probabilities, extras, top_k=top_k, threshold=threshold, max_novelty=max_novelty
        )

    if max_novelty is not None:
        classifier.require_novelty(max_novelty)
    blocks = map_blocks(classify_block, texts, len(classifier.labels))
    return joined(blocks) if blocks else classify_block(pack_strings([""])).take([])


def decide(
    classifier: Classifier,
    texts: Ragged,
    probabilities: np.ndarray,
    extras: dict[str, np.ndarray],
    *,
    top_k: int | None = None,
    threshold: float | None = None,
    max_novelty: float | None = None,
) -> "Predictions":
    """Every prediction is made here. A number or flag that is put in `extras` reaches JSON, files and the app's API."""
    listed = classifier.multi_label or top_k is not None
    order, shown = classifier.ranking(probabilities, top_k=top_k if listed else 1, threshold=threshold)
    if max_novelty is not None:
        shown &= (extras["novelty"] <= max_novelty)[:, None]
    if listed and not top_k:  # a multi-label model's ranking has every label
        ranks = 1 + np.flatnonzero(shown.any(0)).max(initial=0)
        order, shown = order[:, :ranks], shown[:, :ranks].copy()
    order = order.astype(np.int32)
    scores = in_order(probabilities, order)
    return Predictions(classifier.labels, classifier.multi_label, listed, texts, order, scores, shown, extras)


@dataclass(frozen=True, eq=False, repr=False)
class Predictions:
    """One prediction for each text, in order. Iterating gives the dictionaries of `records()`."""

    classes: list[str]
    multi_label: bool
    listed: bool  # whether a text gets a list of labels: a multi-label model's, or the `top_k`
    texts: Ragged
    order: np.ndarray  # [text, rank]: positions in `classes`, likeliest first
    scores: np.ndarray  # [text, rank]: their probabilities, or NaN for a row with no text
    shown: np.ndarray  # [text, rank]: whether the label is given
    extras: dict[str, np.ndarray]  # more numbers or flags for each text; NaN is null

    def __len__(self) -> int:
        return len(self.order)

    def __getitem__(self, row: int) -> dict[str, Any]:
        return self.take([range(len(self))[row]]).records()[0]

    def __iter__(self) -> Iterator[dict[str, Any]]:
        return iter(self.records())

    def __repr__(self) -> str:
        first = self.take(range(min(3, len(self)))).records()
        return f"Predictions({counted(len(self), 'text')}: {', '.join(map(str, first))}{', ...' * (len(self) > 3)})"

    @property
    def blank(self) -> np.ndarray:
        """Which rows of a table had no text."""
        return np.isnan(self.scores[:, 0])

    def take(self, rows: Sequence[int] | np.ndarray) -> "Predictions":
        """The predictions at these positions."""
        at = np.asarray(rows, int)
        arrays = {name: getattr(self, name)[at] for name in ("order", "scores", "shown")}
        extras = {name: values[at] for name, values in self.extras.items()}
        return replace(self, texts=self.texts.take(at), extras=extras, **arrays)

    def withheld(self, blank: np.ndarray) -> "Predictions":
        """With neither label nor score where `blank` is true."""
        extras = {
            name: np.where(blank, values.dtype != bool and np.nan, values) for name, values in self.extras.items()
        }
        scores = np.where(blank[:, None], np.nan, self.scores)
        return replace(self, scores=scores, shown=self.shown & ~blank[:, None], extras=extras)

    def counts(self) -> dict[str | None, int]:
        """How many texts got each label, and under None how many got none. Rows with no text are not counted."""
        given = self.order[self.shown] if self.multi_label else self.order[self.shown[:, 0], 0]
        counts: dict[str | None, int] = dict(zip(self.classes, np.bincount(given).tolist(), strict=False))
        return counts | {None: int((~self.shown.any(1) & ~self.blank).sum())}

    def records(self) -> list[dict[str, Any]]:
        """A dictionary for each text, as `newsclf predict --json` prints it.

        It has `label` and `score`; with `top_k` also the lists `labels` and `scores`, which are all that a multi-label
        model gives. Last come `novelty` and, with a fallback, `used_fallback`.
        """
        return [json.loads(line) for line in self.to_json().split("\n")[:-1]]

    def to_json(self) -> str:
        """JSON Lines. Labels are encoded once: a million calls of `json.dumps` would take seconds."""
        names = json_strings(tuple(self.classes))
        fields: dict[str, list[Any]] = {}  # a field's template -> its values
        if not self.multi_label:
            fields = {'"label": %s': self._best(names, "null"), '"score": %.6f': self.scores[:, 0].tolist()}
        if self.listed:
            lists = list(self._lists(names))
            fields['"labels": [%s]'] = [", ".join(labels) for labels, _ in lists]
            fields['"scores": [%s]'] = [", ".join(f"{score:.6f}" for score in scores) for _, scores in lists]
        for name, values in self.extras.items():
            form, cells = ("%s", np.where(values, "true", "false")) if values.dtype == bool else ("%.6f", values)
            fields[f'"{name}": {form}'] = cells.tolist()
        text = "".join(map(f"{{{', '.join(fields)}}}\n".__mod__, zip(*fields.values(), strict=True)))
        for name in ("score", *self.extras):  # no label can match, since the quotes in one are escaped
            text = text.replace(f'"{name}": nan', f'"{name}": null')
        return text

    def to_text(self) -> str:
        """A line for each text: its labels, each followed by its score, with tabs between."""
        if self.listed:
            pairs = (zip(labels, scores, strict=True) for labels, scores in self._lists(self.classes))
            return "".join("\t".join(f"{label}\t{score:.4f}" for label, score in row) + "\n" for row in pairs)
        best = zip(self._best(self.classes, ""), self.scores[:, 0].tolist(), strict=True)
        return "".join([f"{label}\t{score:.4f}\n" for label, score in best]).replace("\tnan\n", "\t\n")

    def to_arrow(self) -> "pa.Table":
        """The columns that `--output` adds: `predicted_label`, `predicted_score` and `novelty`.

        The first two hold lists for a multi-label model. Otherwise `top_k` adds `predicted_label_2` and so on.
        """
        import pyarrow as pa

        from newsclf.data.cells import string_array

        names, columns = string_array(self.classes), {}
        if self.multi_label:
            offsets = _arrow(np.append(0, self.shown.sum(1).cumsum()).astype(np.int32))
            columns["predicted_label"] = pa.ListArray.from_arrays(offsets, names.take(_arrow(self.order[self.shown])))
            columns["predicted_score"] = pa.ListArray.from_arrays(offsets, _rounded(self.scores[self.shown]))
        else:
            for rank in range(self.order.shape[1]):
                ending = f"_{rank + 1}" if rank else ""
                columns[f"predicted_label{ending}"] = names.take(_arrow(self.order[:, rank], self.shown[:, rank]))
                columns[f"predicted_score{ending}"] = _rounded(self.scores[:, rank])
        for name, values in self.extras.items():
            columns[name] = _arrow(values.view(np.uint8)).cast(pa.bool_()) if values.dtype == bool else _rounded(values)
        return pa.Table.from_arrays(list(columns.values()), names=list(columns))

    def _repr_html_(self) -> str:
        from html import escape

        first = self.take(range(min(NOTEBOOK_ROWS, len(self))))
        texts = (text[:NOTEBOOK_CHARACTERS] + "…" * (len(text) > NOTEBOOK_CHARACTERS) for text in first.texts.strings())
        rows = [{"text": text} | record for text, record in zip(texts, first, strict=True)]
        header = "".join(f"<th>{name}</th>" for row in rows[:1] for name in row)
        cells = (("" if cell is None else escape(str(cell)) for cell in row.values()) for row in rows)
        body = "".join(f"<tr><td>{'</td><td>'.join(row)}</td></tr>" for row in cells)
        caption = f"<caption>{len(first)} of {counted(len(self), 'text')}</caption>"
        # The two classes keep a notebook from reading "$5 to $6" as mathematics.
        return f'<table class="tex2jax_ignore mathjax_ignore">{caption}<tr>{header}</tr>{body}</table>'

    def _best(self, names: list[str], missing: str) -> list[str]:
        return [*map([*names, missing].__getitem__, np.where(self.shown[:, 0], self.order[:, 0], -1).tolist())]

    def _lists(self, names: list[str]) -> Iterator[tuple[list[str], list[float]]]:
        labels, scores = np.array(names, object)[self.order[self.shown]].tolist(), self.scores[self.shown].tolist()
        ends = self.shown.sum(1).cumsum().tolist()
        return ((labels[start:end], scores[start:end]) for start, end in zip([0, *ends], ends, strict=False))


@lru_cache(maxsize=4)
def json_strings(names: tuple[str, ...]) -> list[str]:
    return [json.dumps(name, ensure_ascii=False) for name in names]


def joined(parts: list[Predictions]) -> Predictions:
    if len(parts) == 1:
        return parts[0]
    ranks = max(part.order.shape[1] for part in parts)  # a multi-label model's parts differ in this

    def padded(array: np.ndarray) -> np.ndarray:
        return array if array.shape[1] == ranks else np.pad(array, [(0, 0), (0, ranks - array.shape[1])])

    arrays: dict[str, Any] = {
        name: np.concatenate([padded(getattr(part, name)) for part in parts]) for name in ("order", "scores", "shown")
    }
    extras = {name: np.concatenate([part.extras[name] for part in parts]) for name in parts[0].extras}
    return replace(parts[0], texts=concatenate(part.texts for part in parts), extras=extras, **arrays)


def _rounded(numbers: np.ndarray) -> "pa.Array":
    return _arrow(numbers.astype(float).round(6), ~np.isnan(numbers))


def _arrow(numbers: np.ndarray, present: np.ndarray | None = None) -> "pa.Array":
    """`pa.array` would import pandas, which takes longer than most files do."""
    import pyarrow as pa

    validity = None if present is None else pa.py_buffer(np.packbits(present, bitorder="little"))
    data = pa.py_buffer(np.ascontiguousarray(numbers))
    return pa.Array.from_buffers(pa.from_numpy_dtype(numbers.dtype), len(numbers), [validity, data])
