"""Prediction speed beside fastText, Model2Vec and DistilBERT, in turn on the same cores, on test texts.

Every timed pass starts from a freshly loaded model and new string objects, so no cache has met the texts.
"""

import itertools
import json
import os
import pickle
import statistics
import subprocess
import sys
import tempfile
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.csv
from common import command, corpus, medians, parser, print_header, print_row, seconds, test_texts, texts_and_labels

import newsclf
from newsclf.text.ragged import pack_strings
from newsclf.vectors.encoder import ENGLISH

ROUNDS = 3
LARGEST_BATCH = 100_000
PRESETS = ("fast", "balanced")
DISTILBERT = "distilbert/distilbert-base-uncased-finetuned-sst-2-english"
SHORT = {"training.epochs": 1, "training.refit": False}  # how well a model is trained does not change its speed
Predictor = Callable[[list[str]], object]


def rate(load: Callable[[], Predictor], texts: list[str], batch: int) -> float:
    predict, fresh = load(), [text.encode().decode() for text in texts]
    predict(["Warm up; the kernels #39; <b>load</b> — café"] * 2)
    batches = [fresh[start : start + batch] for start in range(0, len(fresh), batch)]
    return len(texts) / seconds(lambda: [predict(rows) for rows in batches])


def workloads(data: Path) -> list[tuple[str, str, list[str], int]]:
    """(The set that the models were trained on, a name, texts, batch size.) Two cores get only the large batches."""
    news, reviews = test_texts(data, "ag_news"), test_texts(data, "imdb")
    # AG News's test split is too small for the largest batch, so stretches of the other sets fill it.
    others = reviews + test_texts(data, "20_newsgroups")
    pieces = (text[start : start + 240] for text in others for start in range(0, len(text) - 240, 240))
    mixed = news + list(itertools.islice(pieces, LARGEST_BATCH - len(news)))
    large = [("ag_news", "Short, mixed", mixed, len(mixed)), ("imdb", "IMDB", reviews, len(reviews))]
    small = [("ag_news", "AG News", news, len(news)), ("ag_news", "AG News", news, 100)]
    small += [
        ("ag_news", "AG News", news[:3000], 1),
        ("imdb", "IMDB", reviews[:5000], 100),
        ("imdb", "IMDB", reviews[:3000], 1),
    ]
    return small + large if len(os.sched_getaffinity(0)) == 1 else large


def side_by_side(
    models: Path, trained_on: str, texts: list[str], batch: int, entrants: Sequence[str] = (), turns: int = ROUNDS
) -> dict[str, float]:
    """The median texts a second of each entrant, or by default of all."""
    import fasttext
    import peers

    model = fasttext.load_model(str(models / f"{trained_on}.bin"))
    lines = [f"{line}\n" for line in peers.normalise(texts)]  # not counted against fastText
    loaders: dict[str, Callable[[], Predictor]] = {
        **{name: lambda name=name: newsclf.load(models / f"{trained_on}-{name}").predict for name in PRESETS},
        "fastText": lambda: lambda rows: model.f.multilinePredict(rows, 1, 0.0, "strict"),
        "Model2Vec": lambda: peers.static_model().encode,
        "limit": lambda: lambda rows: np.count_nonzero(pack_strings(rows).values == ord(" ")),
    }
    rounds = [
        {who: rate(loaders[who], lines if who == "fastText" else texts, batch) for who in entrants or loaders}
        for _ in range(turns)
    ]
    return medians(rounds)


def measure(data: Path, models: Path) -> None:
    """Runs in a process that is already held to its cores, since thread pools size themselves at import."""
    jobs = workloads(data)
    print(
        json.dumps({f"{name} | {batch:,}": side_by_side(models, on, texts, batch) for on, name, texts, batch in jobs})
    )


def measure_commands(data: Path, models: Path) -> None:
    texts = test_texts(data, "ag_news")
    million = [f"{texts[row % len(texts)]} {row}" for row in range(1_000_000)]
    pa.csv.write_csv(pa.table({"text": million}), models / "million.csv")
    importing = min(command("-c", "from transformers import pipeline")[0] for _ in range(ROUNDS))
    rows = []
    for preset in PRESETS:
        model = models / f"ag_news-{preset}"
        elapsed, megabytes = min(command("-m", "newsclf", "predict", model, texts[0]) for _ in range(ROUNDS))
        rows.append(["One text", preset, elapsed, megabytes, f"{elapsed / importing:.2f} of importing `pipeline`"])
        files = ["--input", models / "million.csv", "--output", models / "predicted.csv", "--overwrite"]
        in_memory, whole = [], []
        for _ in range(ROUNDS):
            in_memory.append(len(million) / rate(lambda m=model: newsclf.load(m).predict, million, len(million)))
            (models / "predicted.csv").unlink(missing_ok=True)
            whole.append(command("-m", "newsclf", "predict", model, *files))
        elapsed, megabytes = statistics.median_low(whole)
        compared = f"{statistics.median(in_memory) / elapsed:.2f} of the in-memory rate"
        rows.append(["A million rows, CSV to CSV", preset, elapsed, megabytes, compared])
    print(json.dumps(rows))


def measure_pipelines(data: Path, models: Path) -> None:
    from transformers import pipeline

    def piped(model: object) -> Callable[[], Predictor]:
        return lambda: pipeline("text-classification", model=str(model))

    def loaded(name: str) -> Callable[[], Predictor]:
        return lambda: newsclf.load(models / name).predict

    # Each has a stride through the test split, which gives the slow ones few texts, of the same mean length.
    entrants = {
        "DistilBERT, pipeline()": (piped(DISTILBERT), 80),
        "agnews_cnn, pipeline()": (piped(models / "cnn"), 8),
        "balanced, pipeline()": (piped(models / "ag_news-balanced"), 8),
        "TF-IDF + SVM, scikit-learn": (lambda: pickle.loads((models / "svm.pickle").read_bytes()).predict, 1),
        "accurate, newsclf.load": (loaded("accurate"), 8),
        "accurate from MiniLM-L6, newsclf.load": (loaded("accurate-minilm"), 8),
    }
    texts = test_texts(data, "ag_news")
    rounds = [
        {who: rate(load, texts[turn::stride], len(texts)) for who, (load, stride) in entrants.items()}
        for turn in range(ROUNDS)
    ]
    print(json.dumps(medians(rounds)))


def on_cores(count: int, task: str, models: Path) -> Any:
    """What the running script prints last, when it is run again for one task on that many cores."""
    cores = ",".join(map(str, sorted(os.sched_getaffinity(0))[:count]))
    arguments = ["taskset", "-c", cores, sys.executable, *sys.argv, "--models", models, "--task", task]
    rates = subprocess.run(arguments, stdout=subprocess.PIPE, check=True).stdout.splitlines()[-1]
    (models / f"{task}-{count}.json").write_bytes(rates)  # for chart.py
    return json.loads(rates)


def train_rivals(source: Path, models: Path, presets: Sequence[str] = PRESETS) -> None:
    """Train fastText and the presets on a data folder, where `models` lacks them, under the folder's name."""
    import peers

    if not (saved := models / f"{source.name}.bin").exists():
        peers.fit_fasttext(*texts_and_labels(corpus(source).splits["train"]), seed=0).model.save_model(str(saved))
    for preset in presets:
        if not (saved := models / f"{source.name}-{preset}").exists():
            newsclf.train(source, SHORT, preset=preset, out=saved)


def train_missing(data: Path, models: Path) -> None:
    import peers

    for name in ("ag_news", "imdb"):
        train_rivals(data / name, models)
    random = {"data.source": data / "ag_news", "embeddings.source": "random", "embeddings.dim": 50}
    wanted = {"cnn": ("agnews_cnn", SHORT | random, None)}
    for name, encoder in (("accurate", {}), ("accurate-minilm", {"embeddings.source": ENGLISH})):
        wanted[name] = (data / "ag_news/train.parquet", SHORT | {"data.rows": 200} | encoder, "accurate")
    if not (models / "svm.pickle").exists():
        peer = peers.fit_scikit_learn(*texts_and_labels(corpus(data / "ag_news").splits["train"]), seed=0)
        (models / "svm.pickle").write_bytes(pickle.dumps(peer.model))
    for name, (source, overrides, preset) in wanted.items():
        if not (models / name).exists():
            newsclf.train(source, overrides, preset=preset, out=models / name)


def report_python(models: Path) -> None:
    one, two = (on_cores(count, "python", models) for count in (1, 2))
    print_header(
        "Texts",
        "Batch",
        "Cores",
        *PRESETS,
        "fastText",
        "Model2Vec",
        "Copy and scan",
        "fast / best peer",
        "balanced / fastText",
    )
    for cores, rates in ((1, one), (2, two)):
        for name, row in rates.items():
            figures = [f"{row[who]:,.0f}" for who in (*PRESETS, "fastText", "Model2Vec", "limit")]
            ratios = row["fast"] / max(row["fastText"], row["Model2Vec"]), row["balanced"] / row["fastText"]
            print_row(name, cores, *figures, *(f"{ratio:.1f}x" for ratio in ratios))
    for name, row in two.items():
        print(f"Two cores over one, {name}:", ", ".join(f"{who} {row[who] / one[name][who]:.2f}x" for who in PRESETS))


def report_commands(models: Path) -> None:
    print_header("Command", "Preset", "Cores", "Seconds", "Peak MB", "Compared")
    for cores in (1, 2):
        for what, preset, elapsed, megabytes, compared in on_cores(cores, "commands", models):
            print_row(what, preset, cores, f"{elapsed:.2f}", f"{megabytes:.0f}", compared)


def report_pipelines(models: Path) -> None:
    rates = on_cores(1, "pipelines", models)
    print_header("AG News, one core", "Texts a second", "Ratio")
    for name, found in rates.items():
        print_row(name, f"{found:,.0f}", f"{found / rates['DistilBERT, pipeline()']:.0f}x")


TASKS = {"python": measure, "commands": measure_commands, "pipelines": measure_pipelines}
REPORTS = {"python": report_python, "commands": report_commands, "pipelines": report_pipelines}

if __name__ == "__main__":
    arguments = parser(__doc__)
    arguments.add_argument("--models", type=Path, help="keep the trained models here, for the next run")
    arguments.add_argument("--only", choices=REPORTS, nargs="+", default=list(REPORTS))
    arguments.add_argument("--task", help="set by the benchmark itself, for its pinned processes")
    given = arguments.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        folder = given.models or Path(scratch)
        if given.task:
            TASKS[given.task](given.data, folder)
        else:
            folder.mkdir(exist_ok=True)
            train_missing(given.data, folder)
            for report in given.only:
                REPORTS[report](folder)
