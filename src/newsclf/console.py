"""Notes and progress bars, on standard error so that results can be piped."""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager


def note(message: str) -> None:
    """Tell the user something that they would want to know but did not ask for."""
    print(message, file=sys.stderr, flush=True)


@contextmanager
def progress(description: str, total: float | None = None) -> Iterator[Callable[[float], None]]:
    """Show a bar on a terminal while the block runs. Call the yielded function with each amount of work done."""
    from rich.console import Console
    from rich.markup import escape
    from rich.progress import Progress, TimeElapsedColumn

    console = Console(stderr=True)
    columns = (*Progress.get_default_columns(), TimeElapsedColumn())
    hidden = not (console.is_terminal or console.is_jupyter)
    with Progress(*columns, console=console, transient=True, disable=hidden, redirect_stdout=False) as bar:
        task = bar.add_task(escape(description), total=total)
        yield lambda amount: bar.advance(task, amount)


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
