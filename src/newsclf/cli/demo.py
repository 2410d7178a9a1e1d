from typing import Annotated

import typer

import newsclf
from newsclf.cli import options


def demo(
    models: Annotated[
        list[str] | None,
        typer.Argument(metavar="[MODEL]...", help="Model folders or Hub ids. [default: the sample, trained once]"),
    ] = None,
    port: options.Port = None,
    host: Annotated[
        str, typer.Option(metavar="ADDRESS", help="0.0.0.0 lets other machines in, and hides Label and Train.")
    ] = "127.0.0.1",
) -> None:
    """Classify, explain, label and train in the browser."""
    newsclf.demo(models or (), host=host, port=port).wait()
