# Four classifiers on four feature sets, and five networks, on cleaned AG News text. See docs/studies.md.
# The study reads only the description: for a copy that has it as a column, add data.text=Description.
data:
  source: fancyzhx/ag_news
tokenizer:
  kind: word
  min_count: 1
  fold_accents: true
  number_words: true
  drop_numbers: true
  drop_punctuation: true
  stop_words: true
  lemmatise: true
embeddings:
  source: glove.6B.300d
model: # each key applies to the kinds that have it
  max_features: 5000
  min_texts: 1
  sublinear: false
  alpha: 1
  c: 1
  learning_rate: 0.7 # XGBoost's
  word_dropout: 0
  crop: null
training:
  class_weights: none
  label_smoothing: 0
  learning_rate: 0.002
  embedding_learning_rate: 0.01
  epochs: 3 # the study: 10, in batches of 30
  batch_size: 128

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
  Naive Bayes, (1,2)-gram TF-IDF: &pairs
    model.kind: naive_bayes
    model.features: tfidf
    model.ngrams: [1, 2]
  Naive Bayes, character TF-IDF: &characters
    model.kind: naive_bayes
    model.features: tfidf
    model.ngrams: [2, 3]
    tokenizer: {kind: char, number_words: false, stop_words: false, lemmatise: false} # these need whole words

  Logistic, counts: {<<: *counts, model.kind: logistic}
  Logistic, word TF-IDF: {<<: *words, model.kind: logistic}
  Logistic, (1,2)-gram TF-IDF: {<<: *pairs, model.kind: logistic}
  Logistic, character TF-IDF: {<<: *characters, model.kind: logistic}
  Logistic, word TF-IDF and statistics: {<<: *words, model.kind: logistic, model.statistics: true}

  # Few trees, to keep the study to minutes.
  Random forest, counts: {<<: *counts, model.kind: random_forest, model.trees: 20}
  Random forest, word TF-IDF: {<<: *words, model.kind: random_forest, model.trees: 20}
  Random forest, (1,2)-gram TF-IDF: {<<: *pairs, model.kind: random_forest, model.trees: 20}
  Random forest, character TF-IDF: {<<: *characters, model.kind: random_forest, model.trees: 10}

  XGBoost, counts: {<<: *counts, model.kind: xgboost, model.trees: 40}
  XGBoost, word TF-IDF: {<<: *words, model.kind: xgboost, model.trees: 40}
  XGBoost, (1,2)-gram TF-IDF: {<<: *pairs, model.kind: xgboost, model.trees: 40}
  XGBoost, character TF-IDF: {<<: *characters, model.kind: xgboost, model.trees: 40}

  TF-IDF, dense 512:
    tokenizer: &short {vocab_size: 15000, max_length: 200}
    model: {kind: mlp, features: tfidf, ngrams: 1, max_features: 15000, hidden: 512, dropout: 0.5}
    training: {epochs: 2, embedding_learning_rate: 0.002}
  Global max, dense 512:
    tokenizer: *short
    model: {kind: pool, pooling: max, hidden: 512, channel_dropout: 0, dropout: 0}
  CNN:
    tokenizer: *short
    model: {kind: cnn, channel_dropout: 0.3, filters: 128, widths: 5, mean_branch: false, hidden: 256, dropout: 0.25}
  Bidirectional GRU:
    tokenizer: *short
    model: {kind: gru, channel_dropout: 0.3, units: 100, bidirectional: true, pooling: last, hidden: 512, dropout: 0.25}
  RCNN:
    tokenizer: *short
    model: {kind: rcnn, channel_dropout: 0.3, units: 64, filters: 128}
