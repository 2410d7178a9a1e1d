# A first run that needs no dataset. sample.csv holds 480 model-written, model-labelled news items in AG News's classes.
data:
  source: sample.csv
embeddings:
  optional: true # where the Hub cannot be reached, start from random vectors
model:
  kind: blend
