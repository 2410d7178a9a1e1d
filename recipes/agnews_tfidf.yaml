# The baseline: TF-IDF of words and word pairs, into logistic regression. It needs no vectors.
data:
  source: fancyzhx/ag_news
model:
  kind: logistic
  features: tfidf
  ngrams: [1, 2]
  emphasis: 0.35 # favour the n-grams that tell classes apart; 0 is textbook TF-IDF
