"""Saving a model folder, and opening one. Nothing in it is trusted: no code is run, and sizes are checked first."""

import json
import os
import shutil
import tempfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import safetensors.numpy
from tokenizers import Tokenizer

from newsclf.errors import NewsclfError
from newsclf.saved.config import FORMAT, LARGEST_NUMBER, ModelConfig
from newsclf.version import __version__

CONFIG, WEIGHTS, METRICS, CARD = "config.json", "model.safetensors", "metrics.json", "README.md"
TOKENIZER, TOKENIZER_CONFIG = "tokenizer.json", "tokenizer_config.json"
NOVELTY = "novelty.safetensors"  # apart from the weights, since transformers warns of arrays that it does not know
DATA_FILES = (CONFIG, WEIGHTS, METRICS, CARD, TOKENIZER, TOKENIZER_CONFIG, NOVELTY)
CODE_FILES = ("configuration.py", "modeling.py", "parts.py", "encoders.py", "sequences.py")
CODE_FOLDER = Path(__file__).parents[1] / "models"
MODEL_FILES = (*DATA_FILES, *CODE_FILES)

Arrays = dict[str, np.ndarray]
MAY_BE_ZERO = ("bias", "token_type", "encoder.layer")  # the layer that a few-row BERT pools with is mostly zeros


def save_folder(
    path: Path,
    config: ModelConfig,
    arrays: Arrays,
    tokenizer: Tokenizer,
    tokenizer_config: dict[str, Any],
    stock_config: dict[str, Any] | None = None,
) -> None:
    """Write a model, less its metrics and card. `stock_config` is a transformer's own config.json."""
    if not all(map(_in_range, arrays.values())):
        raise NewsclfError("Training diverged: the weights grew without bound. Lower the recipe's learning rates.")
    path.mkdir(parents=True, exist_ok=True)
    checksum = _vocabulary_checksum(tokenizer.get_vocab())
    config = replace(config, vocabulary_checksum=checksum, version=__version__)
    write_json(path / CONFIG, (stock_config or {}) | config.to_json())
    arrays = {name: np.ascontiguousarray(array) for name, array in arrays.items()}
    # In the file's own metadata, which transformers drops when it saves new weights.
    metadata = {"format": "pt", "newsclf_checksum": _weights_checksum(arrays, checksum)}
    (path / WEIGHTS).write_bytes(_with_sorted_header(safetensors.numpy.save(arrays, metadata)))
    (path / TOKENIZER).write_text(tokenizer.to_str(), encoding="utf-8")
    write_json(path / TOKENIZER_CONFIG, tokenizer_config)
    for name in CODE_FILES if config.parts else ():
        shutil.copyfile(CODE_FOLDER / name, path / name)


def with_novelty(folder: "Folder", arrays: Arrays) -> "Folder":
    """Add a novelty table to a folder that was just saved. It names the weights that it was measured with."""
    metadata = {"newsclf_checksum": _weights_checksum(arrays, None), "weights": str(folder.weights_checksum)}
    content = _with_sorted_header(safetensors.numpy.save(arrays, metadata))
    (folder.path / NOVELTY).write_bytes(content)
    return replace(folder, files=(*folder.files, (NOVELTY, content)))


def open_folder(model: str | os.PathLike, revision: str | None = None) -> "Folder":
    """A local folder, or a Hub model's data files."""
    name, path = os.fspath(model), Path(model).expanduser()
    if not path.is_dir():
        from newsclf.downloads import download, looks_like_hub_id

        if path.exists() or not looks_like_hub_id(name) or Path(path.parts[0]).is_dir():
            raise NewsclfError(f"There is no model folder '{name}'. `newsclf train` makes one.")
        path = download(name, DATA_FILES, revision=revision)
    files = tuple((file, (path / file).read_bytes()) for file in DATA_FILES if (path / file).is_file())
    return Folder(name, path.absolute(), files)


def holds_model(path: Path) -> bool:
    """Whether a folder was saved by newsclf."""
    try:
        return "format" in json.loads((path / CONFIG).read_bytes())["newsclf"]
    except OSError, ValueError, LookupError, TypeError:
        return False


@dataclass(frozen=True)
class Folder:
    """A folder's files as they were when it was opened, so that what happens on disk later changes nothing."""

    name: str  # as the user gave it
    path: Path
    files: tuple[tuple[str, bytes], ...] = field(repr=False)

    def __reduce__(self) -> tuple[Any, ...]:
        return Folder, (self.name, self.path, self.files)

    def damaged(self, problem: str) -> NewsclfError:
        problem = " ".join(problem.split())
        return NewsclfError(f"The model '{self.name}' is damaged: {problem}. Copy, download or train it again.")

    def has(self, name: str) -> bool:
        return name in dict(self.files)

    def read_json(self, name: str) -> dict[str, Any]:
        try:
            return dict(json.loads(dict(self.files)[name]))
        except KeyError, ValueError, TypeError:
            raise self.damaged(f"{name} is missing or cut short") from None

    @contextmanager
    def on_disk(self) -> Iterator[Path]:
        """A temporary copy, for transformers, which reads only folders."""
        with tempfile.TemporaryDirectory(prefix="newsclf-", ignore_cleanup_errors=True) as copy:
            for name, content in self.files:
                Path(copy, name).write_bytes(content)
            yield Path(copy)

    @cached_property
    def config(self) -> ModelConfig:
        if not self.has(CONFIG) or not isinstance((saved := self.read_json(CONFIG)).get("newsclf"), dict):
            raise NewsclfError(
                f"'{self.name}' is not a model that newsclf saved: it has no {CONFIG} with a `newsclf` entry."
            )
        if (version := saved["newsclf"].get("format")) not in range(1, FORMAT + 1):
            raise NewsclfError(
                f"'{self.name}' is in model format {version}; this newsclf reads up to {FORMAT}. Upgrade newsclf."
            )
        try:
            return ModelConfig.from_json(saved)
        except (LookupError, TypeError, ValueError, AttributeError) as error:
            raise self.damaged(f"{CONFIG} does not describe a model ({error})") from None

    @cached_property
    def tokenizer(self) -> Tokenizer:
        try:
            return Tokenizer.from_buffer(dict(self.files)[TOKENIZER])
        except Exception:  # tokenizers raises nothing narrower
            raise self.damaged(f"{TOKENIZER} is missing or cut short") from None

    def vocabulary(self) -> dict[str, int]:
        """Token to id, once it is sure to be the vocabulary that the model was trained with."""
        vocabulary, parts, saved = self.tokenizer.get_vocab(), self.config.parts, self.config.vocabulary_checksum
        unknown = getattr(self.tokenizer.model, "unk_token", None)
        if (
            (parts and sorted(vocabulary.values()) != list(range(min(parts.vocab_size, len(vocabulary) + 1))))
            or saved not in (None, _vocabulary_checksum(vocabulary))
            or (unknown and unknown not in vocabulary)
        ):
            raise self.damaged(f"{TOKENIZER} does not belong to these weights")
        return vocabulary

    @cached_property
    def arrays(self) -> Arrays:
        if not self.has(WEIGHTS):
            raise self.damaged(f"it has no {WEIGHTS}, and pickled weights are never opened")
        content = dict(self.files)[WEIGHTS]
        try:
            arrays = safetensors.numpy.load(content)
        except safetensors.SafetensorError, TypeError, KeyError:
            raise self.damaged(f"{WEIGHTS} is cut short, or not in float32 or float16") from None
        saved = self.weights_checksum
        if saved and saved != _weights_checksum(arrays, self.config.vocabulary_checksum):
            raise self.damaged(f"{WEIGHTS} has changed, or belongs to another model")
        for name, array in arrays.items() if not saved else ():
            is_trained = array.dtype.kind == "f" and not any(part in name for part in MAY_BE_ZERO)
            if not _in_range(array) or (is_trained and not array.any()):
                raise self.damaged(f"{name} is all zero, or out of range")
        return arrays

    @property
    def weights_checksum(self) -> str | None:
        """None once transformers has saved the weights again."""
        return _header(dict(self.files)[WEIGHTS]).get("__metadata__", {}).get("newsclf_checksum")

    def novelty_arrays(self) -> Arrays | None:
        """None if there is no table, or if the weights have been replaced since it was measured."""
        if (content := dict(self.files).get(NOVELTY)) is None:
            return None
        try:
            arrays, metadata = safetensors.numpy.load(content), _header(content)["__metadata__"]
        except safetensors.SafetensorError, TypeError, KeyError:
            raise self.damaged(f"{NOVELTY} is cut short") from None
        if metadata.get("newsclf_checksum") != _weights_checksum(arrays, None):
            raise self.damaged(f"{NOVELTY} has changed")
        return arrays if metadata.get("weights") == str(self.weights_checksum) else None

    def array(
        self,
        name: str,
        *shape: int | None,
        dtype: type = np.float32,
        below: int | None = None,
        among: Arrays | None = None,
    ) -> np.ndarray:
        """A saved array of this shape, where None allows any size. An array of indices must lie `below` a bound."""
        array = (self.arrays if among is None else among).get(name)
        if array is None:
            raise self.damaged(f"{WEIGHTS if among is None else NOVELTY} lacks {name}")
        if len(shape) != array.ndim or any(want not in (None, array.shape[at]) for at, want in enumerate(shape)):
            raise self.damaged(f"{name} does not have the size that {CONFIG} gives")
        if below is not None and array.size and not 0 <= array.min() <= array.max() < below:
            raise self.damaged(f"{name} holds values out of range")
        return array.astype(dtype)


def write_json(path: Path, content: dict[str, Any]) -> None:
    path.write_text(json.dumps(content, indent=2, ensure_ascii=False) + "\n", encoding="utf-8")


def _in_range(array: np.ndarray) -> bool:
    if array.dtype == np.float16:  # whose largest number is in range, and whose arithmetic is slow
        return bool(np.isfinite(array).all())
    return array.dtype.kind != "f" or bool(np.abs(array).max(initial=0) < LARGEST_NUMBER)


def _vocabulary_checksum(vocabulary: dict[str, int]) -> int:
    return zlib.crc32("\n".join(sorted(vocabulary, key=vocabulary.__getitem__)).encode())


def _weights_checksum(arrays: Arrays, vocabulary_checksum: int | None) -> str:
    checksum = zlib.crc32(str(vocabulary_checksum).encode())
    for name in sorted(arrays):
        checksum = zlib.crc32(arrays[name].data, checksum)
    return str(checksum)


def _header(weights: bytes) -> dict[str, Any]:
    """A safetensors file starts with the size of its JSON header, in eight bytes."""
    return json.loads(weights[8 : 8 + int.from_bytes(weights[:8], "little")])


def _with_sorted_header(weights: bytes) -> bytes:
    """safetensors writes metadata in hash order, and the same recipe should give the same file."""
    size = int.from_bytes(weights[:8], "little")
    header = json.dumps(_header(weights), sort_keys=True, separators=(",", ":")).encode().ljust(size)
    return b"".join((weights[:8], header, memoryview(weights)[8 + size :]))
