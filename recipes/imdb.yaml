# Film reviews, negative or positive. On long texts, word pairs into a linear SVM are hard to beat.
data:
  source: stanfordnlp/imdb
model:
  kind: svm
