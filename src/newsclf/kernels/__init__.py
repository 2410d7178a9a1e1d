"""Compiled loops on plain arrays. Each is a faster way to numbers that `tokenizers` or plain torch defines."""
