"""Every kind with no other setting on BBC, as it is and unbalanced; then the tuned networks beside plain torch."""

import tempfile
from pathlib import Path

import numpy as np
import pyarrow.parquet as pq
import torch
from common import corpus, parser, print_header, print_row, seconds

import newsclf
from newsclf.models.parts import Network
from newsclf.recipe.kinds import KINDS
from newsclf.recipe.loading import load_settings
from newsclf.recipe.schema import build_recipe
from newsclf.training.fitting import FitRequest, fit
from newsclf.training.preprocessing import PreparedCorpus

KEPT_SHARES = np.array([1, 0.5, 0.25, 0.1, 0.05])  # of each class's training rows
NETWORKS = ("deep_cnn", "gru", "lstm", "cnn_lstm", "rcnn", "han")
ROWS, BATCH = 12_000, 256


def report_defaults(data: Path, scratch: Path, kinds: list[str]) -> None:
    table = pq.read_table(data / "bbc/train.parquet")
    kept = np.random.default_rng(0).random(len(table)) < KEPT_SHARES[table["label"].to_numpy()]
    pq.write_table(table.filter(kept), scratch / "unbalanced.parquet")
    print_header("Kind", "BBC accuracy", "Seconds", "Macro F1, unbalanced")
    for kind in kinds:
        whole, unbalanced = (
            newsclf.train(source, {"model.kind": kind}, test=data / "bbc/test.parquet", out=scratch / f"{kind}{number}")
            for number, source in enumerate([data / "bbc/train.parquet", scratch / "unbalanced.parquet"])
        )
        accuracy, elapsed = whole.metrics["test"]["accuracy"], whole.metrics["training_seconds"]
        print_row(
            f"`{kind}`",
            f"{100 * accuracy:.1f}",
            f"{elapsed:.0f}",
            f"{100 * unbalanced.metrics['test']['macro_f1']:.1f}",
        )


def report_speed(data: Path, scratch: Path) -> None:
    """The plain form is an ordinary loop: random batches padded to their longest text, and Adam."""
    prepared = PreparedCorpus(corpus(data / "ag_news", rows=ROWS))
    print_header("Kind", "Plain torch, padded", "Tuned", "Ratio")
    for kind in NETWORKS:
        settings = {
            "model.kind": kind,
            "embeddings.source": "random",
            "training.epochs": 1,
            "training.batch_size": BATCH,
        }
        recipe = build_recipe(load_settings(data / "ag_news", settings))
        fitted = fit(FitRequest(recipe, prepared, scratch / f"{kind}-warm-up"))
        ours = seconds(lambda r=recipe, k=kind: fit(FitRequest(r, prepared, scratch / k)))
        train = prepared.examples("train", fitted.vocabulary)
        network = Network(fitted.parts["network"], len(fitted.vocabulary.tokens), len(train.split.labels))
        optimizer, plain = torch.optim.Adam(network.parameters()), 0.0
        for rows in np.array_split(np.arange(len(train.tokens)), range(BATCH, len(train.tokens), BATCH)):
            ids = torch.nn.utils.rnn.pad_sequence(
                [torch.tensor(row) for row in train.tokens.take(rows)], batch_first=True
            )
            plain += seconds(lambda: step(network, optimizer, ids.long(), torch.tensor(train.split.targets[rows])))  # noqa: B023
        print_row(f"`{kind}`", f"{plain:.1f} s", f"{ours:.1f} s", f"{plain / ours:.1f}x")


def step(network: Network, optimizer: torch.optim.Optimizer, ids: torch.Tensor, labels: torch.Tensor) -> None:
    optimizer.zero_grad()
    torch.nn.functional.cross_entropy(network(ids), labels).backward()
    optimizer.step()


if __name__ == "__main__":
    arguments = parser(__doc__)
    arguments.add_argument(
        "--kinds", nargs="*", choices=KINDS, default=[kind for kind in KINDS if kind != "transformer"]
    )
    arguments.add_argument("--only", choices=["defaults", "speed"])
    given = arguments.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        if given.only != "speed":
            report_defaults(given.data, Path(folder), given.kinds)
        if given.only != "defaults":
            report_speed(given.data, Path(folder))
