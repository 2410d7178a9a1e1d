"""Our linear and naive Bayes models beside scikit-learn's own vectoriser and classifier, on the same rows.

    OMP_NUM_THREADS=1 RAYON_NUM_THREADS=1 python benchmarks/sklearn_parity.py DATA

The rows are AG News descriptions. Times are CPU seconds from the training texts to a fitted model.
The exit status is 1 if any accuracy differs by more than 0.3 points, or any of our fits is slower.
"""

import gc
import string
import sys
import tempfile
import time
from pathlib import Path

import common
from sklearn.base import clone
from sklearn.feature_extraction.text import ENGLISH_STOP_WORDS, CountVectorizer, TfidfVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.naive_bayes import MultinomialNB
from sklearn.svm import LinearSVC

import newsclf
from newsclf.recipe.schema import build_recipe, merge
from newsclf.saved.config import ModelConfig
from newsclf.training.fitting import FitRequest, fit
from newsclf.training.preprocessing import PreparedCorpus

TOLERANCE = 0.3  # points
# Where our defaults differ from scikit-learn's, its own.
PLAIN = {
    "tokenizer": {"min_count": 1, "strip_html": False, "strip_backslashes": False},
    "model": {"min_texts": 1, "sublinear": False, "max_features": 5000},
    "training": {"class_weights": "none", "keep_rare_text": True},
}
# Besides its stop words, scikit-learn drops every word of one character.
DROPPED = sorted({*ENGLISH_STOP_WORDS, *string.ascii_lowercase, *string.digits})
WORDS = {"kind": "word", "stop_words": DROPPED, "drop_punctuation": True}
FEATURES = {
    "counts": (
        CountVectorizer(stop_words="english"),
        {"tokenizer": WORDS, "model": {"features": "counts", "ngrams": 1, "max_features": 1_000_000}},
    ),
    "word TF-IDF": (
        TfidfVectorizer(stop_words="english", max_features=5000),
        {"tokenizer": WORDS, "model": {"features": "tfidf", "ngrams": 1}},
    ),
    "(1,2)-gram TF-IDF": (
        TfidfVectorizer(stop_words="english", ngram_range=(1, 2), max_features=5000),
        {"tokenizer": WORDS, "model": {"features": "tfidf", "ngrams": [1, 2]}},
    ),
    "character TF-IDF": (
        TfidfVectorizer(analyzer="char", ngram_range=(2, 3), max_features=5000),
        {"tokenizer": {"kind": "char"}, "model": {"features": "tfidf", "ngrams": [2, 3]}},
    ),
}
CLASSIFIERS = {
    "naive_bayes": (MultinomialNB(), {"alpha": 1}),
    "logistic": (LogisticRegression(max_iter=1000), {"c": 1}),
    "svm": (LinearSVC(random_state=0), {"c": 1}),
}


def timed(function, *arguments):
    gc.collect()
    gc.freeze()  # or a collection would charge one side for walking every library's objects
    started = time.process_time()
    return function(*arguments), time.process_time() - started


def ours(settings, corpus, texts):
    """The predicted class numbers, from the saved model, and the seconds to tokenise and fit."""
    recipe = build_recipe(settings)
    with tempfile.TemporaryDirectory() as scratch:
        folder, even = Path(scratch), [0.0] * len(corpus.schema.labels)
        fitted, seconds = timed(fit, FitRequest(recipe, PreparedCorpus(corpus), folder))
        fitted.save(ModelConfig(recipe.model.kind, corpus.schema, even), folder)
        return newsclf.load(folder).predict_proba(texts).argmax(1), seconds


def main():
    parser = common.parser(__doc__)
    parser.add_argument("--features", nargs="+", choices=FEATURES, default=FEATURES)
    options = parser.parse_args()
    corpus = common.corpus(options.data / "ag_news_csv", text="Description")
    every_row = corpus.with_validation_in_train()
    train, test = every_row.splits["train"], corpus.splits["test"]
    train_texts, test_texts = train.texts.to_pylist(), test.texts.to_pylist()
    ours({"model": {"kind": "naive_bayes", "ngrams": 1}}, every_row, ["compile the kernels before the clock starts"])

    print(f"{len(train):,} train rows, {len(test):,} test rows")
    common.print_header("Features", "Classifier", "scikit-learn %", "newsclf %", "scikit-learn s", "newsclf s")
    level = True
    for features in options.features:
        vectoriser, changes = FEATURES[features]
        matrix, vectorising = timed(vectoriser.fit_transform, train_texts)
        test_matrix = vectoriser.transform(test_texts)
        for kind, (classifier, own) in CLASSIFIERS.items():
            fitted, fitting = timed(clone(classifier).fit, matrix, train.targets)
            settings = merge(merge(PLAIN, changes), {"model": {"kind": kind, **own}})
            predicted, seconds = ours(settings, every_row, test_texts)
            theirs, mine = (100 * (found == test.targets).mean() for found in (fitted.predict(test_matrix), predicted))
            level &= abs(mine - theirs) <= TOLERANCE and seconds <= vectorising + fitting
            common.print_row(
                features, kind, f"{theirs:.2f}", f"{mine:.2f}", f"{vectorising + fitting:.2f}", f"{seconds:.2f}"
            )
    sys.exit(0 if level else 1)


if __name__ == "__main__":
    main()
