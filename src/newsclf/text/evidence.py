"""How far each token can move a prediction from the class priors. A text moves as far as its best token allows."""

from collections.abc import Container, Sequence

import numpy as np

SCRAP_EVIDENCE = 0.25


def token_evidence(tokens: Sequence[str], special: Container[str], has_scraps: bool = True) -> np.ndarray:
    """0 for special tokens, little for the one- and two-letter scraps that gibberish falls into, and otherwise 1."""

    def evidence(token: str) -> float:
        if token in special:
            return 0
        piece = token.lstrip("▁Ġ")  # how other tokenizers mark a word's start
        is_scrap = has_scraps and piece.isascii() and len(piece) <= (4 if piece.startswith("##") else 1)
        return SCRAP_EVIDENCE if is_scrap else 1

    return np.array([evidence(token) for token in tokens], np.float32)
