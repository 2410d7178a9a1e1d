"""The `newsclf` command."""

import atexit
import functools
import gc
import importlib
import inspect
import io
import os
import signal
import sys
from collections.abc import Callable
from typing import Annotated, Any, TextIO

import typer

from newsclf.console import silenced
from newsclf.cores import cpu_quota, usable_cores
from newsclf.errors import NewsclfError, is_interrupt
from newsclf.version import __version__

# Each is a function in the module of the same name.
COMMANDS = (
    "train",
    "predict",
    "evaluate",
    "drift",
    "check",
    "compare",
    "tune",
    "explain",
    "embeddings",
    "serve",
    "export",
    "push",
    "demo",
    "label",
)
Quiet = Annotated[bool, typer.Option("--quiet", "-q", help="Show no notes or progress bars.")]


def with_quiet(command: Callable[..., None]) -> Callable[..., None]:
    """The command, with one more option. Typer reads the options from the signature."""

    @functools.wraps(command)
    def run(*, quiet: bool, **options: Any) -> None:
        with silenced(quiet):
            command(**options)

    option = inspect.Parameter("quiet", inspect.Parameter.KEYWORD_ONLY, default=False, annotation=Quiet)
    vars(run)["__signature__"] = inspect.Signature([*inspect.signature(command).parameters.values(), option])
    return run


app = typer.Typer(
    help="Turn labelled text into a Hugging Face classifier.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"]},
)
for name in COMMANDS:
    app.command()(with_quiet(getattr(importlib.import_module(f"newsclf.cli.{name}"), name)))


def show_version(is_asked: bool) -> None:
    if is_asked:
        print(f"newsclf {__version__}")
        raise typer.Exit


@app.callback()
def options(
    version: Annotated[bool, typer.Option("--version", callback=show_version, help="Show the version.")] = False,
) -> None:
    """Those that come before any command."""


def _skip_last_collection() -> None:
    """It takes a second once torch is loaded. But triton, in torch's CUDA build, would print what it had leaked."""
    if "triton" not in sys.modules:
        gc.freeze()


def main(errors: TextIO | None = None) -> None:
    """A caller that shows errors itself can have the bare message written to `errors`."""
    gc.set_threshold(100_000)  # at Python's default, going through the objects that imports make takes a tenth of a run
    atexit.register(_skip_last_collection)
    # Idle OpenMP threads spin for milliseconds by default, which makes training ten times slower on a busy machine.
    os.environ.setdefault("GOMP_SPINCOUNT", "10000")
    if cpu_quota():  # torch and BLAS would start a thread for each of the host's cores
        os.environ.setdefault("OMP_NUM_THREADS", str(usable_cores()))
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(encoding="utf-8")  # labels may be in any script, whatever a pipe's locale is
    try:
        app(prog_name="newsclf")
    except (NewsclfError, OSError) as error:
        print(error if errors else f"Error: {error}", file=errors or sys.stderr)
        sys.exit(2)
    except SystemError as error:
        if not is_interrupt(error):
            raise
        sys.exit(128 + signal.SIGINT)
