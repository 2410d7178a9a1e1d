"""What an encoder has made of texts, kept on disk under hashes of the texts, for its owner alone to read."""

import hashlib
import tempfile
from collections.abc import Callable, Sequence
from contextlib import suppress
from pathlib import Path

import numpy as np
from huggingface_hub import cached_assets_path
from safetensors import SafetensorError
from safetensors.numpy import load_file, save_file

Entries = dict[str, np.ndarray]  # "keys" and "vectors", oldest first


class VectorCache:
    """The latest `most` vectors of one `kind`. A change to the encoder's files, or to `setting`, starts a new cache."""

    def __init__(self, kind: str, encoder_folder: Path, most: int, setting: str = "") -> None:
        stamp = [(path.resolve(), path.stat().st_mtime_ns) for path in sorted(encoder_folder.glob("*.*"))]
        self.path = cached_assets_path("newsclf", kind) / f"{text_hash(f'{stamp}{setting}'):016x}.safetensors"
        self.most = most

    def vectors(self, texts: Sequence[str], encode: Callable[[list[str]], np.ndarray]) -> np.ndarray:
        """[text, size]. `encode` gets only the texts that are new, each once."""
        wanted, stored = np.array([text_hash(text) for text in texts], np.uint64), self._read()
        first = np.sort(np.unique(wanted, return_index=True)[1])
        if len(new := first[~np.isin(wanted[first], stored["keys"])]):
            fresh: Entries = {"keys": wanted[new], "vectors": encode([texts[row] for row in new]).astype(np.float16)}
            self._write(_joined(self._read(), fresh))  # read again, since another process may have added to it
            stored = _joined(stored, fresh)
        order = stored["keys"].argsort()
        return stored["vectors"][order[np.searchsorted(stored["keys"][order], wanted)]].astype(np.float32)

    def _read(self) -> Entries:
        with suppress(OSError, SafetensorError):
            return load_file(self.path)
        return {"keys": np.empty(0, np.uint64), "vectors": np.empty((0, 0), np.float16)}

    def _write(self, entries: Entries) -> None:
        with suppress(OSError, SafetensorError), tempfile.TemporaryDirectory(dir=self.path.parent) as scratch:
            save_file({name: rows[-self.most :] for name, rows in entries.items()}, draft := Path(scratch, "new"))
            draft.chmod(0o600)  # an embedding gives much of its text away
            draft.replace(self.path)


def text_hash(text: str) -> int:
    return int.from_bytes(hashlib.blake2b(text.encode(errors="replace"), digest_size=8).digest())


def _joined(stored: Entries, fresh: Entries) -> Entries:
    return (
        {name: np.concatenate([stored[name], rows]) for name, rows in fresh.items()} if len(stored["keys"]) else fresh
    )
