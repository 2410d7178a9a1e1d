# The baseline: TF-IDF of words and word pairs, into logistic regression. It needs no vectors.
data:
  source: fancyzhx/ag_news
model:
  kind: logistic
  features: tfidf
  ngrams: [1, 2]
