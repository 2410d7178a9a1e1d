"""The `newsclf` command."""

import atexit
import gc
import importlib
import io
import os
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
    app.command()(getattr(importlib.import_module(f"newsclf.cli.{name}"), name))


def main() -> None:
    atexit.register(gc.freeze)  # spares the collection at exit, which takes a second once torch is loaded
    # Idle OpenMP threads spin for milliseconds by default, which makes training ten times slower on a busy machine.
    os.environ.setdefault("GOMP_SPINCOUNT", "10000")
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(encoding="utf-8")  # labels may be in any script, whatever a pipe's locale is
    try:
        app(prog_name="newsclf")
    except (NewsclfError, OSError) as error:
        note(f"Error: {error}")
        sys.exit(2)
