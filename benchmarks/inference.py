"""Prediction speed through each interface, beside fastText, Model2Vec and DistilBERT, on test texts."""

import itertools
import json
import os
import pickle
import statistics
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.csv
from common import command, corpus, medians, parser, print_header, print_row, test_texts, texts_and_labels
from rivals import PRESETS, ROUNDS, Predictor, on_cores, rate, side_by_side, train_rivals

import newsclf
from newsclf.vectors.encoder import ENGLISH

SLOW_ROUNDS = 3
THRESHOLDS = (0.7, 0.8, 0.9)
LARGEST_BATCH = 100_000
DISTILBERT = "distilbert/distilbert-base-uncased-finetuned-sst-2-english"
SHORT = {"training.epochs": 1, "training.refit": False}  # how well a model is trained does not change its speed


def workloads(data: Path) -> list[tuple[str, str, list[str], int]]:
    """(The set that the models were trained on, a name, texts, batch size.) Two cores get only the large batches."""
    news, reviews, queries = (test_texts(data, name) for name in ("ag_news", "imdb", "clinc150"))
    # AG News's test split is too small for the largest batch, so stretches of the other sets fill it.
    others = reviews + test_texts(data, "20_newsgroups")
    pieces = (text[start : start + 240] for text in others for start in range(0, len(text) - 240, 240))
    mixed = news + list(itertools.islice(pieces, LARGEST_BATCH - len(news)))
    large = [("ag_news", "Short, mixed", mixed, len(mixed)), ("imdb", "IMDB", reviews, len(reviews))]
    small = [("ag_news", "AG News", news, len(news)), ("ag_news", "AG News", news, 100)]
    small += [
        ("ag_news", "AG News", news, 10),
        ("ag_news", "AG News", news, 1),
        ("clinc150", "CLINC150", queries, len(queries)),
        ("clinc150", "CLINC150", queries, 1),
        ("imdb", "IMDB", reviews[:5000], 100),
        ("imdb", "IMDB", reviews[:3000], 1),
    ]
    return small + large if len(os.sched_getaffinity(0)) == 1 else large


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
    importing = min(command("-c", "from transformers import pipeline")[0] for _ in range(SLOW_ROUNDS))
    rows = []
    for preset in PRESETS:
        model = models / f"ag_news-{preset}"
        elapsed, megabytes = min(command("-m", "newsclf", "predict", model, texts[0]) for _ in range(SLOW_ROUNDS))
        rows.append(["One text", preset, elapsed, megabytes, f"{elapsed / importing:.2f} of importing `pipeline`"])
        files = ["--input", models / "million.csv", "--output", models / "predicted.csv", "--overwrite"]
        in_memory, whole = [], []
        for _ in range(SLOW_ROUNDS):
            in_memory.append(len(million) / rate(lambda m=model: newsclf.load(m).predict, million, len(million)))
            (models / "predicted.csv").unlink(missing_ok=True)
            whole.append(command("-m", "newsclf", "predict", model, *files))
        elapsed, megabytes = statistics.median_low(whole)
        compared = f"{statistics.median(in_memory) / elapsed:.2f} of the in-memory rate"
        rows.append(["A million rows, CSV to CSV", preset, elapsed, megabytes, compared])
    print(json.dumps(rows))


def measure_overhead(data: Path, models: Path) -> None:
    """Each model in `pipeline()`, beside the same pipeline and tokenizer around a model that does nothing."""
    import torch
    from transformers import pipeline
    from transformers.modeling_outputs import SequenceClassifierOutput

    def nothing(input_ids: torch.Tensor, **_: object) -> SequenceClassifierOutput:
        return SequenceClassifierOutput(logits=torch.zeros(len(input_ids), 4))

    texts, rates = test_texts(data, "ag_news"), {}
    for name in ("ag_news-fast", "ag_news-balanced", "cnn"):
        for batch in (1, 64):
            ours, idle = (pipeline("text-classification", model=str(models / name), batch_size=batch) for _ in "12")
            idle.model.forward = nothing
            calls = {"ours": ours, "idle": idle}
            calls = {who: run if batch > 1 else lambda rows, run=run: run(rows[0]) for who, run in calls.items()}
            rounds = [
                {who: rate(lambda run=run: run, texts[turn::ROUNDS], batch) for who, run in calls.items()}
                for turn in range(ROUNDS)
            ]
            rates[f"`{name.removeprefix('ag_news-')}` | {batch}"] = medians(rounds)
    print(json.dumps(rates))


def measure_fallback(data: Path, models: Path) -> None:
    test, rows = corpus(data / "ag_news").splits["test"], []
    texts, labels = test.texts.to_pylist(), np.array(test.row_labels())
    quick, slow = newsclf.load(models / "ag_news-balanced"), newsclf.load(models / "accurate")
    entrants = {"`accurate` alone": (slow, {}), "`balanced` alone": (quick, {})}
    entrants |= {f"`--threshold {level}`": (quick, {"threshold": level, "fallback": slow}) for level in THRESHOLDS}
    slow.predict(texts[:100])
    for name, (model, options) in entrants.items():
        started = time.perf_counter()
        found = newsclf.predict(model, texts, **options).records()
        elapsed, sent = time.perf_counter() - started, np.mean([row.get("used_fallback", 0) for row in found])
        rows.append(
            [
                name,
                sent if model is quick else 1,
                np.mean(labels == [row["label"] for row in found]),
                len(texts) / elapsed,
            ]
        )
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
        "balanced, pipeline()": (piped(models / "ag_news-balanced"), 8),
        "TF-IDF + SVM, scikit-learn": (lambda: pickle.loads((models / "svm.pickle").read_bytes()).predict, 1),
        "accurate, newsclf.load": (loaded("accurate"), 8),
        "accurate from MiniLM-L6, newsclf.load": (loaded("accurate-minilm"), 8),
    }
    texts = test_texts(data, "ag_news")
    rounds = [
        {who: rate(load, texts[turn::stride], len(texts)) for who, (load, stride) in entrants.items()}
        for turn in range(SLOW_ROUNDS)
    ]
    print(json.dumps(medians(rounds)))


def train_missing(data: Path, models: Path) -> None:
    import peers

    for name in ("ag_news", "imdb", "clinc150"):
        train_rivals(data / name, models)
    random = {"data.source": data / "ag_news", "embeddings.source": "random", "embeddings.dim": 50}
    small = SHORT | {"data.rows": 1100, "embeddings.source": ENGLISH}
    wanted = {
        "cnn": ("agnews_cnn", SHORT | random, None),
        "accurate": (data / "ag_news", {}, "accurate"),  # half an hour, since `fallback` needs its accuracy too
        "accurate-minilm": (data / "ag_news/train.parquet", small, "accurate"),
    }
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


def report_overhead(models: Path) -> None:
    print_header("Model", "Batch", "Texts a second", "With a model that does nothing", "Time, over that")
    for name, found in on_cores(1, "overhead", models).items():
        print_row(name, f"{found['ours']:,.0f}", f"{found['idle']:,.0f}", f"{found['idle'] / found['ours']:.2f}x")


def report_fallback(models: Path) -> None:
    rows = on_cores(1, "fallback", models)
    print_header("AG News, one core", "Sent to `accurate`", "Accuracy", "Texts a second", "Over `accurate`")
    for name, sent, accuracy, speed in rows:
        print_row(name, f"{sent:.0%}", f"{100 * accuracy:.2f}", f"{speed:,.0f}", f"{speed / rows[0][3]:,.1f}x")


TASKS = {
    "python": (measure, report_python),
    "commands": (measure_commands, report_commands),
    "overhead": (measure_overhead, report_overhead),
    "pipelines": (measure_pipelines, report_pipelines),
    "fallback": (measure_fallback, report_fallback),
}

if __name__ == "__main__":
    arguments = parser(__doc__)
    arguments.add_argument("--models", type=Path, help="keep the trained models here, for the next run")
    arguments.add_argument("--only", choices=TASKS, nargs="+", default=list(TASKS))
    arguments.add_argument("--task", help="set by the benchmark itself, for its pinned processes")
    given = arguments.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        folder = given.models or Path(scratch)
        if given.task:
            TASKS[given.task][0](given.data, folder)
        else:
            folder.mkdir(exist_ok=True)
            train_missing(given.data, folder)
            for report in given.only:
                TASKS[report][1](folder)
