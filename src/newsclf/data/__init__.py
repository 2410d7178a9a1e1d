"""Any source as texts and labels, checked and split."""
