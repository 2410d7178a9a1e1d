"""A saved tokenizer's ids, many times faster than `tokenizers` gives them."""

import array
import functools
import itertools
import re
import string

import numpy as np
from tokenizers import Tokenizer, models

from newsclf.kernels import lexicon, scanning
from newsclf.kernels.hashing import build_table
from newsclf.kernels.memory import for_lookups
from newsclf.kernels.spans import assemble, fill_spans, survey_spans
from newsclf.text.characters import describe_character, unlearnt_characters
from newsclf.text.cleaning import BARE_ENTITIES, TAG
from newsclf.text.ragged import Ragged, offsets_of, pack_strings

# Stretches of up to seven bytes that the kernel looks up whole. What they become is still asked of the tokenizer.
COMMON_SPANS = (*BARE_ENTITIES, "#39;", "&#39;", "&quot;", "&amp;", "#36;", "#151;", "<br />", "<br>", "<p>", "</p>")
CACHED_SPANS = 1 << 16
LONGEST_CACHED_SPAN = 64
WHOLE_TAG = re.compile(TAG.encode()).fullmatch
NO_IDS = np.zeros(0, np.int32)


def byte_kinds(tokenizer: Tokenizer) -> np.ndarray:
    """What each byte is to the scanning kernel, found by trying it on the tokenizer."""
    kinds = np.full(256, scanning.UNUSUAL, np.uint8)
    for character in string.ascii_letters + string.digits + string.punctuation + " \t\n\r":
        cleaned = tokenizer.normalizer.normalize_str(character)
        if cleaned.isspace():
            kinds[ord(character)] = scanning.SPACE
        elif len(tokenizer.pre_tokenizer.pre_tokenize_str(f"a{cleaned}a")) == 1:
            kinds[ord(character)] = ord(cleaned)
        else:
            kinds[ord(character)] = ord(character) + scanning.MARK
    kinds[[ord("<"), ord("&")]] = scanning.OPENER
    kinds[ord(";")] = scanning.ENTITY_END
    return kinds


class Scanner:
    """Tokenises as a model reads: at most `max_length` tokens, then through `token_map`, where 0 drops a token."""

    def __init__(
        self, tokenizer: Tokenizer, vocabulary: dict[str, int], max_length: int, token_map: np.ndarray | None = None
    ) -> None:
        self.tokenizer = tokenizer
        self.max_length = max_length
        self.token_map = NO_IDS if token_map is None else token_map.astype(np.int32)
        self._by_character = not isinstance(tokenizer.model, models.WordPiece)
        if not self._by_character:
            self._strips_tags = not tokenizer.encode("<a href=x>").ids
            self._kinds = byte_kinds(tokenizer)
            self._table, self._longest_piece = self._build_table(vocabulary)
            self._characters = unlearnt_characters()
            self._cached_fill = functools.lru_cache(CACHED_SPANS)(self._fill)

    def __call__(self, texts: Ragged) -> Ragged:
        return self.count_cut(texts)[0]

    def count_cut(self, texts: Ragged) -> tuple[Ragged, int]:
        """The tokens, and how many texts were longer than `max_length`."""
        fills = NO_IDS
        if self._by_character:
            rows = [encoding.ids for encoding in self.tokenizer.encode_batch_fast(texts.strings())]
            ids, offsets = np.fromiter(itertools.chain.from_iterable(rows), np.int32), offsets_of([*map(len, rows)])
        else:
            ids, offsets, spans = scanning.scan(
                texts.values, texts.offsets, self._kinds, self._table, self._longest_piece
            )
            if not len(spans) and len(ids) <= self.max_length and self.token_map is NO_IDS:
                return Ragged(ids, offsets), 0
            if len(spans):
                fills = self._fills(texts.values, spans)
        ids, offsets, cut = assemble(ids, offsets, fills, self.token_map, self.max_length)
        return Ragged(ids, offsets), cut

    def _fills(self, data: np.ndarray, spans: np.ndarray) -> np.ndarray:
        hard, new = survey_spans(data, spans, self._characters)
        if len(new):
            for code in set(new.tolist()):
                self._characters[code] = describe_character(self.tokenizer, chr(code))
            hard, _ = survey_spans(data, spans, self._characters)
        view = data.data
        asked = [
            (self._cached_fill if end - start <= LONGEST_CACHED_SPAN else self._fill)(bytes(view[start:end]))
            for start, end in spans[hard].tolist()
        ]
        hard_fills = np.frombuffer(b"".join(asked), np.int32)
        return fill_spans(data, spans, hard, hard_fills, self._characters, self._table, self._longest_piece)

    def _fill(self, span: bytes) -> bytes:
        is_tag = self._strips_tags and span.isascii() and WHOLE_TAG(span)  # links are many, and all different
        ids = [] if is_tag else self.tokenizer.encode(span.decode()).ids
        return array.array("i", [*ids, scanning.PLACEHOLDER]).tobytes()

    def _build_table(self, vocabulary: dict[str, int]) -> tuple[np.ndarray, int]:
        """The kernel's table, and the length of the longest piece that continues a word."""
        words = sorted(vocabulary, key=vocabulary.__getitem__)
        packed = pack_strings([*(word.removeprefix("##") for word in words), " " * lexicon.SLACK])
        continues = np.array([word.startswith("##") for word in words])
        keys = lexicon.keys_of(packed.values, packed.offsets[:-1]) + continues * lexicon.CONTINUATION
        entries = {}
        for span in (*string.punctuation, *string.digits, *COMMON_SPANS):
            if len(ids := self.tokenizer.encode(span).ids) <= 1:
                entries[lexicon.verbatim_key(span.encode())] = index = ids[0] if ids else scanning.NO_TOKEN
                if (kind := int(self._kinds[span.encode()[0]])) >= scanning.MARK and len(span) == 1:
                    entries[kind] = index
        # Entries that go in first get the row where the kernel looks first: marks, then the commonest words.
        table = build_table(np.append([*entries], keys), np.array([*entries.values(), *map(vocabulary.get, words)]))
        return for_lookups(table), int(packed.lengths[:-1][continues].max(initial=0))
