import json
import shutil

import numpy as np
import pandas as pd
import pytest
from safetensors.numpy import load_file
from toy import EXAMPLES, QUICK, cli, toy_rows, write_csv

import newsclf
from newsclf.kernels.novelty import familiarity, shares_below

LIKE = [text for text, _ in toy_rows(600, seed=5)]
OTHER = ["Access denied. Please enable cookies.", "Das Wetter ist heute schön", "zxqv wkj " * 200, "猫", ""]


@pytest.mark.parametrize(
    ("kind", "multi_label"),
    [
        ("weighted_svm", False),
        ("weighted_svm", True),
        ("blend", False),
        ("random_forest", False),
        ("transformer", False),
    ],
)
def test_other_text_is_novel_and_like_text_is_not(trained, kind, multi_label):
    model = newsclf.load(trained(kind, multi_label))
    like = model.novelty([text for text, _ in toy_rows(600, seed=5, multi_label=multi_label)])
    assert (like > 0.95).mean() < 0.15
    assert 0.3 < like.mean() < 0.7
    assert model.novelty(OTHER).min() > 0.95
    assert model.predict(OTHER, max_novelty=0.95) == [[] if multi_label else None] * len(OTHER)
    assert model.predict(OTHER, max_novelty=1) == model.predict(OTHER)
    assert model.novelty([]).shape == (0,)


def test_novelty_reaches_json_and_files(trained, tmp_path):
    folder, texts = trained("weighted_svm"), [min(LIKE, key=len), OTHER[0]]
    novelty = newsclf.load(folder).novelty(texts)
    printed = cli("predict", folder, *texts, "--json", "--max-novelty", 0.99).stdout
    records = [json.loads(line) for line in printed.splitlines()]
    assert [record["novelty"] for record in records] == pytest.approx(novelty, abs=1e-6)
    assert [record["label"] is None for record in records] == [False, True]
    source = write_csv(tmp_path / "in.csv", enumerate([*texts, ""]), ("id", "text"))
    cli("predict", folder, "--input", source, "--output", tmp_path / "out.csv", "--max-novelty", 0.99, "--top-k", 2)
    table = pd.read_csv(tmp_path / "out.csv")
    assert table.novelty.tolist() == pytest.approx([*novelty, np.nan], abs=1e-6, nan_ok=True)
    assert table.predicted_label_2.isna().tolist() == [False, True, True]


def test_weights_that_transformers_saved_again_load_without_novelty(trained, tmp_path):
    from transformers import AutoModelForSequenceClassification

    folder = shutil.copytree(trained("weighted_svm"), tmp_path / "model")
    AutoModelForSequenceClassification.from_pretrained(folder).save_pretrained(folder)
    (record,) = newsclf.predict(folder, EXAMPLES["Sports"])
    assert (record["label"], record["novelty"]) == ("Sports", None)
    assert "Train it again" in cli("predict", folder, "text", "--max-novelty", 0.9).stderr
    with pytest.raises(newsclf.NewsclfError, match="Train it again"):
        newsclf.load(folder).novelty(["text"])


def test_bad_input_is_refused(trained, tmp_path):
    folder = shutil.copytree(trained("weighted_svm"), tmp_path / "model")
    with pytest.raises(newsclf.NewsclfError, match="from 0 to 1"):
        newsclf.load(folder).predict(["text"], max_novelty=95)
    content = (folder / "novelty.safetensors").read_bytes()
    for damaged in (content[:-9], content[:-1] + bytes([content[-1] ^ 1])):
        (folder / "novelty.safetensors").write_bytes(damaged)
        with pytest.raises(newsclf.NewsclfError, match=r"damaged: novelty\.safetensors"):
            newsclf.load(folder)


def test_the_table_holds_nothing_of_a_single_text(tiny_encoder, tmp_path):
    rows = toy_rows(90) + [("Quasar quasar telescope orbit.", "Science")] * 3
    settings = QUICK | {"model.kind": "transformer", "embeddings.source": tiny_encoder, "training.epochs": 1}
    run = newsclf.train(
        pd.DataFrame(rows, columns=["text", "label"]), settings | {"training.refit": True}, out=tmp_path / "run"
    )
    saved, ids = load_file(run.path / "novelty.safetensors"), run.load().folder.vocabulary()
    for word, is_shared in (("quasar", False), ("telescope", True)):
        assert bool(saved["values"][ids[word]]) == bool(saved["token_shares"][ids[word]]) == is_shared
        assert (ids[word] in saved["lift_places"] % len(ids)) == is_shared


def test_the_kernels_match_numpy():
    rng = np.random.default_rng(0)
    rows = [rng.integers(50, size=size, dtype=np.int32) for size in rng.integers(30, size=700)]
    scores = rng.normal(size=(700, 5)).astype(np.float32)
    values, lifts = (rng.integers(-128, 128, size=size, dtype=np.int8) for size in (50, (5, 50)))
    found = familiarity(np.concatenate(rows), np.cumsum([0, *map(len, rows)]), scores, values, lifts.ravel(), 50)
    table = values.astype(float) + lifts
    means = [
        table[best, np.unique(row)].sum() / (len(set(row)) + 1)
        for row, best in zip(rows, scores.argmax(1), strict=True)
    ]
    np.testing.assert_allclose(found, np.c_[means, scores.max(1)], rtol=1e-6)
    for size in (1, 2, 7, 64):
        reference, numbers = np.sort(rng.integers(9, size=size)).astype("f"), np.arange(-1, 11, dtype="f")
        np.testing.assert_allclose(shares_below(reference, numbers), np.searchsorted(reference, numbers) / size)
