"""The Gradio app, for `newsclf demo`, `newsclf label` and for a Space."""

import os
import signal
import tempfile
import threading
import time
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path
from typing import Any

from newsclf.app.models import Models
from newsclf.app.uploads import MAX_UPLOAD_MB
from newsclf.console import note
from newsclf.errors import NewsclfError, require

LOOPBACK = ("127.0.0.1", "localhost")
Sources = str | os.PathLike | Sequence[str | os.PathLike]


@dataclass(frozen=True)
class Demo:
    """An app that is running, until `close` or the end of the program."""

    url: str
    models: list[str]
    _page: Any = field(repr=False)
    _subject: str = field(repr=False)

    def wait(self) -> None:
        """Serve until interrupted, then close."""
        if threading.current_thread() is threading.main_thread():
            signal.signal(signal.SIGTERM, signal.default_int_handler)  # so that `kill` removes the uploads too
        with suppress(KeyboardInterrupt):  # Gradio's own wait would let each open page hold up the exit
            note(f"Serving {self._subject} at {self.url} (Ctrl+C stops it).")
            while self._page.is_running:
                time.sleep(0.2)
        self.close()

    def close(self) -> None:
        self._page.close(verbose=False)


def demo(models: Sources = (), *, host: str = "127.0.0.1", port: int | None = None, in_space: bool = False) -> Demo:
    """Start serving model folders or Hub ids, or else the sample, and return at once.

    A `host` other than loopback lets other machines in. That, or `in_space`, hides `runs/` and the tabs that write.
    """
    require("gradio", "app")
    sources = [models] if isinstance(models, str | os.PathLike) else models
    return _serve(Models(sources, with_runs=host in LOOPBACK and not in_space), host, port)


def label(
    data: Any,
    classes: Sequence[str] | Mapping[str, str | None] | None = None,
    *,
    model: str | os.PathLike | None = None,
    out: str | os.PathLike | None = None,
    port: int | None = None,
    text: str | Sequence[str] | None = None,
    label: str | Sequence[str] | None = None,
    header: bool | None = None,
    multi_label: bool = False,
) -> Demo:
    """Start serving the app on loopback, open at the Label tab, and return at once. The options are `Labeller`'s."""
    require("gradio", "app")
    from newsclf.labelling.labeller import Labeller

    labeller = Labeller(
        data, classes, model=model, out=out, text=text, label=label, header=header, multi_label=multi_label
    )
    note(f"{labeller.labelled:,} of {labeller.texts:,} texts are labelled. Answers go to {labeller.answers_path}.")
    shown = Models([model] if model else [], with_runs=True, folder=labeller.path, preset="fast")
    with suppress(NewsclfError):  # the page says what is wrong with it
        shown[shown.names()[0]]  # opened now, since transformers breaks if two threads import it at once
    labeller.next(wait=False)  # the guesses start while the page is built
    return _serve(shown, LOOPBACK[0], port, labeller)


def _serve(shown: Models, host: str, port: int | None, labeller: Any = None) -> Demo:
    os.environ |= {"GRADIO_TEMP_DIR": str(Path(_uploads().name).resolve()), "GRADIO_ANALYTICS_ENABLED": "False"}
    from newsclf.app.page import LOOK, build_page

    page = build_page(shown, labeller)
    try:
        _, url, _ = page.launch(
            server_name=host,
            server_port=port,
            max_file_size=f"{MAX_UPLOAD_MB}mb",
            share=False,
            ssr_mode=False,
            mcp_server=False,
            enable_monitoring=False,
            run_history=False,
            quiet=True,
            prevent_thread_lock=True,
            **LOOK,
        )
    except OSError:
        raise NewsclfError(
            f"Cannot listen on {host}, port {port or '7860 and up'}. Choose another --port or --host."
        ) from None
    return Demo(url, list(shown.served), page, "the labelling page" if labeller else ", ".join(shown.served))


def launch(models: Sources = (), *, host: str = "127.0.0.1", port: int | None = None, in_space: bool = False) -> None:
    """`demo`, until interrupted."""
    demo(models, host=host, port=port, in_space=in_space).wait()


@cache
def _uploads() -> tempfile.TemporaryDirectory:
    """Gradio serves any file in its folder, which by default all its apps share. This one goes with the process."""
    return tempfile.TemporaryDirectory(prefix="newsclf-app-", ignore_cleanup_errors=True)
