# A bidirectional GRU on AG News, from GloVe (an 820 MB download, once).
data:
  source: fancyzhx/ag_news
embeddings:
  source: glove.6B.300d
model:
  kind: gru
  units: 96
training:
  epochs: 4
