import json
from typing import Annotated

import typer

import newsclf
from newsclf.cli import options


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
    if text == "-":
        from newsclf.data.formats import streams

        with streams.open_stream(streams.STANDARD_INPUT) as stream:
            text = b"".join(streams.text_blocks(stream)).decode()
    found = newsclf.explain(model, text, label=label, top=top)
    if as_json:
        words = [word._asdict() for word in found.words]
        result = {"label": found.label, "score": round(found.score, 6), "complete": found.complete, "words": words}
        print(json.dumps(result, ensure_ascii=False))
    else:
        print(f"{found.label}\t{found.score:.4f}")
        found.show()
