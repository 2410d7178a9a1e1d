"""Stretches of text that are left to `tokenizers`: finding them to count words, and putting their ids in place."""

import numpy as np

from newsclf.kernels.jit import borrowing, helper, kernel
from newsclf.kernels.markup import AMPERSAND, GREATER, HASH, LESS, SEMICOLON, tag_end
from newsclf.kernels.scanning import PLACEHOLDER

SPACE, PUNCTUATION, OTHER = range(3)  # the kinds of byte. One of a plain word is given as its cleaned value instead.


@helper
def _stretch_end(text: np.ndarray, start: int, kinds: np.ndarray) -> int:
    end = max(start + 1, tag_end(text, start) if kinds[text[start]] == PUNCTUATION else 0)
    if end == len(text):
        return end
    last, following = text[end - 1], text[end]
    may_compose = LESS <= last <= GREATER and following >= 0x80
    if kinds[last] == PUNCTUATION and last not in (AMPERSAND, HASH) and not may_compose:
        return end
    end += last == AMPERSAND and following == HASH
    while end < len(text) and kinds[text[np.uint64(end)]] >= OTHER:
        end += 1
    return end + (end < len(text) and text[end] == SEMICOLON)


def find_stretches(data: np.ndarray, offsets: np.ndarray, kinds: np.ndarray) -> np.ndarray:
    """The (start, end) bytes of words, punctuation and markup, cut so that each cleans alike out of context."""
    spans = np.empty((offsets[-1] - offsets[0], 2), np.int64)
    return spans[: _fill_stretches(data, offsets, kinds, spans)]


@borrowing
def _fill_stretches(data: np.ndarray, offsets: np.ndarray, kinds: np.ndarray, spans: np.ndarray) -> int:
    count = 0
    for number in range(len(offsets) - 1):
        text, at = data[offsets[number] : offsets[number + 1]], np.int64(0)
        while at < len(text):
            if kinds[text[at]] == SPACE:
                at += 1
                continue
            end = _stretch_end(text, at, kinds)
            spans[count, 0], spans[count, 1] = offsets[number] + at, offsets[number] + end
            count, at = count + 1, end
    return count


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
        for at in range(np.uint64(offsets[text]), np.uint64(offsets[text + 1])):
            token = ids[at]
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
