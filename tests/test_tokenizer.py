"""Cleaning, vocabulary training, and the compiled scanner's agreement with `tokenizers`."""

import functools

import numpy as np
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st
from tokenizers import Tokenizer
from toy import python, toy_rows
from transformers import AutoTokenizer

from newsclf import NewsclfError
from newsclf.recipe.sections import TokenizerSpec
from newsclf.text.ragged import pack_strings
from newsclf.text.vocabulary import train_vocabulary
from newsclf.text.word_counts import count_words

TEXTS = [
    *(text for text, _ in toy_rows()),
    *[
        'It\'s "AT&T" $5 <=> a;b #1 [x] café Über naïve 北京欢迎你 ሰላም हिन्दी ภาษาไทย 😀 ❤️',
        "Привет мир примир の하 한 jumps quickly, twenty running dogs 2004",
    ]
    * 2,
]
SPECS = [
    {},
    {"vocab_size": 150},
    {"lowercase": False, "strip_backslashes": False, "max_length": 7},
    {"strip_html": False, "fold_accents": True},
    {"kind": "word", "drop_punctuation": True, "drop_numbers": True},
    {"kind": "word", "stop_words": True, "stem": True, "max_length": 9},
    {"kind": "char"},
]
FRAGMENTS = [
    *" \t\n\\<>&;#=/'\".a1\x00\x0b\x85\xa0\u0301\u0338\u200d\ufe0fİßΣ①ﬁ北😀",
    *["&lt;", "&gt;", "<b", "</b", "<br />", "<a href=", "a href=", "#39;", "quot", "amp;", "&amp", "nbsp;", "&#x27"],
    *["lt;", "hellip;", "é", "[PAD]", "[UNK]", "##s", "Cricket", "bank", "the", "goals", "x" * 60, "2004"],
    *[
        "Привет",
        "мир",
        "я" * 60,
        "ภาษา",
        "ไทย" * 6,
        "の",
        "ｶ",
        "ﾞ",
        "하",
        "\u11ab",
        "ㅏ",
        "…",
        "´",
        "½",
        "\xad",
        "𝐀",
        "Über",
    ],
]
strings = st.lists(st.sampled_from(FRAGMENTS) | st.text(max_size=3), max_size=25).map("".join)


@functools.cache
def vocabulary(**settings):
    spec = TokenizerSpec(**settings)
    return train_vocabulary(count_words(pack_strings(TEXTS), np.arange(len(TEXTS)), spec), spec, keep_rare_text=True)


def tokens(text, **settings):
    trained = vocabulary(**settings)
    return [trained.tokens[index] for index in trained.scanner(pack_strings([text])).values]


@pytest.mark.parametrize("spec", SPECS, ids=str)
@settings(max_examples=200)
@given(texts=st.lists(strings | st.text(), min_size=1, max_size=6))
@example(texts=["bank<b>\u0338 goal", "&amp;quot; &lt;a href=x <b> &gt;", "x" * 101, "", "a<b and c>d"])
def test_the_scanner_gives_the_ids_of_tokenizers(spec, texts):
    trained = vocabulary(**spec)
    encoded = [encoding.ids[: trained.scanner.max_length] for encoding in trained.tokenizer.encode_batch(texts)]
    expected = [[mapped for mapped in trained.token_map[ids].tolist() if mapped] for ids in encoded]
    assert [row.tolist() for row in trained.scanner(pack_strings(texts))] == expected


@pytest.mark.parametrize("spec", [SPECS[0], SPECS[3], SPECS[4]], ids=str)
def test_characters_from_all_over_unicode_get_the_ids_of_tokenizers(spec):
    codes = [*range(0x500), *range(0x500, 0xD800, 11), *range(0xE000, 0x21000, 17)]
    trained, texts = vocabulary(**spec), [f"bank{c}goal {c}{c} 하{c}e" for c in map(chr, codes)]
    expected = [encoding.ids for encoding in trained.tokenizer.encode_batch(texts)]
    assert [row.tolist() for row in trained.scanner(pack_strings(texts))] == expected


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
