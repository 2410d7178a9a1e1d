import numpy as np
import pytest
from toy import toy_rows

from newsclf.training.few_labels.discriminant import discriminant
from newsclf.training.few_labels.sentences import SentenceEncoder, sample_rows
from newsclf.training.few_labels.teacher import Teacher
from newsclf.vectors.encoder import Encoder


def clusters(sizes, seed=0):
    """Embeddings around a centre for each class, their classes, and names that lie only roughly at the centres."""
    rng, classes = np.random.default_rng(seed), np.repeat(np.arange(len(sizes)), sizes)
    centres = np.eye(len(sizes), 48)
    points = centres[classes] + rng.normal(0, 0.2, (len(classes), 48))
    return np.float32(points), classes, np.float32(centres + rng.normal(0, 0.15, centres.shape))


def test_embeddings_are_the_encoders_mean_states_and_are_cached_privately(tiny_encoder, tmp_path, monkeypatch):
    import torch
    from transformers import AutoModel, AutoTokenizer

    monkeypatch.setattr("huggingface_hub.utils._cache_assets.HF_ASSETS_CACHE", tmp_path)
    texts = [text for text, _ in toy_rows(20)] + ["", "umpire"]
    found = SentenceEncoder(Encoder(str(tiny_encoder))).embed(texts)

    model, tokenizer = AutoModel.from_pretrained(tiny_encoder), AutoTokenizer.from_pretrained(tiny_encoder)
    means = torch.cat([model(**tokenizer(text, return_tensors="pt")).last_hidden_state.mean(1) for text in texts])
    assert found == pytest.approx(torch.nn.functional.normalize(means).detach().numpy(), abs=0.02)
    (cache,) = tmp_path.rglob("*.safetensors")
    assert cache.stat().st_mode & 0o077 == 0
    assert b"umpire" not in cache.read_bytes()
    written = cache.stat().st_mtime_ns
    assert np.array_equal(SentenceEncoder(Encoder(str(tiny_encoder))).embed(texts[::-1]), found[::-1])
    assert cache.stat().st_mtime_ns == written


def test_a_sample_is_distinct_and_outlives_reordering():
    texts = [f"text {number}" for number in range(100)] + ["text 0"] * 100 + [" "]
    sample = [texts[row] for row in sample_rows(texts, 30)]
    assert len(set(sample)) == 30
    assert sample == [texts[::-1][row] for row in sample_rows(texts[::-1], 30)]
    assert len(sample_rows(texts)) == 100


def test_names_alone_sort_an_unbalanced_pool():
    pool, classes, names = clusters([600, 200, 30])
    guessed = Teacher(pool, names).guess().argmax(1)
    assert all((guessed[classes == each] == each).mean() > 0.9 for each in range(3))


def test_labelled_rows_overrule_misleading_names():
    pool, classes, names = clusters([200, 200, 200])
    rows, targets, _ = clusters([6, 6, 6], seed=1)
    assert (Teacher(pool, names[[1, 2, 0]]).guess(rows, targets).argmax(1) == classes).mean() > 0.95


def test_names_help_single_rows_unless_they_mean_nothing():
    def accuracy(names):
        found = []
        for seed in range(20):
            rows, targets, _ = clusters([1] * 4, seed + 1)
            found.append(((pool - rows.mean(0)) @ discriminant(rows, targets, names).T).argmax(1) == classes)
        return np.mean(found)

    pool, classes, names = clusters([100] * 4)
    unnamed = accuracy(np.zeros_like(names))
    assert accuracy(names) > unnamed + 0.05
    assert accuracy(np.random.default_rng(0).normal(size=names.shape)) > unnamed - 0.01


def test_a_pool_on_other_topics_is_told_from_an_unbalanced_one():
    rows, _, names = clusters([8, 8, 8, 0, 0, 0], seed=1)
    assert Teacher(clusters([600, 30, 30, 0, 0, 0])[0], names).covers(rows)
    assert not Teacher(clusters([0, 0, 0, 200, 200, 200])[0], names).covers(rows)


def test_a_text_can_get_several_labels():
    rng = np.random.default_rng(0)
    truth = (rng.random((500, 3)) < 0.4).astype(np.int8)
    points = np.float32(truth @ np.eye(3, 48) + rng.normal(0, 0.1, (500, 48)))
    guessed = Teacher(points[60:], np.eye(3, 48, dtype=np.float32)).guess(points[:60], truth[:60]) >= 0.5
    assert (guessed == truth[60:]).mean() > 0.9
