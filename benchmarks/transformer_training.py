"""All of `accurate`'s training on a sample of AG News, beside two epochs of MiniLM-L6 in a plain bfloat16 loop."""

import tempfile
from pathlib import Path

import torch
from common import corpus, parser, print_header, print_row, seconds
from transformers import AutoModelForSequenceClassification, AutoTokenizer

from newsclf.recipe.loading import load_settings
from newsclf.recipe.schema import build_recipe
from newsclf.training.fitting import FitRequest
from newsclf.training.neural.transformer import fine_tune
from newsclf.training.preprocessing import PreparedCorpus
from newsclf.vectors.encoder import ENGLISH

BATCH = 64


def plain_epoch(texts: list[str], labels: list[int]) -> float:
    """The stock model and AdamW, on batches of like length. Tokenising is not timed."""
    model = AutoModelForSequenceClassification.from_pretrained(ENGLISH, num_labels=max(labels) + 1).train()
    tokenizer, optimizer = AutoTokenizer.from_pretrained(ENGLISH), torch.optim.AdamW(model.parameters(), 1e-4)
    rows = sorted(zip(tokenizer(texts, truncation=True).input_ids, labels, strict=True), key=lambda row: len(row[0]))
    batches = [
        tokenizer.pad(
            [{"input_ids": ids, "labels": label} for ids, label in rows[start : start + BATCH]], return_tensors="pt"
        )
        for start in range(0, len(rows), BATCH)
    ]

    def epoch() -> None:
        for batch in batches:
            optimizer.zero_grad()
            with torch.autocast("cpu", torch.bfloat16):
                loss = model(**batch).loss
            loss.backward()
            optimizer.step()

    return seconds(epoch)


if __name__ == "__main__":
    arguments = parser(__doc__)
    arguments.add_argument("--rows", type=int, default=6000)
    given = arguments.parse_args()
    sample = corpus(given.data / "ag_news", rows=given.rows, validation_share=0.05)
    recipe = build_recipe(load_settings("accurate"))
    with tempfile.TemporaryDirectory() as folder:
        ours = seconds(lambda: fine_tune(FitRequest(recipe, PreparedCorpus(sample), Path(folder))))
    train = sample.splits["train"]
    plain = 2 * plain_epoch(train.texts.to_pylist(), train.targets.tolist())
    print_header("Rows", "Plain loop, twice one epoch", "`accurate`", "Ratio")
    print_row(f"{len(train):,}", f"{plain:.0f} s", f"{ours:.0f} s", f"{plain / ours:.1f}x")
