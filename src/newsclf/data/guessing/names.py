"""What people call their columns."""

import re
import unicodedata
from collections.abc import Iterable, Sequence

TITLE_NAMES = ("title", "headline", "heading", "subject", "titre", "titel", "título", "titulo", "titolo", "标题")
BODY_NAMES = (
    *("summary", "abstract", "description", "question", "sentence", "text", "body", "content", "contents", "article"),
    *("story", "news", "document", "review", "comment", "comments", "message", "tweet", "post", "feedback"),
    *("utterance", "texte", "texto", "testo", "tekst", "inhalt", "текст", "文本", "内容", "正文", "本文"),
)
TEXT_NAMES = TITLE_NAMES + BODY_NAMES  # in the order in which they are joined
LIST_LABEL_NAMES = ("labels", "classes", "categories", "topics", "tags", "genres")
LABEL_NAMES = (
    *("label", "class", "class index", "category", "target", "topic", "tag", "genre", "sentiment", "intent"),
    *("catégorie", "categorie", "categoría", "categoria", "kategorie", "classe", "clase", "klasse", "etiqueta"),
    *("категория", "метка", "标签", "类别", "分类"),
    *LIST_LABEL_NAMES,
)


def name_key(name: str) -> str:
    """`Review_Text`, `reviewText` and `review text ` are one name."""
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", unicodedata.normalize("NFKC", name))
    return " ".join(spaced.casefold().replace("_", " ").replace("-", " ").split())


def last_word(name: str) -> str:
    return name_key(name).rpartition(" ")[2]


def count_known(cells: Iterable[str], expected: Sequence[str]) -> int:
    """How many of a row's cells are usual column names, or ones that the caller expects."""
    known = {"id", *TEXT_NAMES, *LABEL_NAMES, *map(name_key, expected)}
    return len({name_key(cell) for cell in cells if len(cell) < 500} & known)


def positional_name(index: int) -> str:
    return f"column_{index + 1}"


def is_positional(name: str) -> bool:
    return re.fullmatch(r"column_\d+", name) is not None
