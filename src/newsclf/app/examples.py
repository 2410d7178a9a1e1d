"""Model-written texts to click. A model's own training texts are private, so its labels choose among these."""

import re
from collections.abc import Mapping
from itertools import islice

from newsclf.inference.classifier import Classifier

# A caption, the labels that it suits, and the text.
NEWS = [
    (
        "Record quarter",
        r"business|econom|financ",
        "Chip maker's shares jump after record quarter. Profit rose by a third as demand for its new processors "
        "beat forecasts, and the company told investors that it would raise its dividend.",
    ),
    (
        "Cup final",
        r"\b(news_)?sport",
        "Late header settles the cup final. The captain scored in extra time to give the visitors their first "
        "title in twenty years, and the coach praised a defence that held firm all season.",
    ),
    (
        "Distant planet",
        r"sci|tech",
        "Telescope finds water vapour on a distant planet. Astronomers used new software to separate its faint "
        "signal from the light of its star, and say that the method could work on smaller worlds.",
    ),
    (
        "Ceasefire talks",
        r"world|politic",
        "Ceasefire talks resume after border clashes. The two foreign ministers met United Nations envoys on "
        "Tuesday, as aid agencies warned that thousands of refugees are still waiting to cross.",
    ),
]
OTHERS = [
    (
        "Film awards",
        r"entertain|film|culture",
        "Low-budget drama sweeps the film awards. Its director thanked a cast of newcomers, and the lead actress "
        "said that she had nearly turned the role down to tour with her band.",
    ),
    (
        "A happy review",
        r"^pos(itive)?$",
        "I expected little, and loved every minute. Beautifully made, and well worth the price.",
    ),
    (
        "An unhappy review",
        r"^neg(ative)?$",
        "A promising start, but it soon falls apart. Dull, badly put together and a waste of money.",
    ),
]
EXAMPLES = {caption: text for caption, _, text in NEWS + OTHERS}
COMMON_WORDS, FEWEST_SHARED = 30, 3


def examples_for(classifier: Classifier) -> dict[str, str]:
    """Texts by caption: those that suit the labels, or else the news. None for a model of another language."""
    if classifier.folder.config.parts and not _speaks_alike(classifier.folder.vocabulary()):
        return {}
    labels = classifier.labels
    suited = [each for each in NEWS + OTHERS if any(re.search(each[1], label, re.IGNORECASE) for label in labels)]
    return {caption: text for caption, _, text in (suited if len(suited) > 1 else NEWS)}


def _speaks_alike(vocabulary: Mapping[str, int]) -> bool:
    """Whether the examples use some of a trained vocabulary's commonest words, which come first in it."""
    words = (token for token in sorted(vocabulary, key=vocabulary.__getitem__) if token.isalpha() and len(token) > 2)
    used = set(re.findall(r"\w+", " ".join(EXAMPLES.values()).lower()))
    return len(used.intersection(islice(words, COMMON_WORDS))) >= FEWEST_SHARED
