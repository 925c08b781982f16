"""One trainer and one arguments class per method."""
