"""Test accuracy of the presets and their peers, on the same splits. Each result is appended to a file as it comes.

Peers train on the train and validation rows together. The SVM first chooses its features on validation, untimed.
"""

import json
import shutil
import statistics
import time
from collections import defaultdict
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import peers
import torch
from common import LANGUAGES, corpus, parser, print_header, print_row, texts_and_labels
from sklearn.metrics import f1_score
from transformers import AutoModelForSequenceClassification, AutoTokenizer

import newsclf
from newsclf.recipe.sections import TokenizerSpec
from newsclf.text.ragged import pack_strings
from newsclf.text.word_counts import count_words
from newsclf.vectors.encoder import encoder_for

SETS: dict[str, tuple[str, dict[str, Any]]] = {
    "AG News": ("ag_news", {}),
    "AG News, 1,000 rows": ("ag_news", {"rows": 1000}),
    "AG News descriptions": ("ag_news_csv", {"text": ["Description"]}),
    "IMDB": ("imdb", {}),
    "20 Newsgroups": ("20_newsgroups", {}),
    "BBC": ("bbc", {}),
    "Toutiao": ("toutiao", {}),
    "Amazon": ("amazon/reviews.txt", {"test_share": 0.25}),
    "Reuters": ("reuters", {}),
    "Banking77": ("banking77", {}),
    "CLINC150": ("clinc150", {}),
    **{name: (f"languages/{name.lower()}", {}) for name in LANGUAGES},
}
PRESETS = ("fast", "balanced", "accurate")
DISTILLED = {"distilled": {}, "distilled, with unlabelled": {"data.unlabelled": "ag_news/train.parquet"}}
PEERS = ("fastText", "fastText, subwords", "TF-IDF + SVM", "Model2Vec")
CHECKED_TEXTS = 4000
Result = dict[str, Any]


def model_folder(models: Path, name: str, model: str, seed: int) -> Path:
    return models / "".join(filter(str.isalnum, f"{name}{model}{seed}"))


def agreement(folder: Path, texts: list[str]) -> Result:
    """The compiled path against the torch model, on up to CHECKED_TEXTS test texts."""
    texts = sorted(texts[:: -(-len(texts) // CHECKED_TEXTS)], key=len)
    model, tokenizer = AutoModelForSequenceClassification.from_pretrained(folder), AutoTokenizer.from_pretrained(folder)
    classifier = newsclf.load(folder)
    with torch.inference_mode():
        batches = (tokenizer(texts[at : at + 16], padding=True, return_tensors="pt") for at in range(0, len(texts), 16))
        logits = torch.cat([model(**batch).logits for batch in batches])
    plain = (logits.sigmoid() if classifier.multi_label else logits.softmax(1)).numpy()
    compiled = classifier.predict_proba(texts)
    same = (classifier.chosen(plain) == classifier.chosen(compiled)).all(1).mean()
    return {"same_label": float(same), "largest_difference": float(np.abs(plain - compiled).max())}


def run_ours(data: Path, models: Path, name: str, model: str, seed: int) -> Result:
    check = seed == 1 and model in PRESETS[:2]
    path, spec = SETS[name]
    overrides = {f"data.{key}": value for key, value in spec.items()} | {"seed": seed}
    if model in DISTILLED:
        overrides |= {key: data / value for key, value in DISTILLED[model].items()}
        overrides["training.teacher"] = model_folder(models, name, "accurate", seed)
    out = model_folder(models, name, model, seed)
    preset = model if model in PRESETS else "balanced"
    metrics = newsclf.train(data / path, overrides, preset=preset, out=out, resume=True).metrics
    test, size = metrics["test"], sum(file.stat().st_size for file in out.iterdir())
    checked = agreement(out, corpus(data / path, seed, **spec).splits["test"].texts.to_pylist()) if check else {}
    if model != "accurate":  # which is kept as a teacher
        shutil.rmtree(out)
    scores = {
        "micro_f1": test["micro_f1"],
        "macro_f1": test["macro_f1"],
        "calibration": test["calibration"]["expected_error"],
    }
    return scores | checked | {"seconds": metrics["training_seconds"], "bytes": size}


def run_peer(data: Path, name: str, model: str, seed: int) -> Result | None:
    found = corpus(data / SETS[name][0], seed, **SETS[name][1])
    if found.schema.multi_label and model != "TF-IDF + SVM":
        return None
    texts, labels = texts_and_labels(found.with_validation_in_train().splits["train"])
    test = texts_and_labels(found.splits["test"])
    if model == "Model2Vec":
        words = count_words(pack_strings(texts), np.arange(len(texts)), TokenizerSpec())
        fit = partial(peers.fit_model2vec, static=peers.static_model(encoder_for(words.counts).name))
    elif model == "TF-IDF + SVM":
        validation = found.splits["validation"].with_first_labels(len(found.schema.labels))
        features = peers.best_features(texts_and_labels(found.splits["train"]), texts_and_labels(validation), seed)
        fit = partial(peers.fit_scikit_learn, features=features)
    else:
        fit = partial(peers.fit_fasttext, subwords=model == "fastText, subwords")
    started = time.perf_counter()
    peer = fit(texts, labels, seed)
    elapsed, predicted = time.perf_counter() - started, peer.predict(test[0])
    scores = {f"{mean}_f1": f1_score(test[1], predicted, average=mean, zero_division=0) for mean in ("micro", "macro")}
    return scores | {"seconds": elapsed, "bytes": peer.size()}


def read_results(path: Path) -> dict[tuple[str, str], dict[int, Result]]:
    results: dict[tuple[str, str], dict[int, Result]] = defaultdict(dict)
    for line in path.read_text().splitlines() if path.exists() else ():
        result = json.loads(line)
        results[result["set"], result["model"]][result["seed"]] = result
    return results


def mean(runs: dict[int, Result], key: str) -> float:
    return statistics.mean(run[key] for run in runs.values())


def print_tables(results: dict[tuple[str, str], dict[int, Result]]) -> None:
    """Micro F1 is accuracy, except on multi-label Reuters, where macro F1 follows it."""

    def accuracy(name: str, runs: dict[int, Result]) -> str:
        macro = f" / {100 * mean(runs, 'macro_f1'):.1f}" * (name == "Reuters")
        return f"{100 * mean(runs, 'micro_f1'):.2f}{macro}" + f" ({len(runs)})" * (len(runs) != 3)

    def cost(_: str, runs: dict[int, Result]) -> str:
        return f"{mean(runs, 'seconds'):,.0f} s, {mean(runs, 'bytes') / 1e6:,.0f} MB"

    for cell, models in ((accuracy, PEERS + PRESETS), (cost, PEERS + PRESETS), (accuracy, ("balanced", *DISTILLED))):
        print_header("Data", *models)
        for name in SETS:
            if models[-1] not in DISTILLED or any(results[name, model] for model in DISTILLED):
                print_row(name, *(cell(name, results[name, m]) if results[name, m] else "" for m in models))
    for model in PEERS + PRESETS:
        if all(results[name, model] for name in LANGUAGES):
            score = statistics.mean(mean(results[name, model], "micro_f1") for name in LANGUAGES)
            print(f"\nMean over the languages, {model}: {100 * score:.1f}")
    if checked := [runs[1] for runs in results.values() if "same_label" in runs.get(1, ())]:
        same, difference = min(run["same_label"] for run in checked), max(run["largest_difference"] for run in checked)
        print(f"\nCompiled against torch, at worst: {same:.2%} the same labels, probabilities within {difference:.4f}.")


if __name__ == "__main__":
    arguments = parser(__doc__)
    arguments.add_argument(
        "--results", type=Path, default=Path("runs/accuracy.jsonl"), help="finished runs are skipped"
    )
    arguments.add_argument("--sets", nargs="*", choices=SETS, default=list(SETS))
    arguments.add_argument(
        "--models", nargs="*", choices=[*PRESETS, *DISTILLED, *PEERS], default=[*PRESETS[:2], *PEERS]
    )
    arguments.add_argument("--seeds", nargs="*", type=int, default=[1, 2, 3])
    given = arguments.parse_args()
    kept = given.results.parent / "benchmark-models"
    kept.mkdir(parents=True, exist_ok=True)
    for seed in given.seeds:
        for name in given.sets:
            for model in given.models:
                if seed in read_results(given.results)[name, model]:
                    continue
                if model in PEERS:
                    result = run_peer(given.data, name, model, seed)
                else:
                    result = run_ours(given.data, kept, name, model, seed)
                if result:
                    with given.results.open("a") as file:
                        print(json.dumps({"set": name, "model": model, "seed": seed} | result), file=file)
    print_tables(read_results(given.results))
