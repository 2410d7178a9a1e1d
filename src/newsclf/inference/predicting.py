"""`newsclf.predict`: from texts or data to predictions, kept in memory or streamed to a file."""

import os
from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, overload

import numpy as np

from newsclf.console import progress
from newsclf.errors import NewsclfError
from newsclf.inference.batching import Texts
from newsclf.inference.classifier import Classifier, load
from newsclf.inference.fallback import check_fallback_options
from newsclf.inference.other_models import Model
from newsclf.inference.predictions import USED_FALLBACK, Predictions, classify, joined


@dataclass
class PredictionSummary:
    """What is left of predictions that were streamed."""

    output: Path | None = None
    rows: int = 0
    blank: int = 0  # rows with no text, which get no label and are not in `counts`
    counts: Counter[str | None] = field(default_factory=Counter)  # texts for each label; None counts those given none
    used_fallback: int = 0  # rows that the fallback model was asked about


@overload
def predict(
    model: Model, texts: Texts | None = None, *, output: None = None, on_batch: None = None, **options: Any
) -> Predictions: ...
@overload
def predict(model: Model, texts: Texts | None = None, **options: Any) -> PredictionSummary: ...
def predict(  # type: ignore[misc]
    model: Model,
    texts: Texts | None = None,
    *,
    input: Any = None,
    output: str | os.PathLike | None = None,
    text: str | Sequence[str] | None = None,
    header: bool | None = None,
    top_k: int | None = None,
    threshold: float | None = None,
    max_novelty: float | None = None,
    fallback: Model | None = None,
    fallback_labels: Mapping[str, str] | None = None,
    overwrite: bool = False,
    ray: str | None = None,
    on_batch: Callable[[Predictions], None] | None = None,
) -> Predictions | PredictionSummary:
    """Classify `texts`, or every row of `input`, as `newsclf predict` does.

    Args:
        model: A model folder, a Hub model id or a loaded `Classifier`.
        texts: A list of strings, a pandas or Arrow column, or one string.
        input: A file, a folder, a Hub dataset id, a table, or "-" for standard input. A row with no text gets no label.
        output: A file to write the rows to, with their predictions. Its extension sets the format.
        text: The column or columns that hold the text, if they are not the model's.
        header: Whether the first row of a CSV file or a sheet names the columns. By default the content decides.
        top_k: Give this many labels for each text, likeliest first.
        threshold: Give no label whose probability is below this; or with `fallback`, ask that model about the text.
        max_novelty: Give no label to a text whose novelty is above this. 0.95 turns away 5% of ordinary texts.
        fallback: A slower model, ours or any Hub classifier, whose opinion is mixed in below `threshold`.
        fallback_labels: Our names for its labels, where they differ: `{"LABEL_0": "World"}`.
        overwrite: Let `output` replace a file even though something in it is lost.
        ray: Share out the files of `input` on Ray: "local", "auto" or "HOST:PORT".
        on_batch: Called with the `Predictions` of each batch of rows, in order.

    Returns:
        The `Predictions`. With `output` or `on_batch` the rows are streamed, so that memory does not grow with their
        number, and the result is a `PredictionSummary`.
    """
    if (texts is None) == (input is None):
        raise NewsclfError("Give either texts to classify, or --input FILE (- for standard input).")
    if ray and not isinstance(input, str | os.PathLike):
        raise NewsclfError("--ray works on files. Give --input FOLDER in place of the texts.")
    if top_k is not None and top_k < 1:
        raise NewsclfError(f"top_k is {top_k}. Expected 1 or more.")
    check_fallback_options(fallback, threshold, fallback_labels)
    classifier = model if isinstance(model, Classifier) else load(model)
    if max_novelty is not None:
        classifier.require_novelty(max_novelty)
    columns = [text] if isinstance(text, str) else text
    hints = classifier.schema.hints(columns, header=header)
    options: dict[str, Any] = {"top_k": top_k, "threshold": threshold, "max_novelty": max_novelty}
    if fallback is not None:
        options |= {"threshold": None, "fallback": classifier.falling_back(fallback, threshold, fallback_labels)}

    batches: Iterator[tuple[Any, Predictions]]  # the rows as an Arrow batch, or None for bare texts
    if texts is not None:
        batches = iter([(None, classify(classifier, texts, **options))])
    elif ray:
        from newsclf.inference.cluster import predicted_on_ray

        batches = predicted_on_ray(classifier, os.fspath(input), hints, columns, options, ray)
    else:
        from newsclf.inference.tables import predicted_batches

        batches = predicted_batches(classifier, input, hints, columns, options)
    if output is None and on_batch is None:
        return joined([predictions for _, predictions in batches])

    summary = PredictionSummary(None if output is None else Path(output).expanduser())

    def report(predictions: Predictions) -> None:
        summary.rows += len(predictions)
        summary.blank += int(predictions.blank.sum())
        summary.used_fallback += int(np.count_nonzero(predictions.extras.get(USED_FALLBACK, ())))
        summary.counts += Counter(predictions.counts())
        if on_batch:
            on_batch(predictions)

    if summary.output is None:
        for _, predictions in batches:
            report(predictions)
        return summary
    from newsclf.inference.tables import with_predictions, write_predictions

    def rows() -> Iterator[Any]:
        with progress("Classifying") as advance:
            for batch, predictions in batches:
                yield with_predictions(batch, predictions)
                report(predictions)
                advance(len(predictions))

    write_predictions(summary.output, rows(), input, overwrite=overwrite)
    return summary
