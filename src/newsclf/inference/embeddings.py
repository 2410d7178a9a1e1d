"""The word vectors that a model learnt."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from newsclf.errors import NewsclfError, suggest
from newsclf.inference.classifier import Classifier
from newsclf.vectors.directions import unit

DISTANCES = ("cosine", "euclidean")
TABLES = ("network.embedding.weight", "word_embeddings.weight", "tok_embeddings.weight")  # ours, then encoders'
WORD_STARTS = "▁Ġ"  # how SentencePiece and byte-level vocabularies mark a word's first piece


@dataclass(frozen=True, eq=False)
class WordVectors:
    """`words[i]` has the vector `vectors[i]`. Punctuation, word endings and words that cleaning drops are left out."""

    classifier: Classifier
    words: list[str]
    vectors: np.ndarray
    _ids: np.ndarray  # each word's token id
    _table: np.ndarray  # [token id, dimension]
    _read_as: np.ndarray  # token id -> the id that the model reads in its place, or -1 for none

    def __repr__(self) -> str:
        return f"<WordVectors: {len(self.words):,} words in {self.vectors.shape[1]} dimensions>"

    @classmethod
    def of(cls, classifier: Classifier) -> "WordVectors | None":
        """None for a kind of model that has no word vectors."""
        folder = classifier.folder
        name = next((name for name in folder.arrays if name.endswith(TABLES)), None)
        if name is None:
            return None
        table, tokenizer = folder.array(name, None, None), folder.tokenizer
        read_as = np.arange(len(table))
        if "token_map" in folder.arrays:
            read_as = folder.array("token_map", len(table), dtype=np.int64, below=len(table))
            read_as[read_as == 0] = -1
        tokens = {index: token for token, index in tokenizer.get_vocab().items()}
        if (unknown := tokenizer.token_to_id(getattr(tokenizer.model, "unk_token", None) or "<unk>")) is not None:
            read_as[unknown] = -1
        if sum(token[0] in WORD_STARTS for token in tokens.values()) > len(tokens) / 10:
            tokens = {at: tokenizer.decode([at]).strip() for at, token in tokens.items() if token[0] in WORD_STARTS}
        ids = [at for at in sorted(tokens) if read_as[at] == at and tokens[at][:1].isalnum()]
        return cls(classifier, [tokens[at] for at in ids], table[ids], np.array(ids, int), table, read_as)

    def vector(self, word: str) -> np.ndarray:
        """The vector of a word as the model reads it. For a phrase, or a word read in pieces, their mean."""
        return self._table[self.token_ids(word)].mean(0)

    def token_ids(self, word: str) -> np.ndarray:
        """More than one for a word that has no vector of its own."""
        typed = word.encode(errors="replace").decode()
        ids = self._read_as[self.classifier.folder.tokenizer.encode(typed, add_special_tokens=False).ids]
        if not (ids >= 0).any():
            raise NewsclfError(
                f"The model has no vector for '{typed}': it is outside the vocabulary, or dropped by cleaning. "
                + suggest(typed.lower(), self.words, "Try a word from the training texts.")
            )
        return ids[ids >= 0]

    def nearest(self, word: str, count: int = 10, distance: str = "cosine") -> list[tuple[str, float]]:
        """Other words and their distances, nearest first. Cosine distance is 1 less the cosine, from 0 to 2."""
        if distance.lower() not in DISTANCES:
            raise NewsclfError(f"Unknown distance '{distance}'. {suggest(distance, DISTANCES)}")
        if count < 1:
            raise NewsclfError(f"Asked for {count} nearest words. Ask for 1 or more.")
        vector = self.vector(word)
        if distance.lower() == "cosine":
            distances = (1 - self.directions @ unit(vector)).clip(0, 2)
        else:
            distances = np.linalg.norm(self.vectors - vector, axis=1)
        order = np.argsort(distances, kind="stable")
        others = order[~np.isin(self._ids[order], self.token_ids(word))]
        return [(self.words[at], float(distances[at])) for at in others[:count]]

    @cached_property
    def directions(self) -> np.ndarray:
        """`vectors`, each of length 1."""
        return unit(self.vectors)
