# One dense network on four feature sets, for five newsgroups. See docs/studies.md.
data:
  source: SetFit/20_newsgroups
  classes: [alt.atheism, comp.graphics, sci.space, talk.politics.misc, talk.religion.misc] # the last is our choice
tokenizer:
  min_count: 1
  drop_punctuation: true
model:
  kind: mlp
  hidden: [128, 64]
  max_features: 50000
  min_texts: 1
  sublinear: false
  ngrams: 1
training:
  class_weights: none
  learning_rate: 0.002
  embedding_learning_rate: 0.005
  epochs: 5
  batch_size: 32

compare:
  Counts: {model.features: counts}
  Multi-hot: {model.features: multi_hot}
  TF-IDF: {model.features: tfidf}
  (1,3)-gram TF-IDF: {model.features: tfidf, model.ngrams: [1, 3]}
