"""WordPiece over UTF-8 bytes. Plain ASCII is tokenised here; anything unusual is cut out for `tokenizers`.

A cut is made only where no cleaning rule can reach across: at white space, after `;`, and around `<...>`.
"""

import numpy as np

from newsclf.kernels.hashing import ABSENT, find
from newsclf.kernels.jit import inlined, kernel

# What a byte is. A byte of a word is given as its normalised (lower-case) value, which is above all of these.
SPACE, PUNCTUATION, OPENER, ENTITY_END, UNUSUAL = range(5)
UNKNOWN_ID = 1
PLACEHOLDER = -1
LONGEST_WORD = 100
# A string's key is a polynomial of its bytes; the starting values keep the three kinds of entry apart.
BASE = 0x100000001B3
WORD, CONTINUATION, VERBATIM = 0, 1, 2
NO_TOKEN = 0  # the value of a verbatim entry that cleans to nothing


@inlined
def _key(data: np.ndarray, start: int, end: int, key: int) -> int:
    for position in range(start, end):
        key = key * BASE + data[position]
    return key


@kernel
def keys_of(data: np.ndarray, offsets: np.ndarray, seeds: np.ndarray) -> np.ndarray:
    keys = np.empty(len(seeds), np.int64)
    for entry in range(len(seeds)):
        keys[entry] = _key(data, offsets[entry], offsets[entry + 1], seeds[entry] * BASE)
    return keys


@inlined
def _bracket(data: np.ndarray, at: int, end: int, plain: int, letter: int) -> int:
    """The length of the angle bracket at a position, written plainly or as `&lt;` or `&gt;`; else 0."""
    if data[at] == plain:
        return 1
    escaped = data[at] == 38 and at + 3 < end and data[at + 1] == letter and data[at + 2] == 116 and data[at + 3] == 59
    return 4 if escaped else 0


@kernel
def _tag_end(data: np.ndarray, start: int, end: int) -> int:
    """Where the `<...>` that opens at `start` ends, or 0 if none does."""
    opener = _bracket(data, start, end, 60, 108)
    if opener:
        for position in range(start + opener, end):
            closer = _bracket(data, position, end, 62, 103)
            if closer:
                return position + closer
            if _bracket(data, position, end, 60, 108):
                break
    return 0


@kernel
def _span_end(data: np.ndarray, position: int, end: int, kinds: np.ndarray) -> int:
    """The first safe cut after an unusual byte."""
    while position < end and kinds[data[position]] != SPACE:
        kind = kinds[data[position]]
        position = max(position + 1, _tag_end(data, position, end) if kind == OPENER else 0)
        at_cut = kind == ENTITY_END or (kind == OPENER and data[position - 1] in (59, 62))
        if at_cut and (position == end or data[position] < 128):  # a combining mark may join the byte before it
            break
    return position


@kernel
def _split_word(word: np.ndarray, kinds: np.ndarray, table: np.ndarray, ids: np.ndarray, count: int) -> int:
    """Append a word's pieces, longest first, or the unknown token if some part has no piece."""
    first, start = count, 0
    while start < len(word) <= LONGEST_WORD:
        key = (CONTINUATION if start else WORD) * BASE
        piece, piece_end = ABSENT, start
        for position in range(start, len(word)):
            key = key * BASE + kinds[word[position]]
            found = find(table, key)
            if found != ABSENT:
                piece, piece_end = found, position + 1
        if piece == ABSENT:
            break
        ids[count] = piece
        count, start = count + 1, piece_end
    if start < len(word):
        ids[first] = UNKNOWN_ID
        return first + 1
    return count


@kernel
def scan(
    data: np.ndarray, offsets: np.ndarray, kinds: np.ndarray, table: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Token ids, each text's offset among them, and the (start, end) bytes that each placeholder id stands for."""
    ids = np.empty(offsets[-1] - offsets[0], np.int32)
    id_offsets = np.zeros(len(offsets), np.int64)
    spans = np.empty((len(ids), 2), np.int64)  # only the pages that are written take memory
    count = span_count = 0
    for text in range(len(offsets) - 1):
        position, end = offsets[text], offsets[text + 1]
        cut, count_at_cut = position, count
        while position < end:
            byte = data[np.uint64(position)]
            kind = kinds[byte]
            if kind > UNUSUAL:
                start, key = position, WORD * BASE
                while kind > UNUSUAL:
                    key = key * BASE + kind
                    position += 1
                    kind = kinds[data[np.uint64(position)]] if position < end else UNUSUAL
                found = find(table, key)
                if found != ABSENT:
                    ids[np.uint64(count)] = found
                    count += 1
                else:
                    count = _split_word(data[start:position], kinds, table, ids, count)
                if kind == SPACE:
                    position += 1
                    cut, count_at_cut = position, count
            elif kind == SPACE:
                position += 1
                cut, count_at_cut = position, count
            elif kind == PUNCTUATION or (kind == OPENER and not _tag_end(data, position, end)):
                found = find(table, VERBATIM * BASE * BASE + byte)
                if found > NO_TOKEN:
                    ids[count] = found
                    count += 1
                position += 1
            else:
                if kind == OPENER:
                    cut, count_at_cut = position, count
                position, count = _span_end(data, position, end, kinds), count_at_cut
                found = find(table, _key(data, cut, position, VERBATIM * BASE))
                if found == ABSENT:
                    spans[span_count, 0], spans[span_count, 1] = cut, position
                    span_count += 1
                if found != NO_TOKEN:
                    ids[count] = PLACEHOLDER if found == ABSENT else found
                    count += 1
                cut, count_at_cut = position, count
        id_offsets[text + 1] = count
    return ids[:count], id_offsets, spans[:span_count]


@kernel
def assemble(
    ids: np.ndarray, offsets: np.ndarray, fills: np.ndarray, token_map: np.ndarray, max_length: int
) -> tuple[np.ndarray, np.ndarray, int]:
    """Fill the placeholders, cut each text at `max_length`, then map ids and drop those that map to 0.

    `fills` holds each placeholder's ids followed by a placeholder. Also returns how many texts were cut.
    """
    result = np.empty(len(ids) + len(fills), np.int32)
    result_offsets = np.zeros(len(offsets), np.int64)
    count = fill = cut_texts = 0
    for text in range(len(offsets) - 1):
        first = count
        for token in ids[offsets[text] : offsets[text + 1]]:
            if token != PLACEHOLDER:
                result[np.uint64(count)] = token
                count += 1
                continue
            while fills[fill] != PLACEHOLDER:
                result[count] = fills[fill]
                count, fill = count + 1, fill + 1
            fill += 1
        if count - first > max_length:
            count, cut_texts = first + max_length, cut_texts + 1
        if len(token_map):
            tokens, count = result[first:count], first
            for token in tokens:
                result[count] = token_map[token]
                count += token_map[token] != 0
        result_offsets[text + 1] = count
    return result[:count], result_offsets, cut_texts
