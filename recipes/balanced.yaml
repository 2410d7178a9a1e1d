# The default preset: a CNN on vectors from a small encoder, plus a linear model over n-grams.
model:
  kind: blend
