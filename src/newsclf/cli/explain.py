import json
from typing import Annotated

import typer

from newsclf.cli import options
from newsclf.cli.results import print_table
from newsclf.console import note

BAR_WIDTH = 24


def explain(
    model: options.Model,
    text: Annotated[str, typer.Argument(metavar="TEXT", help="The text, or - for standard input.")],
    label: Annotated[
        str | None, typer.Option(metavar="NAME", help="The label to explain. [default: the likeliest]")
    ] = None,
    top: Annotated[int, typer.Option(metavar="N", min=1, help="How many words to list.")] = 10,
    as_json: options.Json = False,
) -> None:
    """Show the words that speak for and against a label."""
    import newsclf

    classifier = newsclf.load(model)
    if text == "-":
        from newsclf.data.formats import streams

        with streams.open_stream(streams.STANDARD_INPUT) as stream:
            text = b"".join(streams.text_blocks(stream)).decode()
    found = classifier.explain(text, label=label)
    if not found.complete:
        note("There was time to weigh only the most telling part of this text.")
    if as_json:
        words = [word._asdict() for word in found.words]
        result = {"label": found.label, "score": round(found.score, 6), "complete": found.complete, "words": words}
        print(json.dumps(result, ensure_ascii=False))
        return
    print(f"{found.label}\t{found.score:.4f}")
    if not (ranked := found.top(top)):
        note("No word of this text sways the model.")
        return
    unit = abs(ranked[0][1]) / BAR_WIDTH
    print_table(
        ["Word", "For (+) or against (-)", "Weight"],
        ([word, "-+"[weight > 0] * round(abs(weight) / unit), f"{weight:+.2f}"] for word, weight in ranked),
        left=2,
    )
