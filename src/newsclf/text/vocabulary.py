"""Training a tokenizer on the train split. The same texts always give the same vocabulary."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np
from tokenizers import Regex, Tokenizer, models, pre_tokenizers, trainers

from newsclf.kernels.lexicon import LONGEST_WORD
from newsclf.recipe.sections import TokenizerSpec
from newsclf.text.cleaning import PAD, UNKNOWN, UNSPACED, split_words, untrained_tokenizer
from newsclf.text.evidence import token_evidence
from newsclf.text.scanner import Scanner
from newsclf.text.spelling import common_pieces, in_language_order
from newsclf.text.word_counts import SHARED, WordCounts
from newsclf.text.word_forms import canonical_forms

PIECE_SHARE = 0.2  # of a `subword` vocabulary, at most


@dataclass(frozen=True)
class Vocabulary:
    tokenizer: Tokenizer
    tokens: list[str]  # by id
    token_map: np.ndarray  # id -> the id that the model reads in its place, or 0 to drop it
    word_counts: Counter[str]
    scanner: Scanner
    needs_spelling: bool
    has_common_words: bool  # from an encoder

    @property
    def reads_letters(self) -> bool:
        """Whether most running tokens are single letters of an alphabet, as in a script without spaces."""
        common = self.word_counts.most_common(1000)
        pattern = pre_tokenizers.Split(Regex(rf"^[{UNSPACED}]\p{{M}}*$"), "removed", invert=True)
        return 2 * sum(count for word, count in common if pattern.pre_tokenize_str(word)) > self.word_counts.total()

    def evidence(self) -> np.ndarray:
        by_character = not isinstance(self.tokenizer.model, models.WordPiece)
        return token_evidence(self.tokens, {PAD, UNKNOWN}, has_scraps=not by_character)


def train_vocabulary(
    words: WordCounts, spec: TokenizerSpec, common_words: Sequence[str] = (), keep_rare_text: bool = False
) -> Vocabulary:
    """What a single text holds is left out, since a vocabulary is published with its model.

    `common_words` fill any room left, so that words unseen in training can still have a pretrained vector.
    """
    tokenizer, counts = untrained_tokenizer(spec), words.counts
    holders = dict.fromkeys(counts, SHARED) if keep_rare_text else words.holders
    if spec.kind == "char":
        learned = [" ", *_shared(sorted({*"".join(counts)}), holders)]
    elif spec.kind == "wordpiece":
        learned = _shared(_learn_pieces(counts, spec), holders)
    else:
        learned = sorted(word for word, count in counts.items() if count >= spec.min_count and holders[word] == SHARED)
        learned.sort(key=counts.__getitem__, reverse=True)
        if spec.kind == "subword" and (words.need_spelling or len(learned) > spec.vocab_size):
            pieces = common_pieces(holders, int(PIECE_SHARE * spec.vocab_size))
            learned = [*learned[: spec.vocab_size - len(pieces) - 2], *pieces]
        learned = learned[: spec.vocab_size - 2]
    tokens = dict.fromkeys([PAD, UNKNOWN, *learned])
    if spec.kind != "char" and len(tokens) < spec.vocab_size:
        whole = [word for word in dict.fromkeys(split_words(" ".join(common_words), tokenizer)) if word not in tokens]
        if len(whole) > spec.vocab_size:
            whole = in_language_order(whole, [word for word in counts if holders[word] == SHARED])
        tokens |= dict.fromkeys(whole[: spec.vocab_size - len(tokens)])
    forms = canonical_forms(list(tokens)[2:], spec)
    tokens |= dict.fromkeys(form for form in forms.values() if form)
    ids = {token: index for index, token in enumerate(tokens)}
    token_map = np.arange(len(ids), dtype=np.int32)
    for word, form in forms.items():
        token_map[ids[word]] = ids[form] if form else 0
    if spec.kind == "char":
        tokenizer.model, tokenizer.pre_tokenizer = models.BPE(ids, [], unk_token=UNKNOWN), None
    else:
        tokenizer.model = models.WordPiece(ids, unk_token=UNKNOWN, max_input_chars_per_word=LONGEST_WORD)
    scanner = Scanner(tokenizer, ids, spec.max_length, token_map if forms else None)
    return Vocabulary(tokenizer, list(tokens), token_map, counts, scanner, words.need_spelling, bool(common_words))


def _shared(pieces: Iterable[str], holders: dict[str, int]) -> list[str]:
    """The pieces that two texts or more hold. In WordPiece's spelling, `##` marks one that continues a word."""
    by_holder = sorted(holders, key=holders.__getitem__)  # shared words first, so that most searches end early
    starts, text = np.cumsum([0, *(len(word) + 1 for word in by_holder)]), "".join(f" {word}" for word in by_holder)

    def is_shared(piece: str) -> bool:
        letters = piece.removeprefix("##") or piece
        first = text.find(letters)
        holder = holders[by_holder[starts.searchsorted(first, "right") - 1]]
        return holder == SHARED or holder != holders[by_holder[starts.searchsorted(text.rfind(letters), "right") - 1]]

    return [piece for piece in pieces if holders.get(piece) == SHARED or is_shared(piece)]


def _learn_pieces(counts: Counter[str], spec: TokenizerSpec) -> list[str]:
    # The trainer numbers its `##` alphabet in hash order, which decides ties. Naming it up front makes it repeatable.
    alphabet = sorted({f"##{character}" for word in counts for character in word[1:]})
    trainer = trainers.WordPieceTrainer(
        vocab_size=spec.vocab_size - 2, min_frequency=spec.min_count, special_tokens=alphabet, show_progress=False
    )
    learner = Tokenizer(models.WordPiece(unk_token=UNKNOWN))
    learner.pre_tokenizer = pre_tokenizers.WhitespaceSplit()
    # The trainer takes text, not counts. Frequent words end up whole anyway, so their repeats are capped.
    cap = max(20, spec.min_count)
    learner.train_from_iterator((f"{word} " * min(count, cap) for word, count in counts.items()), trainer)
    pieces = learner.get_vocab()
    return sorted(pieces, key=pieces.__getitem__)
