"""Where HTML tags and entities may lie in UTF-8 bytes. Whether they are real is for the tokenizer to say."""

import numpy as np

from newsclf.kernels.jit import borrowing, inlined


@inlined
def _is_letter(byte: int) -> bool:
    return ord("a") <= byte | 0x20 <= ord("z")


@inlined
def _bracket(text: np.ndarray, at: int, plain: int, letter: int) -> int:
    """The length of the angle bracket at a position, written plainly or as `&lt;` or `&gt;`; else 0."""
    if text[at] == plain:
        return 1
    escaped = text[at] == ord("&") and at + 3 < len(text) and text[at + 1] == letter and text[at + 2] == ord("t")
    return 4 if escaped and text[at + 3] == ord(";") else 0


@borrowing
def tag_end(text: np.ndarray, start: int) -> int:
    """Where the `<name...>` that opens at `start` ends, or 0 if none does."""
    name = start + _bracket(text, start, ord("<"), ord("l"))
    # A name's case is ignored, so it can start with the bytes of a long s or of a ligature.
    if start < name < len(text) and (_is_letter(text[name]) or text[name] in (ord("/"), 0xC5, 0xEF)):
        for at in range(name, len(text)):
            closer = _bracket(text, at, ord(">"), ord("g"))
            if closer:
                return at + closer
            if _bracket(text, at, ord("<"), ord("l")):
                break
    return 0


@borrowing
def entity_start(text: np.ndarray, at: int) -> int:
    """Where the ASCII letters and digits before a position start, with any `#`, `&` or `&#` before them."""
    while at and (_is_letter(text[at - 1]) or ord("0") <= text[at - 1] <= ord("9")):
        at -= 1
    at -= at > 0 and text[at - 1] == ord("#")
    return at - (at > 0 and text[at - 1] == ord("&"))
