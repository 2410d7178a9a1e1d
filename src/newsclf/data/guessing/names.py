"""What people call their columns, labels and splits."""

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
LIST_LABEL_NAMES = ("labels", "classes", "categories", "topics", "tags", "genres", "cats")
LABEL_NAMES = (
    *("label", "class", "class index", "category", "target", "topic", "tag", "genre", "sentiment", "intent"),
    *("catégorie", "categorie", "categoría", "categoria", "kategorie", "classe", "clase", "klasse", "etiqueta"),
    *("категория", "метка", "标签", "类别", "分类"),
    *LIST_LABEL_NAMES,
)
SPLIT_WORDS = {
    **dict.fromkeys(("train", "training"), "train"),
    **dict.fromkeys(("validation", "valid", "val", "dev"), "validation"),
    **dict.fromkeys(("test", "testing", "eval", "evaluation"), "test"),
}
FLAGS = {
    **dict.fromkeys(("1", "1.", "1.0", "true", "yes", "x"), True),
    **dict.fromkeys(("0", "0.", "0.0", "false", "no"), False),
}


def name_key(name: str) -> str:
    """`Review_Text`, `reviewText` and `review text ` are one name."""
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", unicodedata.normalize("NFKC", name))
    return " ".join(spaced.casefold().replace("_", " ").replace("-", " ").split())


def label_key(label: str) -> str:
    """What the spellings of one class share: `Sports`, `sports ` and `Sports.`; `1` and `1.0`, but not `001`."""
    key = " ".join(unicodedata.normalize("NFKC", label).casefold().split())
    return re.sub(r"^(-?\d+)\.0$|(?<=[^\W\d])\.$", lambda found: found[1] or "", key)


def last_word(name: str) -> str:
    return name_key(name).rpartition(" ")[2]


def count_known(cells: Iterable[str], expected: Sequence[str]) -> int:
    """How many of a row's cells are usual column names, or ones that the caller expects."""
    known = {"id", *TEXT_NAMES, *LABEL_NAMES, *map(name_key, expected)}
    return len({name_key(cell) for cell in cells if len(cell) < 500} & known)


def split_named(name: str) -> str | None:
    """The split that a name such as `news_train-0001.csv` stands for."""
    splits = {SPLIT_WORDS[word] for word in re.findall(r"[a-z]+", name.lower()) if word in SPLIT_WORDS}
    return min(splits) if splits in ({"train"}, {"validation"}, {"test"}, {"train", "validation"}) else None


def positional_name(index: int) -> str:
    return f"column_{index + 1}"


def is_positional(name: str) -> bool:
    return re.fullmatch(r"column_\d+", name) is not None
