# Usenet posts in twenty groups. To choose some: 'data.classes=[sci.space, comp.graphics]'
data:
  source: SetFit/20_newsgroups
model:
  kind: svm
