# Parallel then stacked convolutions on IMDB, from GloVe (an 820 MB download, once).
data:
  source: stanfordnlp/imdb
tokenizer:
  max_length: 1000
embeddings:
  source: glove.6B.100d
model:
  kind: deep_cnn
  widths: [3, 4, 5]
  hidden: [128]
