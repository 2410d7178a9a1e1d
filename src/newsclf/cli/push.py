from typing import Annotated

import typer

import newsclf
from newsclf.cli import options
from newsclf.console import note


def push(
    model: options.Model,
    repo: Annotated[str, typer.Argument(metavar="REPO", help="owner/name, or just a name for your own account.")],
    space: Annotated[str | None, typer.Option(metavar="REPO", help="Also deploy the demo to this Space.")] = None,
    public: Annotated[bool, typer.Option("--public", help="Let anyone see the model and the Space.")] = False,
) -> None:
    """Put a model on the Hugging Face Hub, privately by default."""
    pushed = newsclf.push(model, repo, space=space, public=public)
    note(f"Pushed {'publicly' if public else 'privately'}." + " The Space takes a few minutes to build." * bool(space))
    print(*filter(None, (pushed.model_url, pushed.space_url)), sep="\n")
