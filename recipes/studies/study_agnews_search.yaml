# The AG News study's random search over the CNN, with cross-validation. Run it with `newsclf tune`.
data:
  source: fancyzhx/ag_news
tokenizer:
  kind: word
  vocab_size: 15000
  max_length: 200
embeddings:
  source: glove.6B.300d
model:
  kind: cnn
  channel_dropout: 0.3
  mean_branch: false
  hidden: [256]
  dropout: 0.25
training:
  epochs: 3

tune:
  method: random
  folds: 3
  trials: 5
  space:
    model.filters: [32, 64, 128]
    model.widths: [3, 5, 7]
