"""Word alignment of given sentence pairs."""
