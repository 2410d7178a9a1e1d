# The quickest preset: a linear model over words and word pairs. It needs no download.
model:
  kind: weighted_svm
