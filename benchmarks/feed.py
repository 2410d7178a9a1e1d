"""Novelty and drift: how well they tell other text from a model's own, and what novelty costs.

Each model is trained once, and its own test split is the familiar text. Run it on one core, with `taskset -c 0`.
"""

import tempfile
import time
from functools import partial
from pathlib import Path

import numpy as np
from common import parser, print_header, print_row
from sklearn.metrics import roc_auc_score

import newsclf
from newsclf.console import silenced
from newsclf.data.reading import read_batches

OTHERS = {
    "ag_news": {
        "IMDB": "imdb",
        "Banking77": "banking77",
        "20 Newsgroups": "20_newsgroups",
        "German": "languages/german",
        "Swahili": "languages/swahili",
    },
    "clinc150": {"Out of scope": "clinc150_out_of_scope.csv"},
}
MOST_OTHERS, DRIFT_ROWS, LIKE_DRAWS, MIXED_DRAWS, ROUNDS = 3000, 3000, 100, 10, 9
RNG = np.random.default_rng(0)


def texts_of(path: Path) -> list[str]:
    return [text for batch in read_batches(path) for text in batch["text"].to_pylist()]


def draw(texts: list[str], count: int) -> list[str]:
    return [texts[at] for at in RNG.choice(len(texts), count, replace=count > len(texts))]


def alarms(model: newsclf.Classifier, like: list[str], other: list[str], draws: int) -> str:
    mixed = DRIFT_ROWS // 6 if other else 0
    feeds = (draw(like, DRIFT_ROWS - mixed) + (draw(other, mixed) if other else []) for _ in range(draws))
    return f"{sum(newsclf.drift(model, {'text': feed}).drifted for feed in feeds)} of {draws}"


def slowdown(model: newsclf.Classifier, texts: list[str]) -> float:
    """The share of `predict`'s speed that `max_novelty` costs, from the quickest of some rounds in turn."""
    ways, seconds = [partial(model.predict, texts), partial(model.predict, texts, max_novelty=0.95)], []
    for way in ways * ROUNDS:
        started = time.process_time()
        way()
        seconds.append(time.process_time() - started)
    return 1 - min(seconds[::2]) / min(seconds[1::2])


def main() -> None:
    arguments = parser(__doc__)
    arguments.add_argument("--presets", nargs="+", default=["fast", "balanced"])
    options, own_rows = arguments.parse_args(), []
    print_header("Model", "Other text", "AUROC", "By top probability", "Turned away", "Drift raised")
    for name, sources in OTHERS.items():
        like = texts_of(options.data / name)
        others = {title: texts_of(options.data / source) for title, source in sources.items()}
        others = {title: draw(texts, min(len(texts), MOST_OTHERS)) for title, texts in others.items()}
        for preset in options.presets:
            with tempfile.TemporaryDirectory() as scratch:
                model = newsclf.train(options.data / name, preset=preset, out=Path(scratch, "model")).load()
            for title, other in others.items():
                truth, novelty = np.arange(len(like + other)) >= len(like), model.novelty(like + other)
                doubt = -model.predict_proba(like + other).max(1)
                areas = (f"{100 * roc_auc_score(truth, scores):.1f}" for scores in (novelty, doubt))
                caught, raised = (novelty[truth] > 0.95).mean(), alarms(model, like, other, MIXED_DRAWS)
                print_row(f"{name}, `{preset}`", title, *areas, f"{caught:.0%}", raised)
            sizes = {file: len(content) for file, content in model.folder.files}
            shares = (model.novelty(like) > 0.95).mean(), slowdown(model, like)
            cells = (f"{share:.1%}" for share in (*shares, sizes["novelty.safetensors"] / sum(sizes.values())))
            own_rows.append((f"{name}, `{preset}`", alarms(model, like, [], LIKE_DRAWS), *cells))
    print_header("Model", "False alarms", "Own texts turned away", "Speed lost", "Share of the folder")
    for row in own_rows:
        print_row(*row)


if __name__ == "__main__":
    with silenced():
        main()
