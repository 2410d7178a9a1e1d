"""The AG News CNN's training time, beside the same network in an ordinary torch loop."""

import json
import statistics
import tempfile
from pathlib import Path

import numpy as np
import torch
from common import GLOVE, command, corpus, parser, print_header, print_row, seconds
from torch import nn

from newsclf.recipe.loading import load_settings
from newsclf.recipe.schema import build_recipe
from newsclf.training.fitting import FitRequest, fit
from newsclf.training.preprocessing import Examples, PreparedCorpus

STUDY_EPOCHS, STUDY_BATCH, STUDY_LENGTH, STUDY_WORDS = 10, 30, 200, 15_000


def plain_epoch(train: Examples, words: int, dim: int, batches: list[np.ndarray], length: int | None) -> float:
    """Embedding, channel dropout, conv 128 x 5, global max, dense 256, with Adam. Padding the batches is not timed."""
    embedding = nn.Embedding(words, dim)
    body = nn.Sequential(nn.Dropout1d(0.3), nn.Conv1d(dim, 128, 5), nn.ReLU(), nn.AdaptiveMaxPool1d(1), nn.Flatten())
    body.extend([nn.Linear(128, 256), nn.ReLU(), nn.Dropout(0.25), nn.Linear(256, len(train.split.labels))])
    optimizer = torch.optim.Adam([*embedding.parameters(), *body.parameters()])
    padded = []
    for rows in batches:
        texts = [torch.from_numpy(ids % words).long() for ids in train.tokens.take(rows)]
        ids = nn.utils.rnn.pad_sequence(texts, batch_first=True)
        ids = nn.functional.pad(ids, (0, (length or max(5, ids.shape[1])) - ids.shape[1]))
        padded.append((ids, torch.from_numpy(train.split.targets[rows])))

    def epoch() -> None:
        for ids, labels in padded:
            optimizer.zero_grad()
            nn.functional.cross_entropy(body(embedding(ids).transpose(1, 2)), labels).backward()
            optimizer.step()

    return seconds(epoch)


def main(data: Path, scratch: Path) -> None:
    prepared, random = PreparedCorpus(corpus(data / "ag_news")), np.random.default_rng(0)
    overrides = ["embeddings.source=random", "embeddings.dim=300", "training.epochs=1"]
    recipe = build_recipe(load_settings("agnews_cnn", overrides))
    fit(FitRequest(recipe, prepared, scratch / "warm-up"))
    ours = statistics.median(
        seconds(lambda n=n: fit(FitRequest(recipe, prepared, scratch / f"epoch-{n}"))) for n in range(3)
    )
    vocabulary = prepared.vocabulary(recipe)
    train = prepared.examples("train", vocabulary)
    like_length = np.array_split(np.argsort(train.tokens.lengths), range(256, len(train.tokens), 256))
    shuffled = [like_length[number] for number in random.permutation(len(like_length))]
    plain = plain_epoch(train, len(vocabulary.tokens), 300, shuffled, None)
    print_header("What", "Plain torch", "newsclf", "Ratio")
    print_row("One epoch, 300 dimensions", f"{plain:.1f} s", f"{ours:.1f} s", f"{plain / ours:.1f}x")

    sources = f"data.source={data / 'ag_news'}", f"embeddings.source={data / GLOVE}"
    ours, megabytes = command("-m", "newsclf", "train", "agnews_cnn", *sources, "--out", scratch / "cnn")
    batches = np.array_split(random.permutation(len(train.tokens)), range(STUDY_BATCH, len(train.tokens), STUDY_BATCH))
    plain = STUDY_EPOCHS * plain_epoch(train, STUDY_WORDS, 50, batches, STUDY_LENGTH)
    print_row("The whole command, GloVe 50d", f"{plain:.0f} s", f"{ours:.1f} s", f"{plain / ours:.1f}x")
    accuracy = json.loads((scratch / "cnn/metrics.json").read_text())["test"]["accuracy"]
    print(f"\nThe command reached {accuracy:.2%} on the test split, and peaked at {megabytes:,.0f} MB.")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        main(parser(__doc__).parse_args().data, Path(folder))
