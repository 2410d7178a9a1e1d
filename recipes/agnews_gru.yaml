# A bidirectional GRU on AG News, from GloVe (an 820 MB download, once).
data:
  source: fancyzhx/ag_news
embeddings:
  source: glove.6B.300d
model:
  kind: gru
  units: 64
  adversarial: 0.015
training:
  epochs: 4
  learning_rate: 0.005
  embedding_learning_rate: 0.02
