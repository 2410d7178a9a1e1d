"""Cleaning and word splitting, as `tokenizers` parts, so that they are saved with the model.

The kernels rely on these rules taking each character alone, but for Unicode normalisation and what kernels/markup.py
finds, and on the splitter giving characters only the roles in text/characters.py.
"""

import re
from typing import TYPE_CHECKING

from tokenizers import Regex, Tokenizer, models, normalizers, pre_tokenizers

if TYPE_CHECKING:
    from newsclf.recipe.sections import TokenizerSpec

PAD, UNKNOWN = "[PAD]", "[UNK]"
# Only real tag names, so that `<Acme Corp>` and `a<b and c>d` stay text.
TAG_NAMES = (
    "a|abbr|article|b|big|blockquote|body|br|center|cite|code|dd|div|dl|dt|em|figcaption|figure|font|footer|form|h[1-6]|"
    "head|header|hr|html|i|iframe|img|input|li|link|meta|nav|nobr|ol|p|pre|script|section|small|span|strong|style|sub|"
    "sup|table|tbody|td|th|thead|title|tr|tt|u|ul"
)
TAG = rf"(?:<|&lt;)/?(?i:{TAG_NAMES})(?:\s+[\w:-]+=(?:(?!&[lg]t;)[^<>])*+|\s*/?)(?:>|&gt;)"


def _entity(numbers: str, names: str) -> str:
    """Feeds often lose an entity's ampersand, leaving `#39;` or `quot;`."""
    return rf"&?#0*(?:{numbers});|(?:&|(?<![A-Za-z0-9]))(?:{names});"


ENTITIES = {
    _entity("39|145|146|8216|8217|x27", "apos|lsquo|rsquo"): "'",
    _entity("34|147|148|8220|8221", "quot|ldquo|rdquo"): '"',
    "&?#0*36;": "$",
    _entity("38", "amp"): " & ",  # the spaces stop it from starting another entity
}
OTHER_ENTITY = _entity("[0-9]+|x[0-9A-Fa-f]+", "nbsp|hellip|mdash|ndash|lt|gt") + "|&[A-Za-z]{2,8};"
BARE_ENTITIES = [f"{name};" for name in re.findall(r"(?<=[:|])[a-z]{2,}", "".join([*ENTITIES, OTHER_ENTITY]))]
# Scripts written without spaces are cut into runs short enough for WordPiece, or for `word`, into letters.
UNSPACED = r"\p{Hiragana}\p{Katakana}\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}"
LONGEST_RUN = 30  # characters


def untrained_tokenizer(spec: "TokenizerSpec") -> Tokenizer:
    tokenizer = Tokenizer(models.WordPiece(unk_token=UNKNOWN))
    tokenizer.normalizer, tokenizer.pre_tokenizer = build_normalizer(spec), build_word_splitter(spec)
    return tokenizer


def split_words(text: str, tokenizer: Tokenizer) -> list[str]:
    return [word for word, _ in tokenizer.pre_tokenizer.pre_tokenize_str(tokenizer.normalizer.normalize_str(text))]


def markup_steps(spec: "TokenizerSpec") -> list[normalizers.Normalizer]:
    replacements: dict[str, str] = {}
    if spec.strip_html:
        replacements |= {TAG: " ", **ENTITIES, OTHER_ENTITY: " "}
    if spec.strip_backslashes:
        replacements[r"\\"] = " "
    replacements |= {"[‘’]": "'", "[“”]": '"'}
    return [normalizers.Replace(Regex(pattern), content) for pattern, content in replacements.items()]


def build_normalizer(spec: "TokenizerSpec") -> normalizers.Normalizer:
    steps = [
        *markup_steps(spec),
        normalizers.NFKC(),
        normalizers.BertNormalizer(
            handle_chinese_chars=False, strip_accents=spec.fold_accents, lowercase=spec.lowercase
        ),
    ]
    if spec.kind == "char":  # it has no word splitter to do the dropping
        dropped = r"\p{P}" * spec.drop_punctuation + r"\p{N}" * spec.drop_numbers
        steps += [normalizers.Replace(Regex(rf"[\s{dropped}]+"), " "), normalizers.Strip()]
    return normalizers.Sequence(steps)


def build_word_splitter(spec: "TokenizerSpec") -> pre_tokenizers.PreTokenizer:
    """Words are runs of letters and digits; each Chinese character, emoji and punctuation mark stands alone."""
    digit = "" if spec.drop_numbers else r"\p{N}"
    spaced = rf"&&[^\p{{Han}}{UNSPACED}]"
    word = rf"[\p{{L}}{digit}{spaced}][\p{{L}}\p{{M}}{digit}{spaced}]*"
    single = r"[\p{Han}\p{So}]" if spec.drop_punctuation else r"[^\s\p{N}]"
    run = rf"[{UNSPACED}]{{1,{LONGEST_RUN}}}" if spec.kind == "wordpiece" else rf"[{UNSPACED}]\p{{M}}*"
    return pre_tokenizers.Split(Regex(rf"{word}|{run}|{single}"), "removed", invert=True)
