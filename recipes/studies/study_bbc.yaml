# Three small networks that learn their own word vectors, on BBC articles. See docs/studies.md.
data:
  source: SetFit/bbc-news
tokenizer:
  kind: word
  stop_words: true
  drop_punctuation: true
  # The study keeps 1,000 words and 120 tokens after dropping stop words. These two limits count stop words too.
  vocab_size: 1200
  max_length: 240
model: # each key applies to the kinds that have it
  dropout: 0
  channel_dropout: 0
  word_dropout: 0
  crop: null
  pooling: last
training:
  class_weights: none
  label_smoothing: 0
  learning_rate: 0.005
  embedding_learning_rate: 0.01
  epochs: 15
  patience: 15 # whole curves
  batch_size: 32

compare:
  Global mean, dense 24:
    model: {kind: pool, pooling: mean, hidden: 24}
    embeddings: &learnt {source: random, dim: 16}
  LSTM 32:
    model: {kind: lstm, units: 32, bidirectional: false}
    embeddings: *learnt
  Convolution, LSTM 64:
    model: {kind: cnn_lstm, channel_dropout: 0.2, filters: 64, width: 5, pool: 4, units: 64}
    embeddings: *learnt
