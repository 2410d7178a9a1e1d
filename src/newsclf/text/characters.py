"""What a tokenizer does to each character, found by trying it, for `kernels.spans`."""

import unicodedata

import numpy as np
from tokenizers import Tokenizer

from newsclf.kernels import spans

CODE_POINTS = 0x20000  # the first two planes; `tokenizers` is left the rare characters beyond
MARKUP = "<&;"


def unlearnt_characters() -> np.ndarray:
    characters = np.zeros(CODE_POINTS, np.int64)
    characters[[*map(ord, MARKUP)]] = spans.HARD
    return characters


def describe_character(tokenizer: Tokenizer, character: str) -> int:
    """Its entry in the kernel's table."""
    cleaned = tokenizer.normalizer.normalize_str(character)
    if len(cleaned) > spans.MOST_CLEANED or _may_combine(unicodedata.normalize("NFKD", character)[0]):
        return spans.HARD
    entry = spans.KNOWN
    for place, part in enumerate(cleaned):
        words = " ".join(word for word, _ in tokenizer.pre_tokenizer.pre_tokenize_str(f"a{part}{part}a"))
        roles = {"a a": spans.DROPPED, f"a{part}{part}a": spans.LETTER, f"a {part} {part} a": spans.ALONE}
        role = ({f"a {part}{part} a": spans.IN_RUN} | roles).get(words)
        if role is None or _may_combine(part) or ord(part) >= CODE_POINTS:
            return spans.HARD
        entry |= (ord(part) << 2 | role) << spans.CLEANED_BITS * place
    return entry


def _may_combine(character: str) -> bool:
    """Marks and Korean jamo join the character before them, and so might one that this Python does not know yet."""
    return unicodedata.category(character) in ("Mn", "Mc", "Me", "Cn") or "\u1160" <= character <= "\u11ff"
