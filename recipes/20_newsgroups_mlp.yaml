# Five of the twenty groups, with TF-IDF into two dense layers.
data:
  source: SetFit/20_newsgroups
  classes: [alt.atheism, comp.graphics, sci.space, talk.politics.misc, talk.religion.misc]
model:
  kind: mlp
  hidden: [128, 64]
