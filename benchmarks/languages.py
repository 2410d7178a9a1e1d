"""Prediction speed in each language beside fastText, on one core, from the raw test texts to labels.

Every timed pass starts from a freshly loaded model and new string objects. fastText's normalising is not counted, and
where a script has no spaces it is given one character a word.

Models are trained into `--models` unless they are there: `hindi-fast`, `hindi-balanced`, `hindi.bin` and so on.
"""

import json
import tempfile
from pathlib import Path

from common import LANGUAGES, corpus, parser, print_header, print_row
from rivals import PRESETS, on_cores, side_by_side, train_rivals

TURNS = 9  # most of the test splits take a millisecond


def measure(source: Path, models: Path, presets: list[str]) -> dict[str, float]:
    texts = corpus(source).splits["test"].texts.to_pylist()
    return side_by_side(models, source.name, texts, len(texts), ["fastText", *presets], TURNS)


def report(models: Path, presets: list[str]) -> None:
    print_header("Texts a second", "fastText", *(f"`{preset}`" for preset in presets))
    for language, rates in on_cores(1, "languages", models).items():
        ours = (f"{rates[preset]:,.0f} ({rates[preset] / rates['fastText']:.1f}x)" for preset in presets)
        print_row(language, f"{rates['fastText']:,.0f}", *ours)


if __name__ == "__main__":
    arguments = parser(__doc__)
    arguments.add_argument("--models", type=Path, help="keep the trained models here, for the next run")
    arguments.add_argument("--languages", nargs="+", default=LANGUAGES, help="folders of DATA/languages")
    arguments.add_argument("--presets", nargs="+", choices=PRESETS, default=list(PRESETS))
    arguments.add_argument("--task", help="set by the benchmark itself, for its pinned process")
    given = arguments.parse_args()
    sources = {language: given.data / "languages" / language.lower() for language in given.languages}
    with tempfile.TemporaryDirectory() as scratch:
        folder = given.models or Path(scratch)
        if given.task:
            print(json.dumps({name: measure(source, folder, given.presets) for name, source in sources.items()}))
        else:
            folder.mkdir(exist_ok=True)
            for source in sources.values():
                train_rivals(source, folder, given.presets)
            report(folder, given.presets)
