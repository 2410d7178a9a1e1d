from typing import Annotated

import typer

import newsclf
from newsclf.cli import options
from newsclf.serving.settings import HOST, KEY_VARIABLE, MAX_BATCH, MAX_BODY, MAX_QUEUE, PORT


def serve(
    model: options.Model,
    threshold: Annotated[float | None, typer.Option(metavar="P", min=0, max=1, help="Ask --fallback below P.")] = None,
    fallback: options.Fallback = None,
    fallback_labels: options.FallbackLabels = None,
    host: Annotated[str, typer.Option(metavar="ADDRESS", help="Any but loopback needs a key.")] = HOST,
    port: Annotated[int, typer.Option(metavar="N", help="0 takes any free one.")] = PORT,
    api_key: Annotated[
        str | None,
        typer.Option(metavar="KEY", help=f"What clients must send. [default: ${KEY_VARIABLE}]"),
    ] = None,
    workers: Annotated[int | None, typer.Option(metavar="N", help="Processes. [default: one for each core]")] = None,
    max_body: Annotated[int, typer.Option(metavar="BYTES", help="The largest request.")] = MAX_BODY,
    max_batch: Annotated[int, typer.Option(metavar="N", help="The most texts in a request.")] = MAX_BATCH,
    max_queue: Annotated[int, typer.Option(metavar="N", help="The most requests that a worker holds.")] = MAX_QUEUE,
) -> None:
    """Serve a model over HTTP, and take it up again when it is retrained."""
    limits = {"max_body": max_body, "max_batch": max_batch, "max_queue": max_queue}
    newsclf.serve(
        model,
        threshold=threshold,
        fallback=fallback,
        fallback_labels=options.renamings(fallback_labels),
        host=host,
        port=port,
        api_key=api_key,
        workers=workers,
        **limits,
    ).wait()
