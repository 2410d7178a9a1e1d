"""The run in progress, as the Train and Label tabs show it. Every page shows the same run, and can stop it."""

import threading
import time
from collections.abc import Callable
from typing import Any

import gradio as gr

from newsclf.app.shared import PRIVATE, QUIET, ModelPicker, html
from newsclf.app.training import Training
from newsclf.app.views import held_out_accuracy, render
from newsclf.app.wording import for_page
from newsclf.errors import NewsclfError
from newsclf.saved.folder import holds_model

BUSY = "One run goes at a time. Wait for this one, or stop it."


class TrainingPanel:
    def __init__(self, picker: ModelPicker) -> None:
        self.picker = picker
        self._run: Training | None = None
        self._lock = threading.Lock()
        self._places: list[tuple[gr.HTML, gr.Button, gr.Button]] = []
        self._starts: list[tuple[gr.Button, Callable[..., Training], list[Any]]] = []

    def build(self, elem_id: str) -> None:
        """Show the run here."""
        status, stop = html(elem_id=elem_id), gr.Button("Stop", visible=False)
        self._places.append((status, stop, gr.Button("Try the model", variant="primary", visible=False)))

    def start_on(self, button: gr.Button, start: Callable[..., Training], inputs: list[Any]) -> None:
        self._starts.append((button, start, inputs))

    def connect(self, page: gr.Blocks, tabs: gr.Tabs) -> None:
        """Once every tab is built, since each event updates all the places."""
        self.timer = gr.Timer(1, active=False)
        outputs = [self.timer, self.picker.choice, *(part for place in self._places for part in place)]
        event = {"outputs": outputs, **QUIET}
        page.load(lambda: self._on_load(), **event)
        self.timer.tick(lambda: self._shown(), **event)
        for button, start, inputs in self._starts:
            button.click(lambda *values, start=start: self._start(start, values), inputs, **event)
        for _, stop, attempt in self._places:
            stop.click(lambda: self._stop(), **event)
            attempt.click(lambda: gr.Tabs(selected="Classify"), outputs=tabs, **PRIVATE)

    @property
    def _is_running(self) -> bool:
        return self._run is not None and self._run.state == "running"

    def _on_load(self) -> Any:
        """Whoever left during a run comes back to its outcome. The picker chooses the page's model by itself."""
        if self._run is None or (self._run.state == "trained" and not holds_model(self._run.out)):
            return gr.skip()
        return {part: value for part, value in self._shown().items() if part is not self.picker.choice}

    def _start(self, start: Callable[..., Training], values: tuple[Any, ...]) -> dict[Any, Any]:
        with self._lock:
            if self._is_running:
                gr.Warning(BUSY)
                return self._shown()
            try:
                self._run = start(*values)
            except (NewsclfError, OSError) as error:
                return self._everywhere(render("problem", for_page(error)))
        return self._shown()

    def _stop(self) -> dict[Any, Any]:
        if self._run:
            self._run.stop()
        return self._shown()

    def _shown(self) -> dict[Any, Any]:
        """The timer asks again while the answer is "running", so an answer that comes late is soon put right."""
        if (run := self._run) is None:
            return self._everywhere("")
        state, lines = run.state, [said for line in run.lines.copy() if (said := for_page(line, run.source))]
        if state == "running":
            title = f"Training {run.out}, {time.monotonic() - run.started:.0f} s so far. You can leave this page."
            return self._everywhere(render("training", title, lines, running=True), running=True)
        if state == "stopped":
            return self._everywhere(render("hint", "Stopped."))
        if state == "failed":
            return self._everywhere(render("problem", for_page(run.error, run.source)))
        name = run.out.as_posix()
        metrics = self.picker.models[name].metrics
        title = f"Trained {run.out}: {held_out_accuracy(metrics.get('test') or metrics.get('validation'))}."
        shown = self._everywhere(render("training", title, lines), trained=True)
        return shown | {self.picker.choice: self.picker.offered(name)}

    def _everywhere(self, content: str, *, running: bool = False, trained: bool = False) -> dict[Any, Any]:
        shown: dict[Any, Any] = {self.timer: gr.Timer(active=running)}
        for status, stop, attempt in self._places:
            shown |= {status: content, stop: gr.update(visible=running), attempt: gr.update(visible=trained)}
        return shown
