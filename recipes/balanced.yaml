# The default preset.
model:
  kind: cnn
