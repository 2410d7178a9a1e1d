"""Starting vectors for a vocabulary: from GloVe, a vector file or a pretrained encoder."""
