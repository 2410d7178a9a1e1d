"""Notes and progress bars. They follow the `newsclf` logger, and go to standard error so that results can be piped."""

import logging
import sys
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, nullcontext
from importlib.util import find_spec


class _StandardError(logging.Handler):
    """Prints a note, unless the program's own logging is about to print it too."""

    def emit(self, record: logging.LogRecord) -> None:
        streams = [getattr(handler, "stream", None) for handler in logging.root.handlers]
        if sys.stderr not in streams and sys.stdout not in streams:
            print(self.format(record), file=sys.stderr, flush=True)


logger = logging.getLogger("newsclf")
logger.addHandler(_StandardError())
logger.setLevel(logger.level or logging.INFO)


def note(message: str) -> None:
    """Tell the user something that they would want to know but did not ask for."""
    logger.info(message)


@contextmanager
def silenced(when: bool = True) -> Iterator[None]:
    """Hold back notes and progress bars while the block runs."""
    level = logger.level
    logger.setLevel(max(level, logging.WARNING) if when else level)
    try:
        yield
    finally:
        logger.setLevel(level)


def shows_bars() -> bool:
    """Bars are for a terminal, or a notebook with the widgets that rich draws them in, while notes are shown."""
    from rich.console import Console

    console = Console(stderr=True)
    can_draw = find_spec("ipywidgets") is not None if console.is_jupyter else console.is_terminal
    return can_draw and logger.isEnabledFor(logging.INFO)


@contextmanager
def progress(description: str, total: float | None = None) -> Iterator[Callable[[float], None]]:
    """Show a bar while the block runs. Call the yielded function with each amount of work done."""
    from rich.console import Console
    from rich.markup import escape
    from rich.progress import Progress, TimeElapsedColumn

    columns, console = (*Progress.get_default_columns(), TimeElapsedColumn()), Console(stderr=True)
    with Progress(*columns, console=console, transient=True, disable=not shows_bars(), redirect_stdout=False) as bar:
        task = bar.add_task(escape(description), total=total)
        yield lambda amount: bar.advance(task, amount)


@contextmanager
def dataset_bars() -> Iterator[None]:
    """Let `datasets`, and the Hub's client under it, draw their bars only where ours would show."""
    import datasets
    from huggingface_hub.utils import disable_progress_bars

    with nullcontext() if shows_bars() else disable_progress_bars(), ExitStack() as stack:
        if not (shows_bars() or datasets.are_progress_bars_disabled()):
            datasets.disable_progress_bars()
            stack.callback(datasets.enable_progress_bars)
        yield


@contextmanager
def quiet_libraries() -> Iterator[None]:
    """Hold back the bars and advice that transformers prints as it loads and saves."""
    from transformers.utils import logging

    verbosity = logging.get_verbosity()
    logging.set_verbosity_error()
    hook = logging.set_tqdm_hook(lambda factory, args, options: factory(*args, **options | {"disable": True}))
    try:
        yield
    finally:
        logging.set_tqdm_hook(hook)
        logging.set_verbosity(verbosity)
