"""AG News texts in memory to a fitted model: `fast`, fastText and scikit-learn. Then `balanced`, as a command."""

import tempfile
from dataclasses import replace
from pathlib import Path

import numpy as np
import peers
import pyarrow as pa
from common import command, corpus, medians, parser, print_header, print_row, seconds, texts_and_labels

from newsclf.data.corpus import Corpus
from newsclf.recipe.loading import load_settings
from newsclf.recipe.schema import build_recipe
from newsclf.training.fitting import FitRequest, fit
from newsclf.training.preprocessing import PreparedCorpus

ROUNDS = 3


def main(data: Path, scratch: Path, others: list[str]) -> None:
    news, recipe = corpus(data / "ag_news"), build_recipe(load_settings("fast"))
    train = news.splits["train"]
    texts, labels = texts_and_labels(train)

    def ours() -> None:
        rows = replace(train, source=pa.array(texts, pa.large_string()), positions=np.arange(len(texts)))
        fit(FitRequest(recipe, PreparedCorpus(Corpus({"train": rows}, news.schema)), scratch))

    ours()
    fits = {"fast": ours, "fastText": lambda: peers.fit_fasttext(texts, labels, 0)}
    rounds = [{who: seconds(action) for who, action in fits.items()} for _ in range(ROUNDS)]
    times = medians(rounds)
    times["scikit-learn"] = seconds(lambda: peers.fit_scikit_learn(texts, labels, 0))
    print_header("Fit", "Seconds", "Over `fast`")
    for who, elapsed in times.items():
        print_row(who, f"{elapsed:.2f}", f"{elapsed / times['fast']:.1f}x")
    print_header("`balanced`, whole command", "Seconds", "Over scikit-learn's AG News fit", "Peak MB")
    for number, name in enumerate(others):
        elapsed, megabytes = command("-m", "newsclf", "train", data / name, "--out", scratch / str(number))
        print_row(name, f"{elapsed:.0f}", f"{elapsed / times['scikit-learn']:.1f}x", f"{megabytes:,.0f}")


if __name__ == "__main__":
    arguments = parser(__doc__)
    arguments.add_argument(
        "--balanced", nargs="*", default=["ag_news", "imdb", "20_newsgroups"], help="sets to time it on"
    )
    given = arguments.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        main(given.data, Path(folder), given.balanced)
