# Stacked and parallel convolutions and hierarchical attention, on IMDB reviews. See docs/studies.md.
data:
  source: stanfordnlp/imdb
  validation_share: 0.2 # the study reports the best epoch's score on these 5,000 rows
tokenizer:
  kind: word
  vocab_size: 20000
  max_length: 1000
embeddings:
  source: glove.6B.100d
model: # each key applies to the kinds that have it
  filters: 128
  layers: 3
  pool: 5
  dropout: 0
  channel_dropout: 0
  word_dropout: 0
  crop: null
training:
  label_smoothing: 0
  learning_rate: 0.002
  embedding_learning_rate: 0.01
  epochs: 2 # few, to keep the study to minutes
  batch_size: 64

compare:
  Stacked convolutions:
    model: &stacked {kind: deep_cnn, widths: 5, hidden: 128}
  Parallel, then stacked:
    model: {kind: deep_cnn, widths: [3, 4, 5], hidden: 128}
  Stacked, frozen GloVe:
    model: *stacked
    embeddings: {trainable: false}
  Stacked, random vectors:
    model: *stacked
    embeddings: {source: random, dim: 100}
  Hierarchical attention:
    model: {kind: han, units: 48}
