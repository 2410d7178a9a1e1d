# Four classifiers on four feature sets, on a small labelled corpus. See docs/studies.md.
data:
  source: fancyzhx/amazon_polarity
  rows: 10000
  test_share: 0.25 # when the source has no test split
tokenizer:
  min_count: 1
  drop_punctuation: true
model: # each key applies to the kinds that have it
  max_features: 5000
  min_texts: 1
  sublinear: false
  alpha: 1
  c: 1
  trees: 50
training:
  class_weights: none
  refit: true # the study has no validation split, so the tested model learns from every row of the 75%

compare:
  Naive Bayes, counts: &counts
    model.kind: naive_bayes
    model.features: counts
    model.ngrams: 1
    model.max_features: 1000000
  Naive Bayes, word TF-IDF: &words
    model.kind: naive_bayes
    model.features: tfidf
    model.ngrams: 1
  Naive Bayes, (2,3)-gram TF-IDF: &phrases
    model.kind: naive_bayes
    model.features: tfidf
    model.ngrams: [2, 3]
  Naive Bayes, character TF-IDF: &characters
    model.kind: naive_bayes
    model.features: tfidf
    model.ngrams: [2, 3]
    tokenizer: {kind: char, drop_punctuation: false}

  Logistic, counts: {<<: *counts, model.kind: logistic}
  Logistic, word TF-IDF: {<<: *words, model.kind: logistic}
  Logistic, (2,3)-gram TF-IDF: {<<: *phrases, model.kind: logistic}
  Logistic, character TF-IDF: {<<: *characters, model.kind: logistic}

  Random forest, counts: {<<: *counts, model.kind: random_forest}
  Random forest, word TF-IDF: {<<: *words, model.kind: random_forest}
  Random forest, (2,3)-gram TF-IDF: {<<: *phrases, model.kind: random_forest}
  Random forest, character TF-IDF: {<<: *characters, model.kind: random_forest}

  Linear SVM, (2,3)-gram TF-IDF: {<<: *phrases, model.kind: svm}
  Linear SVM, word TF-IDF: {<<: *words, model.kind: svm}
