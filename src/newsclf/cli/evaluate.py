import json

import newsclf
from newsclf.cli import options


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
    found = newsclf.evaluate(model, data, text=text, label=label)
    if as_json:
        print(json.dumps(found.metrics, ensure_ascii=False))
    else:
        found.show()
