"""A labelling folder's two files. docs/labelling.md describes them, and every later release must open them."""

import json
import os
from collections.abc import Iterable
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

from newsclf.errors import NewsclfError
from newsclf.outputs import writing_file

ANSWERS, SETTINGS, LOCK = "answers.jsonl", "labelling.json", ".lock"
FORMAT = 1
Label = str | list[str]  # a list where a text may have several labels


class Answer(NamedTuple):
    row: int | None  # only a hint: an answer belongs to its text, wherever in the data that now is
    text: str
    label: Label | None  # None: skipped


@dataclass
class Settings:
    data: str | None = None  # None when the data is an object
    text: list[str] | None = None
    label: str | list[str] | None = None
    header: bool | None = None
    classes: dict[str, str] = field(default_factory=dict)  # name -> description, which may be blank
    renamed: dict[str, str] = field(default_factory=dict)  # a label in the data or the model -> its class now
    multi_label: bool = False
    model: str | None = None
    encoder: str | None = None


def read_settings(folder: Path) -> Settings | None:
    path = folder / SETTINGS
    if not path.is_file():
        return None
    try:
        saved = json.loads(path.read_bytes())
        if saved.pop("format") <= FORMAT:
            return Settings(**saved)
    except (ValueError, LookupError, TypeError, AttributeError) as error:
        raise NewsclfError(
            f"{path} is damaged ({error}). Delete it and name the classes again; answers stay."
        ) from None
    raise NewsclfError(f"{path} is from a later newsclf. Upgrade to open it.")


def write_settings(folder: Path, settings: Settings) -> None:
    _replace(folder / SETTINGS, _encoded({"format": FORMAT} | asdict(settings), indent=2))


def read_answers(folder: Path) -> list[Answer]:
    """Oldest first. A last line that a crash cut short was never confirmed, so it is dropped."""
    path, answers = folder / ANSWERS, []
    lines = path.read_bytes().splitlines(keepends=True) if path.exists() else []
    for number, line in enumerate(lines, 1):
        try:
            answers += [_parsed(json.loads(line))] if line.strip() else []
        except ValueError, LookupError, TypeError:
            if line.endswith(b"\n"):
                raise NewsclfError(
                    f'Line {number:,} of {path} is not like {{"text": "...", "label": "..."}}. Mend it, or remove it.'
                ) from None
    if lines and not lines[-1].endswith(b"\n"):  # or else the next answer would join that line
        write_answers(folder, answers)
    return answers


def append_answer(folder: Path, answer: Answer) -> None:
    with (folder / ANSWERS).open("ab") as file:
        file.write(_encoded(answer._asdict()))
        file.flush()
        os.fsync(file.fileno())


def write_answers(folder: Path, answers: Iterable[Answer]) -> None:
    _replace(folder / ANSWERS, b"".join(_encoded(answer._asdict()) for answer in answers))


def stamp(folder: Path) -> list[tuple[int, int, int]]:
    """Changes whenever one of the files does."""
    found = [(folder / name).stat() for name in (ANSWERS, SETTINGS) if (folder / name).exists()]
    return [(each.st_ino, each.st_size, each.st_mtime_ns) for each in found]


def names_in(label: Label | None) -> list[str]:
    return [label] if isinstance(label, str) else label or []


def _parsed(record: Any) -> Answer:
    text, label, row = record["text"], record["label"], record.get("row")
    if not (isinstance(label, str | list | None) and all(isinstance(each, str) for each in [text, *names_in(label)])):
        raise TypeError
    return Answer(row if isinstance(row, int) else None, text, label)


def _encoded(record: dict[str, Any], indent: int | None = None) -> bytes:
    return f"{json.dumps(record, ensure_ascii=False, indent=indent)}\n".encode()


def _replace(path: Path, content: bytes) -> None:
    with writing_file(path) as file:
        file.write(content)
        file.flush()
        os.fsync(file.fileno())
