"""Static vectors from a pretrained encoder: each vocabulary entry goes through it alone, as in Model2Vec."""

import itertools
import unicodedata
from collections import Counter
from functools import cached_property
from typing import Any

import numpy as np
from tokenizers import Tokenizer

from newsclf.console import progress
from newsclf.downloads import download
from newsclf.errors import NewsclfError
from newsclf.vectors.cache import VectorCache
from newsclf.vectors.pretrained import (
    ENGLISH,
    MULTILINGUAL,
    REVISIONS,
    best_device,
    load_model,
    load_tokenizer,
    prefers_bfloat16,
    pretrained_folder,
)

ENGLISH_SHARE = 0.6
UNSPACED_SCRIPTS = ("CJK", "HIRAGANA", "KATAKANA", "THAI", "LAO", "KHMER", "MYANMAR")
CACHED_ENTRIES = 400_000
BATCH = 512


def encoder_for(word_counts: Counter[str], english_name: str = ENGLISH) -> "Encoder":
    """The English encoder if it knows most of the running words, else the multilingual one."""
    folder = download(english_name, ["tokenizer.json"], revision=REVISIONS[english_name])
    known = Tokenizer.from_file(str(folder / "tokenizer.json")).get_vocab()
    words = {word: n for word, n in word_counts.items() if word[0].isalpha() and (len(word) > 2 or not word.isascii())}
    english = sum(count for word, count in words.items() if word.isascii() and word.lower() in known)
    return Encoder(english_name if english >= ENGLISH_SHARE * sum(words.values()) else MULTILINGUAL)


class Encoder:
    def __init__(self, name: str) -> None:
        self.name, self.folder = name, pretrained_folder(name)
        self._by_scripts: dict[frozenset[str], list[str]] = {}
        # Each fit of a run asks for much the same entries, so their directions are kept.
        self._rows: dict[str, int] = {}
        self._directions = np.empty((0, 0), np.float32)

    @cached_property
    def tokenizer(self) -> Any:
        try:
            return load_tokenizer(self.folder)
        except (OSError, ValueError, ImportError, TypeError, AttributeError) as error:  # each class fails its own way
            raise NewsclfError(f"Cannot read the tokenizer of '{self.name}': {' '.join(str(error).split())}") from None

    @cached_property
    def _pieces(self) -> dict[str, int]:
        return self.tokenizer.get_vocab()

    def common_words(self, word_counts: Counter[str]) -> list[str]:
        """The encoder's whole words in the data's main scripts, roughly commonest first."""
        marker = next((mark for mark in "▁Ġ" if f"{mark}the" in self._pieces), "")  # what starts a word, if not `##`
        pieces = self._pieces_like(word_counts)
        return [piece.removeprefix(marker) for piece in pieces if piece.startswith(marker) or len(piece) == 1]

    def unspaced_words(self, word_counts: Counter[str]) -> list[str]:
        """Its words in the data's scripts without spaces, which to our tokenizers are runs of tokens."""
        words = dict.fromkeys(piece.lstrip("▁") for piece in self._pieces_like(word_counts) if not piece.isascii())
        return [word for word in words if len(word) > 1 and _script(word) in UNSPACED_SCRIPTS]

    def _pieces_like(self, word_counts: Counter[str]) -> list[str]:
        """Its pieces that are letters of the data's main scripts, with any marks."""
        scripts: Counter[str] = Counter()
        for word, count in word_counts.most_common(5000):
            scripts[_script(word)] += count * word[0].isalpha()
        main = frozenset(script for script, count in scripts.items() if count >= 0.1 * scripts.total())
        if main not in self._by_scripts:
            words = {piece: piece.lstrip("▁Ġ") for piece in sorted(self._pieces, key=self._pieces.__getitem__)}
            self._by_scripts[main] = [
                piece for piece, word in words.items() if word and _script(word) in main and _is_word(word)
            ]
        return self._by_scripts[main]

    def components(self, entries: list[str], most: int | None = None) -> np.ndarray:
        """The first principal components of each entry's direction. A word ending that the encoder lacks gets zeros."""
        known = np.flatnonzero([not entry.startswith("##") or entry in self._pieces for entry in entries])
        vectors = self._unit_vectors([entries[at] for at in known.tolist()])
        vectors -= np.full(len(vectors), 1 / len(vectors), np.float32) @ vectors  # the mean, by BLAS
        found = vectors @ np.linalg.eigh(vectors.T @ vectors)[1][:, ::-1][:, :most].copy()
        if len(known) == len(entries):
            return found
        components = np.zeros((len(entries), found.shape[1]), np.float32)
        components[known] = found
        return components

    def _unit_vectors(self, entries: list[str]) -> np.ndarray:
        if new := [entry for entry in dict.fromkeys(entries) if entry not in self._rows]:
            vectors = self.vectors(new)
            vectors /= np.sqrt(np.vecdot(vectors, vectors))[:, None].clip(min=1e-6)
            self._directions = np.concatenate([self._directions, vectors]) if self._rows else vectors
            self._rows |= zip(new, itertools.count(len(self._rows)))
        return self._directions[[self._rows[entry] for entry in entries]]

    def vectors(self, entries: list[str]) -> np.ndarray:
        """A vector for each entry. They are cached under hashes of the entries, so the cache holds no text."""
        return VectorCache("vectors", self.folder, CACHED_ENTRIES).vectors(entries, self._encode)

    def _encode(self, entries: list[str]) -> np.ndarray:
        import torch
        from transformers import AutoModel

        device = best_device()
        try:
            model = load_model(AutoModel, self.folder, whole=False).to(device).eval()
        except (OSError, ValueError) as error:
            raise NewsclfError(f"Cannot take vectors from '{self.name}': {str(error).splitlines()[0]}") from None
        rows = self.tokenizer([entry.removeprefix("##") for entry in entries], truncation=True, max_length=32).input_ids
        known = self._pieces
        for row, entry in zip(rows, entries, strict=True):
            if entry.startswith("##") and entry in known:  # the encoder has this very word ending
                row[1:-1] = [known[entry]]
        lengths = np.array([len(row) for row in rows])
        result = np.zeros((len(rows), model.config.hidden_size), np.float16)
        with (
            torch.inference_mode(),
            torch.autocast(device.type, torch.bfloat16, enabled=prefers_bfloat16(device)),
            progress("Deriving word vectors (cached afterwards)", len(rows)) as advance,
        ):
            for length in np.unique(lengths[lengths > 0]):
                alike = np.flatnonzero(lengths == length)
                for batch in np.split(alike, range(BATCH, len(alike), BATCH)):
                    states = model(torch.tensor([rows[row] for row in batch], device=device)).last_hidden_state
                    result[batch] = states.float().mean(1).cpu().numpy()
                    advance(len(batch))
        return result


def _is_word(word: str) -> bool:
    return word.isalpha() or (word[0].isalpha() and all(unicodedata.category(letter)[0] in "LM" for letter in word))


def _script(word: str) -> str:
    return unicodedata.name(word[0], "?").split()[0]
