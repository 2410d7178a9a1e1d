"""Each fast path gives the numbers that plain torch or scikit-learn defines."""

import copy

import numpy as np
import pyarrow as pa
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import sparse
from sklearn.feature_extraction.text import CountVectorizer, TfidfVectorizer
from sklearn.svm import LinearSVC
from transformers import BertConfig, BertForSequenceClassification

from newsclf.data.split import Split
from newsclf.kernels.rows import update_rows
from newsclf.kernels.svm import fit_svms
from newsclf.models.parts import Network, Ngrams
from newsclf.packed.bert import score_bert
from newsclf.packed.sequences import score_packed
from newsclf.recipe.kinds import Logistic
from newsclf.text.features import SparseRows
from newsclf.text.ragged import Ragged, offsets_of
from newsclf.training.neural.batches import RaggedDataset, Shuffled
from newsclf.training.neural.optimizer import update_rows_in_torch
from newsclf.training.ngrams.features import feature_matrix, fit_featuriser
from newsclf.training.ngrams.folding import WordVectorTable, fold_features
from newsclf.training.preprocessing import Examples

VOCABULARY = 60
texts = st.lists(st.lists(st.integers(1, VOCABULARY - 1), max_size=40), min_size=1, max_size=9)
sizes, widths, pools = st.integers(1, 40), st.lists(st.integers(1, 6), min_size=1, max_size=3), st.integers(1, 5)
poolings = st.sampled_from(["max", "mean", "last"])
recurrent = {"units": sizes, "bidirectional": st.booleans(), "pooling": poolings}
ENCODERS = {
    "pool": {"pooling": st.sampled_from(["max", "mean"])},
    "cnn": {"filters": sizes, "widths": widths, "mean_branch": st.booleans()},
    "deep_cnn": {"filters": sizes, "widths": widths, "layers": st.integers(2, 3), "pool": pools},
    "gru": recurrent,
    "lstm": recurrent,
    "cnn_lstm": {"filters": sizes, "width": pools, "pool": pools, "units": sizes, "pooling": poolings},
    "rcnn": {"units": sizes, "filters": sizes},
    "han": {"units": sizes, "sentence_ends": st.lists(st.integers(1, VOCABULARY - 1), max_size=15)},
}


def ragged(rows):
    return Ragged(np.array([token for row in rows for token in row], np.int32), offsets_of([len(row) for row in rows]))


def examples(rows):
    numbers = np.arange(len(rows))
    return Examples(
        Split(pa.array([""] * len(rows), pa.large_string()), numbers, numbers % 2, ["a", "b"], numbers), ragged(rows)
    )


def padded(rows):
    return torch.tensor([row + [0] * (max(map(len, rows)) + 1 - len(row)) for row in rows])


def outputs_and_gradients(network, run):
    network = copy.deepcopy(network)
    torch.manual_seed(1)  # the same dropout on both sides
    logits = run(network)
    logits.sin().sum().backward()
    gradients = [torch.zeros_like(p) if p.grad is None else p.grad.to_dense() for p in network.parameters()]
    return [logits.detach(), *gradients]


def new_network(kind, encoder, dim):
    torch.manual_seed(0)
    parts = {"kind": kind, "dim": dim, "encoder": encoder, "hidden": [7], "dropout": 0.2, "channel_dropout": 0.3}
    return Network(parts, VOCABULARY, 3)


@pytest.mark.parametrize("kind", ENCODERS)
@settings(max_examples=30)
@given(rows=texts, dim=st.integers(1, 70), data=st.data())
def test_the_tuned_path_gives_plain_torch_outputs_and_gradients(kind, rows, dim, data):
    network = new_network(kind, data.draw(st.fixed_dictionaries(ENCODERS[kind])), dim)
    plain = outputs_and_gradients(network, lambda copied: copied(padded(rows)))
    tuned = outputs_and_gradients(network, lambda copied: score_packed(copied, ragged(rows)))
    torch.testing.assert_close(tuned, plain, atol=2e-4, rtol=1e-3)


@pytest.mark.parametrize("texts_in_batch", [2, 40])  # the sparse backward pass, and the dense one
@pytest.mark.parametrize(
    ("kind", "encoder"),
    [
        ("cnn", {"filters": 64, "widths": [3, 4], "mean_branch": True}),
        ("gru", {"units": 20, "bidirectional": True, "pooling": "mean"}),
    ],
)
def test_bfloat16_products_stay_close(kind, encoder, texts_in_batch):
    rows = np.random.default_rng(0).integers(1, VOCABULARY, (texts_in_batch, 30)).tolist()
    network = new_network(kind, encoder, 50)
    plain = outputs_and_gradients(network, lambda copied: copied(padded(rows)))
    tuned = outputs_and_gradients(network, lambda copied: score_packed(copied, ragged(rows), torch.bfloat16))
    for found, wanted in zip(tuned, plain, strict=True):
        assert (found - wanted).norm() <= 0.2 * wanted.norm()  # rounding may pick another of two near-equal windows


@given(st.integers(0, 1000), st.integers(1, 40))
@settings(max_examples=20)
def test_the_row_update_is_the_same_on_every_device(seed, dim):
    torch.manual_seed(seed)
    table, averages = torch.randn(9, dim), torch.zeros(9, 2)
    compiled = table.numpy().copy(), averages.numpy().copy()
    for _ in range(3):
        rows, gradient = torch.randperm(9)[:5], torch.randn(5, dim) * (torch.rand(5, 1) > 0.2)
        update_rows_in_torch(table, averages, rows, gradient, 0.1, 0.9)
        update_rows(*compiled, rows.numpy(), gradient.numpy(), 0.1, 0.9)
    assert compiled[0] == pytest.approx(table.numpy(), abs=1e-5)


@settings(max_examples=60)
@given(
    rows=st.lists(st.lists(st.integers(2, 7), max_size=30), max_size=8),
    ngrams=st.lists(st.integers(1, 5), min_size=2, max_size=2).map(sorted),
    features=st.sampled_from(["tfidf", "counts", "multi_hot"]),
    sublinear=st.booleans(),
)
def test_ngram_features_are_scikit_learns_and_the_torch_models(rows, ngrams, features, sublinear):
    rows = [[2, 3, 4, 5, 6], *rows]
    train = examples(rows)
    spec = Logistic(kind="logistic", ngrams=ngrams, features=features, sublinear=sublinear, min_texts=1)
    featuriser = fit_featuriser(spec, None, train, keep_rare_text=True)
    ours = feature_matrix(featuriser, train).toarray()

    options = {"ngram_range": tuple(ngrams), "token_pattern": r"\d"}
    theirs = (
        TfidfVectorizer(sublinear_tf=sublinear, **options)
        if features == "tfidf"
        else CountVectorizer(binary=features == "multi_hot", **options)
    ).fit_transform(" ".join(map(str, row)) for row in rows)
    assert ours.shape == theirs.shape
    assert ours @ ours.T == pytest.approx((theirs @ theirs.T).toarray(), abs=1e-4)  # the columns differ in order

    part = Ngrams(featuriser.settings, 2)
    part.keys, part.idf = torch.tensor(featuriser.keys), torch.tensor(featuriser.idf)
    expected = ours @ part.embedding.weight.detach().numpy()
    assert part(padded(rows)).detach().numpy() == pytest.approx(expected, abs=1e-3)


def test_our_svm_solver_finds_liblinears_weights():
    random = np.random.default_rng(0)
    matrix = sparse.random(400, 300, 0.03, "csr", np.float32, random)
    classes = (matrix @ random.normal(size=(300, 4))).argmax(1)
    signs = np.where(classes[:, None] == np.arange(4), 1, -1).astype(np.float32)
    orders = np.array([random.permutation(400) for _ in range(6)], np.int32)
    ours = fit_svms(tuple(SparseRows.of(matrix)), 300, signs, np.full_like(signs, 0.1), orders, 0.1)
    theirs = LinearSVC(C=0.1, tol=1e-6).fit(matrix, classes)
    assert ours == pytest.approx(np.vstack([theirs.coef_.T, theirs.intercept_]), abs=0.04)


@settings(max_examples=15)
@given(rows=st.lists(st.lists(st.integers(1, VOCABULARY - 1), min_size=1, max_size=150), min_size=1, max_size=12))
def test_the_tuned_bert_gives_the_stock_models_outputs_and_gradients(rows):
    torch.manual_seed(0)
    sizes = {"hidden_size": 12, "num_hidden_layers": 2, "num_attention_heads": 3, "intermediate_size": 20}
    model = BertForSequenceClassification(BertConfig(vocab_size=VOCABULARY, initializer_range=0.3, **sizes)).eval()
    stock = outputs_and_gradients(model, lambda copied: copied(padded(rows), padded(rows) != 0).logits)
    tuned = outputs_and_gradients(model, lambda copied: score_bert(copied, ragged(rows), torch.float32))
    torch.testing.assert_close(tuned, stock, atol=2e-4, rtol=1e-3)


def test_skipping_easy_rows_leaves_a_fair_sample():
    chances = np.random.default_rng(0).uniform(0.12, 1, 1000).astype(np.float32)
    chances[:50] = 1
    rows = RaggedDataset(Ragged(np.zeros(1000, np.int32), np.arange(1001)), np.zeros(1000, int), chances=chances)
    sampler, weights = Shuffled(rows, seed=0), np.zeros(1000)
    for epoch in range(200):
        sampler.set_epoch(epoch)
        drawn = list(sampler)
        assert len(set(drawn)) == len(sampler) and set(range(50)) <= set(drawn)
        weights[drawn] += rows.__getitems__(drawn)["importance"].numpy()
    assert weights[:-2] / 200 == pytest.approx(chances.mean(), rel=0.15)  # the last rows fall to rounding


def test_folded_weights_give_the_scores_of_spelling_and_vectors():
    random, tokens = np.random.default_rng(0), ["[PAD]", "[UNK]", "goal", "goals", "##s", "bank", "banks", "unseen"]
    train = examples(random.integers(2, 7, (20, 4)).tolist())
    table = WordVectorTable(np.arange(2, 8), random.normal(size=(6, 3)).astype(np.float32))
    featuriser = fit_featuriser(Logistic(kind="logistic"), None, train)
    folding = fold_features(featuriser, tokens, train, 0.35, 0.5, table)
    weights = random.normal(size=(folding.features().shape[1], 2))
    folded = folding.folded(weights)
    assert feature_matrix(folding.featuriser, train) @ folded == pytest.approx(folding.features() @ weights, abs=1e-4)
    assert folded[folding.featuriser.keys == 7].all()  # by its vector alone
