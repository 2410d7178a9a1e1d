"""Counting the n-grams of training texts."""

import numpy as np

from newsclf.kernels.hashing import ABSENT, scatter, slot_of, table_size
from newsclf.kernels.jit import borrowing, helper
from newsclf.kernels.lexicon import UNKNOWN_ID
from newsclf.kernels.ngrams import NGRAM_BASE
from newsclf.kernels.simd import prefetch


@helper
def _count_text(ids: np.ndarray, shortest: int, longest: int, group: int, table: np.ndarray, keys: np.ndarray) -> int:
    """Count one text's n-grams of known tokens, and return how many were new to the table."""
    found = new = 0
    for start in range(len(ids)):
        key = 0
        for position in range(start, min(start + longest, len(ids))):
            if ids[position] <= UNKNOWN_ID:
                break
            keys[found] = key = key * NGRAM_BASE + ids[position]
            prefetch(table, (scatter(key) & np.uint64(len(table) - 1)) * np.uint64(4))
            found += position - start + 1 >= shortest
    for key in keys[:found]:
        slot = slot_of(table, key)
        new += table[slot, 1] == ABSENT
        table[slot, 2] = max(table[slot, 2], 0) + (table[slot, 3] != group)
        table[slot, 0], table[slot, 1], table[slot, 3] = key, max(table[slot, 1], 0) + 1, group
    return new


@borrowing
def _count_while_room(
    ids: np.ndarray,
    offsets: np.ndarray,
    groups: np.ndarray,
    sizes: tuple[int, int],
    table: np.ndarray,
    keys: np.ndarray,
    done: tuple[int, int],
) -> tuple[int, int]:
    text, entries = done
    while text < len(offsets) - 1 and 3 * (entries + len(keys)) <= 2 * len(table):
        entries += _count_text(ids[offsets[text] : offsets[text + 1]], sizes[0], sizes[1], groups[text], table, keys)
        text += 1
    return text, entries


@borrowing
def _move_rows(old: np.ndarray, table: np.ndarray) -> None:
    for row in range(len(old)):
        if old[row, 1] != ABSENT:
            slot = slot_of(table, old[row, 0])
            for column in range(4):
                table[slot, column] = old[row, column]


def count_ngrams(ids: np.ndarray, offsets: np.ndarray, groups: np.ndarray, shortest: int, longest: int) -> np.ndarray:
    """A row for each distinct n-gram: its key, its count, and the number of texts that hold it.

    A text does not count after another of its group, so an n-gram that only one group holds has one text.
    """
    keys = np.empty(int(np.diff(offsets).max(initial=0)) * (longest - shortest + 1) + 1, np.int64)
    table, done = np.zeros((0, 4), np.int64), (0, 0)  # its last column is the last group that held the n-gram
    expected = min(int(offsets[-1] - offsets[0]) // 4 if longest > 1 else 0, 1 << 20)
    while done[0] < len(offsets) - 1:
        size = max(2 * len(table), table_size(max(expected, len(keys))))
        old, table = table, np.full((size, 4), ABSENT, np.int64)
        _move_rows(old, table)
        done = _count_while_room(ids, offsets, groups.astype(np.int64), (shortest, longest), table, keys, done)
    return table.compress(table[:, 1] != ABSENT, 0)[:, :3]
