"""The character n-grams of words: as pieces for a vocabulary, and as features of its tokens."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from newsclf.kernels.ngrams import NGRAM_BASE
from newsclf.text.word_counts import SHARED, combined_holders

EDGE = " "  # marks where a word starts or ends
LONGEST_PIECE = 5  # characters
SMOOTHING_TRIPLES = 5000
MOST_WORDS = 100_000  # to take pieces from


class CharacterNgrams(NamedTuple):
    """Every n-gram of some strings: `text[starts[i] : ends[i]]`, in string `owners[i]`. Equal ones share a number."""

    text: str
    owners: np.ndarray
    starts: np.ndarray
    ends: np.ndarray
    numbers: np.ndarray


def character_ngrams(strings: Sequence[str], shortest: int, longest: int) -> CharacterNgrams:
    text = "".join(strings)
    codes = np.frombuffer(text.encode("utf-32-le"), np.uint32).astype(np.int64)
    owners = np.arange(len(strings)).repeat([*map(len, strings)])
    starts, keys, found = np.arange(len(codes)), codes, []
    for size in range(1, longest + 1):
        if size >= shortest:
            found.append((starts, starts + size, keys))
        goes_on = np.append(owners, -1)[starts + size] == owners[starts]
        starts = starts[goes_on]
        keys = keys[goes_on] * NGRAM_BASE + codes[starts + size]
    starts, ends, keys = map(np.concatenate, zip(*found, strict=True))
    return CharacterNgrams(text, owners[starts], starts, ends, np.unique(keys, return_inverse=True)[1])


def common_pieces(holders: dict[str, int], room: int) -> list[str]:
    """Pieces in WordPiece's spelling: characters, then the n-grams that most words have. Two texts hold each one."""
    words = list(holders)[:MOST_WORDS]
    found = character_ngrams([EDGE + word for word in words], 1, LONGEST_PIECE + 1)
    holder = combined_holders(found.numbers, np.array([holders[word] for word in words])[found.owners])
    counts, example = np.bincount(found.numbers), np.empty(len(holder), np.int64)
    example[found.numbers] = np.arange(len(found.numbers))
    # A character or the start of a word is of use even if only one word has it: for typos, and for other endings.
    stands_alone = (found.ends - found.starts == 1) | (np.diff(found.owners, prepend=-1) != 0)
    kept = np.flatnonzero((holder == SHARED) & ((counts > 1) | stands_alone[example]))
    kept = example[kept[np.argsort(-counts[kept], kind="stable")]]
    ngrams = [found.text[start:end] for start, end in zip(found.starts[kept], found.ends[kept], strict=True)]
    inner = {*"".join(word[1:] for word in words)}  # the others stand alone, as punctuation does
    characters = [ngram for ngram in ngrams if len(ngram) == 1 and ngram != EDGE]
    pieces = [*characters, *(f"##{character}" for character in characters if character in inner)]
    longer = (
        ngram[1:] if ngram[0] == EDGE else f"##{ngram}"
        for ngram in ngrams
        if 1 < len(ngram.lstrip(EDGE)) <= LONGEST_PIECE
    )
    return list(dict.fromkeys([*pieces, *longer]))[:room]


def in_language_order(candidates: list[str], known: list[str]) -> list[str]:
    """A multilingual encoder's words, commonest first, with those that are spelt like the `known` ones moved up.

    A word's log rank, which gives its frequency by Zipf's law, is set against the log odds of its character triples.
    """
    found = character_ngrams([EDGE + word + EDGE for word in (*candidates, *known)], 3, 3)
    is_known = found.owners >= len(candidates)
    usual = np.bincount(found.numbers) / len(found.numbers)
    own = np.bincount(found.numbers[is_known], minlength=len(usual))
    ratios = np.log((own / usual + SMOOTHING_TRIPLES) / (own.sum() + SMOOTHING_TRIPLES))
    likelihood = np.bincount(found.owners, ratios[found.numbers])[: len(candidates)] / 3  # a letter is in three triples
    order = np.argsort(np.log1p(np.arange(len(candidates))) - likelihood, kind="stable")
    return [candidates[at] for at in order]
