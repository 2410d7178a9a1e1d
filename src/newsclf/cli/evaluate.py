import json

from newsclf.cli import options
from newsclf.cli.results import print_metrics
from newsclf.console import progress


def evaluate(
    model: options.Model,
    data: options.Data,
    text: options.Text = None,
    label: options.Label = None,
    as_json: options.Json = False,
) -> None:
    """Score a model on labelled data.

    Of data with splits, it takes the test split.
    """
    import newsclf

    classifier = newsclf.load(model)
    from newsclf.data.labelled import load_labelled

    rows = load_labelled(data, classifier.schema, text=text, label=label)
    from newsclf.evaluation.metrics import measure

    with progress(f"Scoring {len(rows):,} texts"):
        metrics = measure(classifier, rows)
    if as_json:
        print(json.dumps(metrics, ensure_ascii=False))
    else:
        print_metrics({"data": metrics})
