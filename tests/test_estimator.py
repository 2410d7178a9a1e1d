"""The scikit-learn estimator, inside scikit-learn's own tools."""

import gc
import pickle
import tempfile

import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone
from sklearn.exceptions import NotFittedError
from sklearn.model_selection import GridSearchCV, cross_val_score
from sklearn.preprocessing import MultiLabelBinarizer
from toy import EXAMPLES, toy_rows

from newsclf.estimator import TextClassifier

TEXTS, LABELS = map(list, zip(*toy_rows(90), strict=True))


@pytest.mark.parametrize(
    "values", [np.array([10, -1, 2], np.int8), np.array(["a|b", "Sports", "sports "]), np.array([True, False, False])]
)
def test_the_users_own_labels_come_back(values):
    y = values[np.unique(LABELS, return_inverse=True)[1]]
    model = TextClassifier("fast").fit(pd.Series(TEXTS, index=range(90, 0, -1)), y)
    predicted, probabilities = model.predict(EXAMPLES.values()), model.predict_proba(list(EXAMPLES.values()))
    assert (predicted.tolist(), predicted.dtype) == (values.tolist(), values.dtype)
    assert model.classes_[probabilities.argmax(1)].tolist() == values.tolist()
    assert probabilities.sum(1) == pytest.approx(1, abs=1e-5)


def test_cross_validation_is_quiet_and_leaves_no_files(tmp_path, monkeypatch, capfd):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    assert cross_val_score(TextClassifier("fast"), TEXTS, LABELS, cv=2, error_score="raise").min() > 0.9
    gc.collect()
    assert capfd.readouterr() == ("", "")
    assert [path for path in tmp_path.rglob("*") if path.is_file()] == []


def test_grid_search_then_pickle_and_clone():
    table = pd.DataFrame({"title": [None, *TEXTS[1:]], "body": TEXTS})
    grid = {"overrides": [{"model.c": 0.5}, {"model.kind": "naive_bayes"}]}
    search = GridSearchCV(TextClassifier("fast"), grid, cv=2, scoring="neg_log_loss", error_score="raise")
    best = search.fit(table, LABELS).best_estimator_
    assert len(set(search.cv_results_["mean_test_score"])) == 2
    assert np.array_equal(pickle.loads(pickle.dumps(best)).predict_proba(table), best.predict_proba(table))
    assert best.predict(EXAMPLES["Sports"]).tolist() == ["Sports"]
    assert best.predict([]).shape == (0,)
    with pytest.raises(NotFittedError):
        clone(best).predict(TEXTS)


def test_an_indicator_matrix_is_multi_label():
    texts, labels = zip(*toy_rows(multi_label=True), strict=True)
    y = np.pad(MultiLabelBinarizer().fit_transform(labels), ((0, 0), (1, 0))).astype(bool)  # one label never occurs
    predicted = TextClassifier("fast").fit(texts, y).predict(texts)
    assert (predicted.shape, predicted.dtype) == (y.shape, y.dtype)
    assert (predicted == y).mean() > 0.97


@pytest.mark.parametrize(
    ("X", "y", "message"),
    [(np.ones((90, 2)), LABELS, "no vectoriser"), (TEXTS, ["a"] * 90, r"only \['a'\]"), (TEXTS, LABELS[1:], "samples")],
)
def test_mistakes_get_a_message(X, y, message):
    with pytest.raises(ValueError, match=message):
        TextClassifier("fast").fit(X, y)


@pytest.mark.parametrize("random_state", [None, np.random.RandomState(0), np.int64(3)])
def test_random_state_is_any_that_scikit_learn_takes(random_state):
    model = TextClassifier("fast", random_state=random_state).fit(TEXTS, LABELS)
    assert model.predict(EXAMPLES.values()).tolist() == list(EXAMPLES)
