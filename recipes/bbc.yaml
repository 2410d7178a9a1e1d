# BBC articles in five sections, with a small network whose word vectors are worth a look: `newsclf embeddings`.
data:
  source: SetFit/bbc-news
tokenizer:
  stop_words: true
  drop_punctuation: true
embeddings:
  source: random
  dim: 16
model:
  kind: pool
  hidden: [24]
