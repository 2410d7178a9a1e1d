"""The Label tab's question card and overview. A card carries its own state, so it outlives a restart of the app."""

import secrets
import threading
import zlib
from collections.abc import Sequence
from dataclasses import replace
from functools import lru_cache
from pathlib import Path
from typing import Any

from newsclf.app.models import RUNS
from newsclf.app.views import held_out_accuracy, render
from newsclf.app.wording import for_page
from newsclf.errors import NewsclfError
from newsclf.labelling.folder import SETTINGS, names_in
from newsclf.labelling.labeller import Item, Labeller

VIEWS = "label.html"


class Desk:
    """The labellers that pages have open, by folder."""

    def __init__(self, first: Labeller | None) -> None:
        self._open: dict[str, Labeller] = {}
        self._lock = threading.Lock()
        self.latest = self.add(first) if first else ""  # what a new page opens on

    def __getitem__(self, folder: str) -> Labeller:
        with self._lock:
            if folder not in self.folders():
                raise NewsclfError("Open a file to label first.")
            if folder not in self._open:
                self._open[folder] = Labeller(out=folder)
            self.latest = folder
            return self._open[folder]

    def add(self, labeller: Labeller) -> str:
        self._open[folder := labeller.path.as_posix()] = labeller
        return folder

    def folders(self) -> list[str]:
        return sorted({*self._open, *(path.parent.as_posix() for path in RUNS.glob(f"*/{SETTINGS}"))})

    def ask(self, folder: str, items: Sequence[Item] = (), title: str = "", problem: str = "") -> str:
        """The card for the first of `items`, which `title` describes, or else for the labeller's own choice."""
        return self._card(folder, title, [(item.row, item.suggestion) for item in items], problem)

    def act(self, request: dict[str, Any]) -> str:
        """Carry out what was pressed on a card, and give the next one."""
        folder, title, queue, action = (request[key] for key in ("folder", "title", "queue", "action"))
        labeller = self[folder]
        try:
            if action in ("answer", "skip"):
                row = queue[0][0]
                if _mark(labeller.items([row])[0]) != request["mark"]:
                    return self.ask(folder, problem="The data has changed, so that answer was not saved.")
                if action == "answer":
                    labeller.answer(row, request["labels"])
                else:
                    labeller.skip(row)
                queue = queue[1:]
            elif action == "undo" and (item := labeller.undo()):
                queue = [(item.row, None), *(queue if title else ())]
            elif action == "leave":
                queue = []
        except NewsclfError as error:
            return self._card(folder, title, queue, for_page(error))
        return self._card(folder, title, queue)

    def _card(self, folder: str, title: str, queue: list[Any], problem: str = "") -> str:
        """`queue` has a row and any suggestion for each text that is waiting."""
        labeller = self[folder]
        if not queue:
            title, queue = "", [(found.row, None) for found in labeller.next(wait=False)]
        item, is_busy = None, labeller.is_busy  # read first, or a guess that lands meanwhile would never be shown
        if queue:
            (item,) = labeller.items([queue[0][0]])
            is_current = {*names_in(queue[0][1])} <= {*item.likeliest}
            item = replace(item, suggestion=queue[0][1]) if queue[0][1] is not None and is_current else item
        state = {"folder": folder, "title": title, "queue": queue, "mark": item and _mark(item)}
        return render(
            "question",
            item,
            labeller,
            suggested=names_in(item.suggestion) if item else [],
            current=names_in(item.label) if item else [],
            state=state | {"turn": secrets.token_hex(4)},
            problem=problem,
            is_busy=is_busy,
            views=VIEWS,
        )

    def overview(self, folder: str) -> str:
        labeller = self[folder]
        models = _scores(labeller, tuple(labeller.models()))
        return render(
            "overview", labeller, labeller.progress(wait=False), for_page(labeller.status), models, views=VIEWS
        )


def _mark(item: Item) -> int:
    return zlib.crc32(item.text.encode())


@lru_cache(maxsize=4)
def _scores(labeller: Labeller, models: tuple[Path, ...]) -> list[tuple[str, str]]:
    """Measured when a model is added."""
    return [(name, held_out_accuracy(found)) for name, found in (labeller.scores() if models else {}).items()]
