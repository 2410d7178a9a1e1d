"""Test accuracy from class names alone, and from eight rows a class, beside the usual alternatives.

The unlabelled text is the train split's, but for the methods that spoil it or the names: compare those with `balanced`.
Seconds are CPU time for training, or for bart-large-mnli, for its sample.
SetFit needs its own package: pip install setfit==1.2.0
"""

import tempfile
import time
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
from common import corpus, parser, print_header, print_row

import newsclf
from newsclf.console import silenced
from newsclf.training.few_labels.sentences import SentenceEncoder, sample_rows

SETS = ("ag_news", "bbc", "banking77", "clinc150", "20_newsgroups", "languages/russian", "languages/japanese")
DESCRIPTIONS = {
    "Sci/Tech": "science and technology",
    "alt.atheism": "atheism",
    "comp.graphics": "computer graphics",
    "comp.os.ms-windows.misc": "Microsoft Windows",
    "comp.sys.ibm.pc.hardware": "IBM PC hardware",
    "comp.sys.mac.hardware": "Mac hardware",
    "comp.windows.x": "the X Window System",
    "misc.forsale": "for sale",
    "rec.autos": "cars",
    "rec.motorcycles": "motorcycles",
    "rec.sport.baseball": "baseball",
    "rec.sport.hockey": "hockey",
    "sci.crypt": "cryptography",
    "sci.electronics": "electronics",
    "sci.med": "medicine",
    "sci.space": "space",
    "soc.religion.christian": "Christianity",
    "talk.politics.guns": "guns",
    "talk.politics.mideast": "Middle East politics",
    "talk.politics.misc": "politics",
    "talk.religion.misc": "religion",
}
Predict = Callable[[list[str]], list[str]]


@dataclass
class Task:
    rows: pd.DataFrame  # labelled
    unlabelled: list[str]
    classes: dict[str, str]
    out: Path
    skewed: list[str]  # unlabelled, with one class 20 times as common as each of the others
    other: list[str]  # from another set


def ours(task: Task, preset: str, labelled: bool = True, unlabelled: bool = False) -> Predict:
    source = task.rows if labelled else pd.DataFrame({"text": task.unlabelled})
    more = task.unlabelled if labelled and unlabelled else None
    with silenced():
        run = newsclf.train(source, preset=preset, classes=task.classes, unlabelled=more, out=task.out, overwrite=True)
    return run.load().predict


def with_pool(task: Task, texts: list[str]) -> Predict:
    return ours(replace(task, unlabelled=texts), "balanced", unlabelled=True)


def numbered(task: Task) -> Predict:
    numbers = {name: str(number) for number, name in enumerate(task.classes, 1)}
    return with_pool(replace(task, classes=numbers), task.unlabelled)


def frozen_encoder(task: Task) -> Predict:
    from sklearn.linear_model import LogisticRegression

    encoder = SentenceEncoder.for_texts(texts := task.rows.text.tolist())
    head = LogisticRegression(C=10, max_iter=1000).fit(encoder.embed(texts), task.rows.label)
    return lambda texts: head.predict(encoder.embed(texts)).tolist()


def setfit(task: Task) -> Predict:
    from datasets import Dataset
    from setfit import SetFitModel, Trainer, TrainingArguments

    model = SetFitModel.from_pretrained(SentenceEncoder.for_texts(task.rows.text.tolist()).encoder.name)
    args = TrainingArguments(str(task.out.with_name("setfit")), num_iterations=20, save_strategy="no", report_to="none")
    Trainer(model, args, train_dataset=Dataset.from_pandas(task.rows, preserve_index=False)).train()
    return lambda texts: list(model.predict(texts))


def bart(task: Task) -> Predict:
    from transformers import pipeline

    classify = pipeline("zero-shot-classification", model="facebook/bart-large-mnli")
    names = {description: name for name, description in task.classes.items()}
    return lambda texts: [names[found["labels"][0]] for found in classify(texts, list(names))]


WITHOUT_ROWS = {"names": partial(ours, preset="balanced", labelled=False), "bart": bart}
METHODS: dict[str, Callable[[Task], Predict]] = WITHOUT_ROWS | {
    "rows-and-text": partial(ours, preset="balanced", unlabelled=True),
    "skewed-text": lambda task: with_pool(task, task.skewed),
    "off-topic-text": lambda task: with_pool(task, task.other),
    "numbered-names": numbered,
    "balanced": partial(ours, preset="balanced"),
    "accurate": partial(ours, preset="accurate"),
    "frozen": frozen_encoder,
    "setfit": setfit,
}


def read(source: Path) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Both splits, shuffled."""
    with silenced():
        found = corpus(source)
    splits = found.with_validation_in_train().splits["train"], found.splits["test"]
    train, test = (pd.DataFrame({"text": each.texts.to_pylist(), "label": each.row_labels()}) for each in splits)
    return train, test.sample(frac=1, random_state=0)


def skewed(train: pd.DataFrame) -> list[str]:
    sample = train.iloc[sample_rows(train.text.tolist())]
    return sample.text[(sample.label == sample.label.iloc[0]) | (np.arange(len(sample)) % 20 == 0)].tolist()


if __name__ == "__main__":
    arguments = parser(__doc__)
    arguments.add_argument("--sets", nargs="+", default=SETS, help="folders of DATA")
    arguments.add_argument("--methods", nargs="+", choices=METHODS, default=list(METHODS))
    arguments.add_argument("--rows", type=int, default=8, help="labelled rows of each class")
    arguments.add_argument("--draws", type=int, nargs="+", default=[0, 1, 2], help="a seed for each draw of those rows")
    arguments.add_argument("--test-rows", type=int, help="score a random sample of the test split")
    arguments.add_argument("--bart-rows", type=int, default=200, help="the same, for bart-large-mnli")
    given = arguments.parse_args()
    print_header("Set", "Method", "Accuracy", "Each draw", "Test rows", "Seconds")
    for name in given.sets:
        train, test = read(given.data / name)
        classes = {label: DESCRIPTIONS.get(label, label.replace("_", " ")) for label in sorted(set(train.label))}
        pools = skewed(train), read(given.data / ("bbc" if name == "clinc150" else "clinc150"))[0].text[:5000].tolist()
        for method in given.methods:
            scored, results = test[: given.bart_rows if method == "bart" else given.test_rows], []
            for draw in given.draws[: 1 if method in WITHOUT_ROWS else None]:
                rows = train.sample(frac=1, random_state=draw).groupby("label").head(given.rows)
                with tempfile.TemporaryDirectory() as scratch:
                    started = time.process_time()
                    predict = METHODS[method](Task(rows, train.text.tolist(), classes, Path(scratch, "model"), *pools))
                    trained = time.process_time()
                    accuracy = 100 * (scored.label == predict(scored.text.tolist())).mean()
                    results.append((accuracy, (time.process_time() if method == "bart" else trained) - started))
            accuracy, seconds = np.mean(results, 0)
            each = ", ".join(f"{found:.1f}" for found, _ in results)
            print_row(name, method, f"{accuracy:.1f}", each, f"{len(scored):,}", f"{seconds:.0f}")
