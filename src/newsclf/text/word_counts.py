"""The words of the training texts: how often each occurs, and whether more than one text holds it."""

import math
from collections import Counter, defaultdict
from itertools import accumulate, pairwise, starmap
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from newsclf.cores import on_all_cores
from newsclf.kernels.lexicon import LONGEST_WORD
from newsclf.kernels.spans import find_stretches
from newsclf.recipe.sections import TokenizerSpec
from newsclf.text.cleaning import split_words, untrained_tokenizer
from newsclf.text.ragged import Ragged
from newsclf.text.scanner import byte_kinds

SAMPLE_BYTES = 100_000_000  # more text than this hardly changes a vocabulary
BLOCK_BYTES = 1_000_000
SHARED = -1
FEW_WORDS, UNSEEN_SHARE = 300_000, 0.03
MOST_SPELLED_WORDS = 2_000_000  # spelling makes a fit about ten times as large


class WordCounts(NamedTuple):
    counts: Counter[str]
    holders: dict[str, int]  # the group of the only text that holds a word, or SHARED

    @property
    def need_spelling(self) -> bool:
        """Whether the data is small, or new text will have many words that it lacks (a Good-Turing estimate)."""
        unshared = sum(count for word, count in self.counts.items() if self.holders[word] != SHARED)
        total = self.counts.total()
        return total < FEW_WORDS or (total < MOST_SPELLED_WORDS and unshared > UNSEEN_SHARE * total)


def count_words(texts: Ragged, groups: np.ndarray, spec: TokenizerSpec) -> WordCounts:
    """Count stretches as they are typed first, so that the slow cleaning meets only the distinct unusual ones."""
    tokenizer = untrained_tokenizer(spec.model_copy(update={"kind": "word"}) if spec.kind == "char" else spec)
    kinds = byte_kinds(tokenizer)

    def count_stretches(rows: slice) -> tuple[pa.Array, np.ndarray, np.ndarray]:
        block = Ragged(texts.values, texts.offsets[rows.start : rows.stop + 1])
        spans = find_stretches(block.values, block.offsets, kinds)
        buffers = [None, pa.py_buffer(spans), pa.py_buffer(block.values)]
        with_gaps = pa.Array.from_buffers(pa.large_string(), max(0, spans.size - 1), buffers)
        holders = groups[rows].repeat(np.diff(spans[:, 0].searchsorted(block.offsets)))
        return _merged(with_gaps.take(np.arange(0, spans.size, 2)), np.ones(len(spans)), holders)

    stretches, counts, holders = zip(*on_all_cores(count_stretches, _sample(texts)), strict=True)
    distinct, totals, holder = _merged(pa.concat_arrays(stretches), np.concatenate(counts), np.concatenate(holders))
    found, cleaning = WordCounts(Counter(), {}), kinds.tobytes()

    def add(word: str, count: int, group: int) -> None:
        if len(word) <= LONGEST_WORD:
            found.counts[word] = found.counts.get(word, 0) + count
            found.holders[word] = group if found.holders.get(word, group) == group else SHARED

    unusual = defaultdict(list)  # those with the same count and holder are cleaned in one call
    for stretch, count, group in zip(distinct.to_pylist(), totals.astype(int).tolist(), holder.tolist(), strict=True):
        if stretch.isascii() and (word := stretch.encode().translate(cleaning)).isalnum():
            add(word.decode(), count, group)
        else:
            unusual[count, group].append(stretch)
    for (count, group), alike in unusual.items():
        for start in range(0, len(alike), 200):
            for part in split_words(" ".join(alike[start : start + 200]), tokenizer):
                add(part, count, group)
    return found


def combined_holders(codes: np.ndarray, holders: np.ndarray) -> np.ndarray:
    """For each code, the holder that all its entries have, or else SHARED."""
    combined = np.empty(codes.max(initial=-1) + 1, holders.dtype)
    combined[codes] = holders
    combined[codes[combined[codes] != holders]] = SHARED
    return combined


def _merged(strings: pa.Array, counts: np.ndarray, holders: np.ndarray) -> tuple[pa.Array, np.ndarray, np.ndarray]:
    """The distinct strings, with their counts summed and their holders combined."""
    encoded = strings.dictionary_encode()
    codes, size = encoded.indices.to_numpy(), len(encoded.dictionary)
    return encoded.dictionary, np.bincount(codes, counts, size), combined_holders(codes, holders)


def _sample(texts: Ragged) -> list[slice]:
    """Blocks of rows, evenly spread when there are too many to read all."""
    stride = math.ceil((texts.offsets[-1] - texts.offsets[0] + 1) / SAMPLE_BYTES)
    bounds = accumulate(map(len, texts.blocks(BLOCK_BYTES // stride)), initial=0)
    return list(starmap(slice, pairwise(bounds)))[::stride]
