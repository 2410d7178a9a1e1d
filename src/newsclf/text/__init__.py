"""From strings to token ids, and from tokens to starting vectors."""
