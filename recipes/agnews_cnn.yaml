# The classic text CNN on AG News, from GloVe (an 820 MB download, once).
data:
  source: fancyzhx/ag_news
embeddings:
  source: glove.6B.300d
model:
  kind: cnn
  filters: 128
  widths: [5]
  mean_branch: false
  hidden: [256]
  channel_dropout: 0.3
  dropout: 0.25
training:
  epochs: 4
