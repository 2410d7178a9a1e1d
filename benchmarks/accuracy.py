"""Test accuracy of the presets and their peers, on the same splits. Each result is appended to a file as it comes.

Peers train on the train and validation rows together, except autotune, which needs the validation rows to tune on.
"""

import json
import shutil
import statistics
import time
from collections import defaultdict
from pathlib import Path
from typing import Any

import numpy as np
import peers
import torch
from common import corpus, parser, print_header, print_row
from newsclf.data.targets import targets
from sklearn.metrics import f1_score
from transformers import AutoModelForSequenceClassification, AutoTokenizer

import newsclf
from newsclf.cores import usable_cores
from newsclf.recipe.sections import TokenizerSpec
from newsclf.text.ragged import pack_strings
from newsclf.text.vocabulary import count_words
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
}
PRESETS = ("fast", "balanced", "accurate")
DISTILLED = {"distilled": {}, "distilled, with unlabelled": {"data.unlabelled": "ag_news/train.parquet"}}
PEERS = ("fastText", "fastText, autotune", "TF-IDF + SVM", "Model2Vec")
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
    checked = agreement(out, corpus(data / path, seed, **spec).splits["test"]["text"][:]) if check else {}
    if model != "accurate":  # which is kept as a teacher
        shutil.rmtree(out)
    scores = {
        "micro_f1": test["micro_f1"],
        "macro_f1": test["macro_f1"],
        "calibration": test["calibration"]["expected_error"],
    }
    return scores | checked | {"seconds": metrics["training_seconds"], "bytes": size}


def run_peer(data: Path, name: str, model: str, seed: int, our_seconds: float) -> Result | None:
    found = corpus(data / SETS[name][0], seed, **SETS[name][1])
    if found.schema.multi_label and model != "TF-IDF + SVM":
        return None
    train, validation, test = ((split["text"][:], targets(split)) for split in found.splits.values())
    width = slice(len(found.schema.labels)) if found.schema.multi_label else ...
    texts, labels = (
        train[0] + validation[0],
        np.concatenate([train[1], validation[1][:, width] if found.schema.multi_label else validation[1]]),
    )
    if model == "Model2Vec":
        static = peers.static_model(encoder_for(count_words(pack_strings(texts), TokenizerSpec())).name)
    started = time.perf_counter()
    match model:
        case "fastText":
            peer = peers.fit_fasttext(texts, labels, seed, usable_cores())
        case "fastText, autotune":
            peer = peers.fit_fasttext(*train, seed, usable_cores(), validation=validation, seconds=round(our_seconds))
        case "TF-IDF + SVM":
            peer = peers.fit_scikit_learn(texts, labels, seed)
        case _:
            peer = peers.fit_model2vec(texts, labels, seed, static)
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
                done = read_results(given.results)
                if seed in done[name, model]:
                    continue
                if model in PEERS:
                    budget = mean(done[name, "balanced"], "seconds") if "autotune" in model else 0
                    result = run_peer(given.data, name, model, seed, budget)
                else:
                    result = run_ours(given.data, kept, name, model, seed)
                if result:
                    with given.results.open("a") as file:
                        print(json.dumps({"set": name, "model": model, "seed": seed} | result), file=file)
    print_tables(read_results(given.results))
