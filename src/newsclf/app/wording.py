"""The library's notes and errors, which are written for the command line, as the page shows them."""

import logging
import re
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from newsclf.console import logger

# Advice that the page has a control for. A name in quotes is the user's, so each flag here follows a space.
REWORDED = {
    r"(?s)\nTo go on without the Hub.*": " The fast preset needs no download.",
    r"give data\.header=[^.]*": "say so under “First row”",
    r" \(data\.\w+ in a recipe\)[^.]*": "",
    r" (with )?--text\b": " in “Text columns”",
    r" (with )?--label\b": " in “Label column”",
    r" with --class\b": " in “Classes”",
    r" --preset (\w+)": r" the \1 preset",
}
SETTING = re.compile(r"[ (](--[a-z]|(data|embeddings|model|training)\.\w+=)")


def for_page(message: object, upload: str | None = None) -> str:
    """The file is named as the visitor knows it, and a sentence about a setting that the page lacks is left out."""
    text = str(message).replace(upload, Path(upload).name) if upload else str(message)
    for pattern, wording in REWORDED.items():
        text = re.sub(pattern, wording, text)
    sentences = re.split(r"(?<=\.)(?= [A-Z(])", text)
    return "".join(each for each in sentences if not SETTING.search(each)) or text


@contextmanager
def collected_notes(upload: str | None = None) -> Iterator[list[str]]:
    """What the command would print, such as which sheets it read. Other threads serve other visitors."""
    notes, thread = list[str](), threading.get_ident()

    def keep(record: logging.LogRecord) -> bool:
        if record.thread == thread and (said := for_page(record.getMessage(), upload)) not in notes:
            notes.append(said)
        return True

    logger.addFilter(keep)
    try:
        yield notes
    finally:
        logger.removeFilter(keep)
