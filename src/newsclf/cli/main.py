"""The `newsclf` command."""

import atexit
import gc
import importlib
import importlib.util
import sys

import typer

from newsclf.console import note
from newsclf.errors import NewsclfError

# Each is a function in the module of the same name.
COMMANDS = (
    "train",
    "predict",
    "evaluate",
    "check",
    "compare",
    "tune",
    "explain",
    "embeddings",
    "export",
    "push",
    "demo",
)

app = typer.Typer(
    help="Turn labelled text into a Hugging Face classifier.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"]},
)
for name in COMMANDS:
    if importlib.util.find_spec(f"newsclf.cli.{name}"):
        app.command()(getattr(importlib.import_module(f"newsclf.cli.{name}"), name))


def main() -> None:
    atexit.register(gc.freeze)  # spares the collection at exit, which takes a second once torch is loaded
    try:
        app(prog_name="newsclf")
    except (NewsclfError, OSError) as error:
        note(f"Error: {error}")
        sys.exit(2)
