"""Opening a saved model folder. Nothing in it is trusted: no code is run, and sizes are checked before use."""

import json
import os
import tempfile
import weakref
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
from safetensors import SafetensorError
from safetensors.numpy import load_file
from tokenizers import Tokenizer

from newsclf.errors import NewsclfError

FORMAT = 1
CONFIG, WEIGHTS, METRICS, CARD = "config.json", "model.safetensors", "metrics.json", "README.md"
DATA_FILES = (CONFIG, WEIGHTS, METRICS, CARD, "tokenizer.json", "tokenizer_config.json")
CODE_FILES = ("configuration.py", "modeling.py", "parts.py", "encoders.py", "sequences.py")
CODE_FOLDER = Path(__file__).parents[1] / "models"
MODEL_FILES = (*DATA_FILES, *CODE_FILES)


def holds_model(path: Path) -> bool:
    """Whether a folder was saved by newsclf."""
    try:
        return "format" in json.loads((path / CONFIG).read_bytes())["newsclf"]
    except (OSError, ValueError, LookupError, TypeError):
        return False


@dataclass(frozen=True)
class Folder:
    path: Path
    name: str  # as the user gave it

    def damaged(self, problem: str) -> NewsclfError:
        problem = " ".join(problem.split())
        return NewsclfError(f"The model '{self.name}' is damaged: {problem}. Copy, download or train it again.")

    def read_json(self, name: str) -> dict[str, Any]:
        try:
            return dict(json.loads((self.path / name).read_bytes()))
        except (OSError, ValueError, TypeError):
            raise self.damaged(f"{name} is missing or cut short") from None

    @cached_property
    def config(self) -> dict[str, Any]:
        return self.read_json(CONFIG)

    @cached_property
    def tokenizer(self) -> Tokenizer:
        try:
            return Tokenizer.from_file(str(self.path / "tokenizer.json"))
        except Exception:  # tokenizers raises nothing narrower
            raise self.damaged("tokenizer.json is missing or cut short") from None

    @cached_property
    def _arrays(self) -> dict[str, np.ndarray]:
        try:
            return load_file(self.path / WEIGHTS)
        except (OSError, SafetensorError, TypeError):
            raise self.damaged(f"{WEIGHTS} is cut short") from None

    def contents(self) -> tuple[tuple[str, bytes], ...]:
        return tuple((name, (self.path / name).read_bytes()) for name in DATA_FILES if (self.path / name).is_file())

    def array(self, name: str, *shape: int | None, dtype: type = np.float32, below: int | None = None) -> np.ndarray:
        """A saved array of this shape, where None allows any size. An array of indices must lie `below` a bound."""
        array = self._arrays.get(name)
        if array is None:
            raise self.damaged(f"{WEIGHTS} lacks {name}")
        if len(shape) != array.ndim or any(
            want not in (None, got) for want, got in zip(shape, array.shape, strict=True)
        ):
            raise self.damaged(f"{name} does not have the size that {CONFIG} gives")
        in_range = below is None or not array.size or 0 <= array.min() <= array.max() < below
        array = array.astype(dtype)
        if not in_range or not np.isfinite(array).all():
            raise self.damaged(f"{name} holds values out of range")
        return array


def unpack_folder(name: str, contents: tuple[tuple[str, bytes], ...]) -> Folder:
    """A folder's `contents()` in a temporary folder, which lasts as long as the result."""
    scratch = tempfile.TemporaryDirectory(prefix="newsclf-")
    folder = Folder(Path(scratch.name), name)
    weakref.finalize(folder, scratch.cleanup)
    for file, content in contents:
        (folder.path / file).write_bytes(content)
    return folder


def open_folder(model: str | os.PathLike, revision: str | None = None) -> Folder:
    """A local folder, or a Hub model's data files."""
    name, path = os.fspath(model), Path(model).expanduser()
    if not path.is_dir():
        from newsclf.downloads import download, looks_like_hub_id

        if path.exists() or not looks_like_hub_id(name) or Path(path.parts[0]).is_dir():
            raise NewsclfError(f"There is no model folder '{name}'. `newsclf train` makes one.")
        path = download(name, DATA_FILES, revision=revision)
    folder = Folder(path, name)
    if not (path / CONFIG).is_file() or not isinstance(folder.config.get("newsclf"), dict):
        raise NewsclfError(f"'{name}' is not a model that newsclf saved: it has no {CONFIG} with a `newsclf` entry.")
    if (version := folder.config["newsclf"].get("format")) != FORMAT:
        raise NewsclfError(f"'{name}' is in model format {version}; this newsclf reads {FORMAT}. Upgrade newsclf.")
    if not (path / WEIGHTS).is_file():
        raise folder.damaged(f"it has no {WEIGHTS}, and pickled weights are never opened")
    return folder


def write_json(path: Path, content: dict[str, Any]) -> None:
    path.write_text(json.dumps(content, indent=2, ensure_ascii=False) + "\n", encoding="utf-8")
