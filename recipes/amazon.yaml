# Product reviews, negative or positive: a sample of the 3.6 million. Remove `rows` to train on them all.
# For a copy in fastText's format, add: data.source=FILE 'data.names={1: negative, 2: positive}'
data:
  source: fancyzhx/amazon_polarity
  rows: 100000
model:
  kind: logistic
