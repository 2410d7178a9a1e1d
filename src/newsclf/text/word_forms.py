"""The cleaning steps that act on whole words: stop words, number words, lemmas and stems."""

from collections.abc import Callable

from newsclf.errors import NewsclfError, require
from newsclf.recipe.sections import TokenizerSpec

Step = Callable[[str], str]  # an empty result drops the word


def canonical_forms(words: list[str], spec: TokenizerSpec) -> dict[str, str]:
    """Each word that the recipe's steps change, and what it becomes."""
    forms = dict(zip(words, words, strict=True))
    for key, build in STEPS.items():
        if getattr(spec, key):
            try:
                step = build(spec)
                forms = {word: form and step(form) for word, form in forms.items()}
            except (LookupError, ValueError) as error:
                if isinstance(error, NewsclfError):
                    raise
                raise NewsclfError(
                    f"tokenizer.{key} does not know the language '{spec.language}'. "
                    "tokenizer.language takes a two-letter code such as en, de or fr."
                ) from None
    return {word: form for word, form in forms.items() if form != word}


def _number_words(spec: TokenizerSpec) -> Step:
    require("text_to_num", "cleaning")
    from text_to_num import alpha2digit

    def to_digits(word: str) -> str:
        digits = alpha2digit(word, spec.language, threshold=0)
        return word if not digits.isdigit() else "" if spec.drop_numbers else digits

    return to_digits


def _stop_words(spec: TokenizerSpec) -> Step:
    from sklearn.feature_extraction.text import ENGLISH_STOP_WORDS

    if spec.stop_words is True and spec.language != "en":
        raise NewsclfError("The built-in stop words are English. List your own: tokenizer.stop_words=[der,die,das]")
    dropped = {word.lower() for word in spec.stop_words} if isinstance(spec.stop_words, list) else ENGLISH_STOP_WORDS
    return lambda word: "" if word.lower() in dropped else word


def _lemmas(spec: TokenizerSpec) -> Step:
    require("simplemma", "cleaning")
    from simplemma import lemmatize

    def to_lemma(word: str) -> str:
        lemma = lemmatize(word, lang=spec.language)
        return lemma.lower() if spec.lowercase else lemma

    return to_lemma


def _stems(spec: TokenizerSpec) -> Step:
    require("Stemmer", "cleaning")
    from Stemmer import Stemmer

    return Stemmer(spec.language).stemWord


STEPS = {"number_words": _number_words, "stop_words": _stop_words, "lemmatise": _lemmas, "stem": _stems}
