# The most accurate preset: a small pretrained encoder, fine-tuned.
model:
  kind: transformer
