"""A small, easily learnt data set, and ways to run the command line."""

import csv
import os
import random
import subprocess
import sys
from contextlib import redirect_stderr, redirect_stdout
from io import StringIO
from unittest.mock import patch

TOPICS = {
    "Business": "shares profit merger bank market earnings investors dividend",
    "Science": "telescope genome rocket physics fossil laboratory orbit molecule",
    "Sports": "cricket goal striker league wicket tournament coach referee",
}
FILLER = "the a said today after new report with on from local officials week people big"
EXAMPLES = {
    "Business": "Bank shares after the market earnings, with a big dividend.",
    "Science": "A new telescope on the rocket, officials said after the orbit physics report.",
    "Sports": "The cricket league coach said today, after a goal from the striker.",
}
# Settings that need no download and little time.
QUICK = {"embeddings.source": "random", "embeddings.dim": 24, "training.epochs": 8, "training.learning_rate": 0.01}
QUICK["data.validation_share"] = 0.15  # one fit, where so few rows would be cross-validated


def toy_rows(count=240, seed=0, multi_label=False):
    """(text, label) pairs. With `multi_label`, a label is a list of one or two."""
    rng, rows = random.Random(seed), []
    for number in range(count):
        labels = sorted({sorted(TOPICS)[number % 3], *rng.sample(sorted(TOPICS), int(multi_label))})
        words = [word for label in labels for word in rng.choices(TOPICS[label].split(), k=4)]
        words += rng.choices(FILLER.split(), k=rng.randint(3, 10))
        rng.shuffle(words)
        words[len(words) // 2] += "."
        rows.append((" ".join(words).capitalize() + ".", labels if multi_label else labels[0]))
    return rows


def write_csv(path, rows, header=("text", "label")):
    with path.open("w", newline="", encoding="utf-8") as file:
        csv.writer(file).writerows([header, *rows])
    return path


def torch_probabilities(folder, texts, **tokenizing):
    """[text, label], from the plain torch model, which defines the numbers."""
    import torch
    from transformers import AutoModelForSequenceClassification, AutoTokenizer

    model, tokenizer = AutoModelForSequenceClassification.from_pretrained(folder), AutoTokenizer.from_pretrained(folder)
    with torch.no_grad():
        logits = torch.cat([model(**tokenizer([text], return_tensors="pt", **tokenizing)).logits for text in texts])
    return (logits.sigmoid() if model.config.problem_type.startswith("multi") else logits.softmax(1)).numpy()


def quick_overrides():
    return [f"{key}={value}" for key, value in QUICK.items()]


def cli(*arguments):
    """Run the command in this process, which saves seconds of imports."""
    from newsclf.cli.main import main

    out, err, status = StringIO(), StringIO(), 0
    with patch.object(sys, "argv", ["newsclf", *map(str, arguments)]), redirect_stdout(out), redirect_stderr(err):
        try:
            main()
        except SystemExit as stop:
            status = stop.code or 0
    return subprocess.CompletedProcess(arguments, status, out.getvalue(), err.getvalue())


def python(*arguments, env=None, timeout=240, **options):
    """Run a fresh Python, such as `python("-m", "newsclf", ...)`. `env` adds to the environment."""
    command = [sys.executable, *map(str, arguments)]
    env = os.environ | (env or {})
    return subprocess.run(command, capture_output=True, text=True, env=env, timeout=timeout, **options)
