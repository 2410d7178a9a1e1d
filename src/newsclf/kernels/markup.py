"""Where HTML tags and entities may lie in UTF-8 bytes. Whether they are real is for the tokenizer to say."""

import numpy as np

from newsclf.kernels.jit import helper, inlined

# Named here, since `ord` in a kernel would compile all of numba's support for strings.
LESS, EQUALS, GREATER, AMPERSAND, HASH, SEMICOLON, SLASH = b"<=>&#;/"
ZERO, NINE, LOWER_A, LOWER_G, LOWER_L, LOWER_T, LOWER_Z = b"09agltz"


@inlined
def _is_letter(byte: int) -> bool:
    return LOWER_A <= byte | 0x20 <= LOWER_Z


@inlined
def _bracket(text: np.ndarray, at: int) -> int:
    """The length of an opening angle bracket, written plainly or as `&lt;`; less than 0 for a closing one; else 0."""
    if text[at] == AMPERSAND and at + 3 < len(text) and text[at + 2] == LOWER_T and text[at + 3] == SEMICOLON:
        return 4 * (text[at + 1] == LOWER_L) - 4 * (text[at + 1] == LOWER_G)
    return np.int64(text[at] == LESS) - np.int64(text[at] == GREATER)


@helper
def tag_end(text: np.ndarray, start: int) -> int:
    """Where the `<name...>` that opens at `start` ends, or 0 if none does."""
    name = start + _bracket(text, start)
    # A name's case is ignored, so it can start with the bytes of a long s or of a ligature.
    if start < name < len(text) and (_is_letter(text[name]) or text[name] in (SLASH, 0xC5, 0xEF)):
        for at in range(name, len(text)):
            bracket = _bracket(text, at)
            if bracket:
                return at - bracket if bracket < 0 else 0
    return 0


@helper
def entity_start(text: np.ndarray, at: int) -> int:
    """Where the ASCII letters and digits before a position start, with any `#`, `&` or `&#` before them."""
    while at and (_is_letter(text[at - 1]) or ZERO <= text[at - 1] <= NINE):
        at -= 1
    at -= at > 0 and text[at - 1] == HASH
    return at - (at > 0 and text[at - 1] == AMPERSAND)
