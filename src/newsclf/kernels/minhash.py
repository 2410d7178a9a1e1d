"""MinHash sketches of texts, and the pairs of them that are near copies.

A sketch has the least hash of a text's word triples in each of some bins (one-permutation hashing, Li et al. 2012).
"""

import numpy as np

from newsclf.kernels.hashing import GOLDEN, scatter
from newsclf.kernels.jit import borrowing, helper, inlined

BINS, EMPTY = 32, 0xFFFFFFFF
SEARCHED_BINS = 16  # a near copy shares one of these all but surely
# Near copies share this many bins, this share of the shorter text, and this share of the longer one.
FEWEST_SHARED, SHARE_OF_SHORTER, SHARE_OF_LONGER = 6, 0.8, 0.35
GAP, LETTER, ALONE = range(3)  # what a character is to a word


@inlined
def _role(text: np.ndarray, at: int) -> tuple[int, int]:
    """The role and the size of a lower-case UTF-8 character."""
    lead = text[at]
    if lead < 0x80:
        return LETTER if 97 <= lead <= 122 or 48 <= lead <= 57 else GAP, 1
    size = 2 + (lead >= 0xE0) + (lead >= 0xF0)
    start = np.int64(lead) << 8 | text[at + 1]
    if lead == 0xC2 or 0xE280 <= start <= 0xE281 or start == 0xE380:  # the blocks of spaces and punctuation
        return GAP, size
    unspaced = 0xE0B8 <= start <= 0xE182 or 0xE19E <= start <= 0xE19F or 0xE2 <= lead <= 0xE9 or size == 4
    return ALONE if unspaced else LETTER, size


@borrowing
def sketch_texts(data: np.ndarray, offsets: np.ndarray, sketches: np.ndarray, digests: np.ndarray) -> None:
    """Lower each text's sketch, which starts EMPTY, and write a hash of all its words: 0 if it has none."""
    for row in range(len(digests)):
        text, at = data[offsets[row] : offsets[row + 1]], 0
        digest = word = last = before_last = np.uint64(0)
        while at <= len(text):
            role, size = _role(text, at) if at < len(text) else (GAP, 1)
            for byte in range(size if role != GAP else 0):
                word = (word + np.uint64(text[at + byte])) * GOLDEN
            at += size
            if role != LETTER and word:
                word ^= word >> np.uint64(29)
                digest = ((digest >> np.uint64(31)) ^ digest ^ word) * GOLDEN
                if before_last:
                    triple = scatter((before_last * GOLDEN + last) * GOLDEN + word)
                    sketches[row, triple % BINS] = min(sketches[row, triple % BINS], triple)
                before_last, last, word = last, word, np.uint64(0)
        digests[row] = digest


@helper
def _are_near(one: np.ndarray, other: np.ndarray) -> bool:
    """A bin in which a text has the lower hash shows a triple that the other text lacks."""
    shared = only_one = only_other = 0
    for at in range(BINS):
        shared += (one[at] == other[at]) & (one[at] != EMPTY)
        only_one += one[at] < other[at]
        only_other += other[at] < one[at]
    return (
        shared >= FEWEST_SHARED
        and shared >= SHARE_OF_SHORTER * (shared + min(only_one, only_other))
        and shared >= SHARE_OF_LONGER * (shared + max(only_one, only_other))
    )


@helper
def _root(parents: np.ndarray, row: int) -> int:
    while parents[row] != row:
        parents[row] = parents[parents[row]]
        row = parents[row]
    return row


@borrowing
def join_near_copies(sketches: np.ndarray, table: np.ndarray, parents: np.ndarray) -> None:
    """Union-find on `parents`, which ends with each row's root. `table` is room for (hash, row) pairs.

    Bin by bin, a text is compared only with the last text that had its hash there, so the time is linear.
    """
    for at in range(SEARCHED_BINS):
        table[:] = EMPTY
        for row in range(len(sketches)):
            value = sketches[row, at]
            if value == EMPTY:
                continue
            slot = np.int64(scatter(value)) * len(table) >> 32
            while table[slot, 0] != value and table[slot, 0] != EMPTY:
                slot = slot + 1 if slot + 1 < len(table) else 0
            earlier = np.int64(table[slot, 1])
            if earlier != EMPTY and _are_near(sketches[row], sketches[earlier]):
                parents[_root(parents, row)] = _root(parents, earlier)
            table[slot, 0], table[slot, 1] = value, row
    for row in range(len(parents)):
        parents[row] = _root(parents, row)
