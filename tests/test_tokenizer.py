"""Cleaning, vocabulary training, and the compiled scanner's agreement with `tokenizers`."""

import functools
import random
import unicodedata
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from string import ascii_lowercase

import numpy as np
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st
from tokenizers import Tokenizer
from toy import python, toy_rows
from transformers import AutoTokenizer

from newsclf import NewsclfError
from newsclf.recipe.sections import TokenizerSpec
from newsclf.text.cleaning import split_words
from newsclf.text.ragged import pack_strings
from newsclf.text.scanner import Scanner
from newsclf.text.vocabulary import train_vocabulary
from newsclf.text.word_counts import count_words

FRAGMENTS = [
    *" \t\n\\<>&;#=/'\".a1\x00\x0b\x85\xa0\u0301\u0338\u200d\ufe0fİßΣ①ﬁ北😀",
    *["&lt;", "&gt;", "<b", "</b", "<br />", "<a href=", "a href=", "#39;", "quot", "amp;", "&amp", "nbsp;", "&#x27"],
    *["lt;", "hellip;", "é", "[PAD]", "[UNK]", "##s", "Cricket", "bank", "the", "goals", "x" * 60, "2004"],
    *["Привет", "мир", "я" * 60, "ภาษา", "ไทย" * 6, "の", "ｶ", "ﾞ", "…", "´", "½", "\xad", "𝐀", "Über", "<ſub>", "ﷺ"],
]
# Letters with the marks that compose with them, reorder, or do neither, in many scripts.
COMBINING = [
    *"eEJjo<=> ;ếẹ\u0300\u0301\u0302\u030c\u0323\u0331\u0338\u0344\u0345\u200d\x00\ufe0f\u20e3",
    *"αΙᾳйи\u0306ש\u05b8\u05bc\u05c1اب\u064e\u0651\u0653\u0654नक\u093c\u094d\u093f\u0958க\u0bc6\u0bbe\u0bd7",
    *"\u0cc6\u0cc2\u0cd5\u0dd9\u0dcf\u0dcaกำ\u0e31\u0e38\u0e48๑ក\u17d2\u17b6\u1025\u102e\u1037\u103a\u0f71\u0f73",
    *"하한\u1112\u1161\u11abㅋㅠㄳか\u3099ｶﾞー北\u302e\u1b44ሰ\u135f😀\U0001fa77\U000e0067\U00016ff0\U00020000\u0378",
    *["<b>", "<x>", "&amp;", "quot;", "<a href=x y>", "ไทย" * 9, "y" * 55],
]
TEXTS = [
    *(text for text, _ in toy_rows()),
    *[
        'It\'s "AT&T" $5 <=> a;b #1 [x] café Über naïve 北京欢迎你 ሰላም हिन्दी ภาษาไทย 😀 ❤️',
        "Привет мир примир の하 한 jumps quickly, twenty running dogs 2004",
    ]
    * 2,
    # Each character has its own piece, so that a wrong one does not hide in the unknown token.
    *(f"{part} a{part} ก{part}" for part in sorted({*"".join(COMBINING), *"éèêǰệộóòọ≮≠≯ᾴΐآأऩொௌೊೋේෝဦがガ학"})),
]
SPECS = [
    {},
    {"vocab_size": 150},
    {"lowercase": False, "strip_backslashes": False, "max_length": 7},
    {"strip_html": False, "fold_accents": True},
    {"kind": "word", "drop_punctuation": True, "drop_numbers": True},
    {"kind": "word", "stop_words": True, "stem": True, "max_length": 9},
    {"kind": "word"},
    {"kind": "char"},
]
strings = st.lists(st.sampled_from(FRAGMENTS) | st.text(max_size=3), max_size=25).map("".join)
clusters = st.lists(st.sampled_from(COMBINING), max_size=20).map("".join)


def vocabulary_of(texts, **settings):
    spec = TokenizerSpec(**settings)
    return train_vocabulary(count_words(pack_strings(texts), np.arange(len(texts)), spec), spec, keep_rare_text=True)


vocabulary = functools.cache(functools.partial(vocabulary_of, TEXTS))


def tokens(text, **settings):
    trained = vocabulary(**settings)
    return [trained.tokens[index] for index in trained.scanner(pack_strings([text])).values]


def assert_same_ids(trained, texts):
    encoded = [encoding.ids[: trained.scanner.max_length] for encoding in trained.tokenizer.encode_batch(texts)]
    expected = [[mapped for mapped in trained.token_map[ids].tolist() if mapped] for ids in encoded]
    for text, row, ids in zip(texts, trained.scanner(pack_strings(texts)), expected, strict=True):
        assert row.tolist() == ids, ascii(text)


def random_texts(count, seed=0):
    draw = random.Random(seed)
    groups = (draw.sample(COMBINING + FRAGMENTS * draw.randrange(2), 8) for _ in range(count))
    return ["".join(draw.choices(group, k=draw.randrange(40))) for group in groups]


@pytest.mark.parametrize("spec", SPECS, ids=str)
@settings(max_examples=150)
@given(texts=st.lists(strings | clusters | st.text(), min_size=1, max_size=6))
@example(texts=["bank<b>\u0338 goal", "&amp;quot; &lt;a href=x <b> &gt;", "x" * 101, "", "a<b and c>d"])
def test_the_scanner_gives_the_ids_of_tokenizers(spec, texts):
    assert_same_ids(vocabulary(**spec), texts)


@pytest.mark.parametrize("spec", [SPECS[0], SPECS[3], SPECS[4]], ids=str)
def test_characters_from_all_over_unicode_get_the_ids_of_tokenizers(spec):
    codes = [*range(0x500), *range(0x500, 0xD800, 11), *range(0xE000, 0x21000, 17), *range(0x21000, 0x110000, 9973)]
    assert_same_ids(vocabulary(**spec), [f"bank{c}goal {c}{c} 하{c}e ก{c}\u0301" for c in map(chr, codes)])


@pytest.mark.parametrize("spec", [{}, {"fold_accents": True}, {"kind": "word", "min_count": 1}], ids=str)
def test_a_vocabulary_of_mixed_scripts_counts_and_splits_as_tokenizers_does(spec):
    texts = random_texts(1000)
    trained = vocabulary_of(texts, **spec)
    words = (word for text in texts for word in split_words(text, trained.tokenizer))
    assert trained.word_counts == Counter(word for word in words if len(word) <= 100)
    assert_same_ids(trained, texts + random_texts(1000, seed=1))


def test_ids_stay_right_when_threads_meet_more_clusters_than_are_kept():
    marks = [*map(chr, range(0x300, 0x31C))]
    texts = [" ".join(f"{letter}{one}{two}" for two in marks) for letter in ascii_lowercase for one in marks]
    trained = vocabulary_of(texts[::10])
    with ThreadPoolExecutor(4) as threads:
        list(threads.map(lambda start: assert_same_ids(trained, texts[start::4]), range(4)))


@pytest.mark.parametrize("kind", ["wordpiece", "word"])
@pytest.mark.parametrize("form", ["NFC", "NFD"])
def test_ordinary_text_in_any_script_stays_in_the_kernel(kind, form):
    texts = [
        "தமிழ் மொழி",
        "ភាសាខ្មែរ",
        "שָׁלוֹם",
        "Ελληνικά",
        "አማርኛ።",
        "Ọ̀rọ̀ Yorùbá",
        "Tiếng Việt",
        "한국어 ㅋㅋ 아ㅠㅠ",
        "مُحَمَّد",
    ]
    texts += ["हिन्दी ज़्यादा", "น้ำ ภาษาไทย", "ガイド、北京（２）", "❤️ 👩‍💻 1️⃣", "<p>Привет&nbsp;мир</p>"]
    texts, trained = [unicodedata.normalize(form, text) for text in texts], vocabulary(kind=kind)
    scanner = Scanner(trained.tokenizer, trained.tokenizer.get_vocab(), 100)
    scanner.tokenizer = None  # which only spans need
    assert [row.tolist() for row in scanner(pack_strings(texts))] == [trained.tokenizer.encode(t).ids for t in texts]


@given(st.lists(st.text(st.characters(categories=["L", "Cs", "So", "Cc"])) | st.none()))
def test_packed_strings_are_their_utf8(texts):
    assert [row.tobytes() for row in pack_strings(texts)] == [(text or "").encode(errors="ignore") for text in texts]


@pytest.mark.parametrize(
    ("messy", "clean"),
    [
        ("It #39;s", "It's"),
        ("It’s &quot;big quot;", 'It\'s "big"'),
        ("AT amp;T and AT&amp;T", "AT&T and AT&T"),
        ("the\\cricket\\\\league \\$5", "the cricket league $5"),
        ('&lt;A HREF="http://x.example/?a=1 b"&gt;bank&lt;/A&gt; shares', "bank shares"),
        ("goal<br /><br />coach &nbsp; #151; <P>week", "goal coach week"),
        ("cafe\u0301 ＢＡＮＫ", "café bank"),
    ],
)
def test_markup_is_cleaned(messy, clean):
    assert tokens(messy) == tokens(clean)


def test_text_that_only_looks_like_markup_is_kept():
    assert {"bank", "goal", "coach"} <= set(tokens("<Bank shares> a<b goal c>d coach;"))


def test_other_scripts_accents_and_emoji_survive():
    assert tokens("café 北京 ሰላም हिन्दी ภาษาไทย goal😀") == ["café", "北", "京", "ሰላም", "हिन्दी", "ภาษาไทย", "goal", "😀"]


@pytest.mark.parametrize(
    ("settings", "text", "expected"),
    [
        ({"fold_accents": True}, "Café", ["cafe"]),
        ({"lowercase": False}, "Über", ["Über"]),
        ({"stop_words": True}, "the cricket", ["cricket"]),
        ({"number_words": True}, "twenty dogs", ["20", "dogs"]),
        ({"number_words": True, "drop_numbers": True}, "twenty 2004 dogs", ["dogs"]),
        ({"drop_punctuation": True}, "dogs, jumps.", ["dogs", "jumps"]),
        ({"lemmatise": True}, "running dogs", ["run", "dog"]),
        ({"stem": True}, "jumps quickly", ["jump", "quick"]),
    ],
)
def test_cleaning_steps(settings, text, expected):
    assert tokens(text, kind="word", **settings) == expected


@pytest.mark.parametrize("step", ["stem", "lemmatise", "number_words", "stop_words"])
def test_an_unknown_language_is_refused(step):
    with pytest.raises(NewsclfError, match=f"tokenizer.{step}"):
        vocabulary(kind="word", language="xx", **{step: True})


def test_the_vocabulary_is_the_same_in_another_process():
    script = "from test_tokenizer import vocabulary; print(ascii(vocabulary(vocab_size=150).tokens))"
    assert python("-c", script, env={"PYTHONPATH": __file__.rsplit("test_tokenizer", 1)[0]}).stdout.strip() == ascii(
        vocabulary(vocab_size=150).tokens
    )


def test_both_libraries_read_the_saved_tokenizer_alike(trained):
    folder, text = trained("cnn"), "Bank [PAD] <b>goal</b> [UNK] #39;s"
    ids = AutoTokenizer.from_pretrained(folder)(text).input_ids
    assert ids == Tokenizer.from_file(str(folder / "tokenizer.json")).encode(text).ids
    assert 0 not in ids
