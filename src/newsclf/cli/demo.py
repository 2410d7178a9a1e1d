from typing import Annotated

import typer

import newsclf


def demo(
    models: Annotated[
        list[str] | None,
        typer.Argument(metavar="[MODEL]...", help="Model folders or Hub ids. [default: the sample, trained once]"),
    ] = None,
    port: Annotated[
        int | None, typer.Option(metavar="N", min=1, max=65535, help="[default: the first free one from 7860]")
    ] = None,
    host: Annotated[
        str, typer.Option(metavar="ADDRESS", help="0.0.0.0 lets other machines in, and hides the Train tab.")
    ] = "127.0.0.1",
) -> None:
    """Classify, explain and train in the browser."""
    newsclf.demo(models or (), host=host, port=port).wait()
