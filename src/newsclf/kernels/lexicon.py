"""A vocabulary, spelt in symbols: keys for finding a short word whole, and a trie for WordPiece's longest match."""

import numpy as np

from newsclf.kernels.jit import borrowing, helper, inlined
from newsclf.kernels.simd import folded_product, load_eight

UNKNOWN_ID = 1
LONGEST_WORD = 100  # characters
KEYED = 16  # a key reads this many symbols, whatever the word's length
KEY_MASKS = (np.tri(KEYED + 1, KEYED, -1, np.uint16) * np.uint16(0xFFFF)).view(np.uint64)  # by length
SALTS = np.array([0xA0761D6478BD642F, 0xE7037ED1A0B428DB, 0x8EBC6AF09C88C6E3, 0xD89965CC75374CC3], np.uint64)
ID_MASK = (1 << 22) - 1  # a row of the word table is a word's key, with its id in place of these bits

# The trie is a double array (Aoe 1989). A node's child for a symbol is in row BASE + symbol, if that row's SYMBOL
# agrees. PIECE is the longest entry on the way to the node: its id times 256, plus its length.
BASE, SYMBOL, PIECE = range(3)
WORD_ROOT, CONTINUATION_ROOT = range(2)
SYMBOLS = 1 << 16


@inlined
def word_key(symbols: np.ndarray, start: int, length: int) -> int:
    """A word longer than KEYED gets the key of the empty word."""
    row = np.uint64(length * (length <= KEYED))
    first = load_eight(symbols, start) & KEY_MASKS[row, 0] ^ SALTS[0]
    second = load_eight(symbols, start + 4) & KEY_MASKS[row, 1] ^ SALTS[1]
    third = load_eight(symbols, start + 8) & KEY_MASKS[row, 2] ^ SALTS[2]
    fourth = load_eight(symbols, start + 12) & KEY_MASKS[row, 3] ^ SALTS[3]
    return np.int64(folded_product(first, second) + folded_product(third, fourth))


@borrowing
def fill_word_table(
    table: np.ndarray, padded: np.ndarray, offsets: np.ndarray, ids: np.ndarray, order: np.ndarray
) -> None:
    """The low bits of a word's key give its row. If that is taken, it may have the other row of the pair."""
    for word in order:
        length = offsets[word + 1] - offsets[word]
        key = word_key(padded, offsets[word], length)
        row = key & len(table) - 1
        row ^= table[row] != 0
        if length <= KEYED and not table[row]:
            table[row] = key & ~ID_MASK | ids[word]


def build_trie(symbols: np.ndarray, offsets: np.ndarray, ids: np.ndarray, words: int) -> np.ndarray:
    """The first `words` entries start a word and the others continue one. Each group is sorted."""
    room = 2 * SYMBOLS + len(symbols)
    while True:
        trie, stack = np.zeros((room, 3), np.int32), np.zeros((len(symbols) + 2, 4), np.int32)
        stack[:2] = (WORD_ROOT, 0, 0, words), (CONTINUATION_ROOT, 0, words, len(ids))
        if size := _fill_trie(symbols, offsets, ids, trie, np.zeros(room, bool), stack):
            return trie[:size]
        room *= 2


@borrowing
def _fill_trie(
    symbols: np.ndarray, offsets: np.ndarray, ids: np.ndarray, trie: np.ndarray, used: np.ndarray, stack: np.ndarray
) -> int:
    """Returns how many rows it took, or 0 if there are too few. It goes depth first, so a word's rows lie together.

    Each node on the stack has a row, a depth, and the range of entries that pass through it.
    """
    rows, depths, firsts, ends = stack[:, 0], stack[:, 1], stack[:, 2], stack[:, 3]
    nodes, free = 2, SYMBOLS
    while nodes:
        eldest = nodes = nodes - 1
        row, depth, lowest = rows[nodes], depths[nodes], SYMBOLS
        for entry in range(firsts[nodes], ends[nodes]):
            if offsets[entry] + depth == offsets[entry + 1]:
                trie[row, PIECE] = ids[entry] << 8 | depth
                continue
            symbol = symbols[offsets[entry] + depth] & SYMBOLS - 1
            if nodes == eldest or rows[nodes - 1] != symbol:  # a child's row is its symbol until the base is known
                rows[nodes], depths[nodes], firsts[nodes] = symbol, depth + 1, entry
                nodes, lowest = nodes + 1, min(lowest, symbol)
            ends[nodes - 1] = entry + 1
        child = eldest
        while child < nodes:
            if free + SYMBOLS > len(trie):
                return 0
            clashes = used[free - lowest] or trie[free - lowest + rows[child], SYMBOL] != 0
            free, child = (free + 1, eldest) if clashes else (free, child + 1)
        for child in range(eldest, nodes):
            trie[row, BASE] = base = free - lowest
            trie[base + rows[child], SYMBOL], trie[base + rows[child], PIECE] = rows[child], trie[row, PIECE]
            rows[child], used[base] = base + rows[child], True
    return free + SYMBOLS


@helper
def add_word(word: np.ndarray, trie: np.ndarray, ids: np.ndarray, count: int) -> int:
    """Append a word's pieces, longest first, or the unknown token if some part has no piece. Returns the new count."""
    first, start, end = count, np.uint64(0), np.uint64(len(word))
    base = trie[WORD_ROOT, BASE]
    while start < end:
        piece = 0
        for at in range(start, end):
            symbol = np.uint64(np.uint16(word[at]))
            row = np.uint64(np.uint32(base)) + symbol
            if trie[row, SYMBOL] != np.int32(symbol):
                break
            base, piece = trie[row, BASE], trie[row, PIECE]
        if not piece or end > LONGEST_WORD:
            ids[first] = UNKNOWN_ID
            return first + 1
        ids[np.uint64(count)] = piece >> 8
        count, start, base = count + 1, start + np.uint64(piece & 0xFF), trie[CONTINUATION_ROOT, BASE]
    return count
