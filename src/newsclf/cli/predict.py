import json
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from newsclf.cli import options
from newsclf.console import note, progress
from newsclf.errors import NewsclfError

if TYPE_CHECKING:
    import numpy as np

    from newsclf import Classifier


def predict(
    model: options.Model,
    texts: Annotated[list[str] | None, typer.Argument(metavar="[TEXT]...", help="Texts to classify.")] = None,
    source: Annotated[
        str | None, typer.Option("--input", metavar="DATA", help="Data, or - for standard input.")
    ] = None,
    output: Annotated[Path | None, typer.Option(metavar="FILE", help="Write the rows with their predictions.")] = None,
    text: options.Text = None,
    top_k: Annotated[int | None, typer.Option(metavar="K", min=1, help="Give the K likeliest labels.")] = None,
    threshold: Annotated[float | None, typer.Option(metavar="P", min=0, max=1, help="Give no label below P.")] = None,
    as_json: options.Json = False,
    overwrite: Annotated[bool, typer.Option("--overwrite", help="Let --output replace any file.")] = False,
    ray: Annotated[
        str | None, typer.Option(metavar="ADDRESS", help="Share out the input's files on Ray: local or HOST:PORT.")
    ] = None,
) -> None:
    """Classify texts or a file: one result for each row, in order."""
    if bool(texts) == (source is not None):
        raise NewsclfError("Give either texts to classify, or --input FILE (- for standard input).")
    if ray and texts:
        raise NewsclfError("--ray works on files. Give --input FOLDER in place of the texts.")
    import newsclf

    classifier = newsclf.load(model)
    if texts and not output:
        _print_results(classifier, classifier.predict_proba(texts), top_k, threshold, as_json)
        return
    from newsclf.data.cells import string_batch
    from newsclf.data.formats.writing import write_batches
    from newsclf.inference.tables import check_replaceable, scored_batches, with_predictions

    if output and not overwrite and not (source and Path(source).resolve() == output.resolve()):
        check_replaceable(output)
    if texts:
        scored = iter([(string_batch({"text": texts}), classifier.predict_proba(texts))])
    elif ray:
        from newsclf.inference.cluster import scored_on_ray

        scored = scored_on_ray(classifier, str(source), text, ray)
    else:
        scored = scored_batches(classifier, source, text)
    if output is None:
        for _, probabilities in scored:
            _print_results(classifier, probabilities, top_k, threshold, as_json)
        return

    def predicted() -> Iterator[Any]:
        with progress("Classifying") as advance:
            for batch, probabilities in scored:
                yield with_predictions(classifier, batch, probabilities, top_k=top_k, threshold=threshold)
                if as_json:
                    _print_results(classifier, probabilities, top_k, threshold, as_json)
                advance(len(batch))

    write_batches(output, predicted())
    note(f"Wrote {output}")


def _print_results(
    classifier: "Classifier", probabilities: "np.ndarray", top_k: int | None, threshold: float | None, as_json: bool
) -> None:
    """A line for each text. Label names are encoded once: a million calls of `json.dumps` would take seconds."""
    import numpy as np

    several = classifier.multi_label or top_k is not None
    order, shown = classifier.ranking(probabilities, top_k=top_k if several else 1, threshold=threshold)
    names = np.array([json.dumps(name, ensure_ascii=False) if as_json else name for name in classifier.labels], object)
    scores = np.take_along_axis(probabilities, order, 1)
    best = zip(np.where(shown[:, 0], names[order[:, 0]], "null" * as_json).tolist(), scores[:, 0].tolist(), strict=True)
    lines = [f'"label": {name}, "score": {p:.6f}' if as_json else f"{name}\t{p:.4f}" for name, p in best]
    for row, keep in enumerate(shown if several else ()):
        labels, values = names[order[row][keep]], scores[row][keep].tolist()
        if as_json:
            listed = f'"labels": [{", ".join(labels)}], "scores": [{", ".join(f"{p:.6f}" for p in values)}]'
            lines[row] = listed if classifier.multi_label else f"{lines[row]}, {listed}"
        else:
            lines[row] = "\t".join(f"{name}\t{p:.4f}" for name, p in zip(labels, values, strict=True))
    start, end = ("{", "}\n") if as_json else ("", "\n")
    if lines:
        sys.stdout.write(start + (end + start).join(lines) + end)
